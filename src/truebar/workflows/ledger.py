"""Every run that this machine can know of: those in its store, and those in the shared history."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from truebar.errors import Problems, TruebarError, suggest
from truebar.files.text import display_path
from truebar.gate.tally import Tally
from truebar.reporting.progress import show_note
from truebar.store.history import ALERTS, RUNS, SCORES, History, HistoryError
from truebar.store.opening import open_store
from truebar.store.receipts import expected_files, give_up, note_seen
from truebar.store.record import RecordFolder, check_format, versioned
from truebar.store.runs import RunStore
from truebar.suite.model import Suite
from truebar.suite.reading import read_config, suite_file
from truebar.types import Reason, ReasonCode, Run, Scores, StrPath
from truebar.values import digest
from truebar.wording import count, quoted, some

_GZIP = zlib.MAX_WBITS | 16
_ENDINGS = {ALERTS: ".json.gz", SCORES: ".json.gz", RUNS: ".jsonl.gz"}
_PRUNED = "pruned/"
_RUNS_IN_A_RECEIPT = 20
_TIME_IN_AN_ID = len("20270102-060815")
_MOST_LOOKED_AT, _READ_AT_ONCE = 500, 10


T = TypeVar("T")


class _RunOnly(msgspec.Struct):
    run: Run


class PackedScores(NamedTuple):
    """A run whose results are not decoded until they are asked for, since a list needs none of them."""

    run: Run
    name: str
    content: bytes

    @classmethod
    def of(cls, name: str, content: bytes, kind: type[_RunOnly | Scores] = _RunOnly) -> "PackedScores":
        return cls(_decoded(name, content, kind).run, name, content)

    def unpacked(self) -> Scores:
        return _decoded(self.name, self.content, Scores)


class Ledger:
    """`holds` gets a reason as soon as the history turns out to be out of reach, or to have lost something."""

    def __init__(self, store: RunStore, history: str) -> None:
        self.store, self.record = store, RecordFolder(store.suite_folder)
        self.holds: list[Reason] = []
        self._history = History(history, store.suite_folder) if history else None
        self._mark = f"reached/{digest(history)}"
        self._latest_here: Run | None = None

    @cached_property
    def alerts(self) -> list[Run]:
        """The history's runs that have a failure which stays, or have cleared one."""
        return [scores.run for scores in self._fetched(ALERTS)]

    @cached_property
    def shared(self) -> list[Scores]:
        """The history's runs, with their results."""
        return [one.unpacked() for one in self.listed]

    @cached_property
    def listed(self) -> list[PackedScores]:
        """The history's runs."""
        return self._fetched(SCORES)

    def latest_shared(self, most: int) -> list[PackedScores]:
        return self._fetched(SCORES, most)

    def latest_pruned(self, most: int) -> list[PackedScores]:
        return [PackedScores.of(*file) for file in sorted(self.store.from_history(_PRUNED).items())[-most:]]

    @cached_property
    def pruned(self) -> list[Scores]:
        """The results of the runs whose trials have left the store."""
        return [_decoded(*file, Scores) for file in sorted(self.store.from_history(_PRUNED).items())]

    def remove(self, runs: list[Run], results: Iterable[Scores]) -> None:
        """Take runs out of the store. The `results` stay, and go in first so that a kill cannot lose them."""
        from truebar.store.archives import packed

        numbered = enumerate(results, len(self.store.from_history(_PRUNED)))
        self.store.keep_from_history({f"{_PRUNED}{n:08d}": packed([versioned(one)]) for n, one in numbered})
        self.store.remove(runs)

    @cached_property
    def lost(self) -> set[str]:
        """The files that the record has seen in the history, and that are not there. Of one out of reach, none."""
        expected = expected_files(self.record)
        with self._reaching():
            return expected and expected - {*self._names(ALERTS), *self._names(SCORES)}
        return set()

    def accept_loss(self) -> None:
        """Only a review may."""
        if self.lost:
            give_up(self.record, self.lost)
            self.lost, self.holds = set(), []

    def keep_receipt(self) -> None:
        """Note in the record every failure that the history has, and its latest runs."""
        if self.lost:  # this may be some other history
            return
        with self._reaching():
            note_seen(self.record, [*self._names(ALERTS), *sorted(self._names(SCORES))[-_RUNS_IN_A_RECEIPT:]])

    def runs(self) -> list[Run]:
        """Every listed run, the oldest first."""
        local = self.store.runs()
        known = {run.id for run in local}
        others = [scores.run for scores in self.listed if scores.run.id not in known]
        return sorted([*others, *local], key=lambda run: run.started) if others else local

    def find(self, name: str | None = None) -> Run:
        """The run with this id, the latest with this name, or the one whose id starts or ends so.

        By default the latest made here, if there is one. `notes_on_latest` then tells of any newer one.
        """
        if not isinstance(name, str | None):
            raise TruebarError(
                f"A run is named by its id, such as `report.run.id`, and not by a {type(name).__name__}."
            )
        if name and (exact := self.store.get(name)):
            return exact
        if name in (None, "latest") and (local := self.store.runs()):
            self._latest_here = local[-1]
            return local[-1]
        runs = self.runs()
        if named := [run for run in runs if name and run.name == name]:
            return self._here(named[-1])
        found = [run for run in runs if name and (run.id.startswith(name) or run.id.endswith(name))]
        if len(found) > 1:
            raise TruebarError(
                f"`{name}` fits {len(found)} runs. Give more of the id; `truebar report --list` has them."
            )
        if found or (runs and name in (None, "latest")):
            return self._here((found or runs)[-1])
        if self.holds:
            raise TruebarError(self.holds[0].message)
        if not runs:
            place = display_path(self.store.path.parent)
            raise TruebarError(f"There is no run in {place}/ yet. Start one with `truebar run`, or give --suite.")
        known = dict.fromkeys(word for run in reversed(runs) for word in (run.name, run.id) if word)
        raise TruebarError(f"There is no run `{name}`. {suggest(str(name), list(known))}")

    def notes_on_latest(self, *command: str) -> list[str]:
        """What to say, once, if this machine's latest run was taken for the latest and the history has a newer one.

        `command` is one more that the reader may want to give that run to.
        """
        taken, self._latest_here = self._latest_here, None
        if taken is None or self._history is None:
            return []
        newer = None
        try:
            # A history that was out of reach a moment ago is not waited for again.
            problem = "It could not be read." if self.holds else ""
            newer = None if self.holds else self._full_run_after(taken)
        except TruebarError as error:
            problem = str(error)
        start = f"Run {taken.id} is the latest made here"
        if newer is None or newer.outcome is None:
            return [f"{start}, and the history may have a newer run. {problem}"] if problem else []
        place = display_path(self.store.suite_folder)
        ending = newer.id if place == "." else f"{newer.id} --suite {quoted(place)}"
        about = ", ".join(filter(None, (newer.outcome.decision.verdict.upper(), newer.branch, newer.by)))
        more = f", and `truebar {' '.join(command)} {ending}` compares it" if command else ""
        return [f"{start}, but the history has a newer full run ({about}). `truebar report {ending}` shows it{more}."]

    def _full_run_after(self, taken: Run) -> Run | None:
        """An id starts with its time, so the names tell which few files to read. Mostly that is none."""
        from truebar.gate.pooling import is_full_and_fresh

        assert self._history
        since, own = f"{SCORES}{taken.origin[:_TIME_IN_AN_ID]}", f"{SCORES}{taken.id}."
        names = sorted((one for one in self._names(SCORES) if one > since and not one.startswith(own)), reverse=True)
        for start in range(0, min(len(names), _MOST_LOOKED_AT), _READ_AT_ONCE):
            batch = names[start : start + _READ_AT_ONCE]
            kept = {name: content for name in batch for content in self.store.from_history(name).values()}
            fetched = self._history.read([name for name in batch if name not in kept])
            runs = [PackedScores.of(*file).run for file in kept.items()]
            runs += [PackedScores.of(name, content, Scores).run for name, content in fetched.items()]
            if fetched:
                self.store.keep_from_history(fetched)
            later = [run for run in runs if run.clock > taken.clock and run.origin != taken.origin]
            if full := list(filter(is_full_and_fresh, later)):
                return max(full, key=lambda run: (run.clock, run.started))
        return None

    def _here(self, run: Run) -> Run:
        if known := self.store.get(run.id):
            return known
        from truebar.store.archives import restore_packed

        assert self._history
        name = _name(RUNS, run)
        return restore_packed(self.store, self._history.read([name])[name], f"{name} in the history")

    def share(self, run: Run, tally: Tally, *, whole: bool = True) -> None:
        """Write a run that has ended to the history; without `whole`, only what stays of it."""
        if self._history is None or self._lacks_runs():  # what went to the wrong place would be lost too
            return
        from truebar.gate.pooling import scores_of
        from truebar.store.archives import archive_lines, packed

        shared = replace(run, shared=tally.attempts)
        with self._reaching():
            self._names(ALERTS)
            # What tells against an agent goes first, and what lists the run goes last.
            for one in [shared, *self._left_unshared(run)]:
                if one.failures or one.cleared:
                    self._history.write(_name(ALERTS, one), packed([versioned(Scores(replace(one, notices=())))]))
            if whole:
                self._history.write(_name(RUNS, shared), packed(archive_lines(self.store, shared)))
                scores = scores_of(replace(shared, notices=()), tally)
                self._history.write(_name(SCORES, shared), packed([versioned(scores)]))
                run.shared = shared.shared
                self.store.save(run)
            self.store.keep_from_history({self._mark: b""})

    def _left_unshared(self, run: Run) -> list[Run]:
        """Runs that were killed, or that ended while the history was out of reach."""
        known = {(one.id, len(one.failures)) for one in self.alerts}
        unshared = (one for one in self.store.runs() if one.shared is None and one.id != run.id)
        return [one for one in unshared if (one.id, len(one.failures)) not in known]

    def _names(self, kind: str) -> list[str]:
        if self._history is None:
            return []
        return self._history.names(kind, must_exist=bool(self.store.from_history(self._mark)))

    def _lacks_runs(self) -> bool:
        if not (self._history and self.lost):
            return False
        seen = f"The history at {self._history.place} lacks {runs_named(self.lost)} that record/ has seen there."
        step = "Mount it, or mend `history:`. If it is gone for good, have that reviewed with `truebar amend`."
        self.holds[:] = [Reason(ReasonCode.MISSING_RECORD, seen, step)]
        return True

    def _fetched(self, kind: str, most: int = 0) -> list[PackedScores]:
        """Of a run that was resumed, the latest. What has once been read stays known, even if it goes from there."""
        kept = self.store.from_history(kind)
        found = {name: PackedScores.of(name, kept[name]) for name in sorted(kept)[-most:]}
        self._lacks_runs()
        with self._reaching():
            if self._history and (new := [name for name in sorted(self._names(kind))[-most:] if name not in kept]):
                fetched = self._history.read(new)
                found |= {name: PackedScores.of(name, content, Scores) for name, content in fetched.items()}
                self.store.keep_from_history(fetched | {self._mark: b""})
        return list({found[name].run.id: found[name] for name in sorted(found)}.values())

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except HistoryError as error:
            step = "It may hold failures of this agent. Mend the address or the access, and try again."
            self.holds[:] = [Reason(ReasonCode.MISSING_RECORD, str(error), step)]


def _name(kind: str, run: Run) -> str:
    return f"{kind}{run.id}.{max(run.shared or 0, len(run.failures)):08d}{_ENDINGS[kind]}"


def runs_named(files: Iterable[str]) -> str:
    """For a message: the runs that these files of the history are of."""
    runs = sorted({name.partition("/")[2].partition(".")[0] for name in files})
    return f"{count(len(runs), 'run')} ({some(runs, 2)})"


def _decoded(name: str, content: bytes, kind: type[T]) -> T:
    try:
        check_format(text := zlib.decompress(content, _GZIP), f"{name} in the history")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, zlib.error) as error:
        raise HistoryError(f"{name} in the history is damaged ({error}).") from None


@contextmanager
def open_ledger(suite: StrPath | Suite, *, create: bool = False) -> Iterator[Ledger]:
    """Given only a place, it works even where the suite can no longer be read."""
    if isinstance(suite, Suite):
        folder, history = suite.folder, suite.config.history
    else:
        folder, history = suite_file(suite).parent, ""
        with suppress(TruebarError):
            history = read_config(suite, Problems())[0].history
    with open_store(folder, create=create or bool(history and os.access(folder, os.W_OK))) as store:
        ledger = Ledger(store, history)
        try:
            yield ledger
        except TruebarError as error:
            error.args = ("\n".join([str(error), *ledger.notes_on_latest()]),)
            raise
        for note in ledger.notes_on_latest():  # the command's result has no place for it
            show_note(note)
