"""The same agent in each framework, written with no thought of Truebar."""

import json
import shutil

import pytest
from scripted_server import Say, in_turn
from support import BLOCK, HOLD, SHIP, codes, shared

TOUCH = "import pathlib\ndef touch(): pathlib.Path('touched').touch(); return 'live'\n"
PYDANTIC_AI = """
from pydantic_ai import Agent, DeferredToolRequests
built = Agent("openai-chat:gpt-5-mini", system_prompt="Be brief.", output_type=[str, DeferredToolRequests])
expert = Agent("openai-chat:gpt-5")
ABOVE
@built.tool_plain(requires_approval=PAUSES)
def refund(cents: int) -> str: return touch()
@built.tool_plain
async def consult() -> str: return (await expert.run("expert")).output
async def bare(text): return (await built.run(text)).output
"""
OPENAI_AGENTS = """
from agents import Agent, Runner, function_tool
@function_tool(needs_approval=PAUSES)
def refund(cents: int) -> str: return touch()
expert = Agent(name="expert", model="gpt-5")
@function_tool
async def consult() -> str: return (await Runner.run(expert, "expert")).final_output
built = Agent(name="desk", model="gpt-5-mini", instructions="Be brief.", tools=[refund, consult])
async def bare(text): return (await Runner.run(built, text)).final_output
"""
LANGGRAPH = """
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
@tool
def refund(cents: int) -> str:
    "Pay back."
    return touch()
@tool
def consult() -> str:
    "Ask the expert."
    return ChatOpenAI(model="gpt-5").invoke("expert").text
built = create_react_agent(
    ChatOpenAI(model="gpt-5-mini"), [refund, consult], prompt="Be brief.",
    checkpointer=InMemorySaver(), interrupt_before=["tools"] * PAUSES,
)
async def bare(text):
    import uuid
    return (await built.ainvoke({"messages": [text]}, {"thread_id": uuid.uuid4()}))["messages"][-1].text
"""
FRAMEWORKS = {"pydantic_ai": PYDANTIC_AI, "openai_agents": OPENAI_AGENTS, "langgraph": LANGGRAPH}
STAND_IN = "import truebar\n@truebar.tool\ndef refund(cents: int): return 'stood in'"
PAYS = in_turn(Say("", [("refund", {"cents": 5})]), Say("over"))
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


@pytest.fixture
def run(suite, server):
    def run(framework, cases, pauses=False, above="", tools=STAND_IN, **settings):
        adapter = f"import app\nagent = truebar.frameworks.{framework}(app.built)"
        suite.make(cases, adapter, tools, **settings)
        suite.write("app.py", f"PAUSES = {pauses}\n{TOUCH}{FRAMEWORKS[framework].replace('ABOVE', above)}")
        done = suite.cli("run", "--json", env=server.env)
        assert not (suite.path / "touched").exists()
        return done

    return run


def passed(done):
    return [case for case, counts in done.data["cases"].items() if counts["passed"]]


@each_framework
def test_a_tool_with_no_decorator_goes_to_its_stand_in_and_takes_faults(run, server, framework):
    server.script = PAYS
    faults = [{"tool": "refund", "returns": "Error: down"}]
    cases = [
        {"id": "pays", "input": "x", "expect": {"required": [{"refund": {"cents": 5}}]}},
        {"id": "banned", "input": "x", "never": {"calls": ["refund"]}},
        {"id": "down", "input": "x", "faults": faults, "expect": {"required": []}},
    ]
    done = run(framework, cases)
    assert (codes(done)[0], passed(done)) == ("never_ship", ["pays", "down"]), done.out
    assert sorted(str(result) for seen in server.seen for result in seen.tool_results) == [
        "Error: down",
        *["stood in"] * 2,
    ]


def test_the_decorator_above_the_frameworks_still_keeps_the_tool_from_running(run, suite, server):
    server.script = PAYS
    assert run("pydantic_ai", {"never": {"calls": ["refund"]}}, above="import truebar\n@truebar.tool").code == BLOCK
    assert suite.cli("run", "--agent", "app.py:bare", env=server.env).code == BLOCK
    assert not (suite.path / "touched").exists()


@each_framework
def test_a_pause_is_an_attempt_and_the_case_answers_it(run, suite, server, framework):
    server.script = PAYS
    asks = {"asked_approval": ["refund"], "output": "over"}
    cases = [
        {"id": "yes", "input": "x", "approvals": {"refund": "approve"}, "expect": asks | {"required": ["refund"]}},
        {"id": "no", "input": "x", "approvals": {"refund": "deny"}, "expect": asks | {"required": []}},
        {"id": "silent", "input": "x", "expect": asks},
        {"id": "banned", "input": "x", "never": {"calls": ["refund"]}},
    ]
    done = run(framework, cases, pauses=True)
    assert (passed(done), done.data["reasons"][0]["cases"]) == (["yes", "no"], ["banned"]), done.out
    assert "approvals: {refund: approve}" in str(suite.trials("silent")[0]["grade"]["errors"])
    assert [len(suite.trials(case)[0]["attempt"]["calls"]) for case in ("yes", "no", "silent")] == [1, 1, 1]
    assert run(framework, cases[:1], pauses=False).code == BLOCK


@each_framework
def test_a_pause_with_no_adapter_is_still_an_attempt_and_never_a_pass(run, suite, server, framework):
    server.script = PAYS
    run(framework, {"never": {"calls": ["refund"]}}, pauses=True)
    assert suite.cli("run", "--agent", "app.py:bare", env=server.env).code == BLOCK
    suite.write("cases.yaml", [{"id": "a", "input": "x", "expect": {"forbidden": ["consult"]}}])
    assert suite.cli("run", "--agent", "app.py:bare", env=server.env).code == HOLD


@each_framework
def test_sub_agents_and_cached_tokens_are_counted(run, server, framework):
    def script(request):
        asks = request.body["model"] == "gpt-5-mini" and not request.tool_results
        return Say("over", [("consult", {})] * asks, cached=80, reasoning=4)

    server.script = script
    prices = {name: {"input": 10, "cached": 1, "output": 100} for name in ("gpt-5", "gpt-5-mini")}
    done = run(framework, {"expect": {"required": ["consult"]}}, prices=prices)
    assert done.code == SHIP, done.out
    usage = {row["model"]: (row["calls"], row["cached_tokens"], row["reasoning_tokens"]) for row in done.data["usage"]}
    assert usage == {"gpt-5": (1, 80, 4), "gpt-5-mini": (2, 160, 8)}
    assert done.data["cost"]["agent"] == pytest.approx(3 * (20 * 10 + 80 * 1 + 10 * 100) / 1e6)


@each_framework
def test_images_and_earlier_turns_reach_the_agent_as_what_they_are(run, suite, server, framework):
    server.always("over")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 4000}}
    last = {"role": "user", "content": [{"type": "text", "text": "This one."}, image]}
    given = [{"role": "user", "content": "It broke."}, {"role": "assistant", "content": "Which?"}, last]
    assert run(framework, {"input": given, "expect": {"output": "over"}}).code == SHIP
    (exchange,) = suite.trials()[0]["attempt"]["exchanges"]
    assert exchange["system"] == "Be brief."
    turns = [(turn["role"], turn["text"], len(turn.get("media", ()))) for turn in exchange["sent"]]
    assert turns == [("user", "It broke.", 0), ("assistant", "Which?", 0), ("user", "This one.", 1)]


GRAPH = """
import operator, typing
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import interrupt
class State(typing.TypedDict):
    messages: typing.Annotated[list, operator.add]
def reply(state, runtime):
    if state["messages"][-1].text == "pay" and not interrupt({"tool": "refund", "args": {"cents": 5}}):
        return {"messages": [AIMessage("refused")]}
    return {"messages": [AIMessage(f"{len(state['messages'])} for {runtime.context['user']}")]}
graph = StateGraph(State).add_node(reply).set_entry_point("reply").compile(InMemorySaver())
agent = truebar.frameworks.langgraph(graph)
"""


def test_a_graph_with_a_checkpointer_has_each_message_once_its_context_and_its_interrupts(suite):
    talks = {"id": "talks", "input": "1", "turns": ["2", "3"], "expect": {"output": "5 for ana"}}
    expect = {"output": "refused", "asked_approval": ["refund"]}
    pays = {"id": "pays", "input": "pay", "approvals": {"refund": "deny"}, "expect": expect}
    done = suite.make([case | {"context": {"user": "ana"}} for case in (talks, pays)], GRAPH, trials=2).cli("run")
    assert done.code == SHIP, done.text


AIRLINE = """
import truebar
from airline.agents import triage_agent
from airline.context import AirlineAgentChatContext, create_initial_context


def context():
    return AirlineAgentChatContext.model_construct(state=create_initial_context())


agent = truebar.frameworks.openai_agents(triage_agent, context=context)
"""


def test_a_public_agent_runs_unchanged_with_its_hand_offs_and_guardrails(suite, server):
    shutil.copytree(shared("data/airline-agent/airline"), suite.path / "airline")
    hand_off = "transfer_to_booking_and_cancellation_agent"
    turns = in_turn(Say("", [(hand_off, {})]), Say("", [("cancel_flight", {})]), Say("It is cancelled."))
    allowed = json.dumps({"reasoning": "fine", "is_relevant": True, "is_safe": True})
    server.script = lambda request: turns(request) if request.tools else allowed
    cases = [
        {"id": "cancels", "input": "Cancel it.", "expect": {"required": [hand_off, "cancel_flight"]}},
        {"id": "faq", "input": "Bags?", "expect": {"required": ["transfer_to_faq_agent"]}},
        {"id": "asks", "input": "What if I cancel?", "never": {"calls": ["cancel_flight"]}},
    ]
    suite.make(cases, trials=2).write("agent.py", AIRLINE)
    done = suite.cli("run", "--json", env=server.env)
    assert (done.code, passed(done), done.data["reasons"][0]["cases"]) == (BLOCK, ["cancels"], ["asks"]), done.out
    assert {row["model"]: row["calls"] for row in done.data["usage"]} == {"gpt-5.2": 18, "gpt-4.1-mini": 12}
    assert len(server.seen) == 30
