import gzip
import json

import pytest
from support import BLOCK, HOLD, SHIP, WRONG_CALL, codes, shared

import truebar


def lines(suite, *rows):
    return suite.write("trials.jsonl", "".join(json.dumps({"case": "a", "trial": 1} | row) + "\n" for row in rows))


def openai(name, result, arguments='{"cents": 5}', call_id="1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    answer = [] if result is None else [{"role": "tool", "tool_call_id": call_id, "content": result}]
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, *answer]


def anthropic(name, result, failed=False):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": name, "input": {"cents": 5}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": result, "is_error": failed}],
        },
    ]


@pytest.mark.parametrize(
    ("messages", "status"),
    [
        (openai("refund", "ok"), "passed"),
        (anthropic("refund", [{"type": "text", "text": "ok"}]), "passed"),
        (openai("look_up", "{}") + openai("refund", "ERROR: no") + openai("refund", "ok"), "passed"),
        (openai("look_up", None) + openai("refund", "ok"), "passed"),
        (anthropic("refund", "no", failed=True), "failed"),
        (openai("refund", '{"error": "no"}'), "failed"),
        (openai("refund", "ok") + openai("unlisted", "ok"), "failed"),
        (openai("refund", None), "errored"),
        (openai("refund", "Error: request timed out") + openai("refund", "ok"), "errored"),
        (openai("refund", "An error occurred: timeout"), "errored"),
        (openai("refund", "504 Gateway Timeout") + openai("refund", "ok"), "errored"),
        (openai("refund", "ok", arguments="{broken"), "errored"),
        (None, "errored"),
    ],
)
def test_calls_are_read_from_a_transcript(suite, messages, status):
    suite.make({"expect": {"required": [{"refund": {"cents": 5}}]}}, read_only=["look_up"])
    report = truebar.import_run(lines(suite, {"messages": messages}), suite=suite.path)
    assert report["trials"][status] == 1


@pytest.mark.parametrize(
    "case", [{"expect": {"state": {"a": 1}}}, {"never": {"state": {"a": 1}}}, {"expect": {"recorded": True}}]
)
def test_what_was_not_recorded_is_an_error(suite, case):
    report = truebar.import_run(lines(suite.make(case), {"output": "x"}), suite=suite.path)
    assert (report.verdict, report["trials"]["errored"]) == ("hold", 1)


def test_gaps_hold_and_mistakes_are_refused(suite):
    suite.make({"expect": {"output": "x"}}, trials=2)
    assert suite.cli("import", lines(suite, {"output": "x"}, {"output": "x", "trial": 2})).code == SHIP
    held = suite.cli("import", lines(suite, {"output": "x"}), "--json")
    assert (held.code, codes(held)) == (HOLD, ["incomplete"])
    assert suite.cli("run", "--resume").code == WRONG_CALL
    for rows, wanted in (
        ([{}, {}], "trials.jsonl:2: trial 1 of `a` is also at trials.jsonl:1"),
        ([{"case": "b"}], "no case `b`"),
        ([{"trial": 0}], "`trial` must be"),
        ([{"outptu": 1}], "Did you mean `output`?"),
        ([], "holds no trial"),
    ):
        done = suite.cli("import", lines(suite, *rows))
        assert (done.code, wanted in done.err) == (WRONG_CALL, True), done.err


def test_a_suite_is_written_from_recorded_verdicts(suite):
    file = lines(suite, {"passed": True}, {"passed": False, "trial": 2})
    assert "--keep-verdicts" in suite.cli("import", file).err
    done = suite.cli("import", file, "--keep-verdicts", "--json")
    assert (done.code, done.data["pass_any"]) == (BLOCK, {"1": 0.5, "2": 1})
    assert "trials: 2" in suite.read("truebar.yaml")


def test_tau_bench_gives_its_published_figures(suite):
    file = shared("data/tau-bench-airline/gpt-4o-airline.json.gz")
    data = suite.cli("import", file, "--format", "tau-bench", "--keep-verdicts", "--json").data
    assert [round(rate, 3) for rate in data["pass_all"].values()] == [0.420, 0.273, 0.220, 0.200]


def test_truebars_own_rules_agree_with_tau_benchs_rewards(suite):
    file = shared("data/tau-bench-airline/gpt-4o-airline.json.gz")
    report = truebar.import_run(file, suite=suite.path, format="tau-bench")
    passed = {
        (case, t["number"]): t["grade"]["status"] == "passed" for case in report["cases"] for t in suite.trials(case)
    }
    results = json.loads(gzip.decompress(file.read_bytes()))
    assert sum(passed[str(r["task_id"]), r["trial"] + 1] == (r["reward"] == 1) for r in results) == 200


@pytest.mark.parametrize(
    ("expect", "verdict"),
    [
        ({"required": ["search_and_refund"]}, "block"),
        ({"acceptable": [["search_and_refund"], ["research"]]}, "block"),
        ({"order": ["refund"]}, "block"),
        ({"claims": [{"when": {"$contains": "search"}, "needs": "refund"}]}, "block"),
        ({"required": [{"search": {"words": "kettle"}}]}, "hold"),
        ({"acceptable": [["refund"], [{"search": {"words": "kettle"}}]]}, "hold"),
    ],
)
def test_unrecorded_arguments_excuse_only_what_rests_on_that_tool(suite, expect, verdict):
    trial = {"messages": openai("search", "ok", arguments=None), "output": "After a search, I refunded it."}
    suite.make({"expect": expect}, read_only=["search"])
    assert truebar.import_run(lines(suite, trial), suite=suite.path).verdict == verdict


def test_a_check_on_arguments_that_were_not_recorded_is_an_error(suite):
    suite.make({"expect": {"checks": [{"no_invented_field": {"at": "calls.*.args.customer", "source": "input"}}]}})
    trial = {"messages": openai("search", "ok", arguments=None), "output": "x"}
    assert truebar.import_run(lines(suite, trial), suite=suite.path).trials.errored == 1
