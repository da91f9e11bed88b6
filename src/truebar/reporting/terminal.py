"""A report on one screen: the verdict, its reasons with never-ship failures first, then the numbers."""

import re
from pathlib import Path

from truebar.files.text import display_path
from truebar.gate.decision import never_ship_lines
from truebar.gate.evaluation import Evaluation
from truebar.reporting import judge_sentences, sentences
from truebar.reporting.replay import heading_of, replay_line
from truebar.reporting.screen import Screen
from truebar.types import ReasonCode
from truebar.wording import quoted, some

VERDICT_STYLES = {"ship": "bold reverse green", "block": "bold reverse red", "hold": "bold reverse yellow"}
_MOST_LISTED, _MOST_CAUSES = 5, 8
_SCREEN_LINES = 23


def report_screen(evaluation: Evaluation, folder: Path) -> Screen:
    screen = Screen()
    screen.line(
        (evaluation.verdict.upper(), VERDICT_STYLES[evaluation.verdict]),
        (f"  {evaluation.run.suite}", "bold"),
        f" · {sentences.size(evaluation)} · ",
        (f"run {evaluation.run.title}", "dim"),
    )
    screen.gap()
    _reasons(evaluation, folder, screen)
    screen.rows("Causes", _causes(evaluation), _MOST_CAUSES)
    screen.rows("Regraded", judge_sentences.flips(evaluation), 2 * _MOST_LISTED)
    for index, difference in enumerate(evaluation.tally.replay.differences()[:_MOST_LISTED]):
        screen.row("" if index else "Changed", heading_of(difference))
        for line in difference.lines:
            screen.row("", line, "green" if line.startswith("+") else "red")
    screen.gap()
    for label, texts in number_rows(evaluation).items():
        screen.rows(label, texts, _MOST_LISTED, "yellow" if label == "Note" else "")
    if len(screen.lines) > _SCREEN_LINES:  # the top has scrolled away
        titles = dict.fromkeys(reason.wording.title.lower() for reason in evaluation.reasons)
        screen.gap()
        screen.line((evaluation.verdict.upper(), VERDICT_STYLES[evaluation.verdict]), f"  {', '.join(titles)}")
    return screen


def _reasons(evaluation: Evaluation, folder: Path, screen: Screen) -> None:
    elsewhere = "" if (place := display_path(folder)) == "." else f" --suite {quoted(place)}"
    for reason in evaluation.reasons:
        title, style = reason.wording.title, "red" if reason.blocks else "yellow"
        if reason.code is ReasonCode.NEVER_SHIP:
            lines = list(never_ship_lines(evaluation.tally, evaluation.run_context).values())
            screen.rows(title, lines, _MOST_LISTED, style, f"bold {style}")
        else:
            screen.row(title, reason.seen, style, f"bold {style}")
        screen.row("", re.sub(r"(`truebar [^`]*)`", lambda hint: f"{hint[1]}{elsewhere}`", reason.next_step))
        if reason.lines:
            screen.code(reason.lines)


def _causes(evaluation: Evaluation) -> list[str]:
    """A few never-ship failures are all among the reasons already."""
    causes = sentences.leading_causes(evaluation)
    if len({case for cause in causes if cause.kind == "never_ship" for case in cause.cases}) <= _MOST_LISTED:
        causes = [cause for cause in causes if cause.kind != "never_ship"]
    return list(map(sentences.cause_line, causes))


def number_rows(evaluation: Evaluation) -> dict[str, list[str]]:
    weak = [row for row in sentences.weakest_slices(evaluation) if row[2].value < 1]
    directions = sentences.directions(evaluation)
    rows = {
        "Note": sentences.notes(evaluation),
        "Pass rate": [sentences.pass_rate(evaluation)],
        "Baseline": [sentences.against_baseline(evaluation), sentences.not_compared(evaluation)],
        "Quick": [sentences.quick(evaluation)],
        "Replay": [replay_line(evaluation)],
        "Corrected": [judge_sentences.corrected(evaluation)],
        "Judge": judge_sentences.judge(evaluation),
        "Criteria": judge_sentences.criteria(evaluation),
        "Raters": [judge_sentences.agreement(proof.agreement)] if (proof := evaluation.run_context.judge) else [],
        "Repeats": ["; ".join(filter(None, (sentences.passes(evaluation), sentences.reliability(evaluation))))],
        "Never ship": [sentences.what_zero_means(evaluation)],
        "Failing": [some(map(sentences.case_line, sentences.troubled(evaluation)), 10)],
        "Holdout": [sentences.holdout(evaluation)],
        "Direction": [f"expected → given: {some(directions)}" if directions else ""],
        "Slices": [some((f"{name} {sentences.interval(rate, 0)}" for name, _, rate in weak), 3, ", ")],
        "Steps": [sentences.steps(evaluation)],
        "Scores": sentences.scores(evaluation.scores),
        "Incidents": [sentences.regressions(evaluation)],
        "Latency": [sentences.latency(evaluation)],
        "Models": [judge_sentences.usage_line(usage) for _, usage in sorted(evaluation.tally.usage.items())],
        "Live": [sentences.live(evaluation.run)],
        "Not seen": [sentences.unseen(evaluation.run)],
        "Clearing": [sentences.clearing(evaluation)],
        "Retries": [sentences.retries(evaluation)],
    }
    return {label: list(filter(None, texts)) for label, texts in rows.items()}
