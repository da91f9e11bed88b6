"""What a table adds to the labels on record. Tables are read again, edited and copied, and none may lose a label."""

from collections.abc import Iterable

from msgspec.structs import replace

from truebar.errors import Problems
from truebar.judge.labels import LabelRow
from truebar.judge.outputs import output_key, voice_of
from truebar.types import Call, JudgeInput, Label
from truebar.values import digest, fold

_OF_THE_CASE = ("context", "reference", "rationale", "meets")


def variant_of(calls: tuple[Call, ...] | None, policy: str) -> str:
    """The same words are another output after other calls, or under another policy."""
    if calls is None and not policy:
        return ""
    made = calls and [[call.tool, call.args, call.took_effect, call.result, call.error] for call in calls]
    return digest([made, policy])


def _words(label: Label) -> tuple[str, int, str]:
    return label.case, label.trial, digest(label.judge_input.output)


def _fits(old: JudgeInput, calls: tuple[Call, ...] | None, policy: str, *, or_lacks: bool = False) -> bool:
    """Whether it has the calls and the policy that a row gives."""
    has_calls = calls is None or variant_of(old.calls, "") == variant_of(calls, "")
    has_policy = not policy or old.instructions == (policy,)
    if or_lacks:
        return (has_calls or old.calls is None) and (has_policy or not (old.instructions or old.retrieved))
    return has_calls and has_policy


def _filled_in(old: JudgeInput, today: JudgeInput) -> JudgeInput:
    """Evidence is only added to, or a later run's prompt would erase a miss."""
    given = old if old.instructions or old.retrieved else today
    done = today if old.calls is None else old
    return replace(
        today,
        instructions=given.instructions,
        retrieved=given.retrieved,
        calls=done.calls,
        messages=done.messages or old.messages,
        **{part: getattr(old, part) for part in _OF_THE_CASE if getattr(old, part)},
    )


class TableChanges:
    """Give it each row, and then take the `new_labels`. `notes` are about the rows that were left out."""

    def __init__(self, on_record: Iterable[Label], rows: Iterable[LabelRow], *, relabelled: bool) -> None:
        self.notes: list[str] = []
        self.problems, self._relabelled = Problems(), relabelled
        self._changed: list[tuple[Label | None, Label]] = []
        self._repeated: list[tuple[Label, Label]] = []
        self._rows: dict[tuple[str, str, str], LabelRow] = {}
        self._outputs: dict[tuple[str, int, str], dict[str, list[Label]]] = {}
        self._in_table: dict[tuple[str, str], set[str]] = {}
        for label in on_record:
            if not (label.draw or label.settles):
                self._outputs.setdefault(_words(label), {}).setdefault(output_key(label), []).append(label)
        for row in rows:
            self._in_table.setdefault((row.case, digest(row.output)), set()).add(variant_of(row.calls, row.policy))

    def add(self, row: LabelRow, label: Label) -> None:
        history = self._output_of(row, label)
        if history:
            old, today = history[-1].judge_input, label.judge_input
            if self._relabelled:  # the raters have read today's case
                old = replace(old, **{part: getattr(today, part) for part in _OF_THE_CASE})
            label.variant, label.judge_input = history[-1].variant, _filled_in(old, today)
        self._compare(row, label, _by_its_rater(history, label))

    def withdraw(self, row: LabelRow, label: Label) -> None:
        """It needs nothing of the suite, where the case or the criterion may have changed or gone."""
        outputs = self._outputs.get(_words(label), {}).values()
        fitting = [history for history in outputs if _fits(history[-1].judge_input, row.calls, row.policy)]
        found = [history for history in fitting if _by_its_rater(history, label)]
        found = [history for history in found if history[-1].variant == label.variant] or found
        found = [history for history in found if any(one.table == label.table for one in history)] or found
        if not found:
            self.notes.append(
                f"{row.where}: no table has given this label by {row.rater}, so nothing is withdrawn. "
                "Repeat its case, output, criterion and trial. A spot-check's label is withdrawn there, with `skip`."
            )
        elif len({history[-1].variant for history in found}) > 1:
            self.problems.add(row.where, f"{row.rater} labelled several outputs with these words. Give its `calls`.")
            return
        for history in found:
            own, last = _by_its_rater(history, label), history[-1]
            about = replace(label, criterion=own[-1].criterion, variant=last.variant, judge_input=last.judge_input)
            self._compare(row, about, own)

    def new_labels(self) -> list[Label]:
        # Raters who changed their minds have read today's rubric, also where they agree with themselves.
        changed_minds = any(old and old.verdict != label.verdict for old, label in self._changed)
        if self._relabelled or changed_minds:
            again = [label for old, label in self._repeated if old.rubric != label.rubric]
            return [label for _, label in self._changed] + again
        return [
            replace(label, rubric=old.rubric) if old and old.said == label.said else label
            for old, label in self._changed
        ]

    def _output_of(self, row: LabelRow, label: Label) -> list[Label]:
        """The labels so far of the output that the row is about."""
        outputs, asked = self._outputs.get(_words(label), {}).values(), digest(label.judge_input.input)
        is_one_of_several = len(self._in_table[row.case, digest(row.output)]) > 1
        best: tuple[tuple[bool, ...], list[Label]] = ((False,) * 4, [])
        for history in (one for one in outputs if digest(one[-1].judge_input.input) == asked):
            last, calls = history[-1], label.judge_input.calls
            same = [one for one in _by_its_rater(history, label) if one.said == label.said]
            signs = (
                # Since this table named the trial, a later run may have given its number to another.
                row.trial > 0 and row.calls is None and any(one.table == label.table for one in same),
                last.variant == label.variant,
                bool(label.variant or not is_one_of_several) and _fits(last.judge_input, calls, row.policy),
                bool(same) and not is_one_of_several and _fits(last.judge_input, calls, row.policy, or_lacks=True),
            )
            if any(signs) and signs >= best[0]:
                best = signs, history
        return best[1]

    def _compare(self, row: LabelRow, label: Label, own: list[Label]) -> None:
        """`own` is all that this rater has said of it."""
        first = self._rows.setdefault((output_key(label), fold(label.rater), label.criterion), row)
        if (first.passed, first.never_ship, first.withdrawn) != (row.passed, row.never_ship, row.withdrawn):
            self.problems.add(row.where, f"{first.where} labels this output otherwise. Keep one, or name each `rater`.")
        old = own[-1] if own else None
        if old and not label.never_ship:
            label.run = old.run  # so that it takes back a never-ship label on that run's trial
        if old and (old.said, old.note, old.judge_input) == (label.said, label.note, label.judge_input):
            self._repeated.append((old, label))
        elif not self._is_outdated(row, label, own):
            self._changed.append((old, label))

    def _is_outdated(self, row: LabelRow, label: Label, own: list[Label]) -> bool:
        """Whether the row repeats a label that its rater has changed in another table."""
        gave_it = {one.table for one in own if one.said == label.said}
        if not gave_it or self._relabelled or own[-1].said == label.said or own[-1].table == label.table:
            return False
        since = f"{row.rater} has since changed this label to {own[-1].said}"
        if label.table in gave_it:
            self.notes.append(f"{row.where}: {since}, so the row is left out. To go back to it, use --relabelled.")
        else:
            self.problems.add(row.where, f"{since}. Update the row, or go back to it with --relabelled.")
        return True


def _by_its_rater(history: list[Label], label: Label) -> list[Label]:
    return [one for one in history if (voice_of(one), fold(one.criterion)) == (voice_of(label), fold(label.criterion))]
