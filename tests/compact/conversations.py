"""The same agent conversation in each protocol."""

import json

from tests.support.provider import request_for

FILE = "".join(f"def handler_{n}(request):\n    return respond(request, status={200 + n})\n\n" for n in range(12))


def conversation(protocol, *turns, **fields):
    """Each turn is a shell command and its output."""
    items = []
    for number, (command, output) in enumerate(turns):
        call_id, arguments = f"call_{number}", {"command": command}
        if protocol == "chat":
            function = {"name": "bash", "arguments": json.dumps(arguments)}
            items.append({"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]})
            items.append({"role": "tool", "tool_call_id": call_id, "content": output})
        elif protocol == "responses":
            items.append({"type": "function_call", "call_id": call_id, "arguments": json.dumps(arguments)})
            items.append({"type": "function_call_output", "call_id": call_id, "output": output})
        else:
            call = {"type": "tool_use", "id": call_id, "name": "bash", "input": arguments}
            result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
            items += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    body = request_for(protocol, "Fix the handlers.\n" + FILE, **fields)
    history(body).extend(items)
    return body


def history(body):
    return body["messages"] if "messages" in body else body["input"]


def outputs(body):
    found = [item.get("output", item.get("content")) for item in history(body)[2::2]]
    return [each[0]["content"] if isinstance(each, list) and "content" in each[0] else each for each in found]
