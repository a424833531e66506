"""A request as a provider's prefix cache sees it: a run of blocks, some of which end at a breakpoint."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from truehit.verifier.prefixes import RULES, PrefixRules, rules_for
from truehit.wire import MESSAGES, Json, Protocol
from truehit.wire.protocol import without

_MARKS = frozenset({"cache_control", "prompt_cache_breakpoint"})
_PROMPT_ORDER = ("tools", "system", "instructions", "messages", "input")
_BILLING_BLOCK = "x-anthropic-billing-header:"  # Claude Code's. It varies, and the provider takes it out.


class Block(NamedTuple):
    field: str
    message: int | None
    position: int
    """Within the field, or within the message's content."""
    value: Any
    role: Any = None


class Prompt:
    def __init__(self, protocol: Protocol, body: Json, url: str = "") -> None:
        self.rules = rules_of(protocol, body, url)
        self.blocks = list(_blocks(body))
        pieces = [msgspec.json.encode((block.role, _unmarked(block.value))) for block in self.blocks]
        self.data = b"".join(pieces)
        self.ends = list(accumulate(map(len, pieces)))
        self.marks = [end for end, block in zip(self.ends, self.blocks, strict=True) if _is_marked(block.value)]
        """The offsets in `data` at which a provider that uses breakpoints writes an entry."""
        self.marked_by_client = bool(self.marks or body.get("cache_control") or body.get("prompt_cache_options"))
        options = body.get("prompt_cache_options")
        explicit_only = type(options) is dict and options.get("mode") == "explicit"
        implicit = self.rules is RULES["openai-breakpoints"] and not explicit_only
        if (implicit or body.get("cache_control")) and len(self.data) not in self.marks:
            self.marks.append(len(self.data))
        self.scope = (
            url.partition("?")[0],
            *(str(body.get(name)) for name in ("model", "prompt_cache_key", "user_id")),
        )
        """Requests that differ in these share no entry."""


def rules_of(protocol: Protocol, body: Json, url: str = "") -> PrefixRules:
    model = str(body.get("model"))
    return RULES["anthropic"] if protocol is MESSAGES and "claude" in model else rules_for(url, model)


def _blocks(body: Json) -> Iterator[Block]:
    for field in _PROMPT_ORDER:
        for index, part in enumerate(as_parts(body.get(field))):
            if field in ("messages", "input") and type(part) is dict and "role" in part:
                for position, value in enumerate(as_parts(part.get("content"))):
                    yield Block(field, index, position, value, part["role"])
                if calls := part.get("tool_calls"):
                    yield Block(field, index, -1, calls, part["role"])
            elif not (field == "system" and type(part) is dict and str(part.get("text")).startswith(_BILLING_BLOCK)):
                yield Block(field, None, index, part)


def as_parts(content: Any) -> list[Any]:
    return content if type(content) is list else [content] if content else []


def _is_marked(value: Any) -> bool:
    return type(value) is dict and (
        any(map(value.get, _MARKS)) or any(map(_is_marked, as_parts(value.get("content") or value.get("output"))))
    )


def _unmarked(value: Any) -> Any:
    """A string and a lone text block are the same prompt."""
    if type(value) is not dict:
        return value
    if value.get("type") in ("text", "input_text"):
        return value.get("text")
    inner = {name: [*map(_unmarked, value[name])] for name in ("content", "output") if type(value.get(name)) is list}
    return {**without(value, _MARKS), **inner}
