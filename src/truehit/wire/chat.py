"""OpenAI Chat Completions."""

from typing import Any

import msgspec

from truehit.usage import Usage
from truehit.wire.openai_fields import IRRELEVANT, prewarms
from truehit.wire.protocol import Assembler, Json, Protocol, Reading, append_text, without
from truehit.wire.sse import data_frame
from truehit.wire.turns import Turns

_NORMAL_STOPS = ("stop", "tool_calls", "function_call")
# Some servers repeat these in every delta. Every other string in a delta is a piece of a longer one.
_LABELS = frozenset({"role", "id", "type", "format", "channel"})
_CHUNK_ONLY = frozenset({"choices", "obfuscation"})
_SENT_LAST = frozenset({"choices", "usage"})


class ChatAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._choices: dict[int, Json] = {}

    def feed(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            for choice in self._choices.values():
                for call in choice["message"].get("tool_calls") or ():
                    call.pop("index", None)
            self.reply["object"] = "chat.completion"
            self.ended = True
            return
        chunk = msgspec.json.decode(data)
        for name, value in chunk.items():
            if name not in _CHUNK_ONLY and (value or name not in self.reply):
                self.reply[name] = value
        for piece in chunk.get("choices") or ():
            index = piece.get("index", 0)
            if index not in self._choices:
                self._choices[index] = {"index": index, "message": {"role": "assistant", "content": None}}
                self.reply["choices"] = list(self._choices.values())
            choice = self._choices[index]
            _merge(choice["message"], piece.pop("delta", None) or {})
            for name, value in piece.items():
                # A gateway's closing "stop" must not hide the "length" before it.
                was_cut = name == "finish_reason" and choice.get(name) not in (None, "", *_NORMAL_STOPS)
                if name != "message" and not was_cut and (value or name not in choice):
                    choice[name] = value


def _merge(target: Json, delta: Json) -> None:
    for name, value in delta.items():
        known = target.get(name)
        if type(value) is list:
            target[name] = _merge_items(known or [], value)
        elif known is None or known == "":
            target[name] = known if value is None else value
        elif type(value) is dict:
            _merge(known, value)
        elif type(value) is not str:
            target[name] = known if value is None else value
        elif name not in _LABELS and (name != "name" or value != known):
            del known
            append_text(target, name, value)


def _merge_items(items: list[Any], pieces: list[Any]) -> list[Any]:
    for piece in pieces:
        index = piece.get("index") if type(piece) is dict else None
        begun = None if index is None else next((item for item in reversed(items) if item.get("index") == index), None)
        # Some servers give every item index 0, so another id or type starts another item.
        if begun is None or any(begun.get(name) and piece.get(name) and begun[name] != piece[name] for name in _LABELS):
            items.append(piece)
        else:
            _merge(begun, piece)
    return items


class Chat(Protocol):
    name = "chat"
    path = "/v1/chat/completions"
    id_prefix = "chatcmpl-"

    def read(self, request: Json) -> Reading:
        turns = Turns(request.get("messages"))
        context = without(request, IRRELEVANT)
        context["messages"] = turns.context
        uncacheable = None
        if request.get("web_search_options") is not None:
            uncacheable = "provider-tool"
        elif request.get("audio"):
            uncacheable = "server-state"
        elif prewarms(request):
            uncacheable = "side-effect"
        return turns.reading(context, uncacheable, provider_keeps_reply=bool(request.get("store")))

    def assembler(self) -> Assembler:
        return ChatAssembler()

    def flaw(self, reply: Json) -> str | None:
        if reply.get("error"):
            return "error"
        (choice,) = reply["choices"]
        message = choice["message"]
        if choice.get("error") or choice.get("finish_reason") not in _NORMAL_STOPS:
            return "abnormal-stop"
        if message.get("refusal"):
            return "refusal"
        if message.get("annotations") or message.get("executed_tools") or reply.get("citations"):
            return "provider-tool"
        for call in message.get("tool_calls") or ():
            if "function" in call:
                msgspec.json.decode(call["function"]["arguments"] or "{}")
        return None if self.text(reply).strip() or self.calls_tools(reply) else "empty"

    def calls_tools(self, reply: Json) -> bool:
        message = reply["choices"][0]["message"]
        return bool(message.get("tool_calls") or message.get("function_call"))

    def text(self, reply: Json) -> str:
        content = reply["choices"][0]["message"].get("content") or ""
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    def stream(self, reply: Json, request: Json) -> bytes:
        envelope = {**without(reply, _SENT_LAST), "object": "chat.completion.chunk"}
        ending = dict(reply["choices"][0])
        delta = dict(ending.pop("message"))
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(delta["tool_calls"])]
        # The role comes alone, as from the provider: SDK helpers raise no text event for the first chunk's fields.
        deltas = [{"role": delta.pop("role", "assistant")}, delta]
        chunks = [{**envelope, "choices": [{"index": 0, "delta": each, "finish_reason": None}]} for each in deltas]
        chunks.append({**envelope, "choices": [{**ending, "index": 0, "delta": {}}]})
        options = request.get("stream_options")
        if type(options) is dict and options.get("include_usage"):
            chunks.append({**envelope, "choices": [], "usage": reply.get("usage")})
        return b"".join(map(data_frame, chunks)) + b"data: [DONE]\n\n"

    def usage_field(self, usage: Usage) -> Json:
        prompt, completion = usage.input_tokens or 0, usage.output_tokens or 0
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
