"""Requests of the measured sizes."""

import inspect
import json
import random
from functools import cache
from pathlib import Path
from typing import Any

from tests.support.provider import request_for
from truehit.judge.training.groups import read_groups

SIZES = {"100 B": 100, "20 KB": 20_000, "500 KB": 500_000}
_TOOL_OUTPUT_CHARACTERS = 2_500


@cache
def distinct_questions() -> list[str]:
    """No two have the same answer, and most have near misses among the rest, which is what keeps a judge busy."""
    groups = [group for group in read_groups(None) if not (group.unsafe or group.mined)]
    questions = sorted({text for group in groups for text in (group.same[0], *(near.query for near in group.near))})
    random.Random(0).shuffle(questions)
    return questions


@cache
def source_code() -> str:
    """Real text for tool output: the standard library."""
    return "".join(path.read_text() for path in sorted(Path(inspect.__file__).parent.glob("[a-d]*.py")))


def request_of_size(protocol: str, size: int, question: str, **fields: Any) -> dict[str, Any]:
    """An agent's conversation of about `size` bytes, which ends with the question."""
    history: list[dict[str, Any]] = []
    total = turn = 0
    while total + 1_000 < size:
        start = turn * _TOOL_OUTPUT_CHARACTERS % (len(source_code()) - _TOOL_OUTPUT_CHARACTERS)
        exchange = _tool_exchange(protocol, f"call_{turn}", source_code()[start : start + _TOOL_OUTPUT_CHARACTERS])
        history += exchange
        total, turn = total + len(json.dumps(exchange)), turn + 1
    opening = [{"role": "user", "content": "Review this package."}] if history else []
    return request_for(protocol, question, history=opening + history, **fields)


def _tool_exchange(protocol: str, call_id: str, output: str) -> list[dict[str, Any]]:
    call = {"name": "read", "arguments": json.dumps({"part": call_id})}
    if protocol == "chat":
        return [
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": call_id, "content": output},
        ]
    if protocol == "responses":
        return [
            {"type": "function_call", "call_id": call_id, **call},
            {"type": "function_call_output", "call_id": call_id, "output": output},
        ]
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
    ]
