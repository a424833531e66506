"""The Chat Completions request and reply, as OpenAI and the servers that follow it have them."""

import math
from string import ascii_uppercase
from typing import Any

import msgspec

from truehit.usage import Usage, read_usage
from truehit.verifier.backends.exchange import Part, Prompt, Reply, Token
from truehit.verifier.backends.providers import Provider
from truehit.verifier.prefixes import PrefixRules

MAX_BREAKPOINTS = 4
_PREFILL = {"continue_final_message": True, "add_generation_prompt": False, "max_tokens": 3}
# One letter and the start of its closing tag, in the words of vLLM, SGLang and llama.cpp. Each ignores the others'.
_ONE_LETTER = {
    "structured_outputs": {"choice": [f" {letter} <" for letter in ascii_uppercase[:20]]},
    "regex": " [A-T] <",
    "grammar": 'root ::= " " [A-T] " <"',
}


def path(model: str) -> str:
    return "chat/completions"


def request(prompt: Prompt, model: str, provider: Provider, rules: PrefixRules) -> tuple[dict, dict]:
    """The fields that the request needs, and those that it can do without."""
    breakpoints = provider.name == "openai" and rules.breakpoints
    messages = [
        {"role": role, "content": content}
        for role, content in (
            ("system", prompt.system or None),
            ("user", _content(prompt, breakpoints)),
            ("assistant", prompt.answer),
            ("user", prompt.follow_up),
        )
        if content is not None
    ]
    budget = "max_completion_tokens" if provider.name == "openai" else "max_tokens"
    needed: dict[str, Any] = {"model": model, "messages": messages, budget: provider.max_tokens}
    # Some servers give logprobs after the temperature, and only 1 leaves them as the model had them.
    optional = {"temperature": 1.0, **provider.options}
    (needed if prompt.needs_logprobs else optional).update(logprobs=True, top_logprobs=provider.top_logprobs)
    if prompt.is_prefill:
        needed |= _PREFILL
        optional |= _ONE_LETTER
    if provider.takes_cache_key and prompt.cache_key:
        optional["prompt_cache_key"] = prompt.cache_key
    if breakpoints:
        needed["prompt_cache_options"] = {"mode": "explicit"}
    return needed, optional


def _content(prompt: Prompt, breakpoints: bool) -> str | list[dict[str, Any]]:
    if not breakpoints and not any(part.media_type for part in prompt.parts):
        return "".join(part.content for part in prompt.parts)
    blocks = [_block(part) for part in prompt.parts]
    if breakpoints:
        for block in [block for block in blocks[:-1] if block["type"] == "text"][-MAX_BREAKPOINTS:]:
            block["prompt_cache_breakpoint"] = {"mode": "explicit"}
    return blocks


def _block(part: Part) -> dict[str, Any]:
    if part.media_type:
        return {"type": "image_url", "image_url": {"url": f"data:{part.media_type};base64,{part.content}"}}
    return {"type": "text", "text": part.content}


class _Position(msgspec.Struct, gc=False):
    token: str
    logprob: float | None = None
    top_logprobs: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def probability(self) -> float:
        return 0.0 if self.logprob is None else math.exp(min(self.logprob, 0))


class _Logprobs(msgspec.Struct):
    content: list[_Position] | None = None
    reasoning_content: list[_Position] | None = None


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: Any = None
    timings: Any = None


def reply(body: bytes) -> Reply:
    completion = msgspec.json.decode(body, type=_Completion)
    if not completion.choices:
        raise msgspec.ValidationError("the reply has no choices")
    choice = completion.choices[0]
    logprobs = choice.logprobs or _Logprobs()
    # A reasoning parser can file the whole reply under reasoning. Beside an answer, though, that is only a draft.
    positions = logprobs.content or (None if choice.message.content else logprobs.reasoning_content) or []

    def token(index: int) -> Token:
        sampled = positions[index]
        likely = msgspec.json.decode(sampled.top_logprobs, type=list[_Position] | None) or []
        return Token.among(sampled.token, sampled.probability, [(other.token, other.probability) for other in likely])

    return Reply(
        text=choice.message.content or "",
        complete=choice.finish_reason in ("stop", "eos", "eos_token", "stop_sequence", "end_turn", None),
        usage=read_usage({"usage": completion.usage, "timings": completion.timings}) or Usage(),
        pieces=[position.token for position in positions],
        token=token,
    )
