"""Turn request logs, lists of prompts and agent trajectories into requests with their replies."""

import hashlib
import os
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from truehit.errors import InputError
from truehit.rows import Row, read_rows
from truehit.usage.counts import BYTES_PER_TOKEN
from truehit.verifier.files import parse_json, shaped
from truehit.verifier.trajectories.formats import Message, atif_messages, content_text
from truehit.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES, Json, Protocol
from truehit.wire.tap import StreamTap

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt")
_PROMPT_NAMES = ("prompt", "question", "text", "query")
_ANSWER_NAMES = ("response", "answer", "completion")
_LATEST_SECONDS = 10**11  # A larger timestamp counts milliseconds.


class Exchange(NamedTuple):
    place: str
    protocol: Protocol
    request: Json
    reply: Json
    answered: bool = True
    """False when the file has no reply, so that `reply` is a stand-in."""
    time: float | None = None


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = (file for file in path.rglob("[!.]*") if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES))
    if files := sorted(filter(Path.is_file, named)):
        return files
    raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} file")


class Traffic:
    """`model` stands in where a row names none, and `output_tokens` where it has no reply."""

    def __init__(self, model: str, output_tokens: int) -> None:
        self._model = model
        self._stand_in = "?" * (output_tokens * BYTES_PER_TOKEN)

    def rows(self, path: Path, skip: Callable[[InputError], None]) -> Iterator[Row]:
        try:
            yield from read_rows(path, bare=_PROMPT_NAMES, skip=skip)
        except InputError as error:
            skip(error)

    def exchanges(self, row: Row) -> Iterator[Exchange]:
        fields = row.fields
        if request := fields.get("request") or fields.get("body"):
            yield self._logged(row, request)
        elif "model" in fields and ("messages" in fields or "input" in fields):
            yield self._logged(row, {name: fields[name] for name in fields if name not in ("response", "timestamp")})
        elif run := fields.get("trajectory") or ("steps" in fields and fields):
            agent = run.get("agent") if type(run) is dict else None
            model = str(agent.get("model_name") or "").rpartition("/")[2] if type(agent) is dict else ""
            yield from _turns(row.place, atif_messages(run, row.place), model or self._model)
        elif "messages" in fields:
            messages = shaped(_parsed(fields["messages"], row), list[Message], row.place)
            if any(message.role in ("assistant", "agent") for message in messages):
                yield from _turns(row.place, messages, self._model)
            else:
                yield self._logged(row, {"messages": _parsed(fields["messages"], row)})
        elif prompt := _first_text(fields, _PROMPT_NAMES):
            answer = _first_text(fields, _ANSWER_NAMES)
            request = {"model": fields.get("model") or self._model, "messages": [{"role": "user", "content": prompt}]}
            yield Exchange(row.place, CHAT, request, _reply(CHAT, answer or self._stand_in), bool(answer), _time(row))
        else:
            raise row.error(f"expected a request, a trajectory, messages, or one of {', '.join(_PROMPT_NAMES)}")

    def _logged(self, row: Row, logged: Any) -> Exchange:
        request = _body(logged, row)
        if not isinstance(request.get("messages", request.get("input")), list | str):
            raise row.error("the request has no messages and no input")
        request = request if request.get("model") else {**request, "model": self._model}
        response = row.fields.get("response")
        protocol = _protocol(row, logged, request)
        if not response:
            return Exchange(row.place, protocol, request, _reply(protocol, self._stand_in), False, _time(row))
        if type(response) is not str or response.lstrip().startswith("{"):
            reply = _body(response, row)
            protocol = CHAT if "choices" in reply else MESSAGES if reply.get("type") == "message" else protocol
        elif response.lstrip().startswith(("data:", "event:")):
            tap = StreamTap(protocol)
            tap.feed(f"{response}\n\n".encode())
            if not tap.complete:
                raise row.error(f"the response is not a whole {protocol.name} stream")
            reply = tap.reply
        else:
            reply = _reply(protocol, response)
        return Exchange(row.place, protocol, request, reply, True, _time(row, reply))


def _parsed(value: Any, row: Row) -> Any:
    return parse_json(value, row.place) if type(value) is str else value


def _body(value: Any, row: Row) -> Json:
    """Logs and batch files often wrap a body together with its URL or its status."""
    value = shaped(_parsed(value, row), dict, row.place)
    return _body(value["body"], row) if "body" in value else value


def _first_text(fields: Json, names: tuple[str, ...]) -> str | None:
    return next((text for name in names if type(text := fields.get(name)) is str and text.strip()), None)


def _protocol(row: Row, logged: Any, request: Json) -> Protocol:
    holders = (row.fields, logged if type(logged) is dict else {})
    if url := next(filter(None, (_first_text(holder, ("url", "path", "endpoint")) for holder in holders)), None):
        path = url.partition("?")[0].rstrip("/")
        for protocol in PROTOCOLS.values():
            if path.endswith(protocol.path.removeprefix("/v1")):
                return protocol
        raise row.error(f"truehit does not cache {path}")
    if "messages" not in request:
        return RESPONSES
    return MESSAGES if "system" in request or str(request["model"]).startswith("claude") else CHAT


def _time(row: Row, reply: Json | None = None) -> float | None:
    given = row.fields.get("timestamp") or (reply and (reply.get("created") or reply.get("created_at")))
    if not given:
        return None
    try:
        if not str(given).replace(".", "", 1).isdigit():
            return datetime.fromisoformat(str(given)).timestamp()
        return float(given) / (1000 if float(given) > _LATEST_SECONDS else 1)
    except ValueError:
        raise row.error(f"the timestamp {given!r} is neither ISO 8601 nor seconds since 1970") from None


def _reply(protocol: Protocol, text: str) -> Json:
    if protocol is MESSAGES:
        return {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    if protocol is RESPONSES:
        message = {"type": "message", "id": "", "content": [{"type": "output_text", "text": text}]}
        return {"status": "completed", "output": [message]}
    return _chat_reply({"role": "assistant", "content": text})


def _chat_reply(message: Json) -> Json:
    return {"choices": [{"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}]}


def _turns(place: str, messages: list[Message], model: str) -> Iterator[Exchange]:
    """One request for each time that the agent spoke, holding everything before it."""
    history = as_chat(place, messages)
    spoken = (index for index, message in enumerate(history) if message["role"] == "assistant")
    for turn, index in enumerate(spoken, 1):
        request = {"model": model, "messages": history[:index]}
        yield Exchange(f"{place}, turn {turn}", CHAT, request, _chat_reply(history[index]))


def as_chat(place: str, messages: list[Message]) -> list[Json]:
    """A trajectory as Chat Completions messages. Results answer their step's calls in order."""
    history: list[Json] = []
    unanswered: list[str] = []
    run = hashlib.sha256(os.fsencode(place)).hexdigest()[:12]  # As a provider's ids would, this keeps runs apart.
    for index, message in enumerate(messages):
        role = "assistant" if message.role == "agent" else message.role
        entry: Json = {"role": role, "content": content_text(message.content)}
        if calls := [call.called for call in message.tool_calls or ()]:
            unanswered = [f"call_{run}_{index}_{number}" for number in range(len(calls))]
            entry["tool_calls"] = [
                {"id": name, "type": "function", "function": {"name": call.name, "arguments": _json(call.arguments)}}
                for name, call in zip(unanswered, calls, strict=True)
            ]
        elif role == "tool":
            entry["tool_call_id"] = unanswered.pop(0) if unanswered else ""
        history.append(entry)
    return history


def _json(arguments: Any) -> str:
    return arguments if type(arguments) is str else msgspec.json.encode(arguments).decode()
