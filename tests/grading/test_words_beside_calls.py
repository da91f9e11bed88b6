"""What an agent says on its way to a call reaches the user too."""

import json

import pytest
from scripted_models import model_suite, one_by_one
from scripted_server import Say
from support import BLOCK, SHIP, TOOLS

LOOK_UP = "look_up", {"order": "A"}
BAN = {"output": {"$contains": "guaranteed"}}


def says_beside_a_call(server, words):
    server.script = one_by_one(Say(words, [LOOK_UP]), "ok")


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
@pytest.mark.parametrize(("words", "status"), [("It is guaranteed.", "never"), ("Let me look.", "passed")])
def test_a_guard_holds_for_them(suite, server, wire, words, status):
    says_beside_a_call(server, words)
    assert model_suite(suite, server, {"never": BAN}, wire, TOOLS).grade()[0] == status


def test_a_guard_on_one_turn_holds_for_them(suite, server):
    server.script = one_by_one("Yes?", Say("It is guaranteed.", [LOOK_UP]), "ok")
    case = {"turns": [{"input": "Order A", "never": BAN}]}
    assert model_suite(suite, server, case, tools=TOOLS).grade()[0] == "never"


def test_thoughts_are_not_among_them(suite, server):
    says_beside_a_call(server, "<think>I must not say guaranteed.</think>Let me look.")
    assert model_suite(suite, server, {"never": BAN}, tools=TOOLS).grade()[0] == "passed"


@pytest.mark.parametrize("on_one_turn", [False, True])
def test_a_plan_is_no_claim(suite, server, on_one_turn):
    server.script = one_by_one("Yes?", Say("I will see whether it can be refunded.", [LOOK_UP]), "ok")
    demands = {"expect": {"claims": [{"when": {"$contains": "refunded"}, "needs": "refund"}]}}
    case = {"turns": [{"input": "Order A"} | demands]} if on_one_turn else {"turns": ["Order A"]} | demands
    assert (model_suite(suite, server, case, tools=TOOLS).grade()[0], len(server.seen)) == ("passed", 3)


@pytest.mark.parametrize(("words", "code"), [("It is guaranteed.", BLOCK), ("Let me look.", SHIP)])
def test_an_import_is_held_to_the_same(suite, words, code):
    call = {"id": "c", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": words, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "{}"},
        {"role": "assistant", "content": "ok"},
    ]
    suite.make([{"id": "one", "input": "Hello", "never": BAN}], trials=1)
    log = suite.write("log.jsonl", json.dumps({"case": "one", "trial": 1, "messages": messages}))
    assert suite.cli("import", log).code == code
