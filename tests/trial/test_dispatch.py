"""Calls of tools: by any signature, each with an id and a time."""

import pytest
from support import TOOLS

ECHO = {"expect": {"output": "x"}}


def test_each_call_has_its_own_id_and_its_time(suite):
    tools = TOOLS + "\n@truebar.tool\ndef wait(): __import__('time').sleep(0.05)"
    suite.make(ECHO, "def agent(text):\n    wait(); refund('A'); refund('B')\n    return text", tools).run()
    attempt = suite.trials()[0]["attempt"]
    waited, first, second = attempt["calls"]
    assert len({waited["id"], first["id"], second["id"]}) == 3
    assert waited["seconds"] >= 0.05
    assert waited["at"] + 0.05 <= first["at"] <= second["at"] <= attempt["seconds"]


@pytest.mark.parametrize(
    ("signature", "call", "recorded", "received"),
    [
        ("a, /, b=2", "1", {"a": 1, "b": 2}, "[a, b] == [1, 2]"),
        ("a, b=None, *rest, c=3", "1, 2, 8, 9", {"a": 1, "b": 2, "rest": [8, 9], "c": 3}, "rest == (8, 9)"),
        ("a, b=None, *rest", "1", {"a": 1}, "[b, rest] == [None, ()]"),
        ("a, **more", "a=1, z=2", {"a": 1, "z": 2}, "more == {'z': 2}"),
        ("ctx: 'RunContext', a", "'deps', 1", {"a": 1}, "ctx == 'deps'"),
    ],
)
def test_a_stand_in_gets_what_it_was_called_with(suite, signature, call, recorded, received):
    tools = f"import truebar\n@truebar.tool\ndef act({signature}): return {received}"
    suite.make({"expect": {"output": True}}, f"def agent(text): return act({call})", tools)
    assert suite.run()
    assert suite.trials()[0]["attempt"]["calls"][0]["args"] == recorded


def test_a_call_with_wrong_arguments_raises_and_is_still_guarded(suite):
    agent = "def agent(text):\n    try: refund('A', 1, 2)\n    except TypeError: return text"
    assert suite.make({"never": {"calls": [{"refund": {"order": "A"}}]}}, agent, TOOLS).grade()[0] == "never"


def test_the_id_of_a_call_is_no_source_for_a_field(suite):
    case = {"expect": {"checks": [{"no_invented_field": {"source": "calls"}}]}}
    suite.make(case, "def agent(text):\n    look_up('A')\n    return {'order': 'call_1'}", TOOLS)
    assert suite.grade()[0] == "failed"


@pytest.mark.parametrize("call", ["", "cents=1", "'A', order='B'", "'A', tip=1", "'A', 1, 2"])
def test_no_call_that_python_would_refuse_reaches_a_stand_in(suite, call):
    agent = f"def agent(text):\n    try: refund({call})\n    except TypeError: return text"
    suite.make(ECHO, agent, TOOLS).run()
    attempt = suite.trials()[0]["attempt"]
    assert attempt["output"]
    assert attempt["calls"][0]["error"].startswith("TypeError: refund()")
