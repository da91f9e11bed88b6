"""Keeping the labels that people tune a rubric on apart from those that prove it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from truebar.judge.outputs import OVERALL, LabelledOutput, labelled_outputs
from truebar.stats.judges import more_labels_needed
from truebar.types import Label, Tuning
from truebar.values import digest


def with_seals(new: list[Label], on_record: Iterable[Label], limit: float) -> list[Label]:
    """Half of the failing cases that are labelled for the first time are sealed, if that half could prove a judge."""
    known = {label.case for label in on_record}
    failing: dict[str, list[str]] = {}
    for item in labelled_outputs(label for label in new if label.case not in known):
        if failed := [label.criterion for label in item.labels if not (label.passed or label.never_ship)]:
            failing.setdefault(item.case, failed)
    if len(failing) < 2 * (more_labels_needed(0, 0, limit) or len(failing)):
        return new
    # In order of criterion, so that each gets its half.
    sealed = set(sorted(failing, key=lambda case: (min(failing[case]), digest(case)))[::2])
    return [replace(label, sealed=True) if label.case in sealed else label for label in new]


def with_misses(tuning: Tuning, items: list[LabelledOutput]) -> Tuning:
    """All open labels are spent with a miss. Those left would be the ones that the judge already gets right."""
    missed, sealed_misses = set[str](), 0
    for item in (item for item in items if item.answers):
        criteria = [name for name in item.disagreements() if not item.people_pass(name)]
        if item.is_sealed:
            sealed_misses += bool(criteria)
        elif criteria or item.never_ship_missed():
            missed.update(criteria or [OVERALL])
    outputs = {item.content_key for item in items if missed and not item.is_sealed}
    return replace(tuning, missed=tuple(sorted(missed)), outputs=tuple(sorted(outputs)), sealed_misses=sealed_misses)


def news_in(tuning: Tuning, earlier: Iterable[Tuning]) -> Tuning | None:
    """Less the outputs that this judge has spent already, or each new label would list them all again."""
    alike = [one for one in earlier if one.judge == tuning.judge and set(one.missed) >= set(tuning.missed)]
    outputs = set(tuning.outputs).difference(*(one.outputs for one in alike))
    if outputs or not any(one.sealed_misses or not tuning.sealed_misses for one in alike):
        return replace(tuning, outputs=tuple(sorted(outputs)))
    return None


def mark_spent(items: list[LabelledOutput], tunings: Iterable[Tuning], wordings: Mapping[str, str]) -> None:
    """An output is spent for each wording that was first tried after it was open beside a miss."""
    spent: dict[str, set[str]] = {}
    later = set(wordings)
    for tuning in tunings:
        later -= {name for name, wording in tuning.wordings.items() if wordings.get(name) == wording}
        # A miss on the whole output, or on a criterion that has gone, may have been pasted anywhere.
        is_anywhere = not set(tuning.missed) <= set(wordings)
        tuned = {name for name in later if is_anywhere or name in tuning.missed or name not in tuning.wordings}
        for output in tuning.outputs if tuned else ():
            spent.setdefault(output, set()).update(tuned)
    for item in items if spent else ():
        item.spent = frozenset(spent.get(item.content_key, ()))


def tries_at_the_labels(today: Tuning, tunings: Iterable[Tuning]) -> int:
    """Counting today's, the judges that were tried on labels that still count. Each is one more chance of luck."""

    def counts(one: Tuning) -> bool:
        differs_only_in_settings = one.model == today.model and one.wordings == today.wordings
        return bool(one.sealed_misses or (one.missed and differs_only_in_settings))

    return len({today.judge, *(one.judge for one in tunings if counts(one))})
