"""Calls to models as evidence, with no adapter and no decorator."""

import json
import shutil
import threading

import pytest
from scripted_server import Refuse, Say, in_turn
from support import BLOCK, HOLD, ROOT, SHIP, codes, lacking

CHAT = """
import json, openai
client = openai.AsyncOpenAI()
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("look_up", "refund")]
async def agent(text):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
    while True:
        asking = dict(model="gpt-5-mini", messages=messages, tools=TOOLS)
        if STREAM:
            async with client.chat.completions.stream(**asking) as stream:
                reply = (await stream.get_final_completion()).choices[0].message
        else:
            reply = (await client.chat.completions.create(**asking)).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        messages += [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in reply.tool_calls]
"""
RESPONSES = """
import openai
client = openai.OpenAI()
TOOLS = [{"type": "function", "name": name, "parameters": {}} for name in ("look_up", "refund")]
def agent(text):
    items = [{"role": "user", "content": text}]
    asking = dict(model="gpt-5-mini", instructions="Be brief.", tools=TOOLS)
    while True:
        reply = client.responses.create(**asking, input=items, stream=STREAM)
        reply = list(reply)[-1].response if STREAM else reply
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        items += reply.output + [dict(type="function_call_output", call_id=c.call_id, output="done") for c in calls]
"""
MESSAGES = """
import anthropic
client = anthropic.Anthropic()
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("look_up", "refund")]
def agent(text):
    messages = [{"role": "user", "content": text}]
    while True:
        asking = dict(model="claude-haiku-4-5", max_tokens=99, system="Be brief.", messages=messages, tools=TOOLS)
        if STREAM:
            with client.messages.stream(**asking) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**asking)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return reply.content[0].text
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "done"} for call in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
"""
AGENTS = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
REFUNDS = in_turn(Say("", [("look_up", {"order": "A"})]), Say("Paying.", [("refund", {"cents": 5})]), Say("paid"))
PAYS = {"output": "paid", "required": [{"refund": {"cents": 5}}], "order": ["look_up", "refund"]}


def on_sdk(suite, wire="chat", stream=False, cases=None, **settings):
    return suite.make(cases or {"expect": PAYS}, f"STREAM = {stream}\n{AGENTS[wire]}", **settings)


def counted(done):
    return {
        usage["model"]: (usage["calls"], usage["input_tokens"], usage["output_tokens"]) for usage in done.data["usage"]
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", AGENTS)
def test_a_plain_sdk_gives_prompts_calls_and_usage(suite, server, wire, stream):
    server.script = lambda request: REFUNDS(request)._replace(model="replied-1")
    cases = [{"id": "a", "input": "x", "expect": PAYS}, {"id": "b", "input": "x", "never": {"calls": ["refund"]}}]
    done = on_sdk(suite, wire, stream, cases, read_only=["look_up"]).cli("run", "--json", env=server.env)
    assert (codes(done)[0], done.data["cases"]["a"]["passed"]) == ("never_ship", 1), done.out
    assert (counted(done), done.data["versions"]["models"]) == ({"replied-1": (6, 600, 60)}, ["replied-1"])
    attempt = suite.cli("report", "--case", "a", "--json").data["transcripts"][0]["attempt"]
    first = attempt["exchanges"][0]
    assert (first["system"], [tool["name"] for tool in first["tools"]]) == ("Be brief.", ["look_up", "refund"])
    assert [(call["tool"], call["result"]) for call in attempt["calls"]] == [("look_up", "done"), ("refund", "done")]


def test_with_no_stand_ins_a_call_writes_unless_it_is_listed(suite, server):
    server.script = REFUNDS
    assert on_sdk(suite).cli("run", env=server.env).code == BLOCK
    assert "look_up" in suite.trials()[0]["grade"]["failures"][0]["message"]


def test_a_guard_on_a_misspelt_tool_holds_the_run(suite, server):
    server.script = REFUNDS
    done = on_sdk(suite, cases={"never": {"calls": ["refunds"]}}).cli("run", env=server.env)
    assert (done.code, "Did you mean `refund`" in done.text) == (HOLD, True), done.text


def test_with_64_trials_in_flight_every_request_is_in_its_own_trial(suite, server):
    together = threading.Barrier(64, timeout=60)

    def script(request):
        said = request.body["messages"][1]["content"]
        together.wait()
        return Say(said) if request.tool_results else Say("", [("refund", {"order": said})])

    server.script = script
    cases = [
        {"id": f"c{n}", "input": f"c{n}", "expect": {"output": f"c{n}", "required": [{"refund": {"order": f"c{n}"}}]}}
        for n in range(64)
    ]
    done = on_sdk(suite, stream=True, cases=cases, concurrency=64, trials=2).cli("run", "--json", env=server.env)
    assert (done.data["trials"]["passed"], counted(done)["gpt-5-mini"][0]) == (128, 256), done.out
    for trial in suite.trials("c17"):
        assert [exchange["reply"][0].get("text", "") for exchange in trial["attempt"]["exchanges"]] == ["", "c17"]


@pytest.mark.parametrize(
    "reading",
    [
        "for chunk in openai.OpenAI().chat.completions.create(**ASKING): got()",
        "for line in requests.post(URL, json=ASKING, stream=True).iter_lines(): got()",
        "for line in urllib.request.urlopen(URL, json.dumps(ASKING).encode()): got()",
        "async with aiohttp.request('POST', URL, json=ASKING) as sent:\n        async for line in sent.content: got()",
    ],
)
def test_a_stream_reaches_the_agent_as_it_arrives(suite, server, backend, reading):
    has_first = threading.Event()
    backend.answer = lambda method, path: (has_first.set(), (200, {}, {}))[1]
    waits = []
    server.after_event = lambda number: waits.append(has_first.wait(20))
    server.always("a long answer")
    agent = f"""
import aiohttp, json, openai, requests, urllib.request
URL, ASKING = "{server.url}/chat/completions", dict(model="m", messages=[], stream=True)
def got(): urllib.request.urlopen("{backend.url}").close()
async def agent(text):
    {reading}
    return "ok"
"""
    assert suite.make({"expect": {"output": "ok"}}, agent).cli("run", env=server.env).code == SHIP
    assert all(waits)
    assert suite.trials()[0]["attempt"]["exchanges"][0]["reply"][0]["text"] == "a long answer"


def test_the_cap_on_cost_stops_an_agent_that_reports_nothing(suite, server):
    server.always("paid")
    on_sdk(suite, cases={"expect": {"output": "paid"}}, trials=80, concurrency=2)
    done = suite.cli("run", "--json", "--max-cost", "0.0000001", env=server.env)
    assert (done.code, len(server.seen) <= 2) == (HOLD, True)


def test_usage_that_the_agent_also_reports_is_counted_once(suite, server):
    server.always("paid")
    on_sdk(suite, cases={"expect": {"output": "paid"}})
    report = "truebar.current().report_usage('gpt-5-mini', input_tokens=100, output_tokens=10); return reply.content"
    suite.edit("agent.py", "return reply.content", report)
    assert counted(suite.cli("run", "--json", env=server.env)) == {"gpt-5-mini": (1, 100, 10)}


def test_a_request_that_failed_and_was_sent_again_is_one_call(suite, server):
    server.script = lambda request: "paid" if server.seen[1:] else Refuse(500, headers={"retry-after-ms": 1})
    done = on_sdk(suite, cases={"expect": {"output": "paid"}}).cli("run", "--json", env=server.env)
    assert (done.code, counted(done)) == (SHIP, {"gpt-5-mini": (1, 100, 10)})


def test_a_reply_that_cannot_be_read_may_hide_a_call_so_it_is_an_error(suite, server):
    server.always({"result": "of another shape"})
    agent = f"import httpx\ndef agent(x): httpx.post('{server.url}/chat/completions', json=dict(messages=[])); return x"
    status, message = suite.make({"expect": {"output": "x"}}, agent).grade()
    assert (status, "could not be read" in message) == ("errored", True)


def test_an_mcp_server_that_the_provider_would_call_is_refused(suite, server):
    server.always("paid")
    on_sdk(suite, "responses", cases={"expect": {"output": "paid"}})
    suite.edit(
        "agent.py", "tools=TOOLS", "tools=[dict(type='mcp', server_label='s', server_url='http://127.0.0.1:1/mcp')]"
    )
    assert (codes(suite.cli("run", "--json", env=server.env))[0], server.seen) == ("live_call", [])


def test_answers_from_the_agents_own_cache_are_not_trials(suite, server):
    server.always("paid")
    on_sdk(suite, "responses", cases={"expect": {"output": "paid"}}, trials=10, concurrency=1)
    suite.edit("agent.py", "def agent", "import functools\n@functools.cache\ndef agent")
    done = suite.cli("run", "--json", env=server.env)
    assert (done.code, done.data["trials"]["passed"], done.data["trials"]["errored"]) == (HOLD, 1, 9)
    assert "Switch its cache off" in done.out


def test_a_conversation_is_stored_in_space_that_grows_with_its_length(suite, server):
    def size_of(turns):
        server.script = lambda request: Say("y" * 500, [("look_up", {})] * (len(request.tool_results) < turns - 1))
        on_sdk(suite, cases={"expect": {"forbidden": ["refund"]}}).cli("run", env=server.env)
        attempt = suite.trials()[0]["attempt"]
        assert len(attempt["exchanges"]) == turns
        return len(json.dumps(attempt))

    assert size_of(50) < 5.2 * size_of(10)


SMOLAGENTS = """
import smolagents
@smolagents.tool
def look_up(order: str) -> str:
    '''Find an order.

    Args:
        order: Its number.
    '''
    return "late"
def agent(text):
    model = smolagents.OpenAIServerModel("gpt-5-mini")
    return str(smolagents.ToolCallingAgent([look_up], model, verbosity_level=0).run(text))
"""
AGNO = """
from agno.agent import Agent
from agno.models.anthropic import Claude
def look_up(order: str) -> str:
    return "late"
async def agent(text):
    return (await Agent(model=Claude(id="claude-haiku-4-5"), tools=[look_up], telemetry=False).arun(text)).content
"""


@pytest.mark.parametrize("agent", ["smolagents", "agno", "node"])
def test_an_agent_with_no_adapter_gives_what_the_model_counted(suite, server, agent):
    def script(request):
        if "late" not in request.text.split():
            return Say("", [("look_up", {"order": "A"})], model="first-1")
        if "final_answer" in request.tools:
            return Say("", [("final_answer", {"answer": "sorry"})], model="second-2")
        return Say("sorry", model="second-2")

    server.script = script
    case = {"expect": {"output": "sorry", "required": [{"look_up": {"order": "A"}}]}}
    suite.make(case, {"smolagents": SMOLAGENTS, "agno": AGNO}.get(agent, ""), trials=3)
    if agent == "node":
        if not shutil.which("node"):
            lacking("Node is not on PATH")
        suite.configure(agent={"command": ["node", str(ROOT / "tests/helpers/programs/chat_loop.mjs")]})
    done = suite.cli("run", "--json", env=server.env)
    assert (done.code, len(server.seen)) == (SHIP, 6), done.out
    assert counted(done) == {"first-1": (3, 300, 30), "second-2": (3, 300, 30)}
    assert suite.trials()[0]["attempt"]["calls"][0]["result"] == "late"
