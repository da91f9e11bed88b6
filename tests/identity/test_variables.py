"""Which environment variables are part of an agent, however it comes by them."""

import sys

import pytest
from support import BLOCK, COVERED, OK_CASE, changed_since_signing, released

import truebar

NESTED = """
import pydantic, pydantic_settings
class Refund(pydantic.BaseModel):
    limit: int = 1
class Settings(pydantic_settings.BaseSettings, env_nested_delimiter="__"):
    refund: Refund = Refund()
Settings()
"""
UNRELATED = {"PWD": "/a", "TERM": "dumb", "CI_JOB_ID": "7", "BUILD_ID": "7", "LANG": "C", "SHOP_API_KEY": "a1-" * 5}


@pytest.fixture(autouse=True)
def in_the_suites_folder(suite, monkeypatch):
    monkeypatch.chdir(suite.path)


def changed_by(suite, monkeypatch, **variables):
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        return changed_since_signing(suite)


@pytest.mark.parametrize(
    ("code", "variable"),
    [
        ("{**os.environ}.get('REFUND_LIMIT')", "REFUND_LIMIT"),
        ("import settings\nsettings.ALL.get('REFUND_LIMIT')", "REFUND_LIMIT"),
        ("{k.lower(): v for k, v in os.environ.items()}.get('refund_limit')", "REFUND_LIMIT"),
        ("{k[5:].lower(): v for k, v in os.environ.items() if k.startswith('SHOP_')}.get('lang')", "SHOP_LIMIT"),
        ("PREFIX = 'SHOP'\n[k for k in os.environ if k.startswith(PREFIX)]", "SHOP_LIMIT"),
        ("[k for k in os.environ if k.endswith('_LIMIT')]", "REFUND_LIMIT"),
        ("os.environ.copy().get(f'SHOP_{str(1)}')", "SHOP_1"),
        ("string.Template(open('prompt.txt').read()).safe_substitute(**os.environ)", "TONE"),
        ("string.Template(open('prompt.txt').read()).safe_substitute(os.environ)", "TONE"),
        ("os.path.expandvars(open('prompt.txt').read())", "TONE"),
        ("import jinja2\njinja2.Template('{{ TONE }}').render(os.environ)", "TONE"),
        (NESTED, "REFUND__LIMIT"),
    ],
)
def test_a_variable_counts_when_the_whole_environment_is_read(suite, monkeypatch, code, variable):
    suite.write("settings.py", "import os\nALL = dict(os.environ)")
    suite.write("prompt.txt", "Be ${TONE}.")
    released(suite.make(OK_CASE, f"import os, string\n{code}\ndef agent(text): return 'ok'", **COVERED))
    assert changed_by(suite, monkeypatch, **{variable: "7"}) == [f"the agent: ${variable}"]
    assert changed_by(suite, monkeypatch, **UNRELATED) == []


def test_runs_that_differ_in_a_variable_under_a_prefix_are_of_two_agents(suite, monkeypatch):
    agent = "import os\ndef agent(text): return 'no' if [k for k in os.environ if k.startswith('SHOP_')] else 'ok'"
    released(suite.make(OK_CASE | {"never": {"output": "no"}}, agent, **COVERED))
    monkeypatch.setenv("SHOP_LIMIT", "7")
    assert suite.run().exit_code == BLOCK
    assert changed_since_signing(suite) == ["the agent: $SHOP_LIMIT"]


def test_a_search_for_proxy_settings_is_no_read_of_the_environment(suite, monkeypatch):
    agent = "import urllib.request\ndef agent(text): urllib.request.getproxies(); return 'DEBUG' and 'ok'"
    released(suite.make(OK_CASE, agent, **COVERED))
    assert changed_by(suite, monkeypatch, DEBUG="1") == []


@pytest.mark.parametrize(
    ("watch", "name", "value"),
    [
        (["$PROMPT_KEY"], "PROMPT_KEY", "2f9c1e7a"),
        (["${CACHE_TOKEN}"], "CACHE_TOKEN", "2027-01-02"),
        (["$SHOP_*"], "SHOP_LIMIT", "10"),
        ([], "TEMPLATE_KEY", "support-strict-v1"),
    ],
)
def test_a_setting_counts_though_its_name_is_like_a_secrets(suite, monkeypatch, watch, name, value):
    monkeypatch.setenv(name, value)
    released(
        suite.make(
            OK_CASE, "import os\ndef agent(_): return os.getenv('TEMPLATE_KEY') and 0 or 'ok'", watch=watch, **COVERED
        )
    )
    assert changed_by(suite, monkeypatch, **{name: value + "2"}) == [f"the agent: ${name}"]


@pytest.mark.parametrize(("name", "value"), [("DB_PASSWORD", "hunter2-91x"), ("STRIPE", "sk_live_" + "a1" * 10)])
def test_watching_a_real_secret_is_refused(suite, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert f"truebar.yaml:1: `watch: ${name}` holds a secret" in suite.make(OK_CASE, watch=[f"${name}"]).refusal()


@pytest.mark.parametrize("file", [".env", ".env.local", "app/.env"])
def test_a_commands_ignored_dotenv_counts_without_its_secrets(suite, monkeypatch, file):
    suite.write(".gitignore", ".env\n.env.local\n.truebar\n")
    suite.write(".env.example", "LIMIT=1")
    suite.write("app/main.py", "import os\nos.getenv('TONE')\nprint('ok')")
    suite.make(OK_CASE, **COVERED).configure(agent={"command": [sys.executable, "app/main.py"]})
    suite.write(file, "LIMIT=1\nSHOP_API_KEY=a1-a1-a1-a1")
    suite.clone("first")
    released(suite).write(file, "SHOP_API_KEY=b2-b2-b2-b2\nLIMIT=1")
    suite.write(".env.test", "OTHER_API_KEY=b2-b2-b2-b2")
    assert changed_by(suite, monkeypatch, **UNRELATED) == []
    assert changed_by(suite, monkeypatch, TONE="curt") == ["the agent: $TONE"]
    suite.write(file, "LIMIT=2\nMODEL=large")
    assert changed_since_signing(suite) == ["the agent: $LIMIT, $MODEL"]
    (suite.path / file).unlink()
    assert changed_since_signing(suite) == ["the agent: $LIMIT (not set here)"]
    assert "Set what is missing" in str(truebar.status(suite.path))
    assert changed_by(suite, monkeypatch, LIMIT="1") == []


def test_a_failure_of_the_same_code_under_other_variables_is_mentioned(suite, monkeypatch):
    agent = "import os\ndef agent(text): return os.getenv('REPLY', 'no')"
    monkeypatch.setenv("REPLY", "ok")
    released(suite.make(OK_CASE | {"never": {"output": "no"}}, agent, **COVERED))
    with monkeypatch.context() as in_ci:
        in_ci.delenv("REPLY")
        assert changed_since_signing(suite) == ["the agent: $REPLY (not set here)"]
        failed = suite.run()["run"]
        assert truebar.status(suite.path).notes == []
    note = f"The same code failed with another $REPLY: a, in trial 1 of run {failed}"
    status = truebar.status(suite.path)
    assert (bool(status), note in status.notes[0]) == (True, True)
    suite.run()
    truebar.sign(by="owner", suite=suite.path)
    assert suite.cli("status").text.count(note) == 1
    suite.edit("agent.py", "'no'", "'ok'")
    assert truebar.status(suite.path).notes == []


def test_a_failure_at_the_same_commit_with_another_ignored_file_is_mentioned(suite):
    suite.write(".gitignore", "reply.txt\n.truebar\n")
    suite.write("reply.txt", "no")
    suite.make(OK_CASE | {"never": {"output": "no"}}, "def agent(text): return open('reply.txt').read()", **COVERED)
    suite.clone("first")
    suite.cli("run")
    suite.write("reply.txt", "ok")
    assert "The same code failed with another reply.txt" in truebar.status(released(suite).path).notes[0]
