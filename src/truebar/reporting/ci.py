"""A report for CI: JUnit XML, and Markdown for a pull request."""

import re
import textwrap
from collections.abc import Iterator
from math import fsum
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from truebar.gate.decision import never_ship_line
from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import CaseTally
from truebar.reporting import plain_words, sentences
from truebar.reporting.replay import heading_of
from truebar.reporting.screen import visible
from truebar.reporting.terminal import number_rows
from truebar.wording import at_most, clip, count

MARKER = "<!-- truebar -->"
_MOST_LISTED, _MOST_DIFFERENCES = 15, 6
_ICONS = {"ship": "✅", "block": "⛔", "hold": "⏸️"}


class CiFailure(NamedTuple):
    kind: Literal["failure", "error"]
    message: str
    details: str


def case_failure(evaluation: Evaluation, one: CaseTally) -> CiFailure | None:
    """None if the case passed."""
    unfinished = one.missing and not (evaluation.run.forecast and one.ran)
    if not (one.never_ship or one.failed or one.errored or unfinished):
        return None
    lines = [f"Never ship: {never_ship_line(one)}"] if one.never_ship else []
    if one.problems:
        lines += [f"{count(times, 'trial')} failed: {why}" for why, times in one.problems.failures.items()]
        lines += [f"Also: {why}" for why in one.problems.besides if why not in one.problems.failures]
        lines += [f"Errored: {why}" for why in list(dict.fromkeys(one.problems.errors.values()))[:5]]
    if unfinished:
        lines.append(f"{count(one.missing, 'trial')} did not run.")
    message = f"{one.passed} of {count(len(one.marks), 'trial')} passed. {lines[0]}"
    return CiFailure("failure" if one.never_ship or one.failed else "error", message, "\n".join(lines))


def gate_failure(evaluation: Evaluation) -> CiFailure | None:
    if evaluation.verdict == "ship":
        return None
    lines = [f"{reason.code}: {reason.message}" for reason in evaluation.reasons]
    return CiFailure(
        "failure" if evaluation.verdict == "block" else "error",
        f"{evaluation.verdict.upper()}: {lines[0]}",
        "\n".join(lines),
    )


def junit(evaluation: Evaluation) -> str:
    tests = []
    for one in evaluation.tally.cases.values():
        seconds = fsum(s for s in evaluation.tally.seconds[one.offset : one.offset + len(one.marks)] if s >= 0)
        group = ".regressions" if one.case.regression else ""
        tests.append((group, one.case.id, seconds, case_failure(evaluation, one)))
    if (gate := gate_failure(evaluation)) and not any(failure for *_, failure in tests):
        tests.append((".gate", "verdict", 0.0, gate))  # so that a run which cannot ship is never all green
    kinds = [failure.kind for *_, failure in tests if failure]
    totals = {"tests": str(len(tests)), "failures": str(kinds.count("failure")), "errors": str(kinds.count("error"))}
    name, root = visible(evaluation.run.suite), Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name=name, timestamp=evaluation.run.started.removesuffix("Z"))
    properties = SubElement(suite, "properties")
    for key, value in (("verdict", evaluation.verdict), ("run", evaluation.run.id)):
        SubElement(properties, "property", name=key, value=value)
    for group, case, seconds, failure in tests:
        test = SubElement(suite, "testcase", classname=name + group, name=visible(case), time=f"{seconds:.3f}")
        if failure:  # some readers show the attribute and some the text
            SubElement(test, failure.kind, message=visible(failure.message)).text = visible(failure.details, keep="\n")
    if gate:
        SubElement(suite, "system-out").text = visible(gate.details, keep="\n")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{MARKER}\n{tostring(root, encoding="unicode")}\n'


def markdown_text(text: str) -> str:
    """Text that Markdown cannot read as markup, a link, an image or a mention."""
    escaped = re.sub(r"[\\`*\[\]|~$!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", visible(clip(text, 600)))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@(?=\w)|#(?=\d)|:(?=//)|\bwww(?=\.)", "\\g<0>\u200b", escaped)


def markdown_table(rows: list[list[str]]) -> list[str]:
    """The first row is the heading."""
    heading, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
    return [heading, "|---" * len(rows[0]) + "|", *body]


def _markdown_lines(evaluation: Evaluation) -> Iterator[str]:
    yield MARKER
    yield f"## {_ICONS[evaluation.verdict]} {evaluation.verdict.upper()}: {markdown_text(evaluation.run.suite)}\n"
    yield f"**{plain_words.HEADLINES[evaluation.verdict]}** {plain_words.meaning(evaluation)}\n"
    for reason in evaluation.reasons:
        yield f"- **{reason.wording.title}.** {markdown_text(reason.seen)} {markdown_text(reason.next_step)}"
        if reason.lines:  # indented, so that no backtick in it can end the block
            yield "\n" + textwrap.indent(visible(reason.lines, keep="\n"), " " * 6) + "\n"
    if causes := sentences.leading_causes(evaluation):
        yield "\n**What went wrong**\n"
        yield from (
            f"- {markdown_text(line)}" for line in at_most(list(map(sentences.cause_line, causes)), _MOST_LISTED)
        )
    for index, difference in enumerate(evaluation.tally.replay.differences()[:_MOST_DIFFERENCES]):
        yield "" if index else "\n**The change, as the model saw it**\n"
        yield f"- {markdown_text(heading_of(difference))}"
        if difference.lines:  # each starts with a sign, so none can end the block
            yield "\n".join(["", "  ```diff", *(f"  {visible(line)}" for line in difference.lines), "  ```"])
    yield f"\n| {sentences.size(evaluation)} | |\n|---|---|"
    for label, texts in number_rows(evaluation).items():
        for index, text in enumerate(at_most(texts, _MOST_LISTED)):
            yield f"| {'' if index else label} | {markdown_text(text)} |"
    run = evaluation.run
    yield f"\nRun {markdown_text(run.title)} of {markdown_text(run.agent)}, on {sentences.set_name(run)} of the set.\n"


def markdown(evaluation: Evaluation) -> str:
    """Every list is capped, so it stays far below the size limits of a comment and a step summary."""
    return "\n".join(_markdown_lines(evaluation))
