"""Named runs, and several of them in one table."""

import pytest
from support import HOSTILE

import truebar
from truebar.reporting.frontier import PlottedRun, frontier_plot
from truebar.stats.paired import holm

CASES = [{"id": f"c{n}", "input": n, "expect": {"output": "ok"}, "never": {"output": "leak"}} for n in range(20)]


def stand_in(wrong=0, cost=None, last="ok"):
    def agent(number):
        truebar.current().report_usage(model="m", input_tokens=1, output_tokens=1, cost=cost)
        return "no" if number < wrong else "ok" if number < 19 else last or 1 / 0

    return agent


@pytest.fixture
def ranked(suite):
    suite.make(CASES, trials=1, gate={"min_pass_rate": 0.5})

    def rank(**agents):
        for name, agent in agents.items():
            suite.run(name=name, agent=agent)
        return truebar.compare(*agents, suite=suite.path)

    return rank


def column(result, key):
    return [run[key] for run in result["runs"]]


def test_a_name_stands_for_the_latest_run_that_has_it_and_a_regrade_keeps_it(suite):
    suite.make(CASES).run(name="first try")
    again = suite.run(name="first try")
    suite.run()
    assert truebar.report("first try", suite=suite.path).run.id == again.run.id
    regraded = truebar.regrade("first try", suite=suite.path)
    assert (regraded["name"], "(first try)" in str(regraded)) == ("first try", True)
    listed = truebar.runs(suite=suite.path)
    assert (column(listed, "name"), "first try" in str(listed)) == (["first try", "", "first try", "first try"], True)
    with pytest.raises(truebar.TruebarError, match="`first try`"):
        truebar.report("frist try", suite=suite.path)
    for name in ("latest", "baseline", " a", "-a", "a\nb", "a" * 81):
        with pytest.raises(truebar.TruebarError, match="--name"):
            suite.run(name=name)


def test_the_table_says_which_cannot_be_told_from_the_best(ranked):
    result = ranked(near=stand_in(1, 0.01), top=stand_in(0, 0.1), poor=stand_in(10), free=stand_in(19, 0.0, "no"))
    assert (result.best, column(result, "worse_than_best")) == ("top", [False, False, True, True])
    assert column(result, "pass_rate") == column(result, "pass_all") == [0.95, 1, 0.5, 0]
    assert column(result, "cost_per_success") == [pytest.approx(0.2 / 19), pytest.approx(0.1), None, None]
    assert [row[5] for row in result.table()[1:]] == ["$0.1", "$0.011", "unknown", "no success"]
    assert result.summary == "top has the best pass rate. Cannot be told from it: near. Worse: poor, free."


def test_holms_method_corrects_for_the_number_of_runs(ranked):
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    result = ranked(top=stand_in(), one=stand_in(6), two=stand_in(6, 0.1))
    assert column(result, "p_value") == [None, pytest.approx(2 / 64), pytest.approx(2 / 64)]
    assert not any(column(result, "worse_than_best"))


def test_a_run_with_an_error_or_a_never_ship_failure_is_never_best(ranked, suite):
    result = ranked(plain=stand_in(3), broken=stand_in(last=""), leaky=stand_in(last="leak"))
    assert (result.best, column(result, "never_ship")[:2]) == ("plain", [0, 0])
    assert column(result, "ruled_out") == [None, "1 trial errored", "a never-ship failure"]
    neither = truebar.rank("broken", "leaky", suite=suite.path)
    assert (neither.best, column(neither, "worse_than_best")) == (None, [None, None])


def test_of_equal_runs_the_one_known_to_be_cheaper_is_best(ranked):
    assert ranked(unknown=stand_in(), dear=stand_in(0, 2.0), cheap=stand_in(0, 1.0)).best == "cheap"


def test_runs_on_different_sets_are_ranked_on_what_they_share(ranked, suite):
    ranked(one=stand_in(2), two=stand_in(3))
    suite.write("cases.yaml", [CASES[1] | {"expect": {"output": "no"}}, *CASES[2:]])
    suite.run(name="three", agent=stand_in(4))
    result = truebar.compare("one", "two", "three", suite=suite.path)
    assert (result.left_out, column(result, "pass_rate")) == (["c0", "c1"], pytest.approx([1, 17 / 18, 16 / 18]))
    suite.write("cases.yaml", [CASES[0] | {"input": 99}])
    suite.run(name="four", agent=stand_in())
    with pytest.raises(truebar.TruebarError, match="No case was asked and graded alike"):
        truebar.compare("one", "two", "four", suite=suite.path)
    with pytest.raises(truebar.TruebarError, match="named twice"):
        truebar.compare("one", "four", "latest", suite=suite.path)


def test_no_run_is_best_when_a_check_read_another_setting_in_each(suite, monkeypatch):
    suite.write("checks.py", "import os\ndef fine(trial): return os.environ['STRICT'] == 'no'")
    suite.make({"expect": {"checks": ["checks.py:fine"]}})
    for name in ("yes", "no"):
        monkeypatch.setenv("STRICT", name)
        suite.run(name=name)
    result = truebar.rank("yes", "no", suite=suite.path)
    assert (result.best, "$STRICT" in result.summary) == (None, True)


@pytest.mark.parametrize("costs", [(0, 0, 0), (0.001, 0.5, 30), (1, 1, 1), (0, 0.013, 0.02)])
def test_every_dot_is_inside_the_plot_and_no_label_covers_another(costs):
    plot = frontier_plot([PlottedRun(f"run {n}", cost, 1, 0.9, 1, True, "ship") for n, cost in enumerate(costs)])
    left, right, top, bottom = plot.box
    assert all(left <= dot.x <= right and top <= dot.y <= dot.low_y <= bottom for dot in plot.dots)
    assert (len({(dot.label_x, dot.label_y) for dot in plot.dots}), len(plot.frontier)) == (3, 1)


def test_the_page(ranked, suite, page):
    hostile = HOSTILE[:45]
    agents = {"big": stand_in(0, 0.04), hostile: stand_in(2, 0.01), "beaten": stand_in(12, 0.03), "dark": stand_in()}
    truebar.publish(ranked(**agents, leaky=stand_in(0, 0.005, "leak")), html=suite.path / "page.html")
    page.goto((suite.path / "page.html").as_uri())
    assert page.locator("tbody th").all_inner_texts() == ["big", "dark", hostile, "beaten", "leaky"]
    assert (page.locator("circle").count(), len(page.locator("polyline").get_attribute("points").split())) == (4, 2)
    assert "the cost is unknown: dark" in page.locator(".unplotted").inner_text()
    page.locator("tbody th").first.hover()
    assert page.locator("g.pointed .name").evaluate("name => getComputedStyle(name).fontWeight") == "700"
