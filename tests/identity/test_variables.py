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


SETTINGS = {
    "TOKEN_LIMIT": ("10000000", "20000000"),
    "MAX_TOKENS": ("10_000_000", "20_000_000"),
    "API_TOKEN_BUDGET": ("10000000", "20000000"),
    "AUTH_TOKEN_TTL_MS": ("86400000", "43200000"),
    "MODEL_KEY": ("gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18"),
    "JUDGE_MODEL_KEY": ("meta-llama/Llama-3.1-8B-Instruct", "Qwen/Qwen2.5-72B-Instruct"),
    "LLM_KEY": ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", "o3-mini"),
    "TUNED_MODEL_KEY": ("ft:gpt-4o-2024-08-06:acme::9AbC3dEf", "ft:gpt-4o-2024-08-06:acme::7XyZ3dEf"),
    "AWS_MODEL_KEY": ("arn:aws:bedrock:eu-west-1:1:profile/k3x9p2q7", "arn:aws:bedrock:eu-west-1:1:profile/z3x9p2q7"),
    "PROMPT_KEY": ("2f9c1e7a", "7a1e9c2f"),
    "CACHE_KEY": ("9f8e7d60c1b25b4a39281706f5e4d3aa", "1f8e7d60c1b25b4a39281706f5e4d3aa"),
    "POLICY_DOC_KEY": ("policies/2027/refunds.md", "policies/2028/refunds.md"),
    "STOP_TOKEN": ("<|eot_id|>", "<|im_end|>"),
    "SECRET_SCAN_MODE": ("strict", "lenient"),
}
SECRETS = {
    "MODEL_API_KEY": ("summer-2027-x", "winter-2028-y"),
    "AZURE_MODEL_KEY": ("9f8e7d60c1b25b4a39281706f5e4d3ab", "1f8e7d60c1b25b4a39281706f5e4d3ab"),
    "SHOP_TOKEN": ("Zq7-hunter2-91x", "test-token-123"),
    "SMS_TOKEN": ("84736251", "15263748"),
    "DB_PASS": ("summer-2027", "winter-2028"),
    "DB_PASSWORD_PROD": ("spring-2027", "autumn-2028"),
    "LICENSE_KEY": ("ABCD-EFGH-1234-WXYZ", "WXYZ-EFGH-1234-ABCD"),
    "RATE_LIMIT_TOKEN": ("Zq81hTcfg77aa01", "Yq81hTcfg77aa02"),
    "OWM_APPID": ("9f8e7d60c1b25b4a39281706f5e4d3ac", "1f8e7d60c1b25b4a39281706f5e4d3ac"),
    "BLOB_URL": (
        "https://a.example/c?sv=1&sig=AbFAKEsig0123456789",
        "https://a.example/c?sv=1&sig=CdFAKEsig0123456789",
    ),
}


def test_a_setting_with_a_secrets_word_in_its_name_counts_and_a_secret_does_not(suite, monkeypatch):
    for name, (value, _) in (SETTINGS | SECRETS).items():
        monkeypatch.setenv(name, value)
    agent = f"import os\ndef agent(_): return {{name: os.getenv(name) for name in {[*SETTINGS, *SECRETS]}}}"
    released(suite.make({"expect": {"output": {"TOKEN_LIMIT": "10000000"}}}, agent, **COVERED))
    changed = {name: changed_by(suite, monkeypatch, **{name: new}) for name, (_, new) in (SETTINGS | SECRETS).items()}
    assert changed == {name: [f"the agent: ${name}"] for name in SETTINGS} | {name: [] for name in SECRETS}
    stored = suite.trials()[0]["attempt"]["output"]
    assert [name for name in SECRETS if "[secret:" not in stored[name]] == []
    assert (stored["TOKEN_LIMIT"], stored["MODEL_KEY"]) == ("10000000", "gpt-4o-2024-08-06")
