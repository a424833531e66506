"""A stand-in for the paid providers. Its replies and streams are written out here, apart from truehit's own code."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass

from aiohttp import web

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
ARGUMENTS = '{"city": "Zürich", "days": 2}'


def request_for(protocol, question, *, system=None, history=(), **fields):
    turns = [*history, {"role": "user", "content": question}]
    if protocol == "chat":
        opening = [{"role": "system", "content": system}] if system else []
        return {"model": "gpt-5", "messages": opening + turns, **fields}
    if protocol == "responses":
        opening = {"instructions": system} if system else {}
        return {"model": "gpt-5", "input": turns, "store": False, **opening, **fields}
    opening = {"system": system} if system else {}
    return {"model": "claude-sonnet-4-5", "max_tokens": 500, "messages": turns, **opening, **fields}


def reply_for(protocol, text, *, number=1, reasoning=None, tool=False, stop=None):
    """Each reply bills 100 input tokens, 40 of them cached, and 20 output tokens."""
    if protocol == "chat":
        message = {"role": "assistant", "content": text}
        if reasoning:
            message["reasoning_content"] = reasoning
        if tool:
            function = {"name": "forecast", "arguments": ARGUMENTS}
            message["tool_calls"] = [{"id": f"call_{n}", "type": "function", "function": function} for n in (1, 2)]
        choice = {"index": 0, "message": message, "finish_reason": stop or ("tool_calls" if tool else "stop")}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        usage["prompt_tokens_details"] = {"cached_tokens": 40}
        envelope = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 1, "model": "gpt-5"}
        return {**envelope, "x_vendor": {"region": "eu"}, "choices": [choice], "usage": usage}
    if protocol == "responses":
        part = {"type": "output_text", "text": text, "annotations": []}
        output = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}]
        if reasoning:
            summary = [{"type": "summary_text", "text": reasoning}]
            output.insert(0, {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
        if tool:
            call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "forecast"}
            output.append({**call, "arguments": ARGUMENTS, "status": "completed"})
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        usage["input_tokens_details"] = {"cached_tokens": 40}
        envelope = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "gpt-5"}
        ending = {"status": "incomplete", "incomplete_details": {"reason": stop}} if stop else {"status": "completed"}
        return {**envelope, **ending, "x_vendor": {"region": "eu"}, "output": output, "usage": usage}
    content = [{"type": "text", "text": text}]
    if reasoning:
        content.insert(0, {"type": "thinking", "thinking": reasoning, "signature": "signed"})
    if tool:
        content.append({"type": "tool_use", "id": "toolu_1", "name": "forecast", "input": json.loads(ARGUMENTS)})
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
    envelope = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    ending = {"stop_reason": stop or ("tool_use" if tool else "end_turn"), "stop_sequence": None}
    return {**envelope, **ending, "x_vendor": {"region": "eu"}, "content": content, "usage": usage}


def frames_for(protocol, reply, *, usage=True):
    if protocol == "chat":
        return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in _chunks(reply, usage)] + [b"data: [DONE]\n\n"]
    events = _response_events(reply) if protocol == "responses" else _message_events(reply)
    return [f"event: {each['type']}\ndata: {json.dumps(each, ensure_ascii=False)}\n\n".encode() for each in events]


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _chunks(reply, usage):
    choice = reply["choices"][0]
    message = choice["message"]
    envelope = {name: value for name, value in reply.items() if name not in ("choices", "usage")}
    envelope |= {"object": "chat.completion.chunk", "obfuscation": "xyz"}
    deltas = [{"role": "assistant", "content": ""}]
    for field in ("reasoning_content", "content"):
        deltas += [{field: piece} for piece in _pieces(message.get(field) or "")]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    for delta in deltas:
        yield {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**envelope, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if usage:
        yield {**envelope, "choices": [], "usage": reply["usage"]}


def _response_events(reply):
    yield {"type": "response.created", "response": {**reply, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(reply["output"]):
        begun = {**item, "content": []} if item["type"] == "message" else item
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        for part in item.get("content", ()):
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
            for piece in _pieces(part["text"]):
                yield {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def _message_events(reply):
    begun = {**reply, "content": [], "stop_reason": None, "usage": {**reply["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20, "input_tokens": None}}
    yield {"type": "message_stop"}


@dataclass
class Call:
    method: str
    target: str
    headers: dict
    body: bytes


class Provider:
    """Answers "Answer N" to its Nth call, unless `script` holds the options or the handler for that call.

    Options are those of `reply_for`, and `edit` (changes the reply), `frames` (changes the list of frames), `reset`
    (breaks the connection at the end) and `gate` (an Event that holds back all but the first frame).
    """

    def __init__(self):
        self.calls = []
        self.script = deque()
        self.abandoned = 0

    async def handle(self, request):
        self.calls.append(Call(request.method, request.raw_path, request.headers, await request.read()))
        step = self.script.popleft() if self.script else {}
        protocol = next((name for name, path in PATHS.items() if request.path.endswith(path[3:])), None)
        if callable(step):
            return await step(request)
        if not protocol:
            return web.json_response({"path": request.raw_path})
        try:
            return await self._answer(request, protocol, **step)
        except (asyncio.CancelledError, ConnectionError):
            self.abandoned += 1
            raise

    async def _answer(self, request, protocol, text=None, edit=None, frames=list, reset=False, gate=None, **options):
        body, number = json.loads(await request.read()), len(self.calls)
        reply = reply_for(protocol, f"Answer {number}" if text is None else text, number=number, **options)
        if edit:
            edit(reply)
        headers = {"x-request-id": f"req-{number}", "x-codex-turn-state": "one-turn"}
        if not body.get("stream"):
            if gate:
                await gate.wait()
            return web.json_response(reply, headers=headers)
        response = web.StreamResponse(headers={**headers, "content-type": "text/event-stream"})
        await response.prepare(request)
        for frame in frames(frames_for(protocol, reply, usage=bool(body.get("stream_options")))):
            await response.write(frame)
            if gate:
                await gate.wait()
        if reset:
            await asyncio.sleep(0.05)
            request.transport.abort()
        return response
