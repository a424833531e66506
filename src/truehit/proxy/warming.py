"""Let one request put a shared prefix into the provider's cache before the others that share it are sent."""

from contextlib import AbstractAsyncContextManager
from itertools import pairwise

from cachetools import LRUCache

from truehit.proxy.prompts import Block, Prompt, as_parts, rules_of
from truehit.usage import estimate_tokens
from truehit.verifier.prefixes import RULES, PrefixWarmer, Turn, chunks
from truehit.wire import MESSAGES, RESPONSES, Json, Protocol

_ANTHROPIC_MARKABLE = ("text", "image", "document", "search_result", "tool_use", "tool_result")
_REMEMBERED_PROMPTS = 10_000


class Warming:
    def __init__(self, max_wait: float) -> None:
        self._warmer = PrefixWarmer(max_wait=max_wait)
        self._sent: LRUCache[int, None] = LRUCache(_REMEMBERED_PROMPTS)

    def prepare(self, protocol: Protocol, body: Json) -> Json:
        """Add breakpoints where the provider needs them and the client set none. Otherwise return `body` itself."""
        if rules_of(protocol, body) is not RULES["anthropic" if protocol is MESSAGES else "openai-breakpoints"]:
            return body
        prompt = Prompt(protocol, body)
        if prompt.marked_by_client or not prompt.blocks:
            return body
        for index in self._places(protocol, prompt):
            if estimate_tokens(prompt.ends[index]) >= prompt.rules.min_tokens:
                body = _with_mark(protocol, body, prompt.blocks[index])
        return body

    def turn(
        self, protocol: Protocol, body: Json, upstream_url: str, tenant_scope: bytes
    ) -> AbstractAsyncContextManager[Turn]:
        """Wait until the request may go. Call `warmed` on the value once the provider has read it."""
        prompt = Prompt(protocol, body, upstream_url)
        if prompt.rules.breakpoints:
            segments = [prompt.data[start:end] for start, end in pairwise([0, *prompt.marks])]
        else:
            segments = chunks(prompt.data)
        return self._warmer.turn(segments, prompt.rules, (tenant_scope, prompt.scope))

    def _places(self, protocol: Protocol, prompt: Prompt) -> set[int]:
        """The blocks that end the instructions, the history, and all but the last block: where requests part ways."""
        blocks = prompt.blocks
        last = len(blocks) - 1
        spoken = (i for i, block in enumerate(blocks) if block.role not in (None, "system", "developer"))
        newest = (i for i, block in enumerate(blocks) if block[:2] == blocks[last][:2])
        limits = [next(spoken, last), next(newest), last]
        # Anthropic charges extra to write, so the end is marked only when it is likely to be read again.
        if protocol is MESSAGES and (self._sent_before(prompt) or _type(blocks[last]) == "tool_result"):
            limits.append(last + 1)
        markable = [index for index, block in enumerate(blocks) if _can_mark(protocol, block)]
        return {max((index for index in markable if index < limit), default=-1) for limit in limits} - {-1}

    def _sent_before(self, prompt: Prompt) -> bool:
        key = hash((prompt.scope, prompt.data))
        known = key in self._sent
        self._sent[key] = None
        return known


def _type(block: Block) -> object:
    return "text" if type(block.value) is str else block.value.get("type") if type(block.value) is dict else None


def _can_mark(protocol: Protocol, block: Block) -> bool:
    if protocol is not MESSAGES:
        return block.role in ("system", "developer", "user") and _type(block) in ("text", "input_text")
    if block.field == "tools":
        return type(block.value) is dict and not block.value.get("defer_loading")
    text = block.value.get("text") if type(block.value) is dict else block.value
    is_blank = type(text) is str and not text.strip()
    # A system message among the others may last for one turn only (`clear_at`), so nothing could read its entry.
    lasts = block.field == "system" or block.role in ("user", "assistant")
    return lasts and _type(block) in _ANTHROPIC_MARKABLE and not is_blank


def _with_mark(protocol: Protocol, body: Json, block: Block) -> Json:
    value = block.value
    if type(value) is str:
        value = {"type": "input_text" if protocol is RESPONSES else "text", "text": value}
    if protocol is MESSAGES:
        value = {**value, "cache_control": {"type": "ephemeral"}}
    else:
        value = {**value, "prompt_cache_breakpoint": {"mode": "explicit"}}
    if block.message is not None:
        message = as_parts(body[block.field])[block.message]
        value = {**message, "content": _replaced(message["content"], block.position, value)}
    position = block.position if block.message is None else block.message
    return {**body, block.field: _replaced(body[block.field], position, value)}


def _replaced(parts: object, position: int, value: Json) -> list[Json]:
    return [value if index == position else part for index, part in enumerate(as_parts(parts))]
