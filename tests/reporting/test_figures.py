"""Each figure has one value, and says what it counts."""

import pytest
from support import TOOLS

import truebar
from truebar.gate.worse import p_text

LOW_FLOOR = {"min_pass_rate": 0.1}


def everywhere(suite, report):
    """The terminal, the Markdown and the page, with wrapping undone."""
    truebar.publish(report, markdown=suite.path / "out.md", html=suite.path / "out.html")
    return [" ".join(text.split()) for text in (str(report), suite.read("out.md"), suite.read("out.html"))]


def test_a_slices_pass_rate_is_not_called_recall(suite):
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": "pay", "checks": ["checks.py:looked"]}} for n in range(4)]
    suite.write("checks.py", "def looked(trial): return bool(trial.calls)")
    agent = "def agent(n):\n    if n >= 0: look_up('A')\n    return 'pay'"
    suite.make(cases, agent, TOOLS, trials=10, gate=LOW_FLOOR).run()
    truebar.baseline(suite=suite.path, progress=False)
    suite.edit("agent.py", "n >= 0", "n >= 2")
    report = suite.run()
    for text in (*everywhere(suite, report), report.as_json()):
        assert "the pass rate of the slice expected=pay fell from 100% to 50%" in text
        assert "recall on" not in text
    compared = truebar.compare(suite=suite.path)
    assert (compared.labels["expected=pay"].recall.b, "recall on" in str(compared)) == (1, False)


def test_chance_is_told_in_a_plain_sentence(suite):
    suite.make([{"id": f"c{n}", "input": n, "expect": {"output": "ok"}} for n in range(20)], gate=LOW_FLOOR)
    suite.run(name="good", agent=lambda n: "ok")
    suite.run(name="bad", agent=lambda n: "no" if n < 16 else "ok")
    for pair in (("good", "bad"), ("bad", "good")):
        text = " ".join(str(truebar.compare(*pair, suite=suite.path)).split())
        assert "on 20 cases; chance alone does that less than once in 10,000 runs" in text
        assert ("that it is worse" in text, "p <" in text, "p =" in text) == (False, False, False)
    assert "chance alone" not in str(truebar.compare("good", "good", suite=suite.path))
    endings = [p_text(p).removeprefix("chance alone does that ") for p in (0.00031, 0.03, 0.4, 1)]
    assert endings == ["about once in 3,200 runs", "about once in 33 runs", "in about 4 of 10 runs", "in most runs"]


def test_the_steps_and_the_whole_task_are_over_the_same_cases(suite):
    look_up = {"look_up": "look_up"}
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": "ok"}, "steps": look_up} for n in range(5)]
    for case in cases[:2]:
        case["steps"] = look_up | {"pay": "refund"}
    agent = """
    def agent(n):
        if n < 4: look_up("A")
        if n == 0: refund("A")
        return "no" if n == 1 else "ok"
    """
    report = suite.make(cases, agent, TOOLS).run()
    others = [
        {"rates": {"look_up": pytest.approx(2 / 3)}, "product": pytest.approx(2 / 3), "end_to_end": 1, "cases": 3}
    ]
    rates = {"look_up": 1, "pay": 0.5}
    assert report["steps"] == {"rates": rates, "product": 0.5, "end_to_end": 0.5, "cases": 2, "others": others}
    for text in everywhere(suite, report):
        assert "look_up 100% × pay 50% = 50%; whole task 50% on the same 2 cases. look_up 66.7%;" in text


def test_each_figure_of_a_run_with_errors_says_what_it_counts(suite):
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": "ok"}} for n in range(10)]
    suite.write("past.yaml", [{"id": "past", "input": 0, "expect": {"output": "ok"}, "trials": 3}])
    agent = "def agent(n): return 1 / 0 if n < 2 else 'no' if n < 5 else 'ok'"
    report = suite.make(cases, agent, regressions="past.yaml", gate={"min_pass_rate": 0.9}).run()
    apart = report.regressions["past"].errored
    texts = everywhere(suite, report)
    for text in (*texts, report.as_json()):
        assert "The pass rate would be 70% at best, under its floor of 90%, even with every errored" in text
        assert f"{apart + 2} trials errored (2 in the pass rate, {apart} on regression cases)" in text
    for text in texts:
        assert (
            f"2 errored; floor 90%; errors count as failures; leaves out regression cases, with their {apart}" in text
        )
    assert "50% on this set, with 2 errored trials counted as failed" in texts[2]
    assert truebar.compare("latest", "latest", suite=suite.path).errored.a == report.trials.errored == 2
