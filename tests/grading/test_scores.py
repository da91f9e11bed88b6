"""Checks for retrieval, and checks that give a number."""

import pytest

import truebar

SEARCH = """
import truebar

@truebar.tool(read_only=True)
def search(query):
    return [{"id": name, "text": "..."} for name in ("d1", "d2", "d3")]
"""


def answering(suite, check, output="It is so [d2].", **case):
    agent = f"def agent(text):\n    search(text)\n    return {output!r}"
    return suite.make({"expect": {"checks": [check]}, **case}, agent, SEARCH).grade()


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"relevant": ["d2"], "k": 2}, "passed"),
        ({"relevant": ["d3"], "k": 2}, "failed"),
        ({"relevant": ["d1", "d9"], "min": 0.5}, "passed"),
        ({"relevant": "context.documents"}, "passed"),
        ({"relevant": ["d1"], "source": "calls.fetch.result.*.id"}, "failed"),
        ({"relevant": ["d1"], "source": "calls.search.result"}, "errored"),
    ],
)
def test_the_right_documents_are_among_the_first(suite, settings, status):
    check = {"retrieved": {"source": "calls.search.result.*.id"} | settings}
    assert answering(suite, check, context={"documents": "d1, d3"})[0] == status


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("So [d2], and [d3].", "passed"),
        ("So [d2], and [d7].", "failed"),
        ("So.", "failed"),
        ("So [d1, d3].", "passed"),
        ("So [d1, d7].", "failed"),
    ],
)
def test_a_cited_document_was_retrieved(suite, output, status):
    check = {"cites_retrieved": {"cited": "output", "pattern": r"\[(.+?)\]", "source": "calls.search.result.*.id"}}
    assert answering(suite, check, output)[0] == status


@pytest.mark.parametrize(
    ("returned", "threshold", "status"),
    [
        ("0.8", {"min": 0.8}, "passed"),
        ("0.7", {"min": 0.8}, "failed"),
        ("3", {"max": 2}, "failed"),
        ("float('nan')", {"min": 0}, "errored"),
        ("True", {"min": 0.5}, "errored"),
        ("0.9", None, "errored"),
    ],
)
def test_a_number_needs_a_threshold_and_must_meet_it(suite, returned, threshold, status):
    suite.write("checks.py", f"def overlap(trial): return {returned}")
    assert answering(suite, {"checks.py:overlap": threshold} if threshold else "checks.py:overlap")[0] == status


def test_a_path_that_leads_nowhere_shows_what_is_there(suite):
    status, message = answering(suite, {"retrieved": {"source": "calls.search.result.*.doc", "relevant": ["d1"]}})
    assert status == "failed"
    assert 'calls.search.result.* is {"id": "d1"' in message


def test_a_threshold_with_no_bound_is_refused(suite):
    suite.write("checks.py", "def overlap(trial): return 0")
    assert "`min`" in suite.make({"expect": {"checks": [{"checks.py:overlap": {}}]}}).refusal()


def test_the_mean_is_reported_and_compared(suite):
    suite.write("checks.py", "def size(trial): return trial.output")
    cases = [{"id": str(n), "input": n, "expect": {"checks": [{"checks.py:size": {"min": 0}}]}} for n in (1, 2, 6)]
    first = suite.make(cases, "def agent(n): return n", trials=2).run()
    assert (first.scores["size"].mean, first.scores["size"].trials) == (3, 6)
    truebar.baseline(suite=suite.path)
    suite.edit("agent.py", "return n", "return n + 1")
    second = suite.run()
    score = second["scores"]["size"]
    assert (score["mean"], score["before"], score["change"]) == (4, 3, 1)
    assert "size" in str(second)
    assert truebar.compare(first.run.id, second.run.id, suite=suite.path)["scores"]["size"]["change"] == 1
