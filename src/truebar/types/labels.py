"""What people said of outputs, and what that shows of a judge."""

from typing import Any, NamedTuple

from msgspec import UNSET, field

from truebar.types.base import Stored, Verbatim
from truebar.types.cases import Case
from truebar.types.failures import PastFailure
from truebar.types.identity import Dependencies
from truebar.types.trials import Attempt, Call, CriterionVerdict, Message


class JudgeInput(Stored):
    """All that a judge or a rater is shown of one trial.

    `instructions` are the system prompts. `retrieved` is what else the agent gave its models, such as documents.
    """

    input: Any
    output: Any
    context: Any = None
    calls: tuple[Call, ...] | None = None
    messages: tuple[Message, ...] = ()
    reference: str = ""
    rationale: str = ""
    slices: tuple[str, ...] = ()
    meets: str = ""
    instructions: tuple[str, ...] = ()
    retrieved: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case, attempt: Attempt) -> "JudgeInput":
        instructions, retrieved = _given_to_models(case, attempt)
        return cls(
            instructions=instructions,
            retrieved=retrieved,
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


def _given_to_models(case: Case, attempt: Attempt) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The system prompts, and each other message that the conversation does not hold."""
    sent = [message for exchange in attempt.exchanges for message in exchange.sent]
    prompts = [exchange.system for exchange in attempt.exchanges]
    prompts += [message.text for message in sent if message.role == "system"]
    prompts += [turn.content for turn in attempt.messages if turn.role == "system" and isinstance(turn.content, str)]
    said = [case.input, *(turn.content for turn in attempt.messages)]
    others = [message.text for message in sent if message.role == "user" and message.text not in said]
    return tuple(dict.fromkeys(filter(None, prompts))), tuple(dict.fromkeys(filter(None, others)))


def _of_turn(turn: int | None, text: str) -> str:
    return f"For the reply to the user's message {turn}: {text}" if turn else text


class Draw(Stored):
    """How a spot-check chose a trial: `taken` at random of the `among` that got this verdict from the judge.

    The verdict was `decisive` if no other check had failed the trial. With no `judge`, it was drawn from all trials.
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
    A `withdrawn` one takes back the rater's last, and one that `settles` a split `replaces` those that it names.
    One `sealed` label seals its case. Large `evidence` is kept in a file of that name.
    One from a `table` or a sheet names that file, and has a `variant` if its row gave calls or a policy.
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
    withdrawn: bool = False
    settles: bool = False
    sealed: bool = False
    evidence: Verbatim[str] = ""
    replaces: Verbatim[tuple[str, ...]] = ()
    table: str = ""
    variant: Verbatim[str] = ""

    @property
    def verdict(self) -> str:
        return "never-ship" if self.never_ship else "pass" if self.passed else "fail"

    @property
    def said(self) -> str:
        return "withdrawn" if self.withdrawn else self.verdict


class JudgeIdentity(NamedTuple):
    """`fingerprint` covers the model, its settings and its prompt, and `rubric` the rubric alone."""

    model: str
    fingerprint: str
    rubric: str


class CriterionRoles(NamedTuple):
    """The criteria that decide some case, those that decide nothing, and those under `never.criteria`."""

    deciding: frozenset[str] = frozenset()
    advisory: frozenset[str] = frozenset()
    never_ship: frozenset[str] = frozenset()


class Calibration(Stored):
    """One judge's answers on the labelled outputs, by `Judgement.key`. `files` are what the judge opened."""

    model: str
    at: Verbatim[str]
    answers: dict[str, dict[str, CriterionVerdict]]
    replied: tuple[str, ...] = ()
    files: Dependencies = {}
    covers_every_label: bool = True


class Tuning(Stored):
    """What people could learn from holding one judge against the labels.

    `wordings` fingerprint its criteria. It `missed` open failures on these criteria, and `outputs` were open then.
    Those that an earlier tuning of this judge lists, for the same misses, are not listed again.
    """

    at: Verbatim[str]
    model: str
    judge: Verbatim[str]
    wordings: Verbatim[dict[str, str]]
    missed: Verbatim[tuple[str, ...]] = ()
    outputs: Verbatim[tuple[str, ...]] = ()
    sealed_misses: int = 0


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


class CriterionProof(Stored):
    """It is `proven` if its own labels bound its false passes. One under `never.criteria` has to be."""

    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    proven: bool
    never_ship: bool
    advisory: bool


class Proof(Stored):
    """What the labels show of a judge. `doubts` say why it is not proven.

    `stored` counts (kept, passes, caught, failures) among labels chosen without regard to the judge.
    `drawn` counts, for each run sampled, (people passed, labelled) among its judge-passed trials and then the same
    among its judge-failed ones. A judge whose criteria are all advisory `decides` nothing.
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
    criteria: dict[str, CriterionProof] = {}
    decides: bool = True
