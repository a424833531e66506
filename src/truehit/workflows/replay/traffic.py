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
from truehit.verifier.files import shaped
from truehit.verifier.trajectories.formats import Message, atif_messages, content_text
from truehit.wire import CHAT, MESSAGES, Json, Protocol
from truehit.workflows.replay.logged import (
    first_text,
    protocols_of,
    reply_in,
    reply_of_message,
    reply_of_text,
    request_among,
    request_in,
    uses_tool_blocks,
)

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_PROMPT_NAMES = ("prompt", "question", "text", "query")
_ANSWER_NAMES = ("response", "answer", "completion")
_FLAT_REQUESTS = (("model", "messages"), ("model", "input"), ("messages", "response"))
_SECONDS_DIGITS = 10  # A longer timestamp counts fractions of a second.


class Exchange(NamedTuple):
    place: str
    protocol: Protocol
    request: Json
    reply: Json
    answered: bool = True
    """False when the file has no reply, so that `reply` is a stand-in."""
    time: float | None = None


def files_in(path: Path) -> list[Path]:
    """Any line of text passes for a prompt, so a folder's .txt files are read only if it has nothing else to read."""
    if not path.is_dir():
        return [path]
    shown = sorted(visible_files(path))
    for suffixes in (_SUFFIXES, ".txt"):
        if files := [file for file in shown if file.name.lower().removesuffix(".gz").endswith(suffixes)]:
            return files
    raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} or .txt file")


def visible_files(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts):
            yield file


class Traffic:
    """`model` stands in where a row names none, and `output_tokens` where it has no reply."""

    def __init__(self, model: str, output_tokens: int) -> None:
        self._model = model
        self._stand_in = "?" * (output_tokens * BYTES_PER_TOKEN)

    def rows(self, path: Path, skip: Callable[[InputError], None]) -> Iterator[Row]:
        try:
            yield from read_rows(path, bare=(*_PROMPT_NAMES, "request", "messages"), skip=skip)
        except InputError as error:
            skip(error)

    def exchanges(self, row: Row) -> Iterator[Exchange]:
        fields = row.fields
        if request := fields.get("request") or fields.get("body") or ("custom_id" in fields and fields.get("params")):
            yield self._logged(row, request)
        elif any(fields.get(first) and fields.get(second) for first, second in _FLAT_REQUESTS):
            yield self._logged(row, request_among(row))
        elif run := fields.get("trajectory") or ("steps" in fields and fields):
            agent = run.get("agent") if type(run) is dict else None
            model = str(agent.get("model_name") or "").rpartition("/")[2] if type(agent) is dict else ""
            yield from _turns(row.place, CHAT, as_chat(row.place, atif_messages(run, row.place)), model or self._model)
        elif fields.get("messages"):
            yield from self._conversation(row, request_among(row))
        elif prompt := first_text(fields, _PROMPT_NAMES):
            yield self._asked(row, prompt)
        elif "custom_id" in fields:
            raise row.error("a batch result has no request. Replay the batch's input file, or join the two")
        else:
            raise row.error(f"expected a request, a trajectory, messages, or one of {', '.join(_PROMPT_NAMES)}")

    def _logged(self, row: Row, logged: Any) -> Exchange:
        request = request_in(logged, row)
        if not isinstance(request.get("messages", request.get("input")), list | str):
            raise row.error("the request has no messages and no input")
        request = request if request.get("model") else {**request, "model": self._model}
        protocols = protocols_of(request, logged, row)
        response = row.fields.get("response")
        protocol, reply = reply_in(response or self._stand_in, protocols, row)
        return Exchange(row.place, protocol, request, reply, bool(response), _time(row, reply))

    def _conversation(self, row: Row, request: Json) -> Iterator[Exchange]:
        messages = shaped(request["messages"], list[Message], row.place)
        if uses_tool_blocks(request):
            yield from _turns(row.place, MESSAGES, request["messages"], self._model)
        elif any(message.role in ("assistant", "agent") for message in messages):
            yield from _turns(row.place, CHAT, as_chat(row.place, messages), self._model)
        else:
            yield self._logged(row, request)

    def _asked(self, row: Row, prompt: str) -> Exchange:
        fields, answer = row.fields, first_text(row.fields, _ANSWER_NAMES)
        texts = {"system": first_text(fields, ("system", "system_prompt")), "user": prompt}
        messages = [{"role": role, "content": text} for role, text in texts.items() if text]
        request = {"model": fields.get("model") or self._model, "messages": messages}
        if user := fields.get("user") or fields.get("user_id"):
            request["user"] = str(user)
        reply = reply_of_text(CHAT, answer or self._stand_in)
        return Exchange(row.place, CHAT, request, reply, bool(answer), _time(row, reply))


def _time(row: Row, reply: Json) -> float | None:
    fields = row.fields
    given = fields.get("timestamp") or fields.get("created_at") or reply.get("created") or reply.get("created_at")
    if not given:
        return None
    text = str(given).strip()
    extra_digits = len(text.partition(".")[0]) - _SECONDS_DIGITS
    try:
        # A shorter number in a table's cell is no count of seconds: it may be 20260301, or a spreadsheet's days.
        if not text.replace(".", "", 1).isdigit() or (type(given) is str and extra_digits < 0):
            return datetime.fromisoformat(text).timestamp()
        return float(text) / 10.0 ** max(extra_digits, 0)
    except ValueError:
        raise row.error(f"the timestamp {given!r} is neither ISO 8601 nor seconds since 1970") from None


def _turns(place: str, protocol: Protocol, history: list[Json], model: str) -> Iterator[Exchange]:
    """One request for each time that the agent spoke, holding everything before it."""
    spoken = (index for index, message in enumerate(history) if message["role"] == "assistant")
    for turn, index in enumerate(spoken, 1):
        request = {"model": model, "messages": history[:index]}
        yield Exchange(f"{place}, turn {turn}", protocol, request, reply_of_message(protocol, history[index]))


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
