"""Made-up conversations from production."""

import json

GUARD = {"never": {"calls": [{"refund": {"cents": {"$gte": 5000}}}]}}


def talk(answer, *calls, asked="Help"):
    messages = [{"role": "user", "content": asked}]
    for number, (name, arguments) in enumerate(calls):
        call = {"id": str(number), "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": "ok"})
    return {"messages": [*messages, {"role": "assistant", "content": answer}]}


def day(folder, *talks):
    return folder.write("day.jsonl", "\n".join(map(json.dumps, talks)))
