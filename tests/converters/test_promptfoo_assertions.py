"""An assertion means what it means in promptfoo, or is untranslated. scripts/promptfoo_parity.py asks promptfoo."""

import pytest
from converting import convert, judge_that_fails, verdicts_on

FENCED = '```json\n{"a": 1}\n```'


def with_assertions(suite, *assertions):
    return convert(suite, "config.json", {"tests": [{"vars": {"city": "Paris"}, "assert": list(assertions)}]})


@pytest.mark.parametrize(
    ("kind", "value", "passes", "fails"),
    [
        ("contains", " no ", "say no now", ["know", "no"]),
        ("contains", "I'll", "I'll go", ["I’ll go", "i'll go"]),
        ("contains", 11, "711", ["1.1"]),
        ("contains", "{{ city }}!", '["Paris!"]', ["city!"]),
        ("not-contains", "refund", "Refund", ['["refunds"]']),
        ("icontains", "istanbul (x)", "ISTANBUL (X)", ["İstanbul (x)", "istanbul x"]),
        ("icontains", "École", "ÉCOLE", ["ecole"]),
        ("contains-all", r'"1,000", " \"x"', '1,000 "x', ['1,000"x']),
        ("not-contains-all", ["a", "b"], "a", ["ab"]),
        ("equals", 1.0, "1", ["1.0", "1\n"]),
        ("equals", 0.00001, "0.00001", ["1e-05"]),
        ("not-equals", "", " ", [""]),
        ("equals", {"$a": 1}, '{ "$a": 1.0 }', ['{"$a": 1, "b": 2}', '```\n{"$a": 1}\n```']),
        ("is-json", None, " [1e999]\n", [FENCED, "NaN", "\u00a0{}"]),
        ("not-is-json", None, FENCED, ["{}"]),
        ("is-json", {"dependencies": {"a": ["b"]}}, '{"a": 1, "b": 1}', ['{"a": 1}', "words"]),
        ("is-json", {"items": {"pattern": r"^\d\s?$"}}, '["1\u00a0"]', ['["١"]', '["1 \\n"]']),
        ("regex", r"^\d{3}$", "123", ["123\n", "١٢٣"]),
        ("regex", r"^[\w-.\s]+$", "a-b.\u00a0c", ["é", "a,b"]),
        ("regex", r"\bcaf\b.", "café", ["caf\r", "cafe"]),
        ("regex", "x{e}", "x{e}", ["y"]),
    ],
)
def test_an_assertion_keeps_its_meaning(suite, kind, value, passes, fails):
    result, cases = with_assertions(suite, {"type": kind, "value": value})
    assert (result.exit_code, verdicts_on(suite, cases, passes, *fails)) == (0, ["ship"] + ["block"] * len(fails))


@pytest.mark.parametrize(
    "assertion",
    [
        *({"type": "regex", "value": value} for value in ("(?i)a", r"\p{L}", "a++", r"(a)|b\1", "[^]", "😀+", "(")),
        *({"type": "contains", "value": value} for value in ("", True, ["a"], "{{city | upper}}", "{{town}}", None)),
        {"type": "equals", "value": "file://answer.js"},
        {"type": "equals", "value": 1e21},
        {"type": "equals", "value": "a", "transform": "output.trim()"},
        {"type": "equals", "value": "a", "weight": 0},
        {"type": "equals", "vaule": "a"},
        {"type": "not-not-equals", "value": "a"},
        {"type": "is-json", "value": {"properties": {"at": {"format": "date"}}}},
        {"type": "not-is-json", "value": {"type": "object"}},
        {"type": "llm-rubric", "value": "It is kind.", "threshold": 0.5},
        {"type": "not-llm-rubric", "value": "It is rude."},
        {"type": "assert-set", "threshold": 0.5, "assert": [{"type": "is-json"}]},
        {"type": "latency", "threshold": 8000},
        {"type": "is-refusal"},
        {"value": "a"},
        "contains: a",
    ],
    ids=str,
)
def test_an_assertion_with_no_twin_is_listed_and_its_case_cannot_run(suite, assertion):
    result, cases = with_assertions(suite, {"type": "contains", "value": "a"}, assertion)
    assert (result.unfinished, list(result.untranslated), len(result.untranslated)) == (1, cases[0]["untranslated"], 1)
    assert "untranslated" in suite.make(suite.read("converted.json")).refusal()


def test_a_set_of_assertions_needs_them_all_and_what_only_scores_is_listed(suite):
    inner = [{"type": "contains", "value": "a", "weight": 2}, {"type": "contains", "value": "b"}]
    result, cases = with_assertions(suite, {"type": "assert-set", "metric": "both", "assert": inner})
    assert result.left_out == {"assert.metric": 1, "assert.weight": 1}
    assert verdicts_on(suite, cases, "ab", "a") == ["ship", "block"]


def test_a_rubric_is_a_question_for_the_judge(suite, server):
    rubrics = [{"type": "llm-rubric", "value": text} for text in ("It names {{city}}.", "It is kind.")]
    result, cases = with_assertions(suite, *rubrics, {"type": "factuality", "value": "It lies on the Seine."})
    expect = {"reference": "It lies on the Seine.", "meets": "It names Paris.\nIt is kind."}
    assert (result.exit_code, result.needs_judge, cases[0]["expect"]) == (0, True, expect)
    suite.make(cases, judge=judge_that_fails("Scram", server))
    trials = [suite.run(agent=lambda given, said=said: said)["trials"] for said in ("Gladly.", "Scram.")]
    assert [(one["passed"], one["failed"]) for one in trials] == [(1, 0), (0, 1)]
    assert "It names Paris.\nIt is kind." in server.seen[0].text
