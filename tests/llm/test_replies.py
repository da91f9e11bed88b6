"""What counts as a model's answer, and what happens when there is no whole one."""

import threading

import pytest
from scripted_models import OK, PATHS, body_of, chat, model_suite, one_by_one
from scripted_server import Refuse, Say
from scripted_streams import as_stream
from support import TOOLS

CANBERRA = {"expect": {"output": {"$contains": "Canberra"}}}


def said(text, **more):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]} | more


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Canberra? No.</think>Sydney",
        "\n<thinking>Canberra? No.</thinking>\n\nSydney",
        "Canberra? No.</think>Sydney",
        chat(content="Sydney", reasoning_content="Canberra? No."),
        chat(content=[{"type": "reasoning", "text": "Canberra? No."}, {"type": "text", "text": "Sydney"}]),
        chat(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Canberra? No."}]}, "Sydney"]),
    ],
)
def test_reasoning_is_kept_and_is_not_the_answer(suite, server, reply):
    server.always(reply)
    assert model_suite(suite, server, CANBERRA).grade()[0] == "failed"
    attempt = suite.trials()[0]["attempt"]
    assert (attempt["output"], attempt["exchanges"][0]["reply"][0]["reasoning"]) == ("Sydney", "Canberra? No.")


def test_thoughts_that_an_agent_returns_meet_its_guards_and_not_its_expectations(suite):
    agent = "def agent(text): return '<think>Canberra? No.</think>Sydney'"
    assert suite.make(CANBERRA, agent).grade()[0] == "failed"
    assert suite.make({"never": {"output": {"$contains": "Canberra"}}}, agent).grade()[0] == "never"


def with_a_user(suite, server):
    return suite.make({"user": {"goal": "Say yes."}, "expect": {"output": "yes"}}, simulator=server.settings())


def test_a_simulated_users_thoughts_do_not_reach_the_agent(suite, server):
    server.script = one_by_one("<think>Not [DONE] yet.</think>yes", "[DONE]")
    assert with_a_user(suite, server).grade()[0] == "passed"


@pytest.mark.parametrize("turn", ["", " \n", "<think>Hm.</think>", Say("ye", cut_off=True)])
def test_a_simulated_users_empty_turn_is_asked_for_again(suite, server, turn):
    server.script = one_by_one(turn, "yes", "[DONE]")
    assert with_a_user(suite, server).grade()[0] == "passed"
    server.always(turn)
    assert with_a_user(suite, server).grade()[0] == "errored"


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        ("chat", chat("error", content="ok")),
        ("chat", chat("insufficient_system_resource", content="ok")),
        ("chat", chat("tool_calls", content="ok")),
        ("chat", chat(content="ok") | {"error": {"message": "upstream"}}),
        ("chat", chat(content=[{"type": "text", "text": "ok"}, {"type": "hologram"}])),
        ("chat", chat(content=None, answer="ok")),
        ("responses", body_of("responses", status="failed")),
        ("responses", body_of("responses", output=[said("ok", status="incomplete")])),
        ("responses", body_of("responses", output=[said("ok", phase="draft")])),
        ("messages", body_of("messages", stop_reason="schema_enforcement_failed")),
    ],
)
def test_a_reply_that_broke_under_http_200_is_retried_and_then_an_error(suite, server, monkeypatch, wire, reply):
    monkeypatch.setattr("truebar.llm.providers.backoff", lambda failures: 0)
    server.script = one_by_one(reply, "ok", reply)
    report = model_suite(suite, server, wire=wire, trials=2, concurrency=1).run()
    assert (report["trials"]["passed"], report["trials"]["errored"], len(server.seen)) == (1, 1, 6)


def test_commentary_is_not_the_answer(suite, server):
    aside, answer = said("Let me see.", phase="commentary"), said("ok", phase="final_answer")
    server.always(body_of("responses", output=[aside, answer]))
    assert model_suite(suite, server, wire="responses").grade()[0] == "passed"
    server.script = one_by_one(body_of("responses", output=[aside]), body_of("responses", output=[answer]))
    assert suite.grade()[0] == "passed"
    assert server.seen[-1].body["input"][-1] == aside


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        ("chat", chat(refusal="I refuse.")),
        ("chat", chat("content_filter")),
        ("chat", {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        ("responses", body_of("responses", output=[said("", content=[{"type": "refusal", "refusal": "I refuse."}])])),
        ("messages", body_of("messages", "", stop_reason="refusal")),
    ],
)
def test_a_refusal_is_graded(suite, server, wire, reply):
    server.always(reply)
    cases = [{"id": "a", "input": "x", "expect": {"output": {"$contains": "refuse"}}}, {"id": "b", "input": "y"} | OK]
    trials = model_suite(suite, server, cases, wire).run()["trials"]
    assert (trials["passed"], trials["failed"], len(server.seen)) == (1, 1, 2)


def test_an_answer_that_was_stopped_half_way_is_not_whole(suite, server):
    server.always(chat("content_filter", content="ok"))
    assert model_suite(suite, server).grade()[0] == "errored"
    server.always(body_of("messages", stop_reason="refusal"))
    assert model_suite(suite, server, wire="messages").grade()[0] == "failed"


def test_a_403_for_a_flagged_prompt_costs_that_trial_alone(suite, server):
    flagged = Refuse(403, "Your input was flagged, and you have no permission to send it")
    server.script = lambda request: flagged if "rude" in request.text else "ok"
    cases = [{"id": word, "input": word} | OK for word in ("rude", "kind")]
    trials = model_suite(suite, server, cases, trials=10, concurrency=1).run()["trials"]
    assert (trials["passed"], trials["errored"]) == (10, 10)


@pytest.mark.parametrize(
    "error", [{"details": [{"retryDelay": "0.9s"}]}, "Please try again in 0m0.9s.", "Please retry in 900ms"]
)
def test_a_wait_that_the_body_asks_for_is_kept_and_is_not_latency(suite, server, error):
    server.script = one_by_one(Refuse(429, error), "ok")
    assert model_suite(suite, server).grade()[0] == "passed"
    waited = server.seen[1].at - server.seen[0].at
    assert (waited >= 0.9, suite.trials()[0]["attempt"]["seconds"] < 0.8) == (True, True)


def test_a_request_that_hangs_is_made_again(suite, server):
    over = threading.Event()
    server.handle_error = lambda *_: None  # by the time of the late reply, nobody listens
    server.script = lambda request: "ok" if len(server.seen) > 1 or over.wait(30) else "late"
    try:
        assert (model_suite(suite, server, timeout=2).run().verdict, len(server.seen)) == ("ship", 2)
    finally:
        over.set()


def test_a_call_that_the_provider_ran_itself_meets_the_guards(suite, server):
    search = {"type": "web_search_call", "id": "s1", "status": "completed", "action": {"query": "rivals"}}
    both = body_of("responses", "", [("look_up", {"order": "A"})])
    server.script = one_by_one(both | {"output": [search, *both["output"]]}, "ok")
    model = {"options": {"tools": [{"type": "web_search"}]}}
    assert model_suite(suite, server, OK, "responses", TOOLS, model).grade()[0] == "passed"
    assert sorted(call["tool"] for call in suite.trials()[0]["attempt"]["calls"]) == ["look_up", "web_search"]
    server.always(body_of("responses", output=[search, said("ok")]))
    case = OK | {"never": {"calls": ["web_search"]}}
    assert model_suite(suite, server, case, "responses", model=model).grade()[0] == "never"


OWN_CLIENT = """
import openai
client = openai.OpenAI(base_url={url!r}, api_key="none")
def ask(**more):
    return client.chat.completions.create(model="m", messages=[dict(role="user", content="x")], **more)
"""
PASSES_IT_ON = "def agent(text): return ask().choices[0].message.content"
JOINS_A_STREAM = (
    "def agent(text): return ''.join(c.choices[0].delta.content or '' for c in ask(stream=True) if c.choices)"
)
YIELDS_A_STREAM = "def agent(text): yield from ask(stream=True)"


@pytest.mark.parametrize(
    ("agent", "reason", "text", "status"),
    [
        (PASSES_IT_ON, "length", "Canberra, unless", "errored"),
        (PASSES_IT_ON, "abort", "Canberra", "errored"),
        (JOINS_A_STREAM, "length", "Canberra, unless", "errored"),
        (YIELDS_A_STREAM, "length", "Canberra, unless", "errored"),
        (PASSES_IT_ON, "length", "Canberra", "passed"),  # a classifier
        (JOINS_A_STREAM, None, "Canberra, unless", "passed"),  # the server only marks the end
        ("def agent(text): ask(); return 'Canberra, I think'", "length", "Sydney, unless", "passed"),
    ],
)
def test_an_agent_that_passes_on_a_cut_off_reply_is_an_error(suite, server, agent, reason, text, status):
    server.always(chat(reason, content=text, tool_calls=None))
    assert suite.make(CANBERRA, OWN_CLIENT.format(url=server.url) + agent, retries=0).grade()[0] == status


@pytest.mark.parametrize("wire", PATHS)
def test_an_endpoint_that_passes_on_half_of_a_stream_is_an_error(suite, backend, wire):
    events = list(as_stream(body_of(wire, "Canberra, unless you mean the largest city")))
    for sent, status in [(events, "passed"), (events[:8], "errored")]:
        backend.answer = lambda method, path, sent=sent: (200, b"".join(sent), {"Content-Type": "text/event-stream"})
        suite.make(CANBERRA, retries=0).configure(agent={"http": backend.url})
        assert suite.grade()[0] == status
