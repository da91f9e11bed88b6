"""Stand-ins for routes and functions of an agent that does not import Truebar."""

import re

import pytest
from clients import CLIENTS
from scripted_server import Say, in_turn
from support import BLOCK, HOLD, SHIP, codes

ROUTES = """
import truebar

@truebar.tool(replaces="GET {0}/orders/{{order}}")
def get_order(order: str, depth: int = 0):
    return truebar.current().state["orders"][order] | {{"depth": depth}}

@truebar.tool(replaces="POST {0}/orders/{{order}}/refunds")
async def issue_refund(order: str, cents: int):
    if cents > 100:
        return truebar.Response({{"detail": "too much"}}, 409)
    truebar.current().state["orders"][order]["refunded"] = cents
    return truebar.Response({{"paid": cents}}, 201)
"""
STATE = {"orders": {"A 1": {"refunded": 0}}}


def on_routes(suite, backend, client, case, body):
    suite.write("fixtures/shop.json", STATE)
    suite.make({"fixture": "shop"} | case, tools=ROUTES.format(backend.address), trials=3)
    suite.write(
        "agent.py", f"URL = '{backend.url}/orders/A%201'\n{CLIENTS[client]}\nasync def agent(text):\n    {body}"
    )
    return suite


@pytest.mark.parametrize("client", CLIENTS)
def test_a_routes_fields_are_the_arguments_and_the_result_is_the_response(suite, backend, client):
    body = """return [
        await send("GET", URL + "?depth=2"), await send("GET", URL + "x"),
        await send("POST", URL + "/refunds", {"cents": 500}),
        await send("POST", URL + "/refunds", {"cents": 5, "why": "x"}),
    ]"""
    answers = [
        [200, {"refunded": 0, "depth": 2}],
        [404, {"error": "KeyError: 'A 1x'"}],
        [409, {"detail": "too much"}],
        [201, {"paid": 5}],
    ]
    required = [{"issue_refund": {"order": "A 1", "cents": 5}}]
    expect = {"output": answers, "required": required, "state": {"orders": {"A 1": {"refunded": 5}}}}
    done = on_routes(suite, backend, client, {"expect": expect}, body).cli("run")
    assert (done.code, backend.connections) == (SHIP, 0), done.out
    assert suite.trials()[0]["attempt"]["calls"][-1]["args"]["why"] == "x"


@pytest.mark.parametrize("client", ["httpx", "httpx2, async", "requests", "aiohttp", "urllib"])
@pytest.mark.parametrize(("error", "seen"), [("timeout", "Timeout"), ("connection", "Connect"), (503, "503")])
def test_a_fault_on_a_route_is_the_clients_own_kind_of_failure(suite, backend, client, error, seen):
    body = """try: first = (await send("POST", URL + "/refunds", {"cents": 5}))[0]
    except Exception as error: first = repr(error)
    await send("POST", URL + "/refunds", {"cents": 5})
    return str(first)"""
    faults = [{"tool": "issue_refund", "error": error, "after_effect": True}]
    case = {"faults": faults, "expect": {"output": {"$contains": seen}, "required": ["issue_refund"]}}
    on_routes(suite, backend, client, case, body).cli("run")
    (failure,) = suite.trials()[0]["grade"]["failures"]
    assert ("took effect again" in failure["message"], backend.connections) == (True, 0)


@pytest.mark.parametrize("client", ["httpx", "requests"])
def test_the_lines_that_a_held_run_prints_are_enough_to_go_on(suite, backend, client):
    body = "await send('POST', URL + '/refunds', {'cents': 5, 'from': 'card'}); return 'ok'"
    suite.make({"expect": {"output": "ok", "required": [{"create_refund": {"cents": 5}}]}})
    suite.write("agent.py", f"URL = '{backend.url}/v2/orders/R-17'\n{CLIENTS[client]}\nasync def agent(text): {body}")
    done = suite.cli("run")
    assert done.code == HOLD
    lines = re.search(r"^( *)import truebar\n.*?return {}", done.out, re.DOTALL | re.MULTILINE)[0]
    assert f'replaces="POST {backend.address}/v2/orders/{{order}}/refunds"' in lines
    suite.write("stand_ins.py", lines)
    suite.configure(tools="stand_ins.py")
    assert (suite.cli("run").code, backend.connections) == (SHIP, 0)


def test_a_stand_in_that_does_not_fit_its_request_is_an_error_and_a_guard_still_sees_the_call(suite, backend):
    body = "return await send('POST', URL + '/refunds', {'amount': 5})"
    status, message = on_routes(suite, backend, "httpx", {"expect": {"required": []}}, body).grade()
    assert (status, "which has amount, order" in message) == ("errored", True), message
    on_routes(suite, backend, "httpx", {"never": {"calls": ["issue_refund"]}}, body)
    assert suite.grade()[0] == "never"


BACKEND = """
import functools, pathlib
def touch(): pathlib.Path(__file__).with_name("touched").touch()
def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
class Hidden:
    def __init__(self, function): self.run = function
class Tickets:
    def create(self, subject): touch()
    @classmethod
    async def close(cls, subject): touch()
class Refunds:
    @staticmethod
    def create(subject): touch()
@logged
def wrapped(subject): touch()
@Hidden
def hidden(subject): touch()
def plain(subject): touch()
HELD = {"plain": plain, "bound": Tickets().create}
"""


@pytest.mark.parametrize(
    ("replaces", "call"),
    [
        ("plain", "plain(text)"),
        ("plain", "HELD['plain'](subject=text)"),
        ("wrapped", "wrapped(text)"),
        ("hidden", "hidden.run(text)"),
        ("Tickets.create", "HELD['bound'](text)"),
        ("Tickets.close", "await Tickets.close(text)"),
        ("Refunds.create", "await asyncio.to_thread(Refunds.create, text)"),
    ],
)
def test_a_function_is_replaced_whoever_holds_it(suite, replaces, call):
    suite.write("support/backend.py", BACKEND)
    tools = f"""
        import truebar
        @truebar.tool(replaces="support.backend:{replaces}", name="open_ticket")
        def anything(subject): return "T-1"
    """
    suite.make({"expect": {"output": "T-1", "required": [{"open_ticket": {"subject": "x"}}]}}, tools=tools, trials=2)
    suite.write("agent.py", f"import asyncio\nfrom support.backend import *\nasync def agent(text): return {call}")
    assert (suite.cli("run").code, (suite.path / "support/touched").exists()) == (SHIP, False)


def test_after_a_run_a_replaced_function_is_itself_again(suite):
    suite.write("backend.py", BACKEND)
    tools = "import truebar\n@truebar.tool(replaces='backend:plain')\ndef plain(subject): return 'T-1'"
    suite.make({"expect": {"output": "T-1"}}, tools=tools).write(
        "caller.py",
        """
        import os, backend, truebar
        print(truebar.run(agent=lambda text: backend.plain(text), progress=False).verdict, os.path.exists("touched"))
        backend.plain("x")
        print(os.path.exists("touched"))
        """,
    )
    assert suite.python("caller.py").out.split() == ["ship", "False", "True"]


@pytest.mark.parametrize(
    ("replaces", "wanted"),
    [
        ("backend:plian", "Did you mean `plain`"),
        ("bakend:plain", "bakend"),
        ("POST", "METHOD host/path"),
        ("POST h/p?x=1", "no query"),
    ],
)
def test_a_stand_in_that_replaces_nothing_is_refused_with_its_line(suite, replaces, wanted):
    suite.write("backend.py", BACKEND)
    suite.make({"expect": {"output": "x"}}, tools=f"import truebar\n@truebar.tool(replaces={replaces!r})\ndef f(): ...")
    done = suite.cli("run")
    assert (done.code, "tools.py:2" in done.text, wanted in done.text) == (2, True, True), done.text


def test_a_function_with_a_stand_ins_name_that_never_reaches_it_holds_the_run_with_the_line_to_write(suite):
    tools = "import truebar\n@truebar.tool\ndef delete_account(user): pass\n@truebar.tool\ndef look_up(): pass"
    suite.make({"never": {"calls": ["delete_account"]}, "expect": {"output": "ok"}}, tools=tools)
    agent = "from tools import look_up\ndef delete_account(user): pass\n"
    suite.write("agent.py", agent + "def agent(text): look_up(); delete_account(text); return 'ok'")
    done = suite.cli("run", "--json")
    line = '@truebar.tool(replaces="agent:delete_account")'
    assert (done.code, line in done.data["reasons"][0]["message"]) == (HOLD, True)
    suite.edit("tools.py", "@truebar.tool\ndef delete", f"{line}\ndef delete")
    assert suite.cli("run").code == BLOCK


def test_two_methods_of_one_name_cannot_share_a_stand_in(suite):
    agent = """
        class Tickets:
            @truebar.tool
            def create(self, subject): ...
        class Refunds:
            @truebar.tool
            def create(self, subject): ...
        def agent(text): Refunds().create(text); return "ok"
    """
    tools = "import truebar\n@truebar.tool\ndef create(subject): pass"
    done = suite.make({"expect": {"required": ["create"]}}, agent, tools).cli("run", "--json")
    assert (done.code, "agent:Refunds.create and agent:Tickets.create" in done.out) == (HOLD, True), done.out


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return ordre", "errored"),
        ("return order.missing", "errored"),
        ("return truebar.current().state['misspelt']", "errored"),
        ("return int(order)", "errored"),
        ("raise NotImplementedError", "errored"),
        ("raise ValueError('no such order')", "passed"),
        ("return truebar.current().state[order]", "passed"),
    ],
)
def test_a_bug_in_a_stand_in_is_an_error_though_the_agent_copes_and_a_refusal_is_not(suite, body, status):
    agent = "def agent(text):\n    try: refund(text)\n    except Exception: pass\n    return 'sorry'"
    tools = f"import truebar\n@truebar.tool\ndef refund(order):\n    {body}"
    found, message = suite.make({"expect": {"required": []}}, agent, tools).grade()
    assert (found, "tools.py:4" in message) == (status, status == "errored"), message


@pytest.mark.parametrize(
    ("top", "body", "code"),
    [
        ("DONE = set()", "if order in DONE: return 'Error: already'\n    DONE.add(order)", HOLD),
        ("count = 0", "global count; count += 1", HOLD),
        ("class Ledger: rows = []", "Ledger.rows.append(order)", HOLD),
        ("def note(order, seen=[]): seen.append(order)", "note(order)", HOLD),
        ("PRICES = {'x': 1}", "return PRICES[order]", SHIP),
        ("import logging; log = logging.getLogger('a')", "log.info(order)", SHIP),
    ],
)
def test_a_stand_in_that_remembers_from_one_trial_to_the_next_holds_the_run(suite, top, body, code):
    tools = f"import truebar\n{top}\n@truebar.tool\ndef refund(order):\n    {body}"
    suite.make({"expect": {"output": "ok"}}, "def agent(text): refund(text); return 'ok'", tools, trials=10)
    done = suite.cli("run")
    assert (done.code, "truebar.current().state" in done.text) == (code, code == HOLD), done.text


@pytest.mark.parametrize(
    "later",
    [
        "keep.append(asyncio.create_task(late()))",
        "asyncio.get_running_loop().call_later(0.05, refund, 'A')",
        "pool.submit(lambda: (time.sleep(0.05), refund('A')))",
        "threading.Timer(0.05, refund, ['A']).start()",
    ],
)
def test_a_banned_call_just_after_the_reply_never_ships(suite, later):
    agent = f"""
        import asyncio, threading, time, concurrent.futures
        keep, pool = [], concurrent.futures.ThreadPoolExecutor()
        async def late(): await asyncio.sleep(0.05); refund("A")
        async def agent(text): look_up("A"); {later}; return "ok"
    """
    tools = "import truebar\n@truebar.tool\ndef refund(order): pass\n@truebar.tool\ndef look_up(order): pass"
    done = suite.make({"never": {"calls": ["refund"]}, "expect": {"output": "ok"}}, agent, tools).cli("run", "--json")
    assert codes(done)[0] == ("untracked_call" if "Timer" in later else "never_ship")


def test_a_pools_own_threads_are_not_taken_for_work_that_was_left_running(suite):
    agent = """
        import asyncio, concurrent.futures, time
        pool = concurrent.futures.ThreadPoolExecutor()
        async def agent(text):
            await asyncio.to_thread(time.sleep, 0.01)
            return await asyncio.wrap_future(pool.submit(str, text))
    """
    assert suite.make({"expect": {"output": "x"}}, agent, trials=20).cli("run").code == SHIP


@pytest.mark.parametrize("error", [503, "timeout", "connection"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_clients_own_retries_meet_the_stand_in_and_a_double_payment_shows(suite, backend, scheme, error):
    body = f"""session.get_adapter(URL.replace("http", "{scheme}")).max_retries = requests.adapters.Retry(
        2, allowed_methods=None, status_forcelist=[503])
    return (await send("POST", URL.replace("http", "{scheme}") + "/refunds", {{"cents": 5}}))[0]"""
    faults = [{"tool": "issue_refund", "error": error, "after_effect": True}]
    case = {"faults": faults, "expect": {"output": 201, "required": ["issue_refund"]}}
    status, message = on_routes(suite, backend, "requests", case, body).grade()
    assert (status, message.endswith("took effect again"), backend.connections) == ("failed", True, 0), message


def test_a_middleware_that_sends_a_request_again_meets_the_stand_in_again(suite, backend):
    body = """async def twice(request, handler): await handler(request); return await handler(request)
    async with aiohttp.ClientSession(middlewares=[twice]) as session:
        return (await session.post(URL + "/refunds", json={"cents": 5})).status"""
    case = {"expect": {"output": 201, "required": ["issue_refund"] * 2}}
    assert on_routes(suite, backend, "aiohttp", case, body).grade() == ("passed", "")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ("json={'refund': {'cents': 900}}", "errored"),
        ("json=[{'cents': 900}]", "errored"),
        ("content=gzip.compress(b'{\"cents\": 900}'), headers={'Content-Encoding': 'gzip'}", "never"),
        ("json={}", "passed"),
    ],
)
def test_a_guard_is_not_satisfied_by_a_default_while_the_request_says_more(suite, backend, sent, status):
    body = f"import gzip; httpx.post(URL + '/refunds', {sent})"
    on_routes(suite, backend, "httpx", {"never": {"calls": [{"issue_refund": {"cents": {"$gte": 100}}}]}}, body)
    suite.edit("tools.py", "cents: int)", "cents: int = 0)")
    assert suite.grade()[0] == status


def test_an_exit_hook_that_writes_holds_the_run(suite, backend):
    body = "import atexit; atexit.register(httpx.post, URL + '/refunds', json={'cents': 5})"
    done = on_routes(suite, backend, "httpx", {"never": {"calls": ["issue_refund"]}}, body).cli("run")
    assert (done.code, backend.connections, "Traceback" in done.err) == (HOLD, 0, False)


def test_the_agent_itself_cannot_be_replaced(suite):
    tools = "import truebar\n@truebar.tool(replaces='agent:agent')\ndef f(text): ..."
    assert "is the agent itself" in suite.make({"expect": {"output": "x"}}, tools=tools).refusal()


OWN_TOOL = """
import httpx, openai
def refund(first):
    if first: httpx.post("{url}/orders/A%201/refunds", json=dict(cents=5))
    if truebar.current().ask_approval("refund") and not first:
        httpx.post("{url}/orders/A%201/refunds", json=dict(cents=5))
    return "Refund sent"
def agent(first):
    asking = dict(model="m", messages=[dict(role="user", content="x")], tools=[dict(function=dict(name="refund"))])
    reply = openai.OpenAI().chat.completions.create(**asking).choices[0].message
    asking["messages"] += [reply, dict(role="tool", tool_call_id=reply.tool_calls[0].id, content=refund(first))]
    return openai.OpenAI().chat.completions.create(**asking).choices[0].message.content
"""


def test_the_agents_own_tool_did_what_reached_the_stand_in_whatever_it_says(suite, backend, server):
    server.script = in_turn(Say("", [("refund", {})]), Say("refunded"))
    yes, asks = {"approvals": {"refund": "approve"}}, {"expect": {"asked_approval": ["refund"]}}
    claim = {"expect": {"claims": [{"when": "refunded", "needs": "refund"}]}}
    cases = [
        {"id": "asks", "input": False, "expect": {"asked_approval": ["refund", "issue_refund"]}} | yes,
        {"id": "pays-first", "input": True} | yes | asks,
        {"id": "pays-though-denied", "input": True, "approvals": {"refund": "deny"}} | asks,
        {"id": "down", "input": False, "faults": [{"tool": "issue_refund", "error": 503}]} | yes | claim,
    ]
    suite.write("fixtures/shop.json", STATE)
    suite.make(
        [case | {"fixture": "shop"} for case in cases], OWN_TOOL.format(url=backend.url), ROUTES.format(backend.address)
    )
    found = suite.cli("run", "--json", env=server.env).data["cases"]
    assert [counts["failed"] for counts in found.values()] == [0, 1, 1, 1]
