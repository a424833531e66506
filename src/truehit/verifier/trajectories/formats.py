"""One run as the verifier sees it: the task and the agent's steps. No outcome is ever part of it."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from truehit.errors import InputError
from truehit.verifier.files import read_json, read_text, shaped

Content = str | list[str | dict[str, Any]] | None


class Trajectory(NamedTuple):
    problem: str
    """Empty when the file does not hold the task."""
    steps: list[str]
    text: str

    @classmethod
    def of_steps(cls, problem: str, steps: list[str]) -> "Trajectory":
        return cls(problem, steps, "\n\n".join(f"[Step {number}]\n{step}" for number, step in enumerate(steps, 1)))


class Function(msgspec.Struct):
    name: str = ""
    arguments: Any = None


class ToolCall(msgspec.Struct):
    function_name: str | None = None
    arguments: Any = None
    function: Function | None = None

    @property
    def called(self) -> Function:
        """Chat messages nest what ATIF has at the top."""
        return self.function or Function(self.function_name or "", self.arguments)


class _Result(msgspec.Struct):
    content: Content = None


class _Observation(msgspec.Struct):
    results: list[_Result] = []


class _Step(msgspec.Struct):
    source: str
    message: Content = None
    tool_calls: list[ToolCall] | None = None
    observation: _Observation | None = None


class _Atif(msgspec.Struct):
    steps: list[_Step]


class Message(msgspec.Struct):
    role: str
    content: Content = None
    tool_calls: list[ToolCall] | None = None


def read_runs(paths: list[Path], problem: str | None, problem_file: Path | None) -> dict[Path, Trajectory]:
    """Read files, and the files in folders. A run that does not hold its task takes that of the others."""
    if problem and problem_file:
        raise InputError("Pass --problem or --problem-file, not both.")
    files = [file for path in paths for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    runs = {
        file: from_value(read_json(file) if file.suffix.lower() == ".json" else read_text(file), file)
        for file in files
        if not file.is_dir() and not (problem_file and file.resolve() == problem_file.resolve())
    }
    if not runs:
        raise InputError(f"There are no files in {', '.join(map(str, paths))}.")
    given = read_text(problem_file) if problem_file else problem
    fallback = given or next((run.problem for run in runs.values() if run.problem), None)
    if not fallback:
        raise InputError("The files do not say what the task was. Pass --problem or --problem-file.")
    return {file: run._replace(problem=given or run.problem or fallback) for file, run in runs.items()}


def shared_problem(runs: dict[Path, Trajectory]) -> str:
    (first, run), *others = runs.items()
    for path, other in others:
        if other.problem != run.problem:
            raise InputError(f"{first} and {path} state different tasks. To compare them anyway, pass --problem.")
    return run.problem


def from_value(value: Any, place: object) -> Trajectory:
    """From text whose paragraphs are steps, a list of steps, chat messages or an ATIF trajectory."""
    if isinstance(value, str):
        return Trajectory("", [step for step in re.split(r"\n\s*\n", value.strip()) if step], value)
    if isinstance(value, list):
        if all(isinstance(step, str) for step in value):
            return Trajectory.of_steps("", value)
        return _from_messages(shaped(value, list[Message], place), place)
    if isinstance(value, dict):
        if "steps" in value:
            return _from_messages(atif_messages(value, place), place)
        for key in ("trajectory", "messages"):
            if key in value:
                return from_value(value[key] or [], place)
    raise InputError(f"{place}: expected an ATIF trajectory, a list of chat messages, a list of steps, or plain text.")


def atif_messages(trajectory: Any, place: object) -> list[Message]:
    """An ATIF trajectory's steps as "system", "user" and "agent" messages, with a "tool" message for each result."""
    messages = []
    for step in shaped(trajectory, _Atif, place).steps:
        messages.append(Message(step.source, step.message, step.tool_calls))
        messages += [Message("tool", result.content) for result in (step.observation or _Observation()).results]
    return messages


def _from_messages(messages: list[Message], place: object) -> Trajectory:
    task: list[str] = []
    steps: list[list[str]] = []
    for message in messages:
        text, role = content_text(message.content), message.role.lower()
        if role in ("assistant", "agent"):
            steps.append([text, *map(_call, message.tool_calls or [])])
        elif not steps and role == "user":
            task.append(text)
        elif steps and text and role not in ("system", "developer", "exit"):
            steps[-1].append(f"Output:\n{text}")
    if not steps and (odd := {message.role.lower() for message in messages} - {"system", "user"}):
        raise InputError(f"{place}: no message has the role assistant or agent. Found: {', '.join(sorted(odd))}.")
    return Trajectory.of_steps("\n\n".join(task), ["\n".join(filter(None, step)) for step in steps])


def _call(call: ToolCall) -> str:
    function = call.called
    arguments = function.arguments
    if isinstance(arguments, dict) and isinstance(keys := arguments.get("keystrokes"), str):
        return f"$ {keys.rstrip()}"
    return f"Call: {function.name} {arguments if isinstance(arguments, str) else _json(arguments)}"


def content_text(content: Content) -> str:
    if not isinstance(content, list):
        return content or ""
    return "\n".join(block if isinstance(block, str) else _block(block) for block in content)


def _block(block: dict[str, Any]) -> str:
    if "image" in str(block.get("type")):
        return "(an image)"
    return block["text"] if isinstance(block.get("text"), str) else _json(block)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
