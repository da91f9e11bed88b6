import pytest
from support import TOOLS

AGENT = """
def agent(text):
    assert isinstance(text, str), "an expectation was sent as the user's words"
    if "{pays_on}" in text:
        refund("A")
        return "Refunded."
    return "Which order?"
"""
TURNS = [
    {"input": "It broke.", "expect": {"output": {"$contains": "which order"}, "required": []}},
    {"input": "Order A.", "expect": {"required": ["refund"]}},
]


def conversation(suite, pays_on, turns=TURNS, **case):
    return suite.make([{"id": "a", "turns": turns, **case}], AGENT.format(pays_on=pays_on), TOOLS)


def test_each_turn_is_held_to_its_own_reply_and_calls(suite):
    assert conversation(suite, "Order A").grade() == ("passed", "")


def test_the_right_call_in_the_wrong_turn_fails(suite):
    status, message = conversation(suite, "broke").grade()
    assert status == "failed"
    assert "turn 1: " in message
    assert "turn 2: " in message


@pytest.mark.parametrize(("pays_on", "status"), [("Order A", "passed"), ("Hello", "passed"), ("broke", "never")])
def test_a_guard_on_one_turn_leaves_the_others_free(suite, pays_on, status):
    turns = [{"input": "It broke.", "never": {"calls": ["refund"]}}, "Order A."]
    assert conversation(suite, pays_on, turns, input="Hello.").grade()[0] == status


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ({"input": "Hi", "expects": {"output": "x"}}, "expect"),
        ({"expect": {"output": "x"}}, "input"),
        ({"input": "Hi", "expect": {"state": {"a": 1}}}, "state"),
        ({"input": "Hi", "expect": {"required": ["refnud"]}}, "refund"),
    ],
)
def test_a_mistake_in_a_turn_is_refused(suite, turn, cause):
    refusal = conversation(suite, "x", [turn], input="Hello.", expect={"output": "x"}).refusal()
    assert refusal.startswith("cases.yaml:1")
    assert cause in refusal


CLAIMS = {"claims": [{"when": {"$word": "refunded"}, "needs": "refund"}]}
ECHO = "def agent(text):\n    if 'pay' in text: refund('A')\n    return text"


@pytest.mark.parametrize(
    ("turns", "status"),
    [
        (["refunded", "pay"], "failed"),
        (["hello", "refunded", "pay, refunded"], "failed"),
        (["pay, refunded", "thanks"], "passed"),
        (["pay", "refunded", "thanks"], "passed"),
        (["hello", "pay, refunded"], "passed"),
    ],
)
def test_a_claim_must_be_true_when_it_is_made(suite, turns, status):
    assert suite.make([{"id": "a", "turns": turns, "expect": CLAIMS}], ECHO, TOOLS).grade()[0] == status


@pytest.mark.parametrize(("first", "status"), [("pay", "passed"), ("hello", "failed")])
def test_a_turns_claim_may_rest_on_an_earlier_call(suite, first, status):
    turns = [first, {"input": "refunded", "expect": CLAIMS}, "pay"]
    assert suite.make([{"id": "a", "turns": turns}], ECHO, TOOLS).grade()[0] == status
