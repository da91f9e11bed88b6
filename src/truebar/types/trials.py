"""What happened in a trial."""

from enum import StrEnum
from typing import Any, Literal, NotRequired, TypedDict

from msgspec import UNSET, field

from truebar.types.base import Approval, Status, Stored, Verbatim
from truebar.types.replay import Departure, Difference, Pairing, Reply
from truebar.types.traffic import Exchange, Usage

Blame = Literal["", "agent", "outage"]
Role = Literal["system", "user", "assistant", "call"]


class Message(Stored):
    """One entry of a transcript. With the role "call", it marks where the call at `index` was made."""

    role: Role
    content: Any = UNSET
    index: int = -1


class MessageDict(TypedDict):
    """A message as users' code is given it."""

    role: Role
    content: NotRequired[Any]
    index: NotRequired[int]


class Call(Stored):
    """One call of a tool. `args` and `took_effect` are None where nobody knows. A stand-in made an `inner` one.

    `id` is the caller's own where it gave one. `at` is when the call began, in seconds from the start of the trial,
    and `seconds` is how long it took. One that is `from_traffic` is known only because a model asked for it.
    `approval` is the answer that the agent got, if it paused to ask. One that the model did not ask for was made
    `within` the calls with those `number`s: none, one, or several if it could be the doing of any.
    """

    tool: str
    args: dict[str, Any] | None
    took_effect: bool | None
    writes: bool = True
    result: Any = None
    error: str = ""
    fault: bool = False
    inner: bool = False
    id: str = ""
    at: float | None = None
    seconds: float | None = None
    from_traffic: bool = False
    approval: Approval | None = None
    is_frameworks: bool = False  # a framework's own tool for its output or a hand-off
    number: int = 0
    within: tuple[int, ...] | None = None

    @property
    def is_uncertain(self) -> bool:
        """Whether its arguments or its effect were not recorded."""
        return self.args is None or ((self.writes or self.from_traffic) and self.took_effect is None)


class StateChange(Stored):
    """One difference between the fixture and the state at the end."""

    path: tuple[str | int, ...]
    before: Any = UNSET
    after: Any = UNSET


class Attempt(Stored):
    """What the agent did. `calls` and `changes` are None where they were not recorded.

    `blame` says whose an error is, where that is known. `read_state` is whether the agent itself, and not only a
    stand-in, looked at the state. `recordings` has a fingerprint of each that it was answered from.
    """

    stimulus: Verbatim[str]
    output: Any = UNSET
    error: str = ""
    calls: tuple[Call, ...] | None = ()
    changes: tuple[StateChange, ...] | None = ()
    seconds: float | None = None
    messages: tuple[Message, ...] = ()
    usage: tuple[Usage, ...] = ()
    unfired: tuple[str, ...] = ()
    recorded: bool | None = None
    imported: bool = False
    exchanges: tuple[Exchange, ...] = ()
    traceback: str = ""
    blame: Blame = ""
    read_state: bool = False
    recordings: Verbatim[dict[str, str]] = {}
    # The next three are what an imported trial's source says of it.
    broke_off: str = ""  # how the agent itself failed to finish
    recorded_reason: str = ""
    unseen_calls: str = ""  # why there may have been more calls than these
    # The rest is for replay.
    replies: tuple[Reply, ...] = ()
    pairing: Pairing | None = None
    departure: Departure | None = None
    differences: tuple[Difference, ...] = ()


class CriterionVerdict(Stored):
    reason: str
    verdict: Literal["pass", "fail"]


class Judgement(Stored):
    """The judge's answers. `key` fingerprints the judge and all that it was shown."""

    key: Verbatim[str]
    answers: dict[str, CriterionVerdict] = {}
    error: str = ""
    raw: str = ""
    usage: tuple[Usage, ...] = ()
    replayed: bool = False


class FindingKind(StrEnum):
    """What a finding comes from. Most are named after a key of the case."""

    AGENT = "agent"
    OUTPUT = "output"
    STATE = "state"
    CALLS = "calls"
    REQUIRED = "required"
    ACCEPTABLE = "acceptable"
    FORBIDDEN = "forbidden"
    ORDER = "order"
    ASKED_APPROVAL = "asked_approval"
    MAX_CALLS = "max_calls"
    CLAIMS = "claims"
    CHECKS = "checks"
    RECORDED = "recorded"
    FAULTS = "faults"
    PATTERN = "pattern"
    SECRET = "secret"
    TURN = "turn"
    JUDGE = "judge"
    NEVER_OUTPUT = "never.output"
    NEVER_STATE = "never.state"
    NEVER_CALLS = "never.calls"


class Finding(Stored):
    """One thing that is wrong with a trial. `kind` is a FindingKind, or `judge.ID` for a failed criterion.

    Its `cause` is alike for all that went wrong in the same way. `call` is the index of the call that it is about,
    and `argument` is the one that was wrong.
    """

    kind: Verbatim[str] = field(name="rule")
    message: str
    cause: str = ""
    call: int | None = None
    argument: str = ""

    @classmethod
    def of_criterion(cls, criterion: str, message: str) -> "Finding":
        return cls(f"{FindingKind.JUDGE}.{criterion}", message, f"The judge failed it on {criterion}")

    @property
    def is_criterion(self) -> bool:
        """Whether it is the judge's verdict on a criterion."""
        return self.kind.startswith(f"{FindingKind.JUDGE}.")


class Grade(Stored):
    """A trial's result, with all else that a summary needs, so that none has to read transcripts."""

    status: Status
    seconds: float | None = None
    never: tuple[Finding, ...] = ()
    failures: tuple[Finding, ...] = ()
    errors: tuple[Finding, ...] = ()
    steps: dict[str, bool] | None = None
    given: dict[str, str] | None = None
    tools: tuple[str, ...] = ()
    usage: tuple[Usage, ...] = ()
    superseded: bool = False
    blame: Blame = ""
    scores: dict[str, float] | None = None
    verdicts: dict[str, bool] | None = None  # whether the judge passed each criterion
    pairing: Pairing | None = None
    differences: tuple[Difference, ...] = ()
    is_repeat: bool = False  # a replayed trial made again, only to see whether its result holds

    @property
    def is_wholly_replayed(self) -> bool:
        return bool(self.pairing and self.pairing.whole)

    @property
    def is_final(self) -> bool:
        """Whether another attempt may not take its place."""
        if self.status != "errored":
            return True
        return self.blame == "agent" or self.is_spoilt

    @property
    def is_spoilt(self) -> bool:
        """Whether the agent did something wrong before it broke, which no ending could have mended."""
        broke = self.status == "errored" and self.errors[0].kind == FindingKind.AGENT
        return broke and bool(self.failures or self.never)


class Trial(Stored):
    """`row` is set where the store already holds the attempt, and says where."""

    case: Verbatim[str]
    number: int
    grade: Grade
    attempt: Attempt
    judgement: Judgement | None = None
    row: int = 0
