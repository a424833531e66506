"""Find the tool calls and results in a request of any protocol, and put new text in their place."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from truehit.wire import Json, Protocol

Place = tuple[str | int, ...]

_CALL_FIELDS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "local_shell_call": "action",
    "shell_call": "action",
    "apply_patch_call": "operation",
}
_OUTPUT_TYPES = tuple(f"{kind}_output" for kind in _CALL_FIELDS)
_MAY_SHED_HISTORY = ("previous_response_id", "conversation", "thread", "transforms", "truncate_prompt_tokens")


class Item(NamedTuple):
    kind: Literal["call", "result", "summary"]
    """The provider shows the model nothing that came before a summary."""
    call_id: str = ""
    texts: tuple[str, ...] = ()
    """A call has one: its arguments."""
    tool: str = ""


Found = Iterator[tuple[Item, list[Place]]]


def find_items(protocol: Protocol, body: Json) -> Found:
    """Each item in order, with the places of a result's texts. Accepts any JSON object."""
    return _FINDERS[protocol.name](body)


def provider_may_drop_results(body: Json) -> bool:
    """Whether the model might see less of the history than the request holds."""
    management = body.get("context_management")
    edits = management.get("edits") if type(management) is dict else management
    return (
        body.get("truncation") == "auto"
        or any(map(body.get, _MAY_SHED_HISTORY))
        or any(not str(edit.get("type")).startswith("clear_thinking") for _, edit in _objects(edits))
    )


def with_texts(body: Json, changes: list[tuple[Place, str]]) -> Json:
    """Copy only the containers on the way to each change."""
    new = dict(body)
    for place, text in changes:
        original: Any = body
        copy: Any = new
        for name in place[:-1]:
            original = original[name]
            if copy[name] is original:
                copy[name] = original.copy()
            copy = copy[name]
        copy[place[-1]] = text
    return new


def _chat(body: Json) -> Found:
    for position, message in _objects(body.get("messages")):
        if message.get("role") in ("tool", "function"):
            yield _result(message.get("tool_call_id"), message.get("content"), ("messages", position, "content"))
        for _, call in _objects(message.get("tool_calls")):
            if type(tool := call.get("function") or call.get("custom")) is dict:
                yield _call(call.get("id"), tool.get("name"), tool.get("arguments", tool.get("input")))
        if type(tool := message.get("function_call")) is dict:
            yield _call(None, tool.get("name"), tool.get("arguments"))


def _responses(body: Json) -> Found:
    for position, item in _objects(body.get("input")):
        kind = str(item.get("type"))
        if kind in _CALL_FIELDS:
            yield _call(item.get("call_id"), item.get("name", kind), item.get(_CALL_FIELDS[kind]))
        elif kind in _OUTPUT_TYPES:
            yield _result(item.get("call_id", item.get("id")), item.get("output"), ("input", position, "output"))
        elif kind == "compaction":
            yield Item("summary"), []


def _messages(body: Json) -> Found:
    for position, message in _objects(body.get("messages")):
        for index, block in _objects(message.get("content")):
            kind = block.get("type")
            if kind == "tool_use":
                yield _call(block.get("id"), block.get("name"), block.get("input"))
            elif kind == "tool_result":
                place = ("messages", position, "content", index, "content")
                yield _result(block.get("tool_use_id"), block.get("content"), place)
            elif kind == "compaction":
                yield Item("summary"), []


_FINDERS: dict[str, Callable[[Json], Found]] = {"chat": _chat, "responses": _responses, "messages": _messages}


def _objects(value: Any) -> list[tuple[int, Json]]:
    return [(index, part) for index, part in enumerate(value) if type(part) is dict] if type(value) is list else []


def _call(call_id: Any, tool: Any, arguments: Any) -> tuple[Item, list[Place]]:
    text = arguments if type(arguments) is str else msgspec.json.encode(arguments).decode()
    return Item("call", str(call_id), (text,), str(tool)), []


def _result(call_id: Any, content: Any, place: Place) -> tuple[Item, list[Place]]:
    if type(content) is str:
        return Item("result", str(call_id), (content,)), [place]
    texts: dict[Place, str] = {
        (*place, index, name): part[name]
        for index, part in _objects(content)
        for name in ("text", "stdout", "stderr")
        if type(part.get(name)) is str
    }
    return Item("result", str(call_id), tuple(texts.values())), list(texts)
