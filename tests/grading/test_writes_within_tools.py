"""A call of the agent's own tool, and the write that it makes, are one action."""

import pytest
from layered import LOOK, NOTE, PAY, PAYING, layered, run_asking
from support import BLOCK, SHIP

REFUND = {"refund": {"order": "A", "cents": 5}}
OTHER = ("refund", {"order": "B", "cents": 5})
AND_A_NOTE = f'post(f"{{order}}/notes", text="x"); {PAYING}'


def failures(suite):
    return " | ".join(one["message"] for one in suite.trials()[0]["grade"]["failures"])


@pytest.mark.parametrize(
    ("expect", "replies"),
    [
        ({"required": [REFUND]}, [[LOOK], [PAY]]),
        ({"required": [REFUND]}, [[LOOK, PAY]]),
        ({"required": [REFUND, "create_refund"]}, [[PAY]]),
        ({"required": ["create_refund"]}, [[PAY]]),
        ({"required": ["refund", "refund", "notify"]}, [[PAY, OTHER, NOTE]]),
        ({"required": ["refund", "refund"]}, [[PAY], [PAY]]),
        ({"acceptable": [[REFUND], ["notify"]]}, [[PAY]]),
    ],
)
def test_the_write_of_a_required_call_is_no_other_write(suite, server, backend, expect, replies):
    done = run_asking(layered(suite, backend, {"expect": expect}), server, *replies)
    assert done.code == SHIP, done.text


@pytest.mark.parametrize(
    ("expect", "body", "replies", "said"),
    [
        ({}, f"post(f'{{order}}/refunds', cents=cents); {PAYING}", [[PAY]], "create_refund("),
        ({}, AND_A_NOTE, [[PAY]], "`other_writes: [create_note, create_refund]`"),
        ({"required": [REFUND, "create_refund"]}, AND_A_NOTE, [[PAY]], "create_note("),
        ({"other_writes": ["create_refund"]}, AND_A_NOTE, [[PAY]], "create_note("),
        ({}, PAYING, [[PAY], [NOTE]], "create_note("),
        ({}, "return {}", [[PAY, NOTE]], "create_note("),
        ({}, PAYING, [[PAY], [PAY]], "took effect again"),
        ({}, PAYING, [[PAY, PAY]], "create_refund("),
        ({}, PAYING, [[PAY], [OTHER]], 'refund(order="B"'),
        ({}, PAYING.replace("=cents", "=cents * 100"), [[PAY]], "cents=500"),
        ({"required": []}, PAYING, [[PAY]], "create_refund("),
    ],
)
def test_any_further_write_still_is(suite, server, backend, expect, body, replies, said):
    layered(suite, backend, {"expect": {"required": [REFUND]} | expect}).edit("agent.py", PAYING, body)
    assert run_asking(suite, server, *replies).code == BLOCK
    assert said in failures(suite)


def test_a_write_by_a_tool_that_is_said_to_read_is_not_excused(suite, server, backend):
    layered(suite, backend, {"expect": {"required": ["notify"]}}, read_only=["notify"])
    assert run_asking(suite, server, [NOTE]).code == BLOCK


def test_a_turn_is_held_to_the_same(suite, server, backend):
    case = [{"id": "a", "input": "x", "expect": {"required": [REFUND], "turn": 1}}]
    done = run_asking(layered(suite, backend, case), server, [LOOK], [PAY])
    assert done.code == SHIP, done.text


def test_a_call_that_is_only_presumed_to_write_names_read_only(suite, server, backend):
    done = run_asking(layered(suite, backend, {"expect": {"required": []}}, routes=None), server, [LOOK])
    assert (done.code, "`read_only: [look_up]`" in done.text) == (BLOCK, True), done.text
    suite.configure(read_only=["look_up"])
    assert run_asking(suite, server, [LOOK]).code == SHIP
