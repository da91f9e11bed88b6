"""A reply is served only where the same call would have been made, and is kept only where that leaks nothing."""

import gzip
import json
import time

import pytest
from replayed import CASES, make_shop, numbered, promoted
from scripted_server import Say
from support import codes

from truebar.trial.tape import body_of
from truebar.types import Reply


@pytest.fixture
def shop(suite, server):
    return make_shop(suite, server)


def with_headers(shop, headers):
    shop.edit("agent.py", '"tools": tools}', f'"tools": tools, "extra_headers": {headers}}}')


def in_record(suite):
    return [json.loads(line) for path in suite.path.glob("record/baseline/*.gz") for line in gzip.open(path)]


@pytest.mark.parametrize(
    "header", ["x-portkey-config", "helicone-target-url", "x-amzn-bedrock-guardrailversion", "azureml-model-deployment"]
)
def test_a_header_that_may_pick_the_model_is_part_of_the_request_and_its_value_is_not_kept(shop, header):
    with_headers(shop, {header: "first-choice"})
    promoted(shop)
    assert shop.run(quick=True).replay.live == 0
    shop.edit("agent.py", "first-choice", "second-choice")
    report = shop.run(quick=True)
    assert (report.replay.replayed, [one.part for one in report.replay.differences]) == (0, [f"the setting {header}"])
    assert "first-choice" not in str(in_record(shop))


def test_headers_that_only_say_who_is_asking_are_not(shop):
    promoted(shop)
    names = ["traceparent", "baggage", "X-Request-ID", "Helicone-Session-Id", "Helicone-Auth", "Helicone-Property-App"]
    names += ["Idempotency-Key", "OpenAI-Project", "x-api-key", "x-datadog-parent-id", "User-Agent", "X-Amz-Date"]
    with_headers(shop, f"dict.fromkeys({names}, __import__('uuid').uuid4().hex)")
    assert shop.run(quick=True).replay.live == 0


@pytest.mark.parametrize(
    ("model", "variable"),
    [("openai:m", "OPENAI_BASE_URL"), ("anthropic:m", "ANTHROPIC_BASE_URL"), ("azure:m", "AZURE_OPENAI_ENDPOINT")],
)
def test_a_model_agent_is_not_given_the_replies_of_another_server(suite, server, monkeypatch, model, variable):
    server.script = lambda request: "fine" if "/first/" in request.path else "lost"
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "none")
    monkeypatch.setenv(variable, f"{server.root}/first")
    suite.write("prompt.md", "Be brief.")
    suite.make(CASES).configure(agent={"model": model, "prompt": "prompt.md"})
    promoted(suite)
    assert suite.run(quick=True).replay.live == 0
    monkeypatch.setenv(variable, f"{server.root}/second")
    report = suite.run(quick=True)
    assert (report.verdict, report.replay.replayed) == ("block", 0)
    assert [one.part for one in report.replay.differences] == ["the setting address"]
    monkeypatch.setenv(variable, f"{server.root}/first?deployment=other")
    assert suite.run(quick=True).replay.replayed == 0


def test_a_simulated_user_that_is_a_function_is_replayed_until_it_is_edited(shop):
    shop.write("cases.yaml", [CASES[1] | {"user": {"goal": "Be helped.", "max_turns": 2}}])
    shop.write("user.py", "import random\ndef play(messages): return f'Thanks {random.random()}'")
    shop.configure(simulator={"model": "user.py:play"})
    promoted(shop)
    assert shop.run(quick=True).replay.live == 0
    shop.edit("user.py", "Thanks", "No thanks")
    shop.run(quick=True)
    assert "No thanks" in str(shop.trials("hello")[0]["attempt"]["messages"])


def test_a_reply_that_the_client_would_no_longer_wait_for_is_not_served(shop, server):
    answer = numbered()
    server.script = lambda request: time.sleep(0.3) or answer(request)
    promoted(shop)
    shop.configure(retries=0)
    shop.edit("agent.py", "max_retries=0", "max_retries=0, timeout=60")
    assert shop.run(quick=True).replay.live == 0
    shop.edit("agent.py", "timeout=60", "timeout=0.1")
    report = shop.run(quick=True)
    assert (codes(report), report.replay.replayed) == (["errors"], 0)
    assert "longer than the client now waits" in report.replay.differences[0].part


def kept_text(suite):
    replies = (one for trial in in_record(suite) for one in trial.get("attempt", {}).get("replies", ()))
    bodies = (body_of(Reply(**one)) or b"" for one in replies)
    events = [json.loads(line[5:]) for body in bodies for line in body.splitlines() if line.startswith(b"data: {")]
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = (call["function"]["arguments"] for delta in deltas for call in delta.get("tool_calls", ()))
    return "".join(delta.get("content", "") for delta in deltas) + "".join(calls)


@pytest.mark.parametrize(
    ("first", "last", "secret"),
    [
        ("A", "fine, use sk-MadeUp0123456789MadeUp", "MadeUp0123456789MadeUp"),
        ("postgres://ana:Tr0ub4dor-3x@db/shop", "fine", "Tr0ub4dor-3x"),
        ("Hunter2-Hunter2", "fine", "Hunter2-Hunter2"),  # only the tool's result shows what it is
    ],
)
def test_a_streamed_secret_is_not_kept_however_it_came_to_be_known(shop, server, first, last, secret):
    shop.edit("agent.py", "if False", "if True")
    if first == secret:
        shop.edit("tools.py", '"status": "sent"', '"password": order')
    shop.configure(trials=1)
    asks = Say(calls=[("look_up", {"order": first})])
    server.script = lambda seen: last if seen.tool_results else asks if "order A" in seen.text else "fine, hello"
    promoted(shop)
    assert "fine, hello" in kept_text(shop)
    assert secret not in kept_text(shop) + str(in_record(shop))
    (difference,) = shop.run(quick=True).replay.differences
    assert difference.part == "the baseline's reply held a secret or broke off, and was not kept"
