"""What people said of outputs, and what that shows of a judge."""

from typing import Any, NamedTuple

from msgspec import UNSET, field

from truebar.types.base import Stored, Verbatim
from truebar.types.cases import Case
from truebar.types.failures import PastFailure
from truebar.types.identity import Dependencies
from truebar.types.trials import Attempt, Call, CriterionVerdict, Message


class JudgeInput(Stored):
    """All that a judge or a rater is shown of one trial."""

    input: Any
    output: Any
    context: Any = None
    calls: tuple[Call, ...] | None = None
    messages: tuple[Message, ...] = ()
    reference: str = ""
    rationale: str = ""
    slices: tuple[str, ...] = ()
    meets: str = ""

    @classmethod
    def of(cls, case: Case, attempt: Attempt) -> "JudgeInput":
        return cls(
            input=case.input,
            output=None if attempt.output is UNSET else attempt.output,
            context=case.context,
            calls=attempt.calls,
            messages=tuple(turn for turn in attempt.messages if turn.role != "system"),
            reference="\n".join(_of_turn(one.turn, one.reference) for one in case.expect if one.reference),
            rationale="\n".join(_of_turn(one.turn, one.rationale) for one in case.expect if one.rationale),
            slices=case.slices,
            meets="\n".join(_of_turn(one.turn, one.meets) for one in case.expect if one.meets),
        )


def _of_turn(turn: int | None, text: str) -> str:
    return f"For the reply to the user's message {turn}: {text}" if turn else text


class Draw(Stored):
    """How a spot-check chose a trial: `taken` at random of the `among` that got this verdict from the judge.

    The verdict was `decisive` if no other check had failed the trial.
    """

    run: Verbatim[str]
    judge: Verbatim[str]
    seed: Verbatim[str]
    judge_passed: bool
    taken: int
    among: int
    decisive: bool = True


class Label(Stored):
    """One rater's verdict on one output, overall or on one criterion, under the rubric with this fingerprint.

    If the output is a trial's, `run` made it, and a never-ship label has the `failure` that stays on record.
    """

    case: str
    judge_input: JudgeInput = field(name="exhibit")
    passed: bool
    rater: str = ""
    criterion: str = ""
    never_ship: bool = False
    trial: int = 0
    note: str = ""
    rubric: Verbatim[str] = ""
    at: Verbatim[str] = ""
    draw: Draw | None = None
    run: Verbatim[str] = ""
    failure: PastFailure | None = None


class JudgeIdentity(NamedTuple):
    """`fingerprint` covers the model, its settings and its prompt, and `rubric` the rubric alone."""

    model: str
    fingerprint: str
    rubric: str


class Calibration(Stored):
    """One judge's answers on the labelled outputs, by `Judgement.key`. `files` are what the judge opened."""

    model: str
    at: Verbatim[str]
    answers: dict[str, dict[str, CriterionVerdict]]
    replied: tuple[str, ...] = ()
    files: Dependencies = {}
    covers_every_label: bool = True


FEWEST_PASSES = 10  # labelled passes that a false-fail rate needs


class ErrorRate(Stored):
    """How often the judge was wrong in one direction. `upper` is a one-sided 95% bound."""

    count: int
    of: int
    rate: float | None
    upper: float | None


class Agreement(Stored):
    """How far raters agree with each other: Cohen's kappa for two, Krippendorff's alpha for more."""

    raters: tuple[str, ...]
    agree: int
    of: int
    kappa: float | None
    alpha: float | None


class Proof(Stored):
    """What the labels show of a judge. `doubts` say why it is not proven.

    `stored` counts (kept, passes, caught, failures) among labels chosen without regard to the judge.
    `drawn` counts, for each run sampled, (people passed, labelled) among its judge-passed trials and then the same
    among its judge-failed ones.
    """

    model: str
    fingerprint: Verbatim[str]
    rubric: Verbatim[str]
    doubts: tuple[str, ...]
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None = None
    raters: tuple[str, ...] = ()
    agreement: Agreement | None = None
    calibrated: Verbatim[str] = ""
    replied: tuple[str, ...] = ()
    stored: tuple[int, int, int, int] = (0, 0, 0, 0)
    drawn: Verbatim[dict[str, tuple[int, int, int, int]]] = {}
    last_label: Verbatim[str] = ""
