"""Anthropic Messages."""

import re
from collections.abc import Iterator

import msgspec

from truehit.usage import Usage
from truehit.wire.protocol import Assembler, Json, Protocol, Reading, append_text, without
from truehit.wire.sse import typed_frame
from truehit.wire.turns import Turns, texts

_IRRELEVANT = frozenset({"metadata", "cache_control", "stream", "service_tier"})
_SERVER_STATE = ("container", "thread", "resumption", "fallback_credit_token")
_NORMAL_STOPS = ("end_turn", "stop_sequence", "tool_use")
_STORABLE_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use")
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
_TEXT_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
_EVENT_ONLY = frozenset({"type", "delta", "usage"})
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 413: "request_too_large"}
# Claude Code's first system block. It is left out of the key only when it holds nothing else.
_BILLING_BLOCK = re.compile(r"x-anthropic-billing-header:(?: ?\w+=[^\s;]*+;?)*+\s*")


class MessagesAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, Json] = {}
        self._tool_inputs: Json = {}

    def feed(self, data: bytes) -> None:
        event = msgspec.json.decode(data)
        match event["type"]:
            case "message_start":
                self.reply = {**event["message"], "content": list(event["message"].get("content") or ())}
            case "content_block_start":
                self._open[event["index"]] = event["content_block"]
                self.reply["content"].append(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                block = self._open.pop(event["index"])
                if tool_input := self._tool_inputs.pop(str(event["index"]), ""):
                    self._set_input(block, tool_input)
            case "message_delta":
                self.reply.update(without(event, _EVENT_ONLY), **event["delta"])
                # These are running totals, so they replace the earlier ones.
                totals = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                self.reply["usage"] = {**(self.reply.get("usage") or {}), **totals}
            case "message_stop":
                if self._open:
                    raise ValueError("a content block was left open")
                self.ended = True
            case "error":
                raise ValueError("the stream reported an error")

    def _extend(self, index: int, delta: Json) -> None:
        block = self._open[index]
        if field := _TEXT_DELTAS.get(delta["type"]):
            append_text(block, field, delta[field])
        elif delta["type"] == "input_json_delta":
            append_text(self._tool_inputs, str(index), delta["partial_json"])
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            self._spoil("unknown delta")

    def _set_input(self, block: Json, tool_input: str) -> None:
        try:
            block["input"] = msgspec.json.decode(tool_input)
        except msgspec.DecodeError:
            self._spoil("unfinished tool input")

    def _spoil(self, why: str) -> None:
        """Keep the reply from being stored, but read on: its token counts are still to come."""
        self.reply["error"] = why


class Messages(Protocol):
    name = "messages"
    path = "/v1/messages"
    id_prefix = "msg_"

    def read(self, request: Json) -> Reading:
        turns = Turns(request.get("messages"))
        system = turns.unmarked(request.get("system"))
        if type(system) is list and any(map(_BILLING_BLOCK.fullmatch, texts({"content": system[:1]}))):
            system = system[1:]
        context = without(request, _IRRELEVANT)
        context.update(messages=turns.context, system=system, tools=turns.unmarked(request.get("tools")))
        uncacheable = None
        if any(map(request.get, _SERVER_STATE)):
            uncacheable = "server-state"
        elif request.get("max_tokens") == 0 or request.get("diagnostics") is not None:
            uncacheable = "side-effect"
        turns.instructions += texts({"content": system})
        return turns.reading(context, uncacheable, provider_keeps_reply=False)

    def assembler(self) -> Assembler:
        return MessagesAssembler()

    def flaw(self, reply: Json) -> str | None:
        if reply.get("error"):
            return "error"
        if reply.get("stop_reason") not in _NORMAL_STOPS:
            return "abnormal-stop"
        if reply.get("container") or any(block["type"] not in _STORABLE_BLOCKS for block in reply["content"]):
            return "provider-tool"
        return None if self.text(reply).strip() or self.calls_tools(reply) else "empty"

    def calls_tools(self, reply: Json) -> bool:
        return any(block["type"] == "tool_use" for block in reply["content"])

    def text(self, reply: Json) -> str:
        return "".join(block["text"] for block in reply["content"] if block["type"] == "text")

    def stream(self, reply: Json, request: Json) -> bytes:
        stop = {name: reply[name] for name in _STOP_FIELDS if name in reply}
        begun = {**reply, **dict.fromkeys(stop), "content": [], "usage": {**reply["usage"], "output_tokens": 0}}
        events: list[Json] = [{"type": "message_start", "message": begun}]
        for index, block in enumerate(reply["content"]):
            events += _block_events(block, index)
        events += [{"type": "message_delta", "delta": stop, "usage": reply["usage"]}, {"type": "message_stop"}]
        return b"".join(map(typed_frame, events))

    def usage_field(self, usage: Usage) -> Json:
        return {"input_tokens": usage.input_tokens or 0, "output_tokens": usage.output_tokens or 0}

    def error(self, status: int, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


def _block_events(block: Json, index: int) -> Iterator[Json]:
    begun = dict(block)
    deltas: list[Json] = []
    if block.get("citations"):
        begun["citations"] = []
        deltas += [{"type": "citations_delta", "citation": citation} for citation in block["citations"]]
    for kind, field in _TEXT_DELTAS.items():
        if block.get(field):
            begun[field] = ""
            deltas.append({"type": kind, field: block[field]})
    if block["type"] == "tool_use":
        begun["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": msgspec.json.encode(block["input"]).decode()})
    yield {"type": "content_block_start", "index": index, "content_block": begun}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
