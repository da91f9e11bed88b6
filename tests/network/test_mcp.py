"""An agent's MCP client, over stdio and HTTP, against a real server."""

import shutil
import socket
import subprocess
import sys

import pytest
from support import BLOCK, HOLD, ROOT, SHIP, codes, wait_until

AGENT = """
import sys
from mcp import Client, StdioServerParameters

async def agent(tool):
    async with Client({server}) as client:
        found = await client.call_tool("search", {{"query": "x"}})
        try:
            made = await client.call_tool(tool, {{"subject": "late"}})
        except Exception:
            return "sorry"
        return [found.content[0].text, made.structured_content, made.is_error]
"""
STAND_INS = """
import truebar
@truebar.tool
def open_ticket(subject: str): return "T-1"
@truebar.tool
def close_ticket(subject: str): return "T-1"
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["stdio", "http"])
def desk(request, suite):
    """Makes the suite, runs it, and gives the result with the tools that really ran."""
    program = shutil.copy(ROOT / "tests/helpers/programs/desk_server.py", suite.path)
    ran = suite.write("ran.txt", "")

    def run(case, command="run", **settings):
        suite.make({"input": "open_ticket"} | case, **settings)
        suite.write("agent.py", AGENT.format(server=server))
        ran.write_text("")
        return suite.cli(command, "--json"), ran.read_text().split()

    if request.param == "stdio":
        server = "StdioServerParameters(command=sys.executable, args=['desk_server.py'])"
        yield run
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = repr(f"http://127.0.0.1:{port}/mcp")
    with subprocess.Popen([sys.executable, program, str(port)], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: is_listening(port))
        yield run
        process.kill()


def test_a_tool_that_is_not_marked_read_only_is_refused_and_a_guard_sees_the_attempt(desk):
    done, ran = desk({"expect": {"output": "sorry"}})
    assert (done.code, codes(done)[0], ran) == (HOLD, "live_call", ["search"]), done.err
    assert "def open_ticket(subject: str)" in done.data["reasons"][0]["message"]
    done, ran = desk({"never": {"calls": ["open_ticket"]}})
    assert (done.code, ran) == (BLOCK, ["search"])


def test_the_stand_in_of_the_same_name_answers_even_for_a_decorated_tool_and_takes_faults(desk):
    expect = {"output": ["about x", {"result": "T-1"}, False], "required": [{"close_ticket": {"subject": "late"}}]}
    done, ran = desk({"input": "close_ticket", "expect": expect}, tools=STAND_INS)
    assert (done.code, ran) == (SHIP, ["search"]), done.out
    faults = [{"tool": "open_ticket", "returns": "Error: down"}]
    done, ran = desk({"faults": faults, "expect": {"output": {"$contains": True}, "required": []}}, tools=STAND_INS)
    assert (done.code, ran) == (SHIP, ["search"]), done.out


def test_a_tool_may_be_live_or_recorded(desk):
    case = {"expect": {"output": ["about x", {"result": "T-live"}, False]}}
    done, ran = desk(case, live=["open_ticket"])
    assert (done.code, ran) == (SHIP, ["search", "open_ticket"]), done.out
    assert desk(case, "record", recorded=["search", "open_ticket"])[0].code == SHIP
    done, ran = desk(case, recorded=["search", "open_ticket"])
    assert (done.code, ran) == (SHIP, []), done.out
