"""`scan`: production transcripts, held to the suite's own rules."""

import os
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from truebar import redaction
from truebar.curation.personal import personal_details
from truebar.errors import TruebarError
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.scans import ScanResult
from truebar.runner.budget import Budget
from truebar.scanning.coverage import SetCoverage
from truebar.scanning.grading import ScanGrader
from truebar.scanning.layers import Layers
from truebar.scanning.left_out import LeftOutGuards
from truebar.scanning.lower_calls import LowerCalls
from truebar.scanning.rules import general_case
from truebar.scanning.sources import Sources
from truebar.scanning.tally import ScanTally
from truebar.scanning.tool_names import PrefixedTools
from truebar.store.baselines import baselines_in_force, restore_baseline
from truebar.store.runs import new_run_id, now
from truebar.store.scans import ScanStore
from truebar.suite.resolve import checks_something
from truebar.types import Case, Gap, Hit, Never, Scan, StrPath
from truebar.wording import clip, count, some
from truebar.workflows.ledger import open_ledger
from truebar.workflows.proof import stored_proof
from truebar.workflows.session import Session, open_session

_PROGRESS_EVERY = 200
_FEWEST_ALIKE = 3  # an outcome that is rarer may be somebody's own words


def scan(
    files: StrPath | Iterable[StrPath],
    *,
    suite: StrPath = ".",
    format: str = "truebar",
    read_as: str | Iterable[str] = (),
    sample: int | None = None,
    seed: int = 0,
    max_cost: float | None = None,
    progress: bool = True,
) -> ScanResult:
    """Hold transcripts in files, folders and globs to the rules that have no `where`, the claims and the rubric.

    The judge reads them all, or a `sample` of that many, until `max_cost` US dollars are spent. Each of `read_as`
    is `TOOL=STAND_IN`, and says that a call of the model's tool is one of that stand-in.
    """
    if (sample is not None and sample < 0) or (max_cost is not None and not max_cost > 0):
        raise TruebarError("--sample cannot be under 0, and --max-cost must be more than 0.")
    sources = Sources([files] if isinstance(files, str | os.PathLike) else files, format)
    with open_session(suite, progress) as session:
        loaded, case, name = session.suite, general_case(session.suite), new_run_id()
        judge = session.judge if case.is_judged and sample != 0 else None
        if judge:
            judge.get_ready()
        budget, store = Budget(max_cost or loaded.config.max_cost), ScanStore(loaded.folder)
        tools, left_out = PrefixedTools(loaded, case), LeftOutGuards(loaded.cases, case)
        coverage, layers = SetCoverage(loaded.cases, case, left_out.banned_outright), Layers(loaded, tools)
        has_run = _learn_from_runs(session, tools, coverage, layers)
        pairs = [read_as] if isinstance(read_as, str) else list(read_as)
        tools.know([*layers.offered, *(pair.partition("=")[0].strip() for pair in pairs)])
        lower = LowerCalls(loaded, case, layers, sources, pairs)
        with store.keeping(name) as kept:
            tally = ScanTally(lambda hit: kept.writelines([redaction.encode(hit), b"\n"]))
            grader = ScanGrader(loaded, case, lower, judge, budget, sample, seed)
            for hit in _graded(sources, tools, grader, tally, progress):
                tally.add(hit, coverage.gaps_in(hit.trial.attempt), left_out.add(hit))
            if not tally.transcripts:
                why = sources.mistakes[0] if sources.mistakes else "The files hold no transcript."
                raise TruebarError(f"{why}\nIf another tool wrote them, name it with --format.")
        found = Scan(
            id=name,
            at=now(),
            files=len(sources.files),
            transcripts=tally.transcripts,
            passed=tally.passed,
            never_ship=tally.never_ship,
            unchecked=tally.unchecked,
            unread=sources.unread,
            judged=tally.judged,
            cost=None if budget.unpriced else budget.spent,
            doubts=[*lower.doubts(), *_doubts(session, case, sources, tally, is_judged=judge is not None)],
            notes=[
                *left_out.notes(name),
                *_notes(case, sources, tally, [*tools.renamed.items(), *lower.pairs], has_run=has_run),
            ],
            causes=tally.causes(),
            gaps=tally.gaps(),
            criteria=tally.criteria(),
        )
        store.save(found, [gap for gap in found.gaps if _is_impersonal(gap)])
    return ScanResult.of(found)


def _is_impersonal(gap: Gap) -> bool:
    """A model writes outcomes, and can make up a tool's name, so either may repeat somebody's words."""
    if personal_details(gap.name):
        return False
    return gap.transcripts >= _FEWEST_ALIKE if gap.kind == "outcome" else gap.kind != "tool" or " " not in gap.name


def _graded(
    sources: Sources, tools: PrefixedTools, grader: ScanGrader, tally: ScanTally, progress: bool
) -> Iterator[Hit]:
    with showing_progress("Files", progress) as update:
        for number, one in enumerate(sources, 1):
            assert one.attempt
            yield from grader.add(number, one.where, one.draft.get("input"), tools.as_in_the_suite(one.attempt))
            if number % _PROGRESS_EVERY == 0:
                update(
                    sources.files_done, len(sources.files), f"{number:,} transcripts, {tally.never_ship:,} never-ship"
                )
        yield from grader.finish()


def _learn_from_runs(session: Session, tools: PrefixedTools, coverage: SetCoverage, layers: Layers) -> bool:
    """Whether a run shows what the set does: the latest that was full, or else the baseline."""
    with open_ledger(session.suite) as ledger:
        full = [run for run in ledger.runs() if run.outcome and (run.was_whole or run.kind == "import")]
        runs = [ledger.find(run.id) for run in full[-1:]]
        runs = runs or [restore_baseline(ledger.record, ledger.store, one) for one in baselines_in_force(ledger.record)]
        for trial in (trial for run in runs for trial in ledger.store.trials(run, session.suite.by_id)):
            layers.add(trial.attempt)
            coverage.add(trial.attempt, [tools.name_of(name) for name in layers.of_the_model(trial.attempt)])
        return bool(runs)


def _doubts(session: Session, case: Case, sources: Sources, tally: ScanTally, *, is_judged: bool) -> Iterator[str]:
    applied = case if is_judged else replace(case, criteria=(), never=_without_criteria(case))
    if not checks_something(applied):
        yield "Nothing was checked: the suite has no rule without a `where`, and no claim. Add a rule with a `never`."
    elif not applied.critical:
        yield "No never-ship failure could have been found. Add a rule with a `never` and no `where`."
    if sources.unread:
        unread = count(sources.unread, "line or file", "lines or files")
        yield f"{unread} could not be read. {' '.join(sources.mistakes)}"
    if sources.skipped:
        yield f"In a folder, {some(sources.skipped)} had no known ending. Name the files to scan, or use a glob."
    if tally.unchecked:
        yield f"On {count(tally.unchecked, 'transcript')}, a rule could not be evaluated. The causes say why."
    if is_judged and case.criteria and (doubts := stored_proof(session.suite, session.record).doubts):
        yield f"The judge is not proven: {doubts[0]}. Use `truebar calibrate`."


def _without_criteria(case: Case) -> tuple[Never, ...]:
    return tuple(never for never in case.never if replace(never, criteria=()) != Never())


def _notes(
    case: Case, sources: Sources, tally: ScanTally, renamed: list[tuple[str, str]], *, has_run: bool
) -> Iterator[str]:
    if case.is_judged and tally.judged < tally.transcripts:
        yield f"The judge read {tally.judged:,} of them. The rest were held to the other rules alone."
    if sources.omitted:
        yield f"Not read: {clip(', '.join(sorted(sources.omitted)), 400)}."
    if renamed:
        yield f"Read {some(f'{name} as {known}' for name, known in renamed)}."
    if not has_run:
        yield "There is no full run or baseline, so only what the cases expect counts as covered."
