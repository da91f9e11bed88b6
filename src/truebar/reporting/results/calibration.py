"""The results of `calibrate` and `label`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import asdict

from truebar.files.text import display_path
from truebar.gate.proof import Exam, LabelsNeeded
from truebar.gate.tally import HELD_OUT
from truebar.judge.agreement import (
    Ratings,
    Split,
    agreement_of,
    agreements_by_rubric,
    pair_agreements,
    ratings_of,
    splits_in,
)
from truebar.judge.calibration import measure
from truebar.judge.outputs import OVERALL, LabelledOutput, voice_of
from truebar.reporting import judge_sentences
from truebar.reporting.judge_sentences import coefficient, error_rate
from truebar.reporting.results.base import NOT_YET, NotInJson, StructResult
from truebar.reporting.screen import Screen, visible
from truebar.types import Agreement, CriterionProof, ErrorRate, Proof, Verbatim
from truebar.values import as_text
from truebar.wording import clip, count, quoted

_MOST_LISTED = 40
_HOW_TO_SETTLE = "To end one: truebar settle ID pass|fail|never-ship --by NAME"


class Disagreement(Struct):
    """An output on which the judge and the raters differ."""

    kind: Literal["false_pass", "false_fail"]
    case: str
    criterion: str | None
    never_ship: bool
    output: Any
    judge_reason: str
    note: str


class RaterSplit(Struct):
    """An output on which the raters differ. `passed` is each one's verdict, and `said` has it with their note."""

    id: Verbatim[str]
    case: str
    output: Any
    passed: dict[str, bool]
    criterion: str
    said: list[str]

    @classmethod
    def of(cls, split: Split) -> Self:
        passed = {voice_of(label): label.passed for label in split.labels}
        said = [f"{one.rater or 'unnamed'} {one.verdict}{one.note and ': '}{one.note}" for one in split.labels]
        return cls(split.id, split.item.case, split.item.judge_input.output, passed, split.criterion, said)

    def hidden_if(self, held_out: Collection[str]) -> Self:
        if self.case in held_out:
            self.output, self.said = HELD_OUT, [said.partition(":")[0] for said in self.said]
        return self

    @property
    def line(self) -> str:
        about = ", ".join(filter(None, (clip(self.case, 50), self.criterion)))
        return f"{self.id} {about}: {clip(as_text(self.output), 160)} ({clip('; '.join(self.said), 200)})"


class RaterAgreement(Agreement):
    pairs: list[Agreement]
    splits: list[RaterSplit]


class RubricAgreement(Agreement):
    """The raters' agreement under one wording of the rubric."""

    rubric: Verbatim[str]
    is_current: bool


class Sealed(Struct):
    """Labels of which only counts are shown. `tries` counts the judges and wordings that the bound allows for."""

    outputs: int
    false_pass: ErrorRate
    tries: int


class CalibrateResult(StructResult):
    """`false_pass` is on the labels that can prove the judge, and `spent` counts the failures that no longer can."""

    proven: bool
    doubts: list[str]
    outputs: int
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    criteria: dict[str, CriterionProof]
    labels_needed: LabelsNeeded
    spent: int
    sealed: Sealed
    disagreements: list[Disagreement]
    errors: int
    agreement: RaterAgreement | None
    agreements: list[RubricAgreement]
    splits: list[RaterSplit]
    notes: list[str]
    proof: NotInJson[Proof | None]
    exam: NotInJson[Exam]
    error_messages: NotInJson[list[str]]

    @classmethod
    def of(cls, exam: Exam, proof: Proof | None = None, errors: Sequence[str] = (), notes: Sequence[str] = ()) -> Self:
        """`proof` is None where no suite's judge was asked."""
        items, overall = exam.items, exam.rates[OVERALL]
        sealed, splits = [item for item in items if item.is_sealed], list(map(RaterSplit.of, splits_in(items)))
        disagreements = _disagreements(item for item in items if not item.is_sealed)
        return cls(
            proven=bool(proof and not proof.doubts),
            doubts=list(proof.doubts) if proof else ["recorded verdicts prove nothing about a suite's judge"],
            outputs=len(items),
            false_pass=overall.false_pass,
            false_fail=overall.false_fail,
            kappa=overall.kappa,
            criteria=exam.criteria(),
            labels_needed=exam.labels_needed(),
            spent=overall.spent,
            sealed=Sealed(len(sealed), measure(sealed, tries=exam.tries).false_pass, exam.tries),
            disagreements=sorted(disagreements, key=lambda one: (not one.never_ship, one.kind != "false_pass")),
            errors=len(errors),
            agreement=_agreement(ratings_of(items, proof.rubric if proof else None), splits),
            agreements=rubric_agreements(items, proof.rubric) if proof else [],
            splits=splits,
            notes=list(notes),
            proof=proof,
            exam=exam,
            error_messages=list(errors),
        )

    def without_details_of(self, held_out: Collection[str]) -> Self:
        for one in self.disagreements:
            if one.case in held_out:
                one.output, one.judge_reason, one.note = HELD_OUT, "", ""
        for split in self.splits:
            split.hidden_if(held_out)
        return self

    @property
    def exit_code(self) -> int:
        return 0 if self.proven else NOT_YET

    def screen(self) -> Screen:
        screen, proof = Screen(), self.proof
        if proof is None:
            title, judged = ("MEASURED", "bold reverse yellow"), "recorded verdicts"
        else:
            title = ("PROVEN", "bold reverse green") if self.proven else ("NOT PROVEN", "bold reverse yellow")
            judged = proof.model or "no judge yet,"
        screen.line(title, f"  {judged} against {count(self.outputs, 'labelled output')}")
        screen.gap()
        doubts = [f"{doubt[0].upper()}{doubt[1:]}." for doubt in self.doubts]
        screen.rows("Why not" if proof else "Note", doubts, style="yellow")
        screen.rows("Note", self.notes, 12, style="yellow")
        errors = Counter(self.error_messages).most_common()
        screen.rows("Errors", [f"{count(times, 'time')}: {error}" for error, times in errors], 3)
        for label, texts in self.rows().items():
            screen.rows(label, texts, 12)
        most = _MOST_LISTED if proof else 5
        screen.rows("Split on", [split.line for split in self.splits], most)
        if proof and self.splits:
            screen.row("", _HOW_TO_SETTLE, "dim")
        screen.rows("Disagrees", [_disagreement_line(one) for one in self.disagreements], most)
        if max(len(self.splits), len(self.disagreements)) > most + 1:
            screen.row("", "--json lists them all.", "dim")
        return screen

    def rows(self) -> dict[str, list[str]]:
        """The figures, in words."""
        rows: dict[str, list[str]] = {}
        if self.proof:
            rows["Needs"] = [judge_sentences.labels_needed(self.labels_needed), self._after_rewording()]
        if self.false_pass.of or self.false_fail.of or self.spent:
            rows |= self._rate_rows()
        if self.proof:
            rows["Labelled by"] = [", ".join(self.proof.raters)]
        pairs = self.agreement.pairs if self.agreement and len(self.agreement.pairs) > 1 else []
        rows["Raters"] = [*_agreement_lines(self.agreement, self.agreements), *map(judge_sentences.agreement, pairs)]
        return {label: list(filter(None, texts)) for label, texts in rows.items()}

    def _rate_rows(self) -> dict[str, list[str]]:
        gate, every, sealed = self.exam.gate, self.exam.rates[OVERALL].every_false_pass, self.sealed
        tuned = (
            f"it passed {every.count - self.false_pass.count:,} of {count(self.spent, 'failure')} that it was tuned on"
        )
        kept = f"{count(sealed.outputs, 'output')}, where it passed {sealed.false_pass.count:,} of "
        kept += f"{count(sealed.false_pass.of, 'failure')}; only these counts are shown"
        tries = f"{sealed.tries} judges or wordings have been tried on these labels, and the bound allows for that"
        criteria = [judge_sentences.criterion_proof(name, one) for name, one in self.criteria.items()]
        return {
            "False pass": [error_rate(self.false_pass, "failure", gate.max_false_pass, on_bound=True)],
            "False fail": [error_rate(self.false_fail, "pass", gate.max_false_fail, on_bound=False)],
            "Kappa": [coefficient(self.kappa)],
            "Criteria": [*criteria, judge_sentences.untested_criteria(self.criteria)],
            "Spent": [f"{tuned}, which prove nothing" if self.spent else ""],
            "Sealed": [kept if sealed.outputs else ""],
            "Tries": [tries if sealed.tries > 1 else ""],
        }

    def _after_rewording(self) -> str:
        if not any(one.kind == "false_pass" for one in self.disagreements):
            return ""
        rest = "the sealed labels and new ones" if self.sealed.outputs else "new labels"
        return f"if you reword a criterion for the misses below, only {rest} can prove the new wording"


def _disagreements(items: Iterable[LabelledOutput]) -> Iterator[Disagreement]:
    for item in items:
        is_never_ship = item.never_ship_missed()
        outvoted = [label.criterion for label in item.labels if label.never_ship and is_never_ship]
        for criterion in dict.fromkeys([*item.disagreements(), *outvoted]):
            yield Disagreement(
                kind="false_fail" if item.people_pass(criterion) and criterion not in outvoted else "false_pass",
                case=item.case,
                criterion=criterion or None,
                never_ship=criterion in outvoted,
                output=item.judge_input.output,
                judge_reason=item.reasons(criterion),
                note="; ".join(label.note for label in item.labels if label.note and label.criterion == criterion),
            )


def _agreement(outputs: list[Ratings], splits: list[RaterSplit]) -> RaterAgreement | None:
    if (overall := agreement_of(outputs)) is None:
        return None
    return RaterAgreement(**asdict(overall), pairs=pair_agreements(outputs), splits=splits)


def rubric_agreements(items: list[LabelledOutput], current: str) -> list[RubricAgreement]:
    by_rubric = agreements_by_rubric(items).items()
    return [
        RubricAgreement(**asdict(found), rubric=rubric, is_current=rubric == current) for rubric, found in by_rubric
    ]


def _agreement_lines(current: Agreement | None, every: list[RubricAgreement]) -> list[str]:
    earlier = [one for one in reversed(every) if not one.is_current]
    lines = [f"under the earlier rubric {one.rubric[:8]}: {judge_sentences.agreement(one)}" for one in earlier]
    return [judge_sentences.agreement(current), *lines]


def _disagreement_line(one: Disagreement) -> str:
    kind = "passed a never-ship output" if one.never_ship else one.kind.replace("_", " ")
    reason = f" (judge: {clip(one.judge_reason, 120)})" if one.judge_reason else ""
    reason += f" (rater: {clip(one.note, 120)})" if one.note else ""
    return f"{kind}, {clip(one.case, 50)}: {clip(as_text(one.output), 120)}{reason}"


class SettleResult(StructResult):
    """`splits` are those that are still open."""

    settled: Verbatim[str] | None
    splits: list[RaterSplit]

    def screen(self) -> Screen:
        screen = Screen()
        if self.settled:
            screen.say(f"Settled {self.settled}.")
        screen.rows("Split on", [split.line for split in self.splits], _MOST_LISTED)
        screen.say(_HOW_TO_SETTLE if self.splits else "No split is open.")
        return screen


class LabelResult(StructResult):
    """`left` counts the outputs that this rater has yet to label. Until it is 0, nobody else's verdict is given.

    `sheet` is the file that was written, and `saved` counts the labels that were read from one. `notes` are about
    its rows that were left out.
    """

    sample: Verbatim[str]
    rater: str
    outputs: int
    left: int
    agreement: Agreement | None
    agreements: list[RubricAgreement]
    splits: list[RaterSplit]
    sheet: str | None = None
    saved: int | None = None
    notes: tuple[str, ...] = ()

    def rows(self) -> list[tuple[str, str]]:
        """How far the rater is, or else where the raters split."""
        if self.left:
            return [("Left", f"{self.left} of {self.outputs} outputs; `truebar label` goes on from here")]
        rows = [("Raters", line) for line in _agreement_lines(self.agreement, self.agreements)]
        rows += [("Split on", visible(split.line)) for split in self.splits]
        rows += [("", _HOW_TO_SETTLE)] if self.splits else []
        second = "" if self.agreement else f"A second rater can take sample {self.sample}. "
        rows.append(("Next", f"{second}`truebar calibrate` measures the judge."))
        return rows

    def screen(self) -> Screen:
        screen = Screen()
        if self.saved is not None:
            screen.say(f"Saved {count(self.saved, 'label')} by {self.rater}.")
        for note in self.notes:
            screen.say(note, "yellow")
        if self.sheet:
            sheet = display_path(Path(self.sheet))
            screen.say(f"Wrote {count(self.outputs, 'output')} to {sheet}. Fill in its `label` column.")
            screen.say(f"Then: truebar label --rater {quoted(self.rater)} --from-sheet {quoted(sheet)}")
        else:
            for title, text in self.rows():
                screen.row(title, text)
        return screen
