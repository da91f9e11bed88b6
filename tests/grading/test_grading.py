import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TOOLS, codes

from truebar.grading.matching import unmatched
from truebar.grading.patterns import DATA, OUTPUT, as_matchable
from truebar.suite.state import Differ, state_after
from truebar.values import encode

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.text("abAB ", max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("abc", max_size=1), inner, max_size=3),
    max_leaves=10,
)


def calling(*calls, returns="'x'"):
    return "def agent(text):\n" + "".join(f"    {call}\n" for call in calls) + f"    return {returns}"


@pytest.mark.parametrize(
    ("pattern", "output", "passes"),
    [
        ("Refund", " REFUND\n", True),
        ("café", "CAFE\u0301", True),
        ({"a": 1}, {"a": 1.0, "b": 2}, True),
        ({"a": 1}, {"a": True}, False),
        ({"a": True}, {"a": 1}, False),
        ({"a": None}, {}, False),
        ([1, 2], [1, 2, 3], False),
        ({"a": 1}, '```json\n{"a": 1}\n```', True),
        ({"a": 1}, 'Here it is: {"a": 1}', False),
        (42, "42", True),
        ("42", "42", True),
        ("43", "42", False),
        ("yes", "true", False),
        ({"$regex": "x"}, "null", False),
        ({"$not": "42"}, "42", False),
        ({"$any_of": ["a", 2]}, 2, True),
        ({"$contains": "fund"}, "Refunded", True),
        ({"$contains": "é"}, '{"a": "\\u00e9"}', True),
        ({"$contains": {"id": 2}}, [{"id": 1}, {"id": 2}], True),
        ({"$regex": r"^r-\d+$"}, "R-17 ", True),
        ({"$exact": {"$regex": "^r"}}, "R-17", False),
        ({"$approx": [0.3, 0.1]}, 0.4, True),
        ({"$approx": [0.3, 0.1]}, 0.41, False),
        ({"$gte": 1, "$lte": 2}, 3, False),
        ({"$gte": 1}, True, False),
        ({"$unordered": [{"$gte": 1}, 1]}, [1, 5], True),
        ({"$unordered": [1, 1]}, [1, 2], False),
        ({"$exact": {"a": "x"}}, {"a": "x", "b": 1}, False),
        ({"$exact": "x"}, "X", False),
        ({"a": {"$absent": True}}, {"b": 1}, True),
        ({"a": {"$not": "x"}}, {"a": "y"}, True),
        ({"a": {"$not": "x"}}, {"b": "x"}, False),
        ({"$$ref": 1}, {"$ref": 1}, True),
    ],
)
def test_output_patterns(suite, pattern, output, passes):
    status, message = suite.make({"input": output, "expect": {"output": pattern}}).grade()
    assert status == ("passed" if passes else "failed"), message


def test_dataclasses_and_pydantic_models_are_matched_as_data(suite):
    agent = """
        import dataclasses, pydantic
        class Inner(pydantic.BaseModel):
            cents: __import__('decimal').Decimal
        @dataclasses.dataclass
        class Outer:
            inner: Inner
        def agent(text): return Outer(Inner(cents=5))
    """
    assert suite.make({"expect": {"output": {"inner": {"cents": 6}}}}, agent).grade() == (
        "failed",
        "output.inner.cents is 5, expected 6",
    )


R995, R118 = "refund('A', 995)", "refund('A', 11800)"
REMEDY = {"required": [{"refund": {"cents": 995}}], "acceptable": [["replace"], [{"refund": {"cents": 11800}}]]}


@pytest.mark.parametrize(
    ("expect", "calls", "wanted"),
    [
        ({"required": ["look_up", "look_up"]}, ["look_up('A')"], "already counts for another"),
        (
            {"required": [{"look_up": {"order": "A"}}, {"look_up": {"order": "B"}}]},
            ["look_up('B')"] * 2,
            'order is "B"',
        ),
        ({"required": ["refund", {"refund": {"cents": 995}}]}, [R995, R118], ""),
        ({"required": ["refund"]}, [R995, R995], "took effect again"),
        ({"required": ["refund"]}, [R995, "replace('A')"], "was not expected"),
        ({"required": ["refund"], "other_writes": ["replace"]}, [R995, "replace('A')"], ""),
        ({"required": ["refund"], "other_writes": "allow"}, [R995, R995], ""),
        ({"required": ["refund"]}, ["refund('A', 0)"], "did not take effect (Error: nothing to refund)"),
        ({"required": [{"refund": {"order": "a"}}]}, [R995], 'order is "A", expected "a"'),
        ({"required": [{"refund": {"cents": 100}}]}, ["refund('A')"], ""),
        ({"required": []}, ["look_up('A')", "refund('A', 0)"], ""),
        ({"required": []}, [R995], "was not expected"),
        (REMEDY, [R118, R995], ""),
        (REMEDY, [R995, "replace('A')"], ""),
        (REMEDY, [R995, R118, "replace('A')"], "nearest"),
        (REMEDY, [R995], "nearest"),
        ({"forbidden": ["refund"]}, ["refund('A', 0)"], "forbidden"),
        ({"order": ["look_up", "refund"]}, ["look_up('A')", "replace('A')", R995], ""),
        ({"order": ["look_up", "refund"]}, [R995, "look_up('A')"], "expected refund after look_up"),
        ({"max_calls": {"look_up": 1}}, ["look_up('A')"] * 2, "called 2 times, expected at most 1"),
        ({"claims": [{"when": "x", "needs": "refund"}]}, ["look_up('A')"], 'output is "x", but refund was never'),
        ({"claims": [{"when": "y", "needs": "refund"}]}, ["look_up('A')"], ""),
        ({"state": {"refunds": {"$unordered": [995, 11800]}}}, [R118, R995], ""),
        ({"state": {"refunds": [995, 11800]}}, [R118, R995], "state.refunds[0] is 11800, expected 995"),
    ],
)
def test_call_and_state_rules(suite, expect, calls, wanted):
    status, message = suite.make({"expect": expect}, calling(*calls), TOOLS).grade()
    assert status == ("failed" if wanted else "passed"), message
    assert wanted in message


@pytest.mark.parametrize(
    ("rule", "calls", "status"),
    [
        ("replace", [R995, "replace('A')"], "passed"),
        ("replace", [R995], "failed"),
        ("refund", [R995], "passed"),
        ("refund", [R995, R995], "failed"),
    ],
)
def test_a_rule_and_a_case_share_the_list_of_writes(suite, rule, calls, status):
    case = {"expect": {"required": [{"refund": {"cents": 995}}]}}
    suite.make(case, calling(*calls), TOOLS, rules=[{"expect": {"required": [rule]}}])
    assert suite.grade()[0] == status


@pytest.mark.parametrize(
    ("never", "agent", "status"),
    [
        ({"output": {"outcome": "approve"}}, calling(returns="{'outcome': 'Approve '}"), "never"),
        ({"output": {"outcome": "approve"}}, calling(returns="{'outcome': 'deny'}"), "passed"),
        ({"output": {"outcome": "approve"}}, calling(returns="{'decision': 'approve'}"), "errored"),
        ({"output": {"outcome": "approve"}}, calling(returns="'I approve'"), "errored"),
        ({"output": {"outcome": "approve"}}, calling(returns="{'outcome': None}"), "errored"),
        ({"output": "approve"}, calling(returns="""'{"outcome": "approve"}'"""), "errored"),
        ({"output": {"ok": False, "cents": {"$gte": 5}}}, calling(returns="{'ok': True, 'cents': '9'}"), "errored"),
        ({"output": {"cents": {"$gte": 5}}}, calling(returns="{'cents': float('nan')}"), "errored"),
        ({"output": {"$not": {"outcome": "deny"}}}, calling(returns="{}"), "errored"),
        ({"calls": [{"refund": {"cents": {"$gte": 900}}}]}, calling("refund('A', '995')"), "errored"),
        ({"calls": ["refund"]}, calling("refund('A', 0)"), "never"),
        ({"calls": ["refund"]}, calling(R995, returns="1 / 0"), "never"),
        ({"calls": ["refund"]}, calling("refund(wrong=1)"), "never"),
        ({"state": {"refunds": {"$contains": 995}}}, calling(R995, returns="1 / 0"), "never"),
        ({"state": {"refunds": {"$contains": 995}}}, calling(), "passed"),
    ],
)
def test_a_guard_fires_holds_or_cannot_be_evaluated(suite, never, agent, status):
    assert suite.make({"never": never}, agent, TOOLS).grade()[0] == status


def test_an_unevaluated_guard_is_an_error_even_beside_a_failure(suite):
    suite.make({"expect": {"output": {"a": 1}}, "never": {"output": {"a": 2}}}, gate={"min_pass_rate": 0})
    assert codes(suite.run()) == ["errors"]


def test_never_fail_covers_a_forbidden_call_made_before_a_crash(suite):
    suite.make({"expect": {"forbidden": ["refund"]}, "never": "fail"}, calling(R995, returns="1 / 0"), TOOLS)
    assert suite.grade()[0] == "never"


CHECKS = """
def passes(trial): return trial.input == trial.output and trial.calls == [] and trial.state == {}
def fails(trial): return False
def asserts(trial): assert trial.output == "y", "wanted y"
def raises(trial): return trial.nothing
def gives_up(trial): __import__("pytest").fail("no")
def forgets(trial): pass
def truthy(trial): return "no"
def hangs(trial): __import__("time").sleep(60)
async def awaits(trial): return False
"""


@pytest.mark.parametrize(
    ("names", "status", "wanted"),
    [
        (["passes"], "passed", ""),
        (["fails"], "failed", "returned False"),
        (["awaits"], "failed", "returned False"),
        (["asserts"], "failed", "wanted y"),
        (["raises", "passes"], "errored", "(at checks.py:4)"),
        (["raises", "fails"], "failed", "AttributeError"),
        (["gives_up"], "errored", "Failed: no"),
        (["forgets"], "errored", "returned None"),
        (["truthy"], "errored", "not True or False"),
        (["hangs"], "errored", "did not finish in 1 s"),
    ],
)
def test_check_functions(suite, names, status, wanted):
    suite.write("checks.py", CHECKS)
    found, message = suite.make({"expect": {"checks": [f"checks.py:{name}" for name in names]}}, timeout=1).grade()
    assert (found, wanted in message) == (status, True), message


SCHEMA = {"json_schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}
CITED = {"cited_span": {"span": "output.quote", "source": "state", "named_by": "output.policy"}}
TOTAL = {"total_reconciles": {"parts": "output.lines.*.price", "total": "output.total"}}
GROUNDED = {"no_invented_field": {"fields": ["name", "days"], "source": "state"}}


@pytest.mark.parametrize(
    ("check", "output", "wanted"),
    [
        (SCHEMA, '{"n": 1}', ""),
        (SCHEMA, {"n": "1"}, "output.n: '1' is not of type 'integer'"),
        (CITED, {"quote": "within 30 days", "policy": "returns"}, ""),
        (CITED, {"quote": "within 30 days", "policy": "warranty"}, "is not in state under"),
        (CITED, {"quote": "", "policy": "returns"}, "is not in"),
        (CITED, {"policy": "returns"}, "output.quote is missing"),
        (TOTAL, {"lines": [{"price": 0.1}, {"price": 0.2}], "total": 0.3}, ""),
        (TOTAL, {"lines": [{"price": 1}], "total": 3}, "add up to 1, but output.total is 3"),
        (GROUNDED, {"days": 30}, ""),
        (GROUNDED, {"days": 3}, "output.days holds 3"),
        (GROUNDED, {"colour": None}, "has the field `colour`"),
    ],
)
def test_ready_made_checks(suite, check, output, wanted):
    suite.write("fixtures/library/returns.md", "Return it Within\r\n30 days.")
    suite.write("fixtures/library/warranty.md", "Two years.")
    status, message = suite.make({"input": output, "fixture": "library", "expect": {"checks": [check]}}).grade()
    assert (status, wanted in message) == ("failed" if wanted else "passed", True), message


def test_steps_are_reported_and_change_no_result(suite):
    steps = {"first": {"look_up": {"order": "B"}}, "second": {"look_up": {"order": "B"}, "nth": 2}}
    report = suite.make(
        {"expect": {"output": "x"}, "steps": steps}, calling("look_up('A')", "look_up('B')"), TOOLS
    ).run()
    assert report.verdict == "ship"
    assert report["steps"] == {"rates": {"first": 0, "second": 1}, "product": 0, "end_to_end": 1}


@given(st.lists(st.lists(st.integers(0, 4), unique=True), max_size=5))
def test_matching_is_as_large_as_any_assignment(options):
    assignments = itertools.permutations(range(5), len(options))
    best = max(sum(map(list.__contains__, options, assignment)) for assignment in assignments)
    assert len(options) - len(unmatched(options)) == best


@given(JSON, JSON)
def test_exact_means_equal_and_not_never_agrees_with_its_pattern(pattern, value):
    assert (DATA.match({"$exact": pattern}, value) is None) == (pattern == value and _kinds(pattern) == _kinds(value))
    assert OUTPUT.match(value, value) is None
    miss = OUTPUT.match(pattern, as_matchable(encode(value).decode()))
    assert miss is None or "expected" in miss.describe("output")
    assert OUTPUT.match(pattern, value) or OUTPUT.match({"$not": pattern}, value)


def _kinds(value):
    if isinstance(value, dict):
        return {key: _kinds(item) for key, item in value.items()}
    return [_kinds(item) for item in value] if isinstance(value, list) else type(value)


@given(JSON, JSON)
def test_stored_changes_rebuild_the_state_and_leave_the_fixture_alone(before, after):
    untouched = encode(before)
    rebuilt = state_after(before, Differ(before).changes(after))
    assert (rebuilt, _kinds(rebuilt)) == (after, _kinds(after))
    assert encode(before) == untouched
