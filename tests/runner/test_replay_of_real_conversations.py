"""tau-bench's 200 airline conversations, played by a model on loopback to an agent on the OpenAI SDK."""

import gzip
import json
import shutil

import pytest
from scripted_server import Say
from support import shared

import truebar

AGENT = """
import json, pathlib, openai

TALKS = json.loads((pathlib.Path(__file__).parents[1] / "talks.json").read_text())
client = openai.AsyncOpenAI(base_url="URL", api_key="none")

def result_of(tool, recorded):
    return recorded

async def agent(talk):
    messages = []
    for said in TALKS[talk]:
        if said["role"] == "assistant":
            body = {"model": "gpt-4o", "messages": messages, "user": str(talk)}
            reply = await client.post("/chat/completions", body=body, cast_to=openai.types.chat.ChatCompletion)
            messages.append(reply.choices[0].message.model_dump(exclude_none=True))
        elif said["role"] == "tool":
            asked, result = messages[-1]["tool_calls"][0]["id"], result_of(said["name"], said["content"])
            messages.append({"role": "tool", "tool_call_id": asked, "content": result})
        else:
            messages.append({"role": said["role"], "content": said["content"]})
    return "done"
"""


def test_a_refactoring_is_free_and_a_changed_tool_costs_a_tenth(suite, server):
    runs = json.loads(gzip.decompress(shared("data/tau-bench-airline/gpt-4o-airline.json.gz").read_bytes()))
    talks = [run["traj"] for run in runs]
    (suite.path.parent / "talks.json").write_text(json.dumps(talks))

    def play(request):
        said = talks[int(request.body["user"])][len(request.body["messages"])]
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in said.get("tool_calls") or ()]
        return Say(said["content"] or "", calls)

    def after_a_cancellation(talk):
        first = next((n for n, said in enumerate(talk) if said.get("name") == "cancel_reservation"), len(talk))
        return sum(said["role"] == "assistant" for said in talk[first:])

    server.script = play
    cases = [{"id": n, "input": n, "expect": {"output": "done"}} for n in range(len(talks))]
    suite.make(cases, AGENT.replace("URL", server.url), read_only=["*"])
    assert suite.run()
    truebar.baseline(suite=suite.path)
    calls, (packed,) = len(server.seen), (suite.path / "record/baseline").glob("*.gz")
    lines = [json.loads(line) for line in gzip.decompress(packed.read_bytes()).splitlines()]
    bare = [line | {"attempt": line.get("attempt", {}) | {"replies": []}} for line in lines]
    added = packed.stat().st_size - len(gzip.compress("\n".join(map(json.dumps, bare)).encode(), 3))
    shutil.rmtree(suite.path / ".truebar")

    suite.edit("agent.py", "def result_of(tool, recorded):", "def result_of(tool: str, recorded: str):")
    assert (suite.run(quick=True).replay.live, len(server.seen)) == (0, calls)
    suite.edit("agent.py", "return recorded", "return recorded + ' Cancelled.' * (tool == 'cancel_reservation')")
    report = suite.run(quick=True)
    print(f"{calls} calls, {report.replay.live} live after the change; the replies add {added:,} bytes")
    assert report.replay.live == len(server.seen) - calls == sum(map(after_a_cancellation, talks))
    assert report.replay.live / calls == pytest.approx(0.1, abs=0.03)
    assert [one.part for one in report.replay.differences] == ["the result of cancel_reservation"]
    assert added < 1_000_000
