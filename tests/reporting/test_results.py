"""What the library's functions return."""

import inspect
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support import HOLD, SHIP, TOOLS

import truebar

ECHO = {"expect": {"output": "x"}}


def test_a_result_is_false_unless_its_exit_code_is_0(suite):
    suite.make(ECHO, coverage={"not_tested": ["the rest"]})
    assert not truebar.status(suite.path)
    assert truebar.freeze(suite.path)
    assert suite.run()
    assert not truebar.audit(suite.path, progress=False)
    assert not truebar.sign(by="Owner", reject="Not yet.", suite=suite.path)
    assert not truebar.status(suite.path)
    assert truebar.sign(by="Owner", suite=suite.path)
    assert truebar.status(suite.path)
    assert truebar.amend(suite.path)
    suite.edit("cases.yaml", '"output": "x"', '"output": "y"')
    assert not truebar.amend(suite.path)
    assert not truebar.status(suite.path)
    assert not suite.run()
    assert not truebar.transcripts("a", suite=suite.path)
    assert truebar.runs(suite=suite.path)


def test_every_public_function_returns_an_exported_result():
    names = [name for name in dir(truebar) if inspect.isfunction(getattr(truebar, name))]
    for name in set(names) - {"current", "tool", "no_effect"}:
        annotation = inspect.signature(getattr(truebar, name)).return_annotation
        for returned in getattr(annotation, "__args__", [annotation]):  # `compare` gives one of two
            assert issubclass(returned, truebar.Result), name
            assert returned is not truebar.Result
            assert getattr(truebar, returned.__name__) is returned


def test_fields_keys_json_and_text_agree_with_the_command(example):
    done = example.cli("run", "--json")
    report = truebar.report(suite=example.path)
    assert {"truebar": truebar.__version__} | report.as_dict() == done.data
    assert (report.run.id, report.verdict, report.exit_code) == (report["run"], "block", done.code)
    assert report.pass_rate.value == report["pass_rate"]["value"]
    assert report.cases["big-return"].never_ship == report["cases"]["big-return"]["never_ship"] > 0
    assert report.reasons[0].code is truebar.ReasonCode.NEVER_SHIP
    assert str(report).splitlines()[0] == example.cli("report").out.splitlines()[0]
    with pytest.raises(KeyError):
        report["evaluation"]


def test_a_schema_is_a_result_and_a_dict(suite):
    schema = truebar.schema("rubric")
    assert json.loads(json.dumps(schema)) == schema.as_dict() == suite.cli("schema", "rubric").data
    assert (schema.exit_code, bool(schema)) == (0, True)


SCRIPT = """
import truebar

def agent(text: str) -> str:
    trial: truebar.TrialContext = truebar.current()
    return f"{trial.case_id} {trial.trial + 1} {trial.messages[0]['role']}"

def check(trial: truebar.CheckedTrial) -> bool:
    return all(call.took_effect and call.tool != "refund" for call in trial.calls)

report: truebar.Report = truebar.run("evals", agent=agent)
rate: float | None = report.pass_rate.value
failed: int = report.trials.failed + sum(case.never_ship for case in report.cases.values())
blocked: list[str] = [r.message for r in report.reasons if r.code is truebar.ReasonCode.NEVER_SHIP]
shipped: bool = report.verdict == "ship" and truebar.status().released
change: float = truebar.compare(b=report.run.id).change
"""


@pytest.mark.parametrize(("line", "errors"), [("", 0), ("wrong: str = report.trials.passed; truebar.runn()", 2)])
def test_a_users_script_passes_strict_type_checking(suite, tmp_path_factory, line, errors):
    pytest.importorskip("mypy")
    cache = tmp_path_factory.getbasetemp() / "mypy"
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, suite.write("gate.py", SCRIPT + line)]
    done = subprocess.run(command, cwd=suite.path, capture_output=True, text=True, check=False)
    assert done.stdout.count(": error:") == errors, done.stdout


@pytest.mark.parametrize(
    "secret",
    ["pass_rate", "set_fingerprint", "never_ship", "min_pass_rate", "took_effect", "worse_than_baseline", "today"],
)
def test_a_secret_that_spells_one_of_truebars_own_words_changes_only_users_values(suite, secret):
    secret = datetime.now(UTC).strftime("%Y%m%d") if secret == "today" else secret  # the start of a run's id
    env = {"METRIC_API_KEY": secret}
    agent = "import os\ndef agent(text):\n    refund('A')\n    return {'said': os.environ['METRIC_API_KEY']}"
    case = {"expect": {"required": ["refund"]}, "min_pass_rate": 1, "never": {"calls": ["replace"]}}
    suite.make(case, agent, TOOLS, gate={"min_pass_rate": 0.5}, coverage={"not_tested": ["the rest"]})
    for words in (["freeze"], ["run"], ["baseline"], ["sign", "--by", "Owner"]):
        assert suite.cli(*words, env=env).code == SHIP
    for variables in (env, {}):
        assert suite.cli("status", env=variables).code == SHIP
        data = suite.cli("report", "--case", "a", "--json", env=variables).data
        assert (data["pass_rate"]["value"], data["cases"]["a"]["never_ship"]) == (1, 0)
        assert data["run"] == truebar.runs(suite=suite.path).runs[0].run
        attempt = data["transcripts"][0]["attempt"]
        assert (attempt["output"], attempt["calls"][0]["took_effect"]) == ({"said": "[secret:METRIC_API_KEY]"}, True)
    suite.configure(gate={"min_pass_rate": 0.6})
    amended = suite.cli("amend", "--json", env=env)
    assert (amended.code, amended.data["edits"][0]["after"]) == (HOLD, {"gate": {"min_pass_rate": 0.6}})
    suite.edit("agent.py", "refund('A')", "replace('A')")
    assert suite.cli("run", "--json", env=env).data["reasons"][0]["code"] == "never_ship"
    assert suite.cli("report", "--json").data["reasons"][0]["code"] == "never_ship"


def test_a_report_in_place_of_its_id_is_named_as_the_mistake(suite):
    report = suite.make(ECHO).run()
    with pytest.raises(truebar.TruebarError, match=r"report\.run\.id"):
        truebar.report(report.run, suite=suite.path)
