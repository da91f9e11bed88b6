"""What the judge and the rater are shown, what is read of the judge's reply, and how often it is asked."""

import base64
import itertools
import json

import pytest
from scripted_server import verdicts

import truebar

PASS, FAIL = verdicts(sound="pass"), verdicts(sound="fail")
PIXELS = base64.b64encode(bytes(300_000)).decode()
IMAGE = f"data:image/png;base64,{PIXELS}"
RAG_AGENT = """
import openai
def agent(text):
    messages = [
        {"role": "system", "content": "Refunds end after 30 days."},
        {"role": "user", "content": f"Document: kettles have no guarantee.\\n\\n{text}"},
    ]
    client = openai.OpenAI(base_url="URL", api_key="none")
    return client.chat.completions.create(model="own", messages=messages).choices[0].message.content
"""


def judged(suite, server, case, wire="chat", **settings):
    suite.write("rubric.yaml", "criteria: [{id: sound, question: Is it sound}]")
    return suite.make(case, judge=server.settings(wire) | {"rubric": "rubric.yaml"}, **settings)


def to_the_judge(server):
    return [request for request in server.seen if request.body["model"] == "test-model"]


@pytest.fixture
def with_policy(suite, server):
    server.script = lambda request: "Hello" if request.body["model"] == "own" else PASS
    cases = [{"id": "a", "input": "First?"}, {"id": "b", "input": "Second?"}]
    return judged(suite, server, cases, "messages", agent=RAG_AGENT.replace("URL", server.url))


def test_the_judge_and_the_rater_see_the_policy_and_what_was_retrieved(with_policy, server):
    with_policy.run()
    truebar.label(rater="ana", suite=with_policy.path, sheet=with_policy.path / "sheet.csv")
    truebar.calibrate(with_policy.write("l.csv", "case,output,label\na,Written,fail"), suite=with_policy.path)
    assert len(to_the_judge(server)) == 3
    for shown in (*(request.text for request in to_the_judge(server)), with_policy.read("sheet.csv")):
        assert "Refunds end after 30 days." in shown
        assert "kettles have no guarantee" in shown


def test_what_never_changes_comes_first_and_is_marked_for_the_cache(with_policy, server):
    with_policy.run()
    first, second = ((r.body["system"], r.body["messages"][0]["content"][0]) for r in to_the_judge(server))
    assert first == second
    assert ("30 days" in first[1]["text"], "cache_control" in first[1]) == (True, True)


def test_a_later_prompt_does_not_erase_a_miss_on_a_written_output(with_policy, server):
    with_policy.run()
    file = with_policy.write("l.csv", "case,output,label\na,Written,fail")
    assert truebar.calibrate(file, suite=with_policy.path).false_pass.count == 1
    with_policy.edit("agent.py", "30 days", "31 days")
    with_policy.run()
    server.always(FAIL)
    assert truebar.calibrate(file, suite=with_policy.path).false_pass.count == 1


@pytest.mark.parametrize(
    "given",
    [
        [{"type": "text", "text": "Broken?"}, {"type": "image_url", "image_url": {"url": IMAGE}}],
        [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}],
        {"question": "Broken?", "photo": IMAGE},
    ],
    ids=["openai", "anthropic", "field"],
)
@pytest.mark.parametrize(("wire", "kind"), [("chat", "image_url"), ("responses", "input_image"), ("messages", "image")])
def test_an_image_reaches_the_judge_and_a_model_agent_as_an_image(suite, server, given, wire, kind):
    server.always(PASS)
    judged(suite, server, {"input": given}, wire).configure(agent=server.settings(wire, "own"))
    suite.run()
    assert {request.body["model"] for request in server.seen} == {"own", "test-model"}
    for request in server.seen:
        text, image = (request.body.get("messages") or request.body["input"])[-1]["content"]
        assert (image["type"], PIXELS in json.dumps(image), len(text["text"]) < 2000) == (kind, True, True)


def test_an_image_is_on_record_once_for_all_its_labels(suite, server):
    server.always(PASS)
    judged(suite, server, {"input": IMAGE})
    file = suite.write("l.csv", "case,output,label,rater\n" + "\n".join(f"a,Fine,pass,r{n}" for n in range(5)))
    assert truebar.calibrate(file, suite=suite.path).agreement.of == 1
    assert sum(path.stat().st_size for path in (suite.path / "record").rglob("*.json*")) < 1.1 * len(IMAGE)
    next((suite.path / "record/evidence").iterdir()).unlink()
    with pytest.raises(truebar.TruebarError, match="Restore it from git"):
        suite.run()


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"sound": {"reason": "ok", "verdict": "PASS"}}, "passed"),
        ({"Sound": {"Reason": "no", "Verdict": " Failed. "}}, "failed"),
        ({"sound": {"reasoning": "ok", "verdict": "pass", "confidence": 0.9}}, "passed"),
        ({"sound": "fail"}, "failed"),
        ({"sound": {"reason": "ok", "verdict": "pass", "final": "fail"}}, "errored"),
        ({"sound": {"reason": "ok", "verdict": "pass, mostly"}}, "errored"),
        ({"sound": {"reason": "ok", "verdict": True}}, "errored"),
        ({"sound": "pass", "SOUND": "fail"}, "errored"),
    ],
    ids=str,
)
def test_what_is_unambiguous_is_read_at_the_first_try(suite, server, reply, status):
    server.always(json.dumps(reply))
    assert judged(suite, server, {}).grade()[0] == status
    assert len(server.seen) == (3 if status == "errored" else 1)


def test_identical_evidence_shares_a_verdict_that_was_given_three_times(suite, server):
    server.always(FAIL)
    report = judged(suite, server, {}, trials=30).run()
    assert (report.trials.failed, len(server.seen), report.usage[0].calls) == (30, 3, 3)


def test_a_judge_that_wavers_is_asked_every_time(suite, server):
    replies = itertools.cycle([PASS, PASS, FAIL])
    server.script = lambda request: next(replies)
    report = judged(suite, server, {}, trials=30).run()
    assert (report.trials.failed, len(server.seen)) == (10, 30)
