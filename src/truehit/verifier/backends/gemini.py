"""Gemini's generateContent request and reply, on Vertex AI."""

import math
from typing import Any

import msgspec

from truehit.usage import Usage, read_usage
from truehit.verifier.backends.exchange import Part, Prompt, Reply, Token
from truehit.verifier.backends.providers import Provider
from truehit.verifier.prefixes import PrefixRules


def path(model: str) -> str:
    return f"publishers/google/models/{model}:generateContent"


def request(prompt: Prompt, model: str, provider: Provider, rules: PrefixRules) -> tuple[dict, dict]:
    """The fields that the request needs, and the generation settings that it can do without."""
    contents = [{"role": "user", "parts": [_part(part) for part in prompt.parts]}]
    for role, text in (("model", prompt.answer), ("user", prompt.follow_up)):
        if text is not None:
            contents.append({"role": role, "parts": [{"text": text}]})
    settings = {"temperature": 1.0, "maxOutputTokens": provider.max_tokens}
    optional: dict[str, Any] = {"thinkingConfig": {"thinkingBudget": 0}}
    (settings if prompt.needs_logprobs else optional).update(responseLogprobs=True, logprobs=provider.top_logprobs)
    needed: dict[str, Any] = {"contents": contents, "generationConfig": settings}
    if prompt.system:
        needed["systemInstruction"] = {"parts": [{"text": prompt.system}]}
    return needed, optional


def _part(part: Part) -> dict[str, Any]:
    if part.media_type:
        return {"inlineData": {"mimeType": part.media_type, "data": part.content}}
    return {"text": part.content}


# Google's JSON leaves out each field that has its default value, a certain token's logprob of 0 among them.
class _Token(msgspec.Struct, rename="camel", gc=False):
    token: str = ""
    log_probability: float = 0.0

    @property
    def probability(self) -> float:
        return math.exp(min(self.log_probability, 0))


class _Likely(msgspec.Struct):
    candidates: list[_Token] = []


class _Logprobs(msgspec.Struct, rename="camel"):
    chosen_candidates: list[_Token] = []
    top_candidates: list[msgspec.Raw] = []


class _Text(msgspec.Struct):
    text: str = ""
    thought: bool = False


class _Content(msgspec.Struct):
    parts: list[_Text] = []


class _Candidate(msgspec.Struct, rename="camel"):
    content: _Content = msgspec.field(default_factory=_Content)
    finish_reason: str = ""
    logprobs_result: _Logprobs = msgspec.field(default_factory=_Logprobs)


class _Response(msgspec.Struct, rename="camel"):
    candidates: list[_Candidate] = []
    usage_metadata: dict[str, Any] | None = None


def reply(body: bytes) -> Reply:
    response = msgspec.json.decode(body, type=_Response)
    candidate = response.candidates[0] if response.candidates else _Candidate()  # A blocked prompt has none.
    chosen, top = candidate.logprobs_result.chosen_candidates, candidate.logprobs_result.top_candidates

    def token(index: int) -> Token:
        sampled = chosen[index]
        likely = msgspec.json.decode(top[index], type=_Likely).candidates if index < len(top) else []
        return Token.among(sampled.token, sampled.probability, [(other.token, other.probability) for other in likely])

    counts = response.usage_metadata and {"cachedContentTokenCount": 0, **response.usage_metadata}
    return Reply(
        text="".join(part.text for part in candidate.content.parts if not part.thought),
        complete=candidate.finish_reason == "STOP",
        usage=read_usage({"usageMetadata": counts}) or Usage(),
        pieces=[sampled.token for sampled in chosen],
        token=token,
    )
