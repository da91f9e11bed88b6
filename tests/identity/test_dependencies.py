"""An agent, a judge, a check and a stand-in are what they were seen to depend on."""

import sys

import pytest
from support import COVERED, HOLD, REVIEW, SHIP, codes

OK = {"expect": {"output": "ok"}}
AGENT = """
import importlib, os, pathlib, sqlite3, dotenv, pydantic_settings
class Settings(pydantic_settings.BaseSettings):
    top_k: int = 3
dotenv.load_dotenv(".env")
PROMPT = pathlib.Path("prompts/system.txt").read_text()
def agent(text):
    open("fewshot.csv").close()
    importlib.import_module("plug" + "in")
    sqlite3.connect("file:index.db?mode=ro", uri=True).close()
    os.environ.get("TONE"), os.environ.get("MAX_TOKENS"), os.environ.get("SHOP_API_KEY"), os.environ.get("HOME")
    os.path.exists("override.txt"), os.listdir("skills"), Settings(), dict(os.environ), os.environ.copy()
    with open("memory.json", "a+") as memory:
        print(text, file=memory)
    open("memory.json").close()
    return "ok"
"""
FILES = {
    "prompts/system.txt": "Be kind.\nBe brief.\n",
    "fewshot.csv": "case,output,label\n",
    "plugin.py": "X = 1\n",
    "index.db": "",
    "skills/refunds.md": "",
    "uv.lock": "openai 1\n",
    "web/site.css": "a {}\n",
    ".env": "MODEL=small\nOPENAI_API_KEY=sk-0123456789\n",
    ".gitignore": "prompts/\n.env\nmemory.json\n__pycache__\n",
}


def signed(suite, **options):
    for words in (["freeze"], ["run"], ["sign", "--by", "owner"], ["status"]):
        done = suite.cli(*words, **options)
        assert done.code == SHIP, done.text
    return suite


def test_a_sign_off_lapses_for_what_the_agent_read_and_for_nothing_else(suite):
    for name, text in FILES.items():
        suite.write(name, text)
    suite.make(OK, AGENT, **COVERED).clone("first")
    signed(suite)

    def changed(name, text=None, env=None):
        before = suite.read(name) if (suite.path / name).exists() else None
        if text is not None:
            suite.write(name, text)
        found = suite.cli("status", "--json", env=env).data["changed"]
        suite.write(name, before) if before is not None else (suite.path / name).unlink(missing_ok=True)
        return found

    for name in ("prompts/system.txt", "fewshot.csv", "plugin.py", "index.db", "uv.lock", "override.txt"):
        assert changed(name, "# other") == [f"the agent: {name}"]
    assert changed("skills/new.md", "") == ["the agent: skills/*"]
    assert changed(".env", "MODEL=large") == ["the agent: $MODEL"]
    for variable in ("TONE", "MAX_TOKENS", "TOP_K"):
        assert changed("none", env={variable: "7"}) == [f"the agent: ${variable}"]

    assert changed("web/site.css", "b {}") == changed("memory.json", "{}") == changed("notes.txt", "new") == []
    assert changed(".env", "# rotated\nOPENAI_API_KEY=sk-9876543210\nMODEL=small") == []
    assert changed("prompts/system.txt", b"Be kind.\r\nBe brief.\r\n") == []
    assert changed("none", env={"SHOP_API_KEY": "abc-0123456789", "HOME": "/", "UNREAD": "1"}) == []
    suite.git("add", "--force", "prompts")
    clone = suite.clone("other", "--config", "core.autocrlf=true")
    assert "\r\n" in (clone.path / "agent.py").read_bytes().decode()
    assert clone.cli("status", env={"MODEL": "small"}).code == SHIP


def test_watch_adds_and_unwatch_takes_out_under_review(suite):
    suite.write("deployed.txt", "1")
    suite.write("cache.json", "1")
    agent = "def agent(text): open('cache.json').close(); return 'ok'"
    signed(suite.make(OK, agent, watch=["deployed.txt", "$REGION"], unwatch=["cache.*"], **COVERED))
    suite.write("cache.json", "2")
    assert (suite.cli("status").code, "$REGION" in suite.cli("status", env={"REGION": "eu"}).text) == (SHIP, True)
    suite.write("deployed.txt", "2")
    assert "deployed.txt" in suite.cli("status").text
    suite.configure(unwatch=["cache.*", "deployed.txt"])
    assert codes(suite.cli("run", "--json")) == ["unreviewed_change"]


@pytest.mark.parametrize("in_git", [True, False])
def test_for_a_command_the_files_around_it_count_but_not_truebars_reports_or_git_add(suite, in_git):
    suite.make(OK, **COVERED).configure(agent={"command": [sys.executable, "-c", "print('ok')"]})
    suite.write("prompt.txt", "Be kind.")
    if in_git:
        suite.clone("first")
    suite.write("notes.txt", "Not added yet.")
    signed(suite).cli("report", "--html", "page.html")
    if in_git:
        suite.git("add", "notes.txt")
    assert suite.cli("status").code == SHIP
    suite.write("prompt.txt", "Be curt.")
    assert "the agent: prompt.txt" in suite.cli("status").text


def test_what_the_caller_imported_went_unseen_so_the_files_around_it_count(suite):
    suite.write("prompt.txt", "Be kind.")
    suite.make(OK, "PROMPT = open('prompt.txt').read()\ndef agent(text): return 'ok'", **COVERED).cli("freeze")
    suite.python("-c", "import agent, truebar; truebar.run(); truebar.sign(by='owner')")
    assert suite.cli("status").code == SHIP
    suite.write("prompt.txt", "Be curt.")
    assert suite.cli("status").code == HOLD


@pytest.mark.parametrize("reader", ["check", "stand-in", "on import"])
@pytest.mark.parametrize("runs_first", [True, False])
def test_a_data_file_of_a_check_or_a_stand_in_is_under_the_lock(suite, reader, runs_first):
    read = {
        name: "open('banned.txt').read()" if name == reader else "''" for name in ("check", "stand-in", "on import")
    }
    suite.write("banned.txt", "rude")
    suite.write("checks.py", f"{read['on import']}\ndef clean(trial): return trial.output != {read['check']}")
    tools = f"import truebar\n@truebar.tool\ndef look(): return {read['stand-in']}"
    suite.make({"expect": {"checks": ["checks.py:clean"]}}, "def agent(text): look(); return 'ok'", tools, **COVERED)
    signed(suite) if runs_first else suite.cli("freeze")
    suite = suite.clone("other")
    suite.write("banned.txt", "")
    assert suite.cli("status").code == HOLD
    assert "file banned.txt changed" in suite.cli("run").text
    assert suite.cli("amend", *REVIEW).code == suite.cli("run").code == SHIP


def test_a_data_file_of_the_judge_lapses_its_proof_and_its_verdicts_are_not_reused(suite):
    judge = """
        def decide(messages):
            is_bad = open("bad.txt").read() in messages[1]["content"]
            return {"kind": {"reason": "", "verdict": "fail" if is_bad else "pass"}}
    """
    suite.write("judge.py", judge)
    suite.write("bad.txt", "rude")
    suite.write("rubric.yaml", "criteria: [{id: kind, question: Kind}]")
    rows = [f"{n},{output},{label}" for n in range(14) for output, label in (("rude", "fail"), ("nice", "pass"))]
    settings = {"judge": {"model": "judge.py:decide", "rubric": "rubric.yaml"}} | COVERED
    suite.make([{"id": n, "input": "hello"} for n in range(14)], **settings)
    suite.cli("calibrate", suite.write("labels.csv", "case,output,label\n" + "\n".join(rows)))
    signed(suite).write("bad.txt", "hello")
    assert suite.cli("status").code == HOLD
    done = suite.cli("regrade", "--json")
    assert (codes(done)[-1], done.data["trials"]["failed"]) == ("judge_unproven", 14)


def test_marking_a_stand_in_read_only_needs_a_review(suite):
    tools = "import truebar\n@truebar.tool\ndef refund(): ..."
    suite.make({"expect": {"required": []}}, "def agent(text): refund()", tools).cli("freeze")
    suite.edit("tools.py", "@truebar.tool", "@truebar.tool(read_only=True)")
    assert (codes(suite.run()), "stand-ins changed" in suite.cli("amend").text) == (["unreviewed_change"], True)


def test_of_a_module_that_it_shares_with_the_agent_a_check_is_only_what_it_uses(suite):
    suite.write("text.py", "LIMIT = 9\ndef is_short(text): return len(text) < LIMIT\ndef greet(): return 'ok'\n")
    suite.write("checks.py", "from text import is_short\ndef short(trial): return is_short(trial.output)")
    suite.make({"expect": {"checks": ["checks.py:short"]}}).cli("freeze")
    suite.write("agent.py", "from text import greet\ndef agent(text): return greet()")
    suite.edit("text.py", "'ok'", "'hello'")
    assert suite.run()
    suite.edit("text.py", "LIMIT = 9", "LIMIT = 99")
    assert codes(suite.run()) == ["unreviewed_change"]
