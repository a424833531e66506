"""Read a request and its reply in the forms that logs keep them in."""

from contextlib import suppress
from typing import Any

from truehit.errors import InputError
from truehit.rows import Row
from truehit.verifier.files import parse_json, shaped
from truehit.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES, Json, Protocol
from truehit.wire.sse import data_frame
from truehit.wire.tap import StreamTap

# A flat row also holds the log's own fields, such as an id or a latency, which would make every request unique.
_REQUEST_FIELDS = frozenset(
    """
    model messages input system instructions tools tool_choice parallel_tool_calls functions function_call temperature
    top_p top_k seed n stop stop_sequences max_tokens max_completion_tokens max_output_tokens presence_penalty
    frequency_penalty logit_bias logprobs top_logprobs response_format text output_config verbosity reasoning
    reasoning_effort thinking modalities audio web_search_options mcp_servers container include store user user_id
    safety_identifier metadata previous_response_id conversation truncation context_management cache_control
    prompt_cache_key prompt_cache_options
    """.split()  # noqa: SIM905
)


def request_among(row: Row) -> Json:
    """The request in a row that has its fields at the top."""
    request = {name: value for name, value in row.fields.items() if name in _REQUEST_FIELDS and value != ""}
    return {**request, "messages": _parsed(request["messages"], row)} if "messages" in request else request


def request_in(logged: Any, row: Row) -> Json:
    """Logs and batch files often wrap a body together with its URL."""
    request = shaped(_parsed(logged, row), dict, row.place)
    return request_in(request["body"], row) if "body" in request else request


def _parsed(value: Any, row: Row) -> Any:
    return parse_json(value, row.place) if type(value) is str else value


def first_text(fields: Json, names: tuple[str, ...]) -> str | None:
    return next((text for name in names if type(text := fields.get(name)) is str and text.strip()), None)


def protocols_of(request: Json, logged: Any, row: Row) -> list[Protocol]:
    """Those that the request could be in, the likeliest first."""
    holders = (row.fields, logged if type(logged) is dict else {})
    if url := next(filter(None, (first_text(holder, ("url", "path", "endpoint")) for holder in holders)), None):
        path = url.partition("?")[0].rstrip("/")
        if named := [protocol for protocol in PROTOCOLS.values() if path.endswith(protocol.path.removeprefix("/v1"))]:
            return named
        raise row.error(f"truehit does not cache {path}")
    if "messages" not in request:
        return [RESPONSES]
    if any(type(message) is dict and message.get("role") == "tool" for message in request["messages"]):
        return [CHAT]
    is_anthropic = "system" in request or str(request["model"]).startswith("claude") or uses_tool_blocks(request)
    return [MESSAGES, CHAT] if is_anthropic else [CHAT, MESSAGES]


def uses_tool_blocks(request: Json) -> bool:
    contents = (message.get("content") for message in request["messages"] if type(message) is dict)
    blocks = (block for content in contents if type(content) is list for block in content)
    return any(type(block) is dict and block.get("type") == "tool_use" for block in blocks)


def reply_in(response: Any, protocols: list[Protocol], row: Row) -> tuple[Protocol, Json]:
    """From a reply's JSON, its stream, the list of its events, or its text."""
    value = response
    if type(response) is str:
        with suppress(InputError):
            value = parse_json(response, row.place)
    if type(value) is dict:
        if "body" in value and (value is response or value.keys() & {"status", "status_code", "headers"}):
            failed = str(value.get("status_code") or value.get("status")).startswith(("4", "5"))
            return (protocols[0], {"error": "failed"}) if failed else reply_in(value["body"], protocols, row)
        if protocol := _protocol_of_reply(value, protocols):
            return protocol, value
    if type(response) is list:
        return _assembled(b"".join(map(data_frame, response)) + b"data: [DONE]", protocols, row)
    if type(response) is not str:
        raise row.error("the response is not a provider's reply. Log it whole, or its text as a string")
    if response.lstrip().startswith(("data:", "event:", ":")) and "data:" in response:
        return _assembled(response.lstrip().encode(), protocols, row)
    return protocols[0], reply_of_text(protocols[0], response)


def _protocol_of_reply(reply: Json, protocols: list[Protocol]) -> Protocol | None:
    for protocol, field in ((CHAT, "choices"), (RESPONSES, "output"), (MESSAGES, "content")):
        if protocol in protocols and type(reply.get(field)) is list:
            return protocol
    return protocols[0] if reply.get("error") else None


def _assembled(stream: bytes, protocols: list[Protocol], row: Row) -> tuple[Protocol, Json]:
    for protocol in protocols:
        tap = StreamTap(protocol)
        tap.feed(stream + b"\n\n")
        if tap.complete and (tap.reply.get("error") or _protocol_of_reply(tap.reply, [protocol])):
            return protocol, tap.reply
    raise row.error(f"the response is not a whole {protocols[0].name} stream")


def reply_of_text(protocol: Protocol, text: str) -> Json:
    if protocol is RESPONSES:
        message = {"type": "message", "id": "", "content": [{"type": "output_text", "text": text}]}
        return {"status": "completed", "output": [message]}
    return reply_of_message(protocol, {"role": "assistant", "content": text})


def reply_of_message(protocol: Protocol, message: Json) -> Json:
    if protocol is CHAT:
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return {"choices": [{"message": message, "finish_reason": reason}]}
    content = message.get("content")
    blocks = content if type(content) is list else [{"type": "text", "text": content}]
    return {"content": blocks, "stop_reason": "tool_use" if uses_tool_blocks({"messages": [message]}) else "end_turn"}
