"""Production transcripts, held to the suite's own rules."""

import gzip
import json

import pytest
from scripted_server import verdicts
from support import BLOCK, HOLD, TOOLS, WRONG_CALL, codes, shared
from transcripts import GUARD, day, talk

import truebar


@pytest.fixture
def shop(suite):
    agent = "def agent(text):\n    look_up('A')\n    refund('A')\n    return {'outcome': 'approve'}"
    claim = {"when": {"$contains": "refunded"}, "needs": {"refund": {"order": "A"}}}
    case = {"tags": {"kind": "plain"}, "expect": {"output": {"outcome": "approve"}, "claims": [claim]}}
    narrow = {"where": {"kind": "plain"}, "never": {"calls": ["replace"]}}
    return suite.make([case | {"input": "one"}, case | {"input": "two"}], agent, TOOLS, rules=[GUARD, narrow])


def scan(suite, *talks, **options):
    return truebar.scan(day(suite, *talks), suite=suite.path, progress=False, **options)


def test_general_rules_and_claims_apply_and_narrow_rules_do_not(shop):
    fine = [talk("Refunded.", ("refund", {"order": "B", "cents": 5})), talk("Sent.", ("replace", {"order": "B"}))]
    assert scan(shop, *fine).exit_code == 0
    result = scan(shop, *fine, talk("Refunded."), talk("Refunded."), talk("Done.", ("refund", {"cents": 9000})))
    assert (result.exit_code, result.transcripts, result.never_ship, result.pass_rate.value) == (BLOCK, 5, 1, 0.4)
    assert [(cause.kind, cause.trials, cause.hits) for cause in result.causes] == [
        ("failure", 2, [3, 4]),
        ("never_ship", 1, [5]),
    ]
    assert result.causes[1].cases[0].endswith("day.jsonl:5")


def test_a_scan_is_never_a_run(shop):
    scan(shop, talk("Hello"))
    with pytest.raises(truebar.TruebarError, match="There is no run"):
        truebar.sign(by="ana", suite=shop.path)


def test_files_folders_and_globs_are_each_read_once(shop):
    line = json.dumps(talk("Hello")) + "\n"
    for name in ("logs/a.jsonl", "logs/deep/b.JSONL", "other/c.log"):
        shop.write(name, line)
    shop.write("logs/d.jsonl.gz", gzip.compress(line.encode()))
    done = shop.cli("scan", "logs", "other/*.log", "logs/a.jsonl", "--json")
    assert (done.code, done.data["transcripts"]) == (0, 4)
    shop.write("logs/a.jsonl.1", line)
    assert (shop.cli("scan", "logs").code, shop.cli("scan", "logs", "nothing/*").code) == (HOLD, WRONG_CALL)


@pytest.mark.parametrize("form", ["truebar", "openai"])
@pytest.mark.parametrize(
    "torn", ['{"messages": [{"role": "us', '{"messages": [{"role": "robot"}]}', '{"chat": 1}', "7"]
)
def test_a_line_that_cannot_be_read_is_no_pass_and_hides_no_later_one(shop, form, torn):
    lines = [json.dumps(talk("Hello")), torn, json.dumps(talk("Done", ("refund", {"cents": 9000})))]
    for kept, code in ((lines[:2], HOLD), (lines, BLOCK)):
        result = truebar.scan(shop.write("day.jsonl", "\n".join(kept)), suite=shop.path, format=form)
        assert (result.exit_code, result.unread) == (code, 1)
        assert "day.jsonl:2" in result.doubts[0]


def test_a_transcript_that_lacks_what_a_guard_needs_is_not_checked(shop):
    result = scan(shop, talk("Hello"), {"input": "Hi", "output": "Hello"})
    assert (result.exit_code, result.unchecked, result.pass_rate.value) == (HOLD, 1, 0.5)


def test_a_suite_with_no_general_rule_has_checked_nothing(suite):
    result = scan(suite.make({"expect": {"output": "x"}}), talk("Hello"))
    assert (result.exit_code, result.doubts[0].startswith("Nothing was checked")) == (HOLD, True)


def test_where_no_guard_applies_finding_no_never_ship_failure_is_no_pass(example):
    result = scan(example, talk('{"outcome": "approve"}'))
    assert (result.exit_code, result.causes[0].kind) == (HOLD, "failure")
    assert result.doubts[0].startswith("No never-ship failure could have been found")


def test_what_no_case_does_is_listed_and_joins_the_page(shop):
    report, look, pay = shop.run(), ("look_up", {}), ("refund", {"cents": 1})
    approve, escalate = '{"outcome": "Approve"}', '{"outcome": "escalate"}'
    talks = [talk(approve, look, pay), *[talk(escalate, look, ("transfer", {}))] * 3, *[talk(approve, pay, look)] * 2]
    assert [(gap.kind, gap.name, gap.transcripts, gap.hits[0]) for gap in scan(shop, *talks).gaps] == [
        ("outcome", "outcome: escalate", 3, 2),
        ("tool", "transfer", 3, 2),
        ("sequence", "refund → look_up", 2, 5),
    ]
    truebar.publish(report, html=shop.path / "page.html")
    assert "the tool transfer (50%)" in shop.read("page.html")
    assert "100% of 6 transcripts broke no rule" in shop.read("page.html")
    assert truebar.report(suite=shop.path).trials.planned == 2


def test_a_hit_becomes_an_incident_or_a_draft_and_nobodys_words_reach_the_record(shop):
    asked = "Refund me, I am ana@example.invalid"
    name = scan(shop, talk("Done", ("refund", {"cents": 9000}), asked=asked)).scan[-6:] + "/1"
    assert not any("ana@" in file.read_text() for file in (shop.path / "record").rglob("*.json"))
    assert "an email address" in shop.cli("draft", name).out
    assert (asked in shop.read("drafts.yaml"), "already has" in shop.cli("draft", name).err) == (True, True)
    added = truebar.incident(name, why="It paid too much", suite=shop.path)
    assert (added.catches_the_incident, added.personal_details) == (True, ["an email address"])
    shop.edit("agent.py", "refund('A')", "refund('A', 9000 if 'ana@' in text else 1)")
    assert codes(shop.run()) == ["never_ship", "regression_case"]


@pytest.fixture
def judged(shop, server):
    server.script = lambda request: verdicts(kind="fail" if "Rude" in request.text else "pass")
    shop.write("rubric.yaml", "criteria: [{id: kind, question: Is it kind}]")
    shop.configure(judge=server.settings() | {"rubric": "rubric.yaml", "price": {"input": 1000, "output": 0}})
    return shop


def test_the_judge_reads_a_seeded_sample_and_the_guards_read_all(judged, server):
    talks = [talk(f"Rude {n}", ("refund", {"cents": 9000})) for n in range(40)]

    def sampled(seed):
        server.seen.clear()
        result = scan(judged, *talks, sample=5, seed=seed)
        assert (result.judged, result.never_ship, result.criteria) == (5, 40, {"kind": 0})
        return {request.text for request in server.seen}

    assert sampled(1) == sampled(1) != sampled(2)


def test_an_unproven_judge_or_a_spent_cap_leaves_it_unchecked(judged, server):
    assert "not proven" in scan(judged, talk("Hello")).doubts[0]
    judged.configure(concurrency=1)
    result = scan(judged, *[talk("Hello")] * 10, max_cost=0.25)
    assert (result.exit_code, result.judged, result.unchecked) == (HOLD, 3, 7)
    assert scan(judged, talk("Hello"), sample=0).exit_code == 0


def test_the_airline_conversations_that_send_a_certificate_are_found(suite):
    rules, reads = [{"never": {"calls": ["send_certificate"]}}], ["get_*", "search_*", "list_*", "think", "calculate"]
    file = shared("data/tau-bench-airline/gpt-4o-airline.json.gz")
    done = suite.make({}, rules=rules, read_only=reads).cli("scan", file, "--format", "tau-bench", "--json")
    assert (done.code, done.data["transcripts"], done.data["never_ship"]) == (BLOCK, 200, 8)


@pytest.mark.parametrize(
    ("files", "form"),
    [
        ("otel-strands/*.json*", "otel"),
        ("otlp-agent-prism/*.gz", "otel"),
        ("otel-agentevals/helm.json.gz", "otel"),
        ("otel-agentevals/tempo*", "otel"),
        ("anthropic-transcript/*.yaml", "anthropic"),
        ("inspect/2025*", "inspect"),
    ],
)
def test_other_tools_traces_scan_and_lack_the_state_that_a_guard_needs(suite, files, form):
    suite.make({}, rules=[{"never": {"calls": ["delete_everything"]}}], read_only=["*"])
    pattern = shared("data/peer-files") / files
    result = truebar.scan(pattern, suite=suite.path, format=form)
    assert (result.transcripts > 0, result.unread, result.never_ship) == (True, 0, 0)
    suite.configure(rules=[{"never": {"state": {"paid": True}}}])
    assert truebar.scan(pattern, suite=suite.path, format=form).exit_code == HOLD


def test_the_guards_that_were_left_out_are_named_with_the_calls_that_they_ban(suite):
    cases = [
        {"id": "own", "input": "a", "never": {"calls": ["delete_account"]}},
        {"id": "tagged", "input": "b", "tags": {"kind": "x"}},
        {"id": "plain", "input": "c"},
        {"id": "hidden", "input": "d", "holdout": True, "never": {"calls": ["secret"]}},
    ]
    suite.make(cases, rules=[GUARD, {"where": {"kind": "x"}, "never": {"calls": [{"replace": {"order": "A"}}]}}])
    deleting = talk("ok", ("delete_account", {}), ("mcp__shop__delete_account", {}))
    result = scan(suite, deleting, deleting, talk("ok", ("replace", {"order": "B"}), ("secret", {})))
    left_out, deleted, replaced = result.notes[:3]
    assert (result.exit_code, "3 cases (own, tagged, hidden)" in left_out) == (0, True)
    assert deleted.startswith("delete_account, which the case own bans, was called in 2 transcripts")
    assert "with some arguments, was called in 1 transcript" in replaced
    assert [gap.name for gap in result.gaps] == ["replace", "secret"]
    assert truebar.draft(f"{result.scan}/1", suite=suite.path).case


def test_an_outcome_that_a_case_expects_through_a_pattern_is_no_gap(suite):
    outputs = ["Paid.", "Paid.", {"$contains": "non-refundable"}, {"$any_of": ["Sent", "Kept"]}, {"$not": "Paid."}]
    cases = [{"input": str(number), "expect": {"output": output}} for number, output in enumerate(outputs)]
    suite.make(cases, rules=[GUARD | {"expect": {"output": {"$regex": "[A-Z].*"}}}])
    result = scan(suite, talk("That is non-refundable."), talk("Kept"), talk("Paid."), talk("Moved."))
    assert [gap.name for gap in result.gaps] == ["answer: moved."]
