"""Suites that share a process: each runs its own code, and leaves none behind."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import SHIP, Folder

import truebar

ECHO = {"expect": {"output": "x"}}
LATE_IMPORTS = {
    "a module": ("helper.py", "import helper"),
    "a package": ("shop/helper.py", "from shop import helper"),
    "a path of its own": (
        "lib/helper.py",
        "import sys; sys.path.append(__file__.replace('agent.py', 'lib')); import helper",
    ),
}


def with_helper(path, word, file, statement):
    folder = Folder(path)
    folder.write(file, f"word = {word!r}")
    agent = f"import time\ndef agent(text):\n    time.sleep(0.1)\n    {statement}\n    return helper.word"
    return folder.make(ECHO, agent, trials=2)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("late_import", LATE_IMPORTS.values(), ids=LATE_IMPORTS)
def test_two_suites_never_get_each_others_modules(tmp_path, late_import, threads):
    suites = [with_helper(tmp_path / f"s{n}", word, *late_import) for n, word in enumerate("xyxy")]
    path = list(sys.path)
    with ThreadPoolExecutor(threads) as pool:
        assert [report.verdict for report in pool.map(Folder.run, suites)] == ["ship", "block", "ship", "block"]
    assert not {"helper", "shop.helper", "agent"} & set(sys.modules)
    assert [entry for entry in sys.path if entry not in path and str(tmp_path) in entry] == []


def test_the_callers_module_of_the_same_name_is_not_used_and_is_put_back(tmp_path, monkeypatch):
    Folder(tmp_path / "caller").write("helper.py", "word = 'x'")
    monkeypatch.syspath_prepend(tmp_path / "caller")
    own = importlib.import_module("helper")
    try:
        assert with_helper(tmp_path / "suite", "y", *LATE_IMPORTS["a module"]).run().verdict == "block"
        assert sys.modules["helper"] is own
    finally:
        del sys.modules["helper"]


def test_an_agent_cannot_run_a_suite(suite):
    suite.make(ECHO, f"def agent(text): return truebar.run({str(suite.path)!r}).verdict", timeout=20)
    assert suite.grade()[0] == "errored"
    assert "cannot run another suite" in suite.grade()[1]


def test_commands_that_only_read_run_none_of_the_suites_code(example):
    marker = "import pathlib; pathlib.Path(__file__).with_name('imported.log').touch()\n"
    for name in ("agent.py", "tools.py", "judge.py"):
        example.write(name, example.read(name) + marker)
    example.edit("truebar.yaml", "agent: agent.py:first_draft", "agent: agent.py:revised")
    for words in (["freeze"], ["run"], ["baseline"], ["sign", "--by", "Owner"]):
        assert example.cli(*words).code == SHIP
    (example.path / "imported.log").unlink()
    for words in (
        ["report", "--html", "page.html"],
        ["report", "--list"],
        ["report", "--case", "big-return"],
        ["history"],
        ["status"],
        ["amend"],
        ["compare"],
    ):
        assert example.cli(*words).code == SHIP, words
        assert not (example.path / "imported.log").exists(), words


SHARED = """
import asyncio, openai, truebar
client = openai.AsyncOpenAI(base_url={url!r}, api_key="none", max_retries=0)
one_at_a_time = asyncio.Semaphore(1)

async def ask():
    async with one_at_a_time:
        await asyncio.sleep(0.005)
        reply = await client.chat.completions.create(model="m", messages=[])
    return reply.choices[0].message.content

async def check(trial):
    return await ask() == "x"
"""


@pytest.fixture
def sharing(suite, server):
    server.script = lambda request: "x"
    suite.write("common.py", SHARED.format(url=server.url))
    return suite


def test_an_async_check_shares_a_client_and_a_semaphore_with_the_agent(sharing):
    agent = "from common import ask\nasync def agent(text): return await ask()"
    sharing.make({"expect": {"output": "x", "checks": ["common.py:check"]}}, agent, trials=12, timeout=20)
    assert sharing.run().trials.passed == 12
    truebar.baseline(suite=sharing.path)
    sharing.edit("cases.yaml", '"output": "x"', '"output": "X"')  # so the baseline is regraded before the run
    report = sharing.run()
    assert (report.verdict, report.baseline.regraded) == ("ship", True)
    assert truebar.audit(sharing.path, progress=False).unmutated == []


def test_an_async_stand_in_shares_them_when_a_sync_agent_calls_it(sharing):
    tools = "import truebar, common\n@truebar.tool\nasync def fetch(): return await common.ask()"
    agent = "@truebar.tool\ndef fetch(): ...\ndef agent(text): return fetch()"
    assert sharing.make(ECHO, agent, tools, trials=12, timeout=20).run().trials.passed == 12


def test_a_callers_client_serves_one_run_after_another(sharing):
    namespace = {}
    exec(sharing.read("common.py"), namespace)

    async def agent(text):
        return await namespace["ask"]()

    sharing.make(ECHO, trials=6)
    assert [sharing.run(agent=agent).trials.passed for _ in range(2)] == [6, 6]


def test_an_async_stand_in_answers_while_the_loop_waits_for_its_caller(suite):
    tools = "import truebar\n@truebar.tool\nasync def fetch(): return 'x'"
    agent = """
        import concurrent.futures, contextvars
        @truebar.tool
        def fetch(): ...
        async def agent(text):
            with concurrent.futures.ThreadPoolExecutor() as pool:
                return pool.submit(contextvars.copy_context().run, fetch).result()
    """
    assert suite.make(ECHO, agent, tools, timeout=20).run()


def test_an_async_check_that_blocks_is_an_error_in_a_run_and_in_a_regrade(suite):
    suite.write("checks.py", "import time\nasync def stuck(trial): time.sleep(60)")
    suite.make({"expect": {"checks": ["checks.py:stuck"]}}, timeout=0.2)
    for command in ("run", "regrade"):
        assert "make a blocking check a plain `def`" in suite.cli(command).text


def with_src_layout(path, word):
    folder = Folder(path)
    folder.write("src/shop_app/__init__.py", f"word = {word!r}")
    agent = "import sys; sys.path.insert(0, __file__.replace('agent.py', 'src'))\nimport shop_app\n"
    return folder.make(ECHO, agent + "def agent(text): return shop_app.word")


def test_a_package_that_the_caller_holds_does_not_answer_for_a_suites_src_folder(tmp_path, monkeypatch):
    good, broken = with_src_layout(tmp_path / "good", "x"), with_src_layout(tmp_path / "broken", "y")
    monkeypatch.syspath_prepend(good.path / "src")
    importlib.import_module("shop_app")
    try:
        assert (good.run().verdict, broken.run().verdict) == ("ship", "block")
        good.write("src/shop_app/__init__.py", "word = 'edited'")
        assert good.run().verdict == "block"
    finally:
        del sys.modules["shop_app"]


def test_a_callers_agent_that_would_import_the_suites_namesake_is_refused(suite, tmp_path, monkeypatch):
    caller = Folder(tmp_path / "caller")
    caller.write("prompts.py", "word = 'y'")
    caller.write("own_agent.py", "def agent(text):\n    import prompts\n    return prompts.word")
    monkeypatch.syspath_prepend(caller.path)
    suite.write("prompts.py", "word = 'x'\ndef fine(trial): return True")
    suite.make({"expect": {"output": "x", "checks": ["prompts.py:fine"]}})
    try:
        with pytest.raises(truebar.TruebarError, match="imports `prompts` as it runs"):
            suite.run(agent=importlib.import_module("own_agent").agent)
    finally:
        del sys.modules["own_agent"]


def test_an_async_check_that_times_out_lets_go_of_its_lock(suite):
    check = """
        import asyncio
        lock = asyncio.Lock()
        async def check(trial):
            async with lock:
                await asyncio.sleep(60 if trial.case_id == "a" else 0)
            return True
    """
    suite.write("checks.py", check)
    cases = [{"id": name, "input": "x", "expect": {"checks": ["checks.py:check"]}} for name in "abc"]
    trials = suite.make(cases, timeout=0.5, concurrency=1).run().trials
    assert (trials.passed, trials.errored) == (2, 1)
