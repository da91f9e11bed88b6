"""Reading recorded trials in any format, and drafting a suite from them."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from truebar import limits
from truebar.errors import Problems, TruebarError, suggest
from truebar.files.text import display_path
from truebar.importers import exchanges, inspect_logs, native, otel, tau, tau2
from truebar.importers.base import ImportedTrial
from truebar.suite.cases import id_from_content
from truebar.suite.schema import DRAFT
from truebar.types import Attempt, Case
from truebar.values import as_text, digest, fold


class TrialFormat(NamedTuple):
    """One that `names_tasks` has ids of its own, which another of its files may give to other tasks."""

    read: Callable[[Path, Problems], Iterator[ImportedTrial]]
    read_only: tuple[str, ...] = ()
    names_tasks: bool = False


FORMATS = {
    "truebar": TrialFormat(native.read),
    "tau-bench": TrialFormat(tau.read, tau.READ_ONLY, names_tasks=True),
    "tau2": TrialFormat(tau2.read, tau.READ_ONLY, names_tasks=True),
    "inspect": TrialFormat(inspect_logs.read, names_tasks=True),
    "otel": TrialFormat(otel.read),
    "openai": TrialFormat(exchanges.read),
    "anthropic": TrialFormat(exchanges.read),
}


def format_named(name: str) -> TrialFormat:
    if name not in FORMATS:
        raise TruebarError(f"There is no format `{name}`. {suggest(name, FORMATS)}")
    return FORMATS[name]


_read_attempt = msgspec.json.Decoder(Attempt).decode
_ON_DISK = Attempt("")
_NO_DRAFT: dict[str, Any] = {}
_NOTHING_UNREAD: set[str] = set()


class Spool:
    """A file's trials, checked. Their attempts wait on disk, so that memory does not grow with the transcripts."""

    def __init__(self, path: Path, format_name: str, scratch: IO[bytes]) -> None:
        self.format, self._scratch = format_named(format_name), scratch
        self.source = f"imported from {format_name}"
        self.trials: list[ImportedTrial] = []
        self.tools: set[str] = set()
        self.unread: set[str] = set()
        self.has_verdicts = False
        self._drafted: set[str] = set()
        self._content, problems = sha256(), Problems()
        try:
            for trial in self.format.read(path, problems):
                self._add(trial, problems)
                if len(problems) > 100:
                    break
            problems.raise_any()
        except TruebarError as error:
            if format_name != "truebar" or self.trials:
                raise
            hint = "If another tool wrote this file, name it with --format. For cases alone, see `truebar convert`."
            raise TruebarError(f"{error}\n{hint}") from None
        if not any(trial.attempt for trial in self.trials):
            raise TruebarError(f"{display_path(path)}: the file holds no trial. Check the export and --format.")
        self.fingerprint = self._content.hexdigest()[:16]

    def _add(self, trial: ImportedTrial, problems: Problems) -> None:
        self.unread |= trial.unread
        trial.unread = _NOTHING_UNREAD
        if trial.is_only_an_omission:
            return
        if type(trial.number) is not int or not 0 <= trial.number <= limits.TRIALS_PER_CASE:
            problems.add(trial.where, f"trials are numbered from 1 to {limits.TRIALS_PER_CASE:,}.")
        if attempt := trial.attempt:
            try:  # what a file gave as a number or as text must be one, or the run could not be read back
                _read_attempt(line := msgspec.json.encode(attempt))
            except (msgspec.ValidationError, UnicodeEncodeError) as error:
                problems.add(trial.where, f"a value has the wrong type: {error}.")
                return
            self._scratch.write(line + b"\n")
            self._content.update(line)
            self.tools.update(call.tool for call in attempt.calls or ())
            self.has_verdicts |= attempt.recorded is not None
            trial.attempt = _ON_DISK
        if trial.case and self.format.names_tasks and trial.draft.get("input"):
            trial.task_fingerprint = digest([trial.draft["input"], trial.draft.get("context")])
        if trial.case in self._drafted:
            trial.draft = _NO_DRAFT
        elif trial.case and trial.draft.get("input") is not None:
            self._drafted.add(trial.case)
        self.trials.append(trial)

    def attempts(self) -> Iterator[tuple[ImportedTrial, Attempt]]:
        self._scratch.seek(0)
        return ((trial, _read_attempt(self._scratch.readline())) for trial in self.trials if trial.attempt)


def assign_cases(trials: list[ImportedTrial], cases: Iterable[Case] | None, case: str) -> None:
    """Give each trial a case and a number. One that names no case goes to `case`, or to the case with its input."""
    by_input: dict[str, list[str]] = {}
    for known in cases or ():
        same_input = by_input.setdefault(fold(as_text(known.input)), [])
        if not (known.regression and same_input):  # an incident follows the case that it was made from
            same_input.append(known.id)
    problems, numbers = Problems(), Counter[str]()
    for trial in trials:
        trial.case = trial.case or case
        if not trial.case:
            given = trial.draft.get("input")
            fitting = [id_from_content(given)] if cases is None else by_input.get(fold(as_text(given)), [])
            trial.case = fitting[0] if len(fitting) == 1 else ""
        if not trial.case:
            problems.add(
                trial.where, f"it names no case, and {len(fitting)} cases have its input. Name one with --case."
            )
        numbers[trial.case] = max(numbers[trial.case], trial.number if trial.attempt else 0)
    seen: dict[tuple[str, int], ImportedTrial] = {}
    for trial in (trial for trial in trials if trial.attempt and trial.case):
        if not trial.number:
            trial.number = numbers[trial.case] = numbers[trial.case] + 1
        if (first := seen.setdefault((trial.case, trial.number), trial)) is not trial:
            problems.add(trial.where, f"trial {trial.number} of `{trial.case}` is also at {first.where}. Keep one.")
    problems.raise_any()


def draft_suite(spool: Spool, keep_verdicts: bool) -> tuple[dict[str, Any], list[Any]]:
    """The settings and the cases of a suite for these trials, and for those that the file planned but lacks."""
    cases: dict[str, dict[str, Any]] = {}
    for trial in spool.trials:
        known = cases.setdefault(trial.case, {"id": trial.case, "input": None})
        known |= {key: value for key, value in trial.draft.items() if known.get(key) is None and value is not None}
    for case in cases.values():
        if not (keep_verdicts or "expect" in case) and spool.has_verdicts:
            raise TruebarError(
                f"There is no suite here, and the file does not say what `{case['id']}` should do. "
                "Add --keep-verdicts to count the file's own verdicts, or import into a suite with --suite."
            )
        case |= {"source": spool.source} if spool.format.names_tasks else {}
        case["expect"] = {"recorded": True} if keep_verdicts else case.get("expect", DRAFT)
    settings: dict[str, Any] = {"cases": "cases.yaml", "trials": max(trial.number for trial in spool.trials)}
    if patterns := spool.format.read_only:  # the names are spelt out for the reader, and the patterns cover later files
        seen = {tool for pattern in patterns for tool in fnmatch.filter(spool.tools, pattern)}
        settings["read_only"] = sorted(seen | set(patterns))
    return settings, list(cases.values())
