"""The results of `calibrate` and `label`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import asdict

from truebar.files.text import display_path
from truebar.gate.proof import LabelsNeeded, labels_needed
from truebar.gate.tally import HELD_OUT
from truebar.judge.calibration import OVERALL, LabelledOutput, agreement_of, measure, pair_agreements, under_rubric
from truebar.reporting import judge_sentences
from truebar.reporting.judge_sentences import both_rates, coefficient, error_rate
from truebar.reporting.results.base import NOT_YET, NotInJson, StructResult
from truebar.reporting.screen import Screen, visible
from truebar.types import Agreement, ErrorRate, Gate, Proof, Verbatim
from truebar.values import as_text
from truebar.wording import clip, count

_MOST_LISTED = 40


class CriterionRates(Struct):
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None


class Disagreement(Struct):
    """An output on which the judge and the raters differ."""

    kind: Literal["false_pass", "false_fail"]
    case: str
    criterion: str | None
    never_ship: bool
    output: Any
    judge_reason: str


class RaterSplit(Struct):
    """An output on which the raters differ. `passed` is each one's verdict."""

    case: str
    output: Any
    passed: dict[str, bool]
    criterion: str = ""

    @property
    def verdicts(self) -> str:
        return ", ".join(f"{rater} {'pass' if passed else 'fail'}" for rater, passed in self.passed.items())


def splits_on(item: LabelledOutput, criteria: Iterable[str]) -> Iterator[RaterSplit]:
    for criterion in criteria:
        verdicts = item.by_rater(criterion)
        if len(set(verdicts.values())) > 1:
            yield RaterSplit(item.case, item.judge_input.output, verdicts, criterion)


class RaterAgreement(Agreement):
    pairs: list[Agreement]
    splits: list[RaterSplit]


class CalibrateResult(StructResult):
    proven: bool
    doubts: list[str]
    outputs: int
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    criteria: dict[str, CriterionRates]
    labels_needed: LabelsNeeded
    disagreements: list[Disagreement]
    errors: int
    agreement: RaterAgreement | None
    proof: NotInJson[Proof | None]
    gate: NotInJson[Gate]
    error_messages: NotInJson[list[str]]

    @classmethod
    def of(
        cls, items: list[LabelledOutput], gate: Gate, proof: Proof | None = None, errors: Sequence[str] = ()
    ) -> Self:
        """`proof` is None where no suite's judge was asked."""
        overall = measure(items)
        criteria = sorted({criterion for item in items for _, criterion in item.labels if criterion})
        return cls(
            proven=bool(proof and not proof.doubts),
            doubts=list(proof.doubts) if proof else ["recorded verdicts prove nothing about a suite's judge"],
            outputs=len(items),
            false_pass=overall.false_pass,
            false_fail=overall.false_fail,
            kappa=overall.kappa,
            criteria={criterion: CriterionRates(*measure(items, criterion)[:3]) for criterion in criteria},
            labels_needed=labels_needed(overall, gate),
            disagreements=sorted(_disagreements(items), key=lambda one: (not one.never_ship, one.kind != "false_pass")),
            errors=len(errors),
            agreement=_agreement(under_rubric(proof.rubric, items) if proof else items),
            proof=proof,
            gate=gate,
            error_messages=list(errors),
        )

    def without_details_of(self, held_out: Collection[str]) -> Self:
        for one in self.disagreements:
            if one.case in held_out:
                one.output, one.judge_reason = HELD_OUT, ""
        for split in self.agreement.splits if self.agreement else ():
            if split.case in held_out:
                split.output = HELD_OUT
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
            judged = proof.model
        screen.line(title, f"  {judged} against {count(self.outputs, 'labelled output')}")
        screen.gap()
        doubts = [f"{doubt[0].upper()}{doubt[1:]}." for doubt in self.doubts]
        screen.rows("Why not" if proof else "Note", doubts, style="yellow")
        errors = Counter(self.error_messages).most_common()
        screen.rows("Errors", [f"{count(times, 'time')}: {error}" for error, times in errors], 3)
        if self.false_pass.of or self.false_fail.of:
            self._add_rates(screen)
        if proof:
            screen.row("Labelled by", ", ".join(proof.raters))
        screen.row("Raters", judge_sentences.agreement(self.agreement))
        pairs, splits = (self.agreement.pairs, self.agreement.splits) if self.agreement else ([], [])
        if len(pairs) > 1:
            screen.rows("", [judge_sentences.agreement(pair) for pair in pairs], 10)
        most = _MOST_LISTED if proof else 5
        screen.rows(
            "Split on", [f"{clip(s.case, 50)}: {clip(as_text(s.output), 80)} ({s.verdicts})" for s in splits], most
        )
        screen.rows("Disagrees", [_disagreement_line(one) for one in self.disagreements], most)
        if max(len(splits), len(self.disagreements)) > most + 1:
            screen.row("", "--json lists them all.", "dim")
        return screen

    def _add_rates(self, screen: Screen) -> None:
        screen.row("False pass", error_rate(self.false_pass, "failure", self.gate.max_false_pass, on_bound=True))
        screen.row("False fail", error_rate(self.false_fail, "pass", self.gate.max_false_fail, on_bound=False))
        screen.row("Kappa", coefficient(self.kappa))
        lines = [f"{name}: {both_rates(rates.false_pass, rates.false_fail)}" for name, rates in self.criteria.items()]
        screen.rows("Criteria", lines)


def _disagreements(items: list[LabelledOutput]) -> Iterator[Disagreement]:
    for item in items:
        if item.answers is None:
            continue
        for criterion in item.criteria:
            if item.people_pass(criterion) != item.judge_passes(criterion):
                yield Disagreement(
                    kind="false_fail" if item.people_pass(criterion) else "false_pass",
                    case=item.case,
                    criterion=criterion or None,
                    never_ship=item.never_ship_missed(),
                    output=item.judge_input.output,
                    judge_reason=item.reasons(),
                )


def _agreement(items: list[LabelledOutput]) -> RaterAgreement | None:
    if (overall := agreement_of(items)) is None:
        return None
    splits = [split for item in items for split in splits_on(item, [OVERALL])]
    return RaterAgreement(**asdict(overall), pairs=pair_agreements(items), splits=splits)


def _disagreement_line(one: Disagreement) -> str:
    kind = "passed a never-ship output" if one.never_ship else one.kind.replace("_", " ")
    reason = f" (judge: {clip(one.judge_reason, 120)})" if one.judge_reason else ""
    return f"{kind}, {clip(one.case, 50)}: {clip(as_text(one.output), 120)}{reason}"


class LabelResult(StructResult):
    """`left` counts the outputs that this rater has yet to label. Until it is 0, nobody else's verdict is given.

    `sheet` is the file that was written, and `saved` counts the labels that were read from one.
    """

    sample: Verbatim[str]
    rater: str
    outputs: int
    left: int
    agreement: Agreement | None
    splits: list[RaterSplit]
    sheet: str | None = None
    saved: int | None = None

    def rows(self) -> list[tuple[str, str]]:
        """How far the rater is, or else where the raters split."""
        if self.left:
            return [("Left", f"{self.left} of {self.outputs} outputs; `truebar label` goes on from here")]
        rows = [("Raters", judge_sentences.agreement(self.agreement))]
        for split in self.splits:
            output = visible(clip(as_text(split.output), 300))
            rows.append(("Split on", f"{split.case}, {split.criterion} ({split.verdicts}): {output}"))
        rows.append(("Next", f"A second rater can take sample {self.sample}. `truebar calibrate` measures the judge."))
        return rows

    def screen(self) -> Screen:
        screen = Screen()
        if self.saved is not None:
            screen.say(f"Saved {count(self.saved, 'label')} by {self.rater}.")
        if self.sheet:
            sheet = display_path(Path(self.sheet))
            screen.say(f"Wrote {count(self.outputs, 'output')} to {sheet}. Fill in its `label` column.")
            screen.say(f"Then: truebar label --rater NAME --from-sheet {sheet}")
        else:
            for title, text in self.rows():
                screen.row(title, text)
        return screen
