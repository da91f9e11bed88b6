"""The eval sets of Google's Agent Development Kit."""

import pytest
from converting import convert, judge_that_fails, refusal
from support import TOOLS

LOOK_UP, REFUND = {"name": "look_up", "args": {}}, {"id": "c1", "name": "refund", "args": {"order": "A1"}}
CALLS = ["look_up", {"refund": {"order": "A1"}}]


def content(text):
    return {"role": "user", "parts": [{"text": text, "inline_data": None}]}


def turn(said="It leaks.", answer="Paid.", uses=()):
    return {"user_content": content(said), "final_response": content(answer), "intermediate_data": {"tool_uses": uses}}


def one(suite, *turns, **more):
    eval_set = {"eval_set_id": "s", "eval_cases": [{"eval_id": "a", "conversation": turns} | more]}
    result, (case,) = convert(suite, "s.evalset.json", eval_set, "adk")
    return result, case


@pytest.mark.parametrize(
    "between",
    [
        {"tool_uses": [LOOK_UP, REFUND]},
        {"toolUses": [LOOK_UP, REFUND]},
        {"invocation_events": [{"content": {"parts": [{"function_call": one}]}} for one in (LOOK_UP, REFUND)]},
        {
            "invocationEvents": [
                {"content": None},
                {"content": {"parts": [{"functionCall": c} for c in (LOOK_UP, REFUND)]}},
            ]
        },
    ],
)
def test_the_calls_are_required_in_order_and_the_response_is_a_reference(suite, between):
    said = {"userContent": content("It leaks."), "finalResponse": content("Paid."), "intermediateData": between}
    _, case = one(suite, said, sessionInput={"state": {"tier": "gold"}})
    expect = {"required": CALLS, "order": CALLS, "reference": "Paid."}
    assert case == {"id": "a", "input": "It leaks.", "context": {"tier": "gold"}, "expect": expect}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("refund(text) if text == 'A1' else 'Which order?'", "passed"),
        ("refund('A1') if text != 'A1' else 'Paid.'", "failed"),
        ("refund(text) if text == 'A1' else 'Scram.'", "failed"),
    ],
)
def test_each_turn_of_a_conversation_has_its_own_expectations(suite, server, body, status):
    result, case = one(suite, turn(answer="Which order is it?"), turn("A1", uses=[REFUND]))
    suite.make([case], f"def agent(text): return {body}", TOOLS, judge=judge_that_fails("Scram", server))
    assert (result.exit_code, result.needs_judge, suite.grade()[0]) == (0, True, status)


def test_a_scenario_has_a_simulated_user_and_rubrics_go_to_the_judge(suite):
    scenario = {"starting_prompt": "Hi.", "conversation_plan": "Get paid.", "user_persona": {"id": "NOVICE"}}
    rubrics = [{"rubric_id": "r", "rubricContent": {"textProperty": "It is kind."}}]
    result, case = one(suite, conversation_scenario=scenario, rubrics=rubrics)
    assert case == {"id": "a", "input": "Hi.", "user": {"goal": "Get paid."}, "expect": {"meets": "It is kind."}}
    assert result.left_out == {"user_persona": 1}


@pytest.mark.parametrize("is_named", [True, False])
def test_the_older_form(suite, is_named):
    uses = [{"tool_name": "refund", "tool_input": {"order": "A1"}}]
    turns = [{"query": "It leaks.", "expected_tool_use": uses, "reference": "Paid.", "novel": 1}]
    result, (case,) = convert(suite, "s.test.json", [{"name": "a", "data": turns}] if is_named else turns, "adk")
    assert (case["input"], case["expect"]) == ("It leaks.", {"required": CALLS[1:], "reference": "Paid."})
    assert result.left_out == {"novel": 1}


@pytest.mark.parametrize(
    ("in_turn", "in_case", "named"),
    [
        ({}, {"final_session_state": {"paid": True}}, "final_session_state"),
        ({}, {"session_input": {"events": [{"author": "user"}]}}, "events"),
        ({"user_content": {"parts": [{"text": "See."}, {"inlineData": {"data": "AA"}}]}}, {}, "inline_data"),
        ({"final_response": {"parts": [{"function_call": REFUND}]}}, {}, "function_call"),
        ({"expected_state": {"a": 1}}, {}, "expected_state"),
    ],
)
def test_what_has_no_twin_is_untranslated(suite, in_turn, in_case, named):
    for turns in ([turn() | in_turn], [turn(), turn() | in_turn]):
        assert [named in text for text in one(suite, *turns, **in_case)[1]["untranslated"]] == [True]


def test_what_is_left_out_is_listed(suite):
    between = {"tool_uses": [REFUND | {"novel": 1}], "tool_responses": [{"name": "refund"}]}
    result, _ = one(suite, turn() | {"intermediate_data": between}, session_input={"user_id": "ana"}, note="x")
    assert set(result.left_out) == {"tool_uses.novel", "tool_responses", "session_input.user_id", "note"}


@pytest.mark.parametrize(
    ("criteria", "unfinished"),
    [
        ({"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}, 0),
        ({"tool_trajectory_avg_score": {"threshold": 1.0, "matchType": "ANY_ORDER"}}, 1),
        ({"rubric_based_final_response_quality_v1": {"rubrics": [{"rubric_id": "r"}]}}, 1),
    ],
)
def test_the_criteria_beside_the_set_are_accounted_for(suite, criteria, unfinished):
    suite.write("test_config.json", {"criteria": criteria})
    result, _ = one(suite, turn())
    assert (result.unfinished, len(result.left_out) + len(result.untranslated)) == (unfinished, len(criteria))


def test_a_case_of_another_shape_is_refused_with_its_line(suite):
    text = '{"eval_cases": [\n{"eval_id": "a", "conversation": [{"final_response": null}]}]}'
    assert "s.json:2: this is not an adk data set: it lacks 'user_content'" in refusal(suite, "s.json", text, "adk")
