"""The rules for a judge's proof: what the labels must show before its verdicts count."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import ceil

from msgspec import Struct

from truebar.judge.agreement import agreement_of, ratings_of
from truebar.judge.calibration import ErrorRates, drawn_counts, measure, stored_counts
from truebar.judge.outputs import OVERALL, LabelledOutput
from truebar.types import (
    FEWEST_PASSES,
    Calibration,
    CriterionProof,
    CriterionRoles,
    ErrorRate,
    Gate,
    JudgeIdentity,
    Proof,
)
from truebar.wording import count, percent, some


class LabelsNeeded(Struct):
    """Failures count if each is a new output, on another case, and is caught. None: no number of them would do.

    Of the `failures`, `criteria` says how many must be labelled on each criterion that falls short by itself.
    """

    failures: int | None
    passes: int
    criteria: dict[str, int | None]


@dataclass
class Exam:
    """A judge's answers on the labelled outputs. `tries` counts the judges that were tried on the same labels."""

    items: list[LabelledOutput]
    gate: Gate
    roles: CriterionRoles
    tries: int = 1

    @cached_property
    def rates(self) -> dict[str, ErrorRates]:
        """For the whole output, and for each criterion."""
        criteria = [OVERALL, *sorted(self.roles.deciding | self.roles.advisory)]
        return {name: measure(self.items, name, self.tries) for name in criteria}

    @cached_property
    def at_best(self) -> dict[str, ErrorRates]:
        """The rates if it proves right about the outputs that it has not answered."""
        if all(item.answers for item in self.items):
            return self.rates
        return {name: measure(self.items, name, self.tries, at_best=True) for name in self.rates}

    def new_cases_needed(self, criterion: str) -> int | None:
        if criterion != OVERALL and criterion not in self.roles.never_ship:
            return 0
        return self.at_best[criterion].misses.more_for_a_bound(self.gate.max_false_pass, self.tries)

    def labels_needed(self) -> LabelsNeeded:
        """Enough for every rule of the proof."""
        own = self.roles.deciding if len(self.roles.deciding) > 1 else self.roles.never_ship
        criteria = {name: self._failures_needed(name) for name in sorted(own)}
        overall, passes = self._failures_needed(OVERALL), self._passes_needed()
        is_possible = None not in (overall, passes, *criteria.values()) and not self._never_ship_missed(OVERALL)
        failures = max(overall or 0, sum(filter(None, criteria.values()))) if is_possible else None
        return LabelsNeeded(failures, passes or 0, {name: needed for name, needed in criteria.items() if needed != 0})

    def _failures_needed(self, criterion: str) -> int | None:
        rates = self.at_best[criterion]
        for_rates = [_to_dilute(one, self.gate.max_false_pass) for one in (rates.false_pass, rates.every_false_pass)]
        return _most([self.new_cases_needed(criterion), *for_rates])

    def _passes_needed(self) -> int | None:
        overall, limit = self.at_best[OVERALL].false_fail, self.gate.max_false_fail
        needed = _most([self._passes_lacking(self.at_best), _to_dilute(overall, limit)])
        for wrong in sorted((self.at_best[name].false_fail for name in self.roles.deciding), key=lambda one: -one.of):
            if needed is not None and wrong.of + needed >= FEWEST_PASSES:
                needed = _most([needed, _to_dilute(wrong, limit)])
        return needed

    def _passes_lacking(self, rates: dict[str, ErrorRates]) -> int:
        """Passes show that it does not simply fail everything, so they are needed on the same criteria."""
        failed = {label.criterion for item in self.items for label in item.labels if not label.passed}
        tested = failed & {OVERALL, *self.roles.deciding}
        return FEWEST_PASSES - min(rates[name].false_fail.of for name in tested or [OVERALL])

    def criteria(self) -> dict[str, CriterionProof]:
        return {
            name: CriterionProof(
                *rates[:3],
                proven=not any(self._doubts_on(name, needs_bound=True)) and not self._never_ship_missed(name),
                never_ship=name in self.roles.never_ship,
                advisory=name in self.roles.advisory,
            )
            for name, rates in self.rates.items()
            if name != OVERALL
        }

    def doubts(self) -> Iterator[str]:
        """Why these labels do not prove the judge."""
        if unjudged := sum(not item.answers for item in self.items):
            yield f"it has no verdict on {unjudged:,} of {count(len(self.items), 'labelled output')}"
        if missed := self._never_ship_missed(OVERALL):
            yield f"it passes {count(len(missed), 'output')} labelled never-ship ({some(missed)})"
        yield from self._doubts_on(OVERALL, needs_bound=True)
        if (needed := self._passes_lacking(self.rates)) > 0:
            every = " on every criterion" if len(self.roles.deciding) > 1 else ""
            yield f"a proof needs {count(needed, 'more output')} labelled as passing{every}"
        for name in sorted(self.roles.deciding):
            if self.rates[name][:2] != self.rates[OVERALL][:2] or len(self.roles.deciding) > 1:
                doubts = self._doubts_on(name, needs_bound=name in self.roles.never_ship)
                yield from (f"on `{name}`, {doubt}" for doubt in doubts)

    def _never_ship_missed(self, criterion: str) -> list[str]:
        items = [item for item in self.items if criterion in (OVERALL, *item.at_stake())]
        return [item.case for item in items if item.never_ship_missed()]

    def _doubts_on(self, criterion: str, *, needs_bound: bool) -> Iterator[str]:
        rates, limit = self.rates[criterion], self.gate.max_false_pass
        # Labels that cannot prove a judge can still tell against it.
        worst = max(rates.every_false_pass, rates.false_pass, key=lambda found: found.rate or 0)
        if (worst.rate or 0) > limit:
            failures = count(worst.of, "labelled failure")
            yield f"it passed {worst.count:,} of {failures}, over the limit of {percent(limit)}"
        elif needs_bound and (needed := rates.misses.more_for_a_bound(limit, self.tries)) != 0:
            more = f" (a proof needs {count(needed, 'more failure')}, on new cases, all caught)" if needed else ""
            yield _too_few_failures(rates, limit) + more
        wrong, limit = rates.false_fail, self.gate.max_false_fail
        if wrong.of >= FEWEST_PASSES and (wrong.rate or 0) > limit:
            yield f"it failed {wrong.count:,} of {wrong.of:,} passes, over the limit of {percent(limit)}"


def _to_dilute(wrong: ErrorRate, limit: float) -> int | None:
    """How many more right answers would bring the rate within the limit."""
    if (wrong.rate or 0) <= limit:
        return 0
    return ceil(round(wrong.count / limit, 9)) - wrong.of if limit else None


def _most(needs: list[int | None]) -> int | None:
    return None if None in needs else max(need or 0 for need in needs)


def _too_few_failures(rates: ErrorRates, limit: float) -> str:
    wrong = rates.false_pass
    tuned = f"it was reworded after misses among {count(rates.spent, 'labelled failure')}, so those cannot prove it"
    if not wrong.of:
        return tuned if rates.spent else "no output is labelled as failing; write bad ones for it to catch"
    failures = count(wrong.of, "other failure" if rates.spent else "labelled failure")
    bound = (
        f"it passed {wrong.count:,} of {failures}, so its "
        f"false-pass rate may be {percent(wrong.upper or 1, 0)}, over the limit of {percent(limit)}"
    )
    return f"{tuned}, and {bound}" if rates.spent else bound


def proof_of(judge: JudgeIdentity, exam: Exam, stored: Calibration | None) -> Proof:
    """Worked out afresh each time, so that a new label or a tighter limit counts at once."""
    items, rates = exam.items, exam.rates[OVERALL]
    labels = [label for item in items for label in item.labels]
    spot_checked = [item for item in items if item.draw and item.draw.decisive and item.draw.judge == judge.fingerprint]
    if not judge.model:
        doubts = ["it has no `model` yet"]
    elif not items:
        doubts = ["no output has been labelled"]
    elif stored is None:
        doubts = ["it has not been calibrated with this model, these settings and this rubric"]
    else:
        doubts = list(exam.doubts())
    return Proof(
        model=judge.model,
        fingerprint=judge.fingerprint,
        rubric=judge.rubric,
        doubts=tuple(doubts),
        false_pass=rates.false_pass,
        false_fail=rates.false_fail,
        kappa=rates.kappa,
        raters=tuple(sorted({label.rater or "unnamed" for label in labels})),
        agreement=agreement_of(ratings_of(items, judge.rubric)),
        calibrated=stored.at if stored else "",
        replied=stored.replied if stored else (),
        stored=stored_counts(items),
        drawn=drawn_counts(spot_checked),
        last_label=max((label.at for label in labels), default=""),
        criteria=exam.criteria(),
        decides=bool(exam.roles.deciding),
    )


def spot_check_notes(proof: Proof, every_days: int, today: datetime) -> list[str]:
    days = (today - datetime.fromisoformat(proof.last_label)).days if proof.last_label else 0
    if days <= every_days:
        return []
    return [f"A spot-check of the judge is overdue: nobody has labelled an output in {days} days. Use `truebar label`."]
