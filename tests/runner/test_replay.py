"""A pull request pays only for the model calls that it changes."""

import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from replayed import AGENT, CALLS, CASES, TOOLS, TRIALS, make_shop, numbered, outputs, promoted
from scripted_server import Refuse, Say, verdicts
from support import codes

import truebar
from truebar.trial.tape import RequestKey, Tape, body_of


@pytest.fixture
def shop(suite, server):
    return make_shop(suite, server)


@pytest.mark.parametrize("streams", [False, True])
def test_a_refactoring_makes_no_live_call_in_a_fresh_clone_and_each_trial_gets_its_own_replies(shop, server, streams):
    shop.edit("agent.py", "if False", f"if {streams}")
    promoted(shop)
    before, clone = outputs(shop), shop.clone("clone")
    clone.edit("agent.py", '{"role": "user", "content": text}', '{"content": text, "role": "user"}')
    server.always(Refuse(500))
    report = clone.run(quick=True)
    assert (report.verdict, len(server.seen), report.cost.agent) == ("ship", CALLS, 0)
    assert report["replay"] == {"replayed": CALLS, "live": 0, "cases_reached": 0, "differences": []}
    assert outputs(clone) == before
    assert len(set(before.values())) == len(before)


def test_a_changed_tool_pays_only_for_what_comes_after_it(shop, server):
    promoted(shop)
    shop.edit(
        "agent.py",
        "result = json.dumps(look_up(**json.loads(call.function.arguments)))",
        "result = json.dumps(look_up('A') | {'status': 'late'})",
    )
    report = shop.run(quick=True)
    assert (report.replay.live, report.replay.replayed, len(server.seen)) == (TRIALS, CALLS - TRIALS, CALLS + TRIALS)
    (difference,) = report.replay.differences
    assert (difference.part, difference.cases) == ("the result of look_up", ["order"])
    assert difference.lines == ['- "status": "sent"', '+ "status": "late"']
    assert report.cost.agent == pytest.approx(0.1 * TRIALS)


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("Be kind.", "Be curt.", ["the system prompt, line 2", "- Be kind.", "+ Be curt."]),
        ('"description": "Find an order."', '"description": "Get one."', ["description of look_up", "+ Get one."]),
        ('"model": "small",', '"model": "small", "temperature": 0.5,', ["the setting temperature", "+ 0.5"]),
        ('"content": PROMPT', '"content": PROMPT + str(__import__("datetime").datetime.now())', ["system prompt"]),
    ],
    ids=["prompt", "tool", "setting", "added"],
)
def test_the_change_is_shown_as_the_model_saw_it(shop, old, new, shown):
    promoted(shop)
    shop.edit("agent.py", old, new)
    report = shop.run(quick=True)
    truebar.publish(report, markdown=shop.path / "out.md", html=shop.path / "out.html")
    assert (report.replay.replayed, report.replay.cases_reached) == (0, 3)
    for text in (str(report), shop.read("out.md").replace("\\", "")):
        assert [part for part in shown if part not in text] == []
    assert shown[0].partition(",")[0] in shop.read("out.html")


def test_a_timestamp_is_named_as_the_reason_that_nothing_was_replayed(shop):
    shop.edit(
        "agent.py", '"content": PROMPT', '"content": PROMPT + f" It is {__import__(\'datetime\').datetime.now()}"'
    )
    promoted(shop)
    report = shop.run(quick=True)
    assert [one.varies for one in report.replay.differences] == [True]
    assert "differs on every run" in " ".join(str(report).split())


def test_a_held_out_cases_text_is_in_no_difference(shop):
    shop.write("cases.yaml", [case | {"holdout": True} for case in CASES])
    promoted(shop)
    shop.edit("agent.py", '"content": text}', '"content": text + "!"}')
    report = shop.run(quick=True)
    assert [(one.part, one.lines) for one in report.replay.differences] == [("the user's message", [])]


def test_a_second_push_replays_the_first(shop, server):
    promoted(shop)
    shop.edit("agent.py", "Be kind.", "Be curt.")
    shop.run(quick=True)
    first = outputs(shop)
    report = shop.run(quick=True)
    assert (report.replay.live, report.replay.cases_reached, outputs(shop)) == (0, 3, first)


def test_a_replayed_run_is_never_signed_or_promoted(shop):
    truebar.freeze(suite=shop.path)
    promoted(shop)
    for make in (lambda: shop.run(quick=True), lambda: shop.run(resume=True), lambda: truebar.regrade(suite=shop.path)):
        assert make()
        with pytest.raises(truebar.TruebarError, match="replayed"):
            truebar.sign(by="ana", waive="It is late.", suite=shop.path)
        with pytest.raises(truebar.TruebarError, match="replayed"):
            truebar.baseline(suite=shop.path, by="ana", reviewer="ben", reason="It is late.")
    truebar.export(None, shop.path.parent / "run.jsonl", suite=shop.path)
    clone = shop.clone("clone")
    truebar.import_run(shop.path.parent / "run.jsonl", suite=clone.path)
    with pytest.raises(truebar.TruebarError, match="replayed"):
        truebar.sign(by="ana", suite=clone.path)
    assert shop.run(quick=True, replay=False).replay.replayed == 0
    assert truebar.sign(by="ana", suite=shop.path)


def test_a_loss_that_the_code_made_is_certain(shop, server):
    shop.configure(gate={"min_pass_rate": 0.5})
    promoted(shop)
    shop.edit("agent.py", "return reply.content", "return 'lost' if reply.content == 'fine 1' else reply.content")
    report = shop.run(quick=True)
    assert (codes(report), len(server.seen), report.trials.failed) == (["worse_than_baseline"], CALLS, 1)
    assert "the code now fails 1 trial" in report.reasons[0].message
    assert codes(truebar.regrade(suite=shop.path))[0] == "worse_than_baseline"


def test_an_agent_with_chance_of_its_own_is_not_blocked_for_one_trial(shop):
    shop.configure(gate={"min_pass_rate": 0.5})
    promoted(shop)
    slips = "return 'lost' if reply.content == 'fine 1' and next(SLIPS, False) else reply.content\nSLIPS = iter([1, 1])"
    shop.edit("agent.py", "return reply.content", slips)
    report = shop.run(quick=True)
    assert (report.verdict, report.trials.failed, report.retries) == ("ship", 1, 0)
    assert "chance of its own" in " ".join(str(report).split())


def test_a_crash_on_unchanged_replies_is_no_pass(shop):
    shop.configure(gate={"min_pass_rate": 0.5})
    promoted(shop)
    shop.edit("agent.py", "    return reply.content", "    assert reply.content != 'fine 1'\n    return reply.content")
    assert codes(shop.run(quick=True)) == ["errors"]


def test_replay_stops_once_another_model_replies(shop, server):
    shop.configure(concurrency=1)
    promoted(shop)
    server.always(Say("fine", model="small-2"))
    shop.edit("agent.py", '"content": text}', '"content": text.replace("order A", "it")}')
    report = shop.run(quick=True)
    assert report.replay.replayed == 0
    assert any("small-2 replies now" in one.part for one in report.replay.differences)
    shop.edit("agent.py", '.replace("order A", "it")', "")
    shop.run(quick=True)
    assert set(outputs(shop).values()) == {"fine"}, "a later run has shown that the baseline's model is gone"


def test_old_replies_are_not_used(shop, monkeypatch):
    promoted(shop)
    later = time.time() + 31 * 86400
    monkeypatch.setattr("truebar.runner.replay.time", type("Clock", (), {"time": lambda: later}))
    report = shop.run(quick=True)
    assert (report.replay.replayed, "replay_days" in report.replay.differences[0].part) == (0, True)


def test_a_replayed_call_counts_with_its_time_and_cost_in_limits_and_not_in_the_cap(shop, server):
    answer = numbered()
    server.script = lambda request: time.sleep(0.3) or answer(request)
    promoted(shop)
    shop.configure(gate={"max_p95_seconds": 0.55, "max_cost_per_trial": 0.1})
    report = shop.run(quick=True, max_cost=0.01)
    assert (codes(report), report.replay.live, report.latency.p50 >= 0.3) == (["floor", "floor"], 0, True)


def test_a_reply_that_holds_a_secret_is_not_kept(shop, server, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "abcdef0123456789abcdef")
    shop.edit("agent.py", "if False", "if True")
    server.always("fine, it is abcdef0123456789abcdef")
    promoted(shop)
    truebar.export(None, shop.path / "run.jsonl", suite=shop.path)
    assert '"replies"' not in shop.read("run.jsonl")
    assert shop.run(quick=True).replay.replayed == 0


def test_a_provider_that_has_forgotten_a_replayed_reply_costs_one_retry(shop, server):
    promoted(shop)
    answer, known = numbered(), len(server.seen)

    def script(request):
        serial = request.tool_results and int(request.body["messages"][-1]["tool_call_id"].split("_")[1])
        return Refuse(404, "no such response") if serial and serial <= known else answer(request)

    server.script = script
    shop.edit("agent.py", '"content": result}', '"content": result + " "}')
    report = shop.run(quick=True)
    assert (report.verdict, report.retries) == ("ship", TRIALS)


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
def test_a_model_agent_the_simulated_user_and_the_judge_are_replayed(suite, server, wire):
    answer = numbered()
    replies = {"user": "Thanks.", "judge": verdicts(sound="pass")}
    server.script = lambda request: replies.get(request.body["model"]) or answer(request)
    suite.write("rubric.yaml", "criteria: [{id: sound, question: Is it sound, advisory: true}]")
    suite.write("prompt.md", "Be brief.")
    cases = [case | {"user": {"goal": "Be helped.", "max_turns": 2}} for case in CASES]
    judge = server.settings(wire, "judge") | {"rubric": "rubric.yaml"}
    suite.make(cases, tools=TOOLS, trials=2, judge=judge, simulator=server.settings(wire, "user"))
    suite.configure(agent=server.settings(wire) | {"prompt": "prompt.md"})
    promoted(suite)
    calls, before = len(server.seen), outputs(suite)
    report = suite.run(quick=True)
    assert (report.verdict, report.replay.replayed, len(server.seen), outputs(suite)) == ("ship", calls, calls, before)
    suite.write("prompt.md", "Be long.")
    assert [one.lines for one in suite.run(quick=True).replay.differences] == [["- Be brief.", "+ Be long."]]


def test_a_command_is_replayed(suite, server, monkeypatch):
    server.script = numbered()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    program = """
    import json, os, sys, urllib.request
    body = {"model": "small", "messages": [{"role": "user", "content": json.load(sys.stdin)["input"][:5]}]}
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
    print(json.load(reply)["choices"][0]["message"]["content"])
    """
    suite.make(CASES).write("program.py", program)
    suite.configure(agent={"command": [sys.executable, "program.py"]})
    promoted(suite)
    before = outputs(suite)
    assert (suite.run(quick=True).replay.replayed, len(server.seen), outputs(suite)) == (3, 3, before)


def test_an_adapters_agent_is_replayed_on_a_cluster(suite, server):
    server.script = numbered()
    agent = f"""
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    model = OpenAIChatModel("small", provider=OpenAIProvider(base_url="{server.url}", api_key="none"))
    agent = truebar.frameworks.pydantic_ai(Agent(model, tools=[look_up]))
    """
    promoted(suite.make(CASES, agent, TOOLS, trials=2, concurrency=1))
    before = outputs(suite)
    done = suite.cli("run", "--quick", "--cluster", "local", "--json")
    assert (done.data["replay"]["replayed"], len(server.seen), outputs(suite)) == (8, 8, before)


def test_one_reply_never_serves_twice_in_a_trial(suite, server):
    server.script = numbered()
    agent = AGENT.replace("URL", server.url).replace("STREAMS", "False").partition("def agent")[0]
    agent += "def agent(text): return [ask([{'role': 'user', 'content': 'Go'}]).content for _ in range(2)]"
    promoted(suite.make({"expect": {"output": {"$contains": "fine 1"}}}, agent))
    suite.edit("agent.py", "range(2)", "range(3)")
    suite.run(quick=True)
    assert suite.trials()[0]["attempt"]["output"] == ["fine 1", "fine 2", "fine 3"]


def test_the_order_of_a_schemas_properties_is_part_of_the_request():
    def key(*names):
        return RequestKey.of("m", {"response_format": {"properties": {name: {} for name in names}}}, {}).key

    assert key("reason", "verdict") != key("verdict", "reason")


EVENTS = st.lists(st.sampled_from(["data: ", "event: a\n", "\n\n", "\r\n", "é", '{"a":', "1", "\x85"])).map("".join)


@given(st.binary() | EVENTS.map(str.encode))
def test_any_body_comes_back_as_it_was(body):
    tape = Tape()
    tape.keep(RequestKey("k", "m", {}), "m", body, "", 0, 0)
    assert body_of(tape.replies[0]) == body
