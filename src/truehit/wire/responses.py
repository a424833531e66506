"""OpenAI Responses."""

from collections.abc import Iterator
from typing import Any

import msgspec

from truehit.usage import Usage
from truehit.wire.openai_fields import ECHOED, IRRELEVANT, prewarms
from truehit.wire.protocol import Assembler, Json, Protocol, Reading, append_text, without
from truehit.wire.sse import typed_frame
from truehit.wire.turns import Turns

_SERVER_STATE = ("previous_response_id", "conversation", "prompt", "background")
_ID = frozenset({"id"})
_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
# A shell call that the provider ran comes with its output item, which is not listed here.
_CLIENT_CALLS = frozenset(
    {"function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call", "computer_call"}
)
_STORABLE_ITEMS = _CLIENT_CALLS | {"message", "reasoning"}
_STREAMED_INPUT = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_STREAMED_PARTS = {
    "summary": ("summary_index", "response.reasoning_summary_part"),
    "content": ("content_index", "response.content_part"),
}
_TEXT_EVENTS = {
    "output_text": "response.output_text",
    "summary_text": "response.reasoning_summary_text",
    "reasoning_text": "response.reasoning_text",
}


class ResponsesAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[tuple[int, Json]] = []

    def feed(self, data: bytes) -> None:
        event = msgspec.json.decode(data)
        kind = event["type"]
        if type(event.get("delta")) is str:
            append_text(self.reply, "content", event["delta"])  # To estimate the cost of a stream that is cut.
        elif kind == "response.output_item.done":
            self._items.append((event.get("output_index", len(self._items)), event["item"]))
        elif kind in _TERMINAL:
            self.reply = dict(event["response"])
            # Only the finished items are sure to carry `encrypted_content`, and some servers send no other copy.
            if len(self._items) >= len(self.reply.get("output") or ()):
                self.reply["output"] = [item for _, item in sorted(self._items, key=lambda pair: pair[0])]
            self.reply.setdefault("status", kind.removeprefix("response."))
            self.ended = True
        elif kind == "error":
            raise ValueError("the stream reported an error")


class Responses(Protocol):
    name = "responses"
    path = "/v1/responses"
    id_prefix = "resp_"

    def read(self, request: Json) -> Reading:
        given = request.get("input")
        turns = Turns([{"role": "user", "content": given}] if type(given) is str else given)
        context = without(request, IRRELEVANT)
        context["input"] = list(map(_without_own_id, turns.context)) if type(given) is list else turns.context
        uncacheable = None
        if any(map(request.get, _SERVER_STATE)) or (type(given) is list and any(map(_is_reference, given))):
            uncacheable = "server-state"
        elif prewarms(request):
            uncacheable = "side-effect"
        if type(instructions := request.get("instructions")) is str:
            turns.instructions.append(instructions)
        return turns.reading(context, uncacheable, provider_keeps_reply=request.get("store") is not False)

    def assembler(self) -> Assembler:
        return ResponsesAssembler()

    def flaw(self, reply: Json) -> str | None:
        if reply.get("error"):
            return "error"
        unfinished = (item.get("status") in ("incomplete", "in_progress") for item in reply["output"])
        if reply.get("status") != "completed" or any(unfinished):
            return "abnormal-stop"
        if any(item["type"] not in _STORABLE_ITEMS for item in reply["output"]):
            return "provider-tool"
        if any(part["type"] == "refusal" for part in _message_parts(reply)):
            return "refusal"
        return None if self.text(reply).strip() or self.calls_tools(reply) else "empty"

    def calls_tools(self, reply: Json) -> bool:
        return any(item["type"] in _CLIENT_CALLS for item in reply["output"])

    def text(self, reply: Json) -> str:
        return "".join(part["text"] for part in _message_parts(reply) if part["type"] == "output_text")

    def adapt(self, reply: Json, request: Json, *, keep_id: bool) -> None:
        super().adapt(reply, request, keep_id=keep_id)
        for name in ECHOED:
            if name in reply:
                reply[name] = request.get(name, {} if name == "metadata" else None)

    def stream(self, reply: Json, request: Json) -> bytes:
        begun: Json = {**reply, "status": "in_progress", "output": [], "usage": None}
        events = [{"type": "response.created", "response": begun}, {"type": "response.in_progress", "response": begun}]
        for index, item in enumerate(reply["output"]):
            events += _item_events(item, index)
        events.append({"type": "response.completed", "response": reply})
        return b"".join(typed_frame({**event, "sequence_number": number}) for number, event in enumerate(events))

    def usage_field(self, usage: Usage) -> Json:
        given, made = usage.input_tokens or 0, usage.output_tokens or 0
        return {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}


def _without_own_id(item: Any) -> Any:
    """Codex makes up a new id for each item that it writes. The item's content is all that the model sees."""
    is_written_out = (
        type(item) is dict and "id" in item and ("output" in item or ("role" in item and "content" in item))
    )
    return without(item, _ID) if is_written_out else item


def _is_reference(item: object) -> bool:
    return type(item) is dict and "id" in item and "role" not in item and item.get("type") in (None, "item_reference")


def _message_parts(reply: Json) -> Iterator[Json]:
    return (part for item in reply["output"] if item["type"] == "message" for part in item["content"])


def _item_events(item: Json, index: int) -> Iterator[Json]:
    place = {"item_id": item.get("id"), "output_index": index}
    field, event = _STREAMED_INPUT.get(item["type"], (None, None))
    begun = {**item, **{name: [] for name in _STREAMED_PARTS if item.get(name)}}
    if field:
        begun[field] = ""
    if "status" in item:
        begun["status"] = "in_progress"
    yield {"type": "response.output_item.added", "output_index": index, "item": begun}
    if field:
        yield {"type": f"{event}.delta", **place, "delta": item[field]}
        yield {"type": f"{event}.done", **place, "name": item.get("name"), field: item[field]}
    for name, (index_name, part_event) in _STREAMED_PARTS.items():
        for position, part in enumerate(item.get(name) or ()):
            yield from _part_events(part, part_event, {**place, index_name: position})
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _part_events(part: Json, part_event: str, place: Json) -> Iterator[Json]:
    text_event = _TEXT_EVENTS.get(part["type"])
    yield {"type": f"{part_event}.added", **place, "part": {**part, "text": ""} if text_event else part}
    if text_event:
        logprobs: Json = {"logprobs": []} if part["type"] == "output_text" else {}
        yield {"type": f"{text_event}.delta", **place, "delta": part["text"], **logprobs}
        yield {"type": f"{text_event}.done", **place, "text": part["text"], **logprobs}
    yield {"type": f"{part_event}.done", **place, "part": part}
