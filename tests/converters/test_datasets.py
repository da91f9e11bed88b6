"""The data sets of DeepEval, Ragas, pydantic-evals, Inspect and openai/evals."""

import pytest
from converting import convert, refusal, verdicts_on
from support import TOOLS

PROSE = "The shop owes a refund for a kettle that leaks."
RECORDS = {
    "deepeval": {"input": "x", "expected_output": "a"},
    "ragas": {"user_input": "x", "reference": "a"},
    "inspect": {"input": "x", "target": "a"},
    "openai-evals": {"input": "x", "ideal": "a"},
    "pydantic-evals": {"inputs": "x", "expected_output": "a"},
}


def one(suite, format, record):
    content = {"cases": [record]} if format == "pydantic-evals" else [record]
    result, (case,) = convert(suite, "set.json", content, format)
    return result, case


@pytest.mark.parametrize("format", RECORDS)
def test_an_unknown_key_is_listed_and_one_like_a_demand_stops_its_case(suite, format):
    result, _ = one(suite, format, RECORDS[format] | {"novel": 0, "preference": "a", "blank": None})
    assert (result.exit_code, result.left_out) == (0, {"novel": 1, "preference": 1})
    for key in ("expected_sources", "must_say", "rubrics", "criteria", "excepted_output"):
        assert one(suite, format, RECORDS[format] | {key: False})[1]["untranslated"] == [f"{key}: false"]


@pytest.mark.parametrize("format", RECORDS)
def test_prose_goes_to_the_judge_and_no_answer_is_a_draft(suite, format):
    given, answer = RECORDS[format]
    for prose in (PROSE, "水漏れするケトルは故障しているので、店は代金を返します。"):
        assert one(suite, format, {given: "x", answer: prose})[1] == {"input": "x", "expect": {"reference": prose}}
    assert one(suite, format, {given: "x", answer: None})[1]["expect"] == "TODO"
    assert one(suite, format, {given: "x", answer: 0})[1]["expect"] in ({"reference": "0"}, {"output": 0})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.json", [{"input": "x", "expectedOutput": "a", "expectedTools": [{"name": "f", "inputParameters": {}}]}]),
        ("set.jsonl", {"input": "x", "expected_output": "a", "context": "b|c", "expected_tools": ["f"]}),
        ("set.csv", 'input,expected_output,expected_tools\nx,a,"[{""name"": ""f"", ""type"": ""FUNCTION""}]"'),
        ("set.csv", "Goldens\n\nInput;Expected Output;Expected Tools\nx;a;f"),
    ],
)
def test_goldens_in_each_form(suite, name, content):
    expect = {"required": ["f"], "other_writes": "allow", "reference": "a"}
    assert convert(suite, name, content, "deepeval")[1] == [{"input": "x", "expect": expect}]


def test_a_goldens_tools_are_required_and_its_context_is_kept_from_the_agent(suite):
    tools = [{"name": "refund", "inputParameters": {"order": "A1"}, "output": "done"}]
    result, case = one(suite, "deepeval", {"input": "x", "context": ["The truth."], "expected_tools": tools})
    assert (set(result.left_out), "context" in case) == ({"context", "expected_tools.output"}, False)
    for order, status in (("A1", "passed"), ("B2", "failed")):
        agent = f"def agent(text): replace('A1'); return refund({order!r})"
        assert suite.make(case | {"id": "a"}, agent, TOOLS).grade()[0] == status


def test_a_goldens_expectations(suite):
    stated = {"must": "Say sorry.", "must_not": ["Blame.", "Shout."], "model": "m"}
    result, case = one(suite, "deepeval", {"input": "x", "expectations": stated})
    assert case["expect"] == {"meets": "It must: Say sorry.\nIt must not: Blame.\nIt must not: Shout."}
    assert result.left_out == {"expectations.model": 1}
    assert one(suite, "deepeval", {"input": "See [DEEPEVAL:IMAGE:1]", "expected_output": "a"})[0].unfinished == 1


def test_a_conversational_golden_has_a_simulated_user(suite, server):
    golden = {"scenario": "A return.", "expected_outcome": "It is paid.", "persona": {"characteristics": "Curt."}}
    turns = [{"role": "user", "content": "It leaks."}, {"role": "assistant", "content": "Oh."}]
    result, case = one(suite, "deepeval", golden | {"turns": turns})
    assert case == {"input": "It leaks.", "user": {"goal": "A return.\nCurt."}, "expect": {"meets": "It is paid."}}
    assert (result.needs_simulator, result.left_out) == (True, {"the assistant's turns": 1})
    assert "simulator" in suite.make([case], judge=server.settings()).refusal()
    assert one(suite, "deepeval", golden | {"turns": turns * 2})[0].unfinished == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.csv", ",user_input,reference_contexts,reference,synthesizer_name\n0,x,\"['b', 'c']\",a,hop"),
        ("set.json", [{"question": "x", "contexts": ["b"], "ground_truth": "a", "synthesizer_name": "hop"}]),
        ("set.jsonl", {"question": "x", "answer": "old", "ground_truths": ["a"], "synthesizer_name": "hop"}),
    ],
)
def test_a_ragas_test_set_in_each_form(suite, name, content):
    result, cases = convert(suite, name, content, "ragas")
    assert cases == [{"input": "x", "tags": {"synthesizer_name": "hop"}, "expect": {"reference": "a"}}]
    assert len(result.left_out) == 1


def test_a_ragas_conversation_keeps_the_users_turns_and_the_order_of_calls(suite):
    said = [("human", "It leaks."), ("ai", "Which order?"), ("human", "A1")]
    calls = [{"name": "look_up", "args": {}}, {"name": "refund", "args": {"order": "A1"}}]
    record = {"user_input": [{"type": who, "content": text} for who, text in said], "reference_tool_calls": calls}
    result, case = one(suite, "ragas", record)
    assert (case["turns"], result.left_out) == ([{"input": "It leaks."}, {"input": "A1"}], {"ai messages": 1})
    for steps, status in (("look_up(text), refund(text)", "passed"), ("refund(text), look_up(text)", "failed")):
        agent = f"def agent(text): return [{steps}] if text == 'A1' else 'Which?'"
        assert suite.make([case | {"id": "a"}], agent, TOOLS).grade()[0] == status
    topics = one(suite, "ragas", {"user_input": "x", "reference_topics": "returns"})[1]
    assert topics["expect"] == {"meets": "It keeps to these topics: returns."}


def test_an_inspect_sample_with_choices_a_sandbox_and_two_answers(suite):
    record = {"id": 0, "input": "x", "choices": ["a", "b"], "target": "B", "answer": "b", "sandbox": "docker"}
    result, case = one(suite, "inspect", record)
    assert (case["id"], case["input"], case["expect"]) == (0, {"question": "x", "choices": ["a", "b"]}, {"output": "B"})
    assert (case["untranslated"], result.left_out) == (["sandbox: docker"], {"answer": 1})


@pytest.mark.parametrize(
    ("evaluator", "passes", "fails"),
    [
        ("EqualsExpected", "Yes", "yes"),
        ({"EqualsExpected": {"evaluation_name": "same"}}, "Yes", "yes"),
        ({"Contains": "Y"}, "Yes", "yes"),
        ({"Contains": {"value": "y", "case_sensitive": False}}, "Yes", "no"),
        ({"Equals": "yes", "Contains": "y"}, "yes", "Yes"),
    ],
)
def test_pydantic_evaluators_keep_their_meaning(suite, evaluator, passes, fails):
    _, case = one(suite, "pydantic-evals", {"inputs": "x", "expected_output": "Yes", "evaluators": [evaluator]})
    assert verdicts_on(suite, [case], passes, fails) == ["ship", "block"]


@pytest.mark.parametrize(
    "more",
    [
        {"evaluators": ["Custom"]},
        {"evaluators": [{"Equals": "a", "MaxDuration": 1}]},
        {"evaluators": [{"LLMJudge": {"rubric": "Kind.", "include_expected_output": True}}]},
        {"evaluator": ["EqualsExpected"]},
        {"report_evaluators": ["ConfusionMatrix"]},
    ],
)
def test_other_pydantic_evaluators_are_untranslated(suite, more):
    result, _ = convert(suite, "set.yaml", {"cases": [RECORDS["pydantic-evals"]]} | more, "pydantic-evals")
    assert (result.unfinished, len(result.untranslated)) == (1, 1)


@pytest.mark.parametrize(
    ("format", "name", "text", "message"),
    [
        ("deepeval", "a.csv", "input,expected_output\nx,a\n,b", "a.csv:3: this record has no `input`"),
        ("deepeval", "a.csv", "input.q,expected_output\nx,a", "a.csv:2: this record has no `input`"),
        ("deepeval", "a.csv", "input,,expected_output\nx,y,a", "a.csv:2: this row has text in a column with no"),
        ("deepeval", "a.csv", "input,expected_tools\nx,[{name: f", "a.csv:2: this is not a deepeval data set"),
        ("deepeval", "a.csv", "input,expected_output,expectedOutput\nx,a,b", "a.csv:2: this is not"),
        ("deepeval", "a.json", '{"goldens": []}', "a list of records"),
        ("ragas", "a.csv", "user_input,reference_topics\nx,['a' 'b']", "a.csv:2: this is not a ragas data set"),
        ("ragas", "a.csv", "user_input,reference\n[{'content': <x>}],a", "a.csv:2: this is not a ragas data set"),
        ("ragas", "a.jsonl", '{"user_input": "x"}\n{"user_input": [{"content": "x"}]}', "a.jsonl:2: this is not"),
        ("inspect", "a.jsonl", '{"prompt": "x"}', "no record has `input`"),
        ("pydantic-evals", "a.yaml", "cases:\n- inputs: x\n- input: y", "a.yaml:3: this is not a pydantic-evals"),
    ],
)
def test_a_record_of_another_shape_is_refused_with_its_line(suite, format, name, text, message):
    assert message in refusal(suite, name, text, format)
