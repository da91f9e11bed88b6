"""One rater's work on one sample. Nothing here reveals a verdict, the judge's or another rater's, before the end."""

from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from truebar.errors import TruebarError
from truebar.judge.agreement import agreement_of, ratings_of, splits_in
from truebar.judge.outputs import labelled_outputs
from truebar.labelling.spot_checks import SpotCheck, SpotCheckItem
from truebar.media import Image, without_images
from truebar.reporting.results.calibration import LabelResult, RaterSplit, rubric_agreements
from truebar.reporting.screen import visible
from truebar.reporting.transcripts import story
from truebar.store.runs import now
from truebar.types import Attempt, JudgeInput, Label
from truebar.values import as_data, as_text, fold

_UNCUT = 10**9


class Rating(Struct, forbid_unknown_fields=True):
    """A rater's verdict on one criterion of the item with this number, from 1. A `withdrawn` one takes theirs back."""

    item: int
    criterion: str
    passed: bool
    never_ship: bool = False
    note: str = ""
    withdrawn: bool = False


def events_of(item: SpotCheckItem, images: list[Image]) -> list[tuple[str, str]]:
    """All that the judge is shown. Its images join the list."""
    judge_input = msgspec.convert(without_images(as_data(item.judge_input), images), JudgeInput)
    given = {
        "instructions": "\n\n".join(judge_input.instructions),
        "input": judge_input.input,
        "context": judge_input.context,
        "retrieved": "\n\n".join(judge_input.retrieved),
        "reference": judge_input.reference,
        "reason": judge_input.rationale,
        "requirements": judge_input.meets,
    }
    events = [(label, as_text(part)) for label, part in given.items() if part not in (None, "")]
    events += story(Attempt("", calls=judge_input.calls, messages=judge_input.messages), _UNCUT)
    output = judge_input.output
    lines = (
        [f"{key}: {as_text(value)}" for key, value in output.items()] if isinstance(output, dict) else [as_text(output)]
    )
    return [(label, visible(text, keep="\n\t")) for label, text in [*events, ("output", "\n".join(lines))]]


def _about(label: Label) -> tuple[str, int, str]:
    return label.case, label.trial, label.criterion


class LabelSession:
    """`rubric` is the wording that the rater reads. What they said under another one does not show."""

    def __init__(
        self,
        spot_check: SpotCheck,
        rater: str,
        rubric: str,
        read: Callable[[], list[Label]],
        save: Callable[[list[Label]], None],
    ) -> None:
        self.spot_check, self.rater, self.rubric, self._read, self._save = spot_check, rater, rubric, read, save

    def _labels(self) -> list[Label]:
        return [label for label in self._read() if label.draw and label.draw.seed == self.spot_check.id]

    def ratings(self) -> list[dict[str, Rating]]:
        """This rater's marks so far, by item and criterion."""
        numbers = {(item.case, item.trial): number for number, item in enumerate(self.spot_check.items, 1)}
        found: list[dict[str, Rating]] = [{} for _ in numbers]
        for label in self._labels():
            if self._is_the_raters(label) and label.rubric == self.rubric:
                number = numbers[label.case, label.trial]
                rating = Rating(number, label.criterion, label.passed, label.never_ship, label.note, label.withdrawn)
                found[number - 1][label.criterion] = rating
        return found

    def left(self) -> int:
        return len(self.unfinished())

    def add(self, ratings: list[Rating]) -> None:
        self._save([self._label(rating) for rating in ratings])

    def add_sheet(self, ratings: list[Rating], sheet: str, rubric: str) -> list[str]:
        """`rubric` is the one that the sheet was written under. Returns a note for each row that is left out.

        An old sheet must not undo what its rater has corrected somewhere else.
        """
        own = [label for label in self._labels() if self._is_the_raters(label)]
        labels, notes = [], []
        for rating in ratings:
            label = replace(self._label(rating), table=sheet)
            earlier = [one for one in own if _about(one) == _about(label)]
            is_repeated = any((one.rubric, one.said) == (rubric, label.said) for one in earlier)
            if is_repeated and earlier[-1].said != label.said and earlier[-1].table != sheet:
                since = f"{self.rater} has since changed item {rating.item}, {rating.criterion}, to {earlier[-1].said}"
                notes.append(f"{since}, so that row is left out. To go back, change it in `truebar label`.")
            else:
                labels.append(label)
        self._save(labels)
        return notes

    def _is_the_raters(self, label: Label) -> bool:
        return fold(label.rater) == fold(self.rater) and not label.settles

    def _label(self, rating: Rating) -> Label:
        if not 1 <= rating.item <= len(self.spot_check.items):
            raise TruebarError(f"sample {self.spot_check.id} has no item {rating.item}.")
        item = self.spot_check.items[rating.item - 1]
        if rating.criterion not in item.questions or (rating.never_ship and (rating.passed or rating.withdrawn)):
            raise TruebarError(f"item {rating.item} takes pass, fail or never-ship on {', '.join(item.questions)}.")
        details = rating.criterion, rating.never_ship, item.trial, rating.note, self.rubric, now(), item.draw
        return Label(item.case, item.judge_input, rating.passed, self.rater, *details, withdrawn=rating.withdrawn)

    def unfinished(self) -> list[SpotCheckItem]:
        """An output that the rater has skipped, by withdrawing, is finished."""
        pairs = zip(self.spot_check.items, self.ratings(), strict=True)
        return [item for item, ratings in pairs if not item.questions.keys() <= ratings.keys()]

    def result(self) -> LabelResult:
        left = self.left()
        items = [] if left else labelled_outputs(self._labels())
        return LabelResult(
            sample=self.spot_check.id,
            rater=self.rater,
            outputs=len(self.spot_check.items),
            left=left,
            agreement=agreement_of(ratings_of(items, self.rubric)),
            agreements=rubric_agreements(items, self.rubric),
            splits=[RaterSplit.of(split) for split in splits_in(items)],
        )
