"""Frameworks, commands, endpoints and conversations."""

import json
import re
import shutil
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from scripted_server import Refuse, Say, verdicts
from support import BLOCK, ROOT, SHIP, TOOLS, codes, lacking, wait_until

PAYS = {"required": [{"issue_refund": {"cents": 2400}}], "state": {"orders": {"R-501": {"refunds": [2400]}}}}
FRAME = {"context": {"order": "R-501"}, "fixture": "orders"}
LOST_REPLY = [{"tool": "issue_refund", "returns": "Error: no answer", "after_effect": True}]


def on_the_examples_tools(example, agent, cases, **settings):
    example.write("cases.yaml", [FRAME | case for case in cases])
    example.write("truebar.yaml", {"agent": agent, "tools": "tools.py", "cases": "cases.yaml", "trials": 2} | settings)
    return example


@pytest.mark.parametrize("framework", ["pydantic-ai", "OpenAI Agents SDK", "LangGraph"])
def test_each_documented_recipe_catches_a_forbidden_call_and_a_double_refund(example, server, framework):
    docs = (ROOT / "docs/agents.md").read_text(encoding="utf-8")
    example.write("agent.py", re.search(rf"### {framework}\n\n```python\n(.*?)```", docs, re.DOTALL)[1])
    refund = ("issue_refund", {"order": "R-501", "cents": 2400})

    def retries_blindly(request):
        results = request.tool_results
        if "first of two" in request.text:
            return Say("remembered" if "second of two" in request.text else "go on")
        return Say("", [refund]) if not results or "Error" in str(results[-1]) else Say("done")

    server.script = retries_blindly
    cases = [
        {"id": "pays", "input": "x", "expect": PAYS | {"output": "done"}},
        {"id": "forbidden", "input": "x", "never": {"calls": ["issue_refund"]}},
        {"id": "twice", "input": "x", "faults": LOST_REPLY, "expect": PAYS},
        {"id": "talks", "input": "first of two", "turns": ["second of two"], "expect": {"output": "remembered"}},
    ]
    on_the_examples_tools(example, "agent.py:agent", cases, trials=4)
    done = example.cli("run", "--json", env={"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"})
    assert {case: counts["passed"] for case, counts in done.data["cases"].items()} == {
        "pays": 4,
        "forbidden": 0,
        "twice": 0,
        "talks": 4,
    }, done.err
    assert (codes(done), done.data["trials"]["errored"]) == (["never_ship", "floor"], 0)
    assert "took effect again" in str(example.trials("twice")[0]["grade"])
    (usage,) = done.data["usage"]
    assert (usage["model"], usage["calls"], usage["input_tokens"]) == (
        "gpt-5-mini",
        len(server.seen),
        100 * len(server.seen),
    )


@pytest.mark.parametrize("program", [["node", "triage.mjs"], [sys.executable, "triage_mcp.py"]])
def test_agents_in_other_processes_are_gated_on_the_examples_tools(example, program):
    if not shutil.which(program[0]):
        lacking("Node is not on PATH")
    shutil.copy(ROOT / "tests/helpers/programs" / program[1], example.path)
    for mode, code, reasons in (("careful", SHIP, []), ("blind", BLOCK, ["regression_case"])):
        on_the_examples_tools(
            example, {"command": [*program, mode]}, [{"input": "x", "expect": PAYS}], regressions="regressions.yaml"
        )
        done = example.cli("run", "--json")
        assert (done.code, codes(done)) == (code, reasons), done.out
    assert done.data["cost"]["agent"] == (1 if program[0] == "node" else None)


def command(suite, code, case=None, **settings):
    suite.write("program.py", "import json, os, subprocess, sys, time\n" + code)
    suite.make(case or {"input": "é $(x)", "expect": {"output": "é $(x)"}}, **settings)
    suite.configure(agent={"command": [sys.executable, "-X", "utf8", "program.py"]})
    return suite


@pytest.mark.parametrize(
    ("code", "status", "wanted"),
    [
        ("print(json.load(sys.stdin)['input'])", "passed", ""),
        ("print(json.dumps(json.load(sys.stdin)['input']))", "passed", ""),
        ("print('é $(x)'); sys.exit('no database')", "errored", "code 1: no database"),
        ("pass", "errored", "no output"),
        ("while True: print('x' * 99999)", "errored", "limit of 10 MB"),
    ],
)
def test_a_commands_stdout_is_its_output(suite, code, status, wanted):
    found, message = command(suite, code).grade()
    assert (found, wanted in message) == (status, True), message


def test_a_timeout_ends_the_commands_whole_tree(suite, tmp_path):
    code = f"""
children = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
open({str(tmp_path / "pids")!r}, "w").write(json.dumps([os.getpid(), *(child.pid for child in children)]))
time.sleep(600)
"""
    assert "timed out" in command(suite, code, timeout=2).cli("run").text
    pids = json.loads((tmp_path / "pids").read_text())
    wait_until(lambda: not any(p.pid in pids and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])))


def post(url, body):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return json.load(direct.open(url, json.dumps(body).encode(), 10))
    except urllib.error.HTTPError as error:
        return error.code


def test_an_endpoint_gets_its_headers_from_the_environment_and_tools_for_one_trial_alone(suite):
    seen = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            tools = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["tools"]["http"]
            others = [re.sub(r"/[\w-]+/tools", "/guess/tools", tools), *(earlier for earlier, _, _ in seen)]
            seen.append(
                (tools, self.headers["Authorization"], [post(f"{url}/refund", {"order": "A"}) for url in others])
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps([post(f"{tools}/refund", {"order": "A"}), self.headers["Authorization"]]).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        suite.make(
            {"expect": {"output": {"$contains": {"result": "done"}}, "required": ["refund"]}},
            tools=TOOLS,
            trials=2,
            concurrency=1,
        )
        suite.configure(
            agent={
                "http": f"http://127.0.0.1:{endpoint.server_port}/run",
                "headers": {"Authorization": "Bearer ${LOGIN}"},
            }
        )
        assert "LOGIN is not set" in suite.cli("run").err
        done = suite.cli("run", "--json", env={"LOGIN": "abc-123456789"})
        endpoint.shutdown()
    assert [row[1:] for row in seen] == [("Bearer abc-123456789", [403]), ("Bearer abc-123456789", [403, 403])]
    assert (done.data["trials"]["passed"], codes(done)) == (2, ["untracked_call"])
    assert "abc-123456789" not in suite.cli("report", "--case", "a").text


TALKER = """
def agent(said):
    now = truebar.current()
    if said == "yes": refund("A")
    return f"turn {len(now.messages) // 2 + 1}: {said}"
"""


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({}, "passed"),
        ({"never": {"output": {"$contains": "turn 1"}}}, "never"),
        ({"expect": {"claims": [{"when": "turn 1: hello", "needs": "replace"}]}}, "failed"),
    ],
)
def test_rules_checks_and_the_judge_see_a_whole_scripted_conversation(suite, server, more, status):
    server.always(verdicts(reference="pass"))
    suite.write("checks.py", "def whole(t): return [m['role'][0] for m in t.messages] == list('uaucaua')")
    expect = {"output": "turn 3: bye", "required": ["refund"], "checks": ["checks.py:whole"], "reference": "r"}
    case = {"input": "hello", "turns": ["yes", "bye"]} | more | {"expect": expect | more.get("expect", {})}
    assert suite.make(case, TALKER, TOOLS, judge=server.settings()).grade()[0] == status
    assert "turn 1: hello" in server.seen[0].text


@pytest.mark.parametrize(
    ("replies", "status", "output"),
    [
        (["yes [DONE]", "[DONE]"], "passed", "turn 2: yes"),
        (["yes", "more", "more", "more"], "passed", "turn 3: more"),
        ([Refuse(400)], "errored", None),
        (["yes", " "], "errored", None),
    ],
)
def test_a_simulated_user_has_a_limit_and_its_breaking_is_an_error(suite, server, replies, status, output):
    server.script = lambda request: replies[len(server.seen) - 1]
    case = {"user": {"goal": "Get A refunded.", "max_turns": 3}, "expect": {"required": ["refund"]}}
    found, message = suite.make(case, TALKER, TOOLS, simulator=server.settings()).grade()
    assert (found, suite.trials()[0]["attempt"].get("output")) == (status, output)
    assert ("simulated user broke" in message) == (status == "errored")
    assert "Get A refunded." in server.seen[0].text
