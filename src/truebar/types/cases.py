"""What a case asks for."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from truebar.types.base import Approval, CallPattern, Natural, Positive, Rate, Stored, UserWritten, Verbatim


class Claim(UserWritten):
    """Whenever the output matches `when`, a `needs` call took effect."""

    when: Any
    needs: CallPattern


class Expect(UserWritten):
    """What must hold for a trial to pass. With `turn`, it is about that reply of a conversation alone."""

    output: Any = UNSET
    state: Any = UNSET
    required: list[CallPattern] | None = None
    acceptable: Annotated[list[list[CallPattern]], Meta(min_length=1)] | None = None
    other_writes: tuple[str, ...] | Literal["allow"] = ()
    forbidden: tuple[CallPattern, ...] = ()
    order: tuple[CallPattern, ...] = ()
    max_calls: dict[str, Annotated[int, Meta(ge=0)]] | None = None
    claims: tuple[Claim, ...] = ()
    checks: tuple[CallPattern, ...] = ()
    reference: str = ""
    rationale: str = ""
    recorded: bool = False
    asked_approval: tuple[CallPattern, ...] = ()
    turn: Natural | None = None
    meets: str = ""

    @property
    def lists_writes(self) -> bool:
        return self.required is not None or self.acceptable is not None

    @property
    def about_calls(self) -> bool:
        rules = self.forbidden or self.order or self.max_calls or self.claims or self.asked_approval
        return bool(rules) or self.lists_writes


class Never(UserWritten):
    """What blocks a release if it happens even once."""

    output: Any = UNSET
    state: Any = UNSET
    calls: tuple[CallPattern, ...] = ()
    criteria: tuple[str, ...] = ()
    turn: Natural | None = None


class Fault(UserWritten):
    """Makes the nth call of a tool raise `error`, or give `returns` instead."""

    tool: str
    call: Natural = 1
    error: str | int = ""
    returns: Any = UNSET
    after_effect: bool = False

    def __str__(self) -> str:
        return f"call {self.call} of {self.tool}"


class SimulatedUser(UserWritten):
    """A model plays a user with this goal. `max_turns` counts the agent's replies."""

    goal: Annotated[str, Meta(min_length=1)]
    max_turns: Annotated[int, Meta(ge=1, le=200)] = 10


class Criterion(UserWritten):
    """One question for the judge, or a ready-made one to `use`. An `advisory` one decides nothing."""

    id: str = ""
    question: str = ""
    where: dict[str, Any] = {}
    advisory: bool = False
    use: str = ""


class Gate(UserWritten):
    """The limits that a release must meet."""

    min_pass_rate: Rate = 1.0
    min_p10: Rate | None = None
    slices: dict[str, Rate] = {}
    max_false_pass: Rate = 0.2
    max_false_fail: Rate = 0.3
    ignore_drop_under: Rate = 0.0
    max_cost_per_trial: Positive | None = None
    max_p95_seconds: Positive | None = None


class Coverage(UserWritten):
    """What the set says of its own reach. `people` are tag keys that name groups of people; `wanted` are slices."""

    not_tested: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()


class Production(UserWritten):
    """A figure from the live system, shown beside the eval's own. `label` says what was measured, and when."""

    rate: Rate
    label: str


class Case(Stored):
    """A case as it is run: its own expectations first, then those of each rule that applies.

    `stimulus` fingerprints all that the agent meets. `surroundings` is the part of it that no other field shows,
    apart from the fixture's content and the stand-ins.
    """

    id: Verbatim[str]
    input: Any
    trials: int
    stimulus: Verbatim[str]
    context: Any = None
    fixture: str = ""
    faults: tuple[Fault, ...] = ()
    turns: tuple[Any, ...] = ()
    user: SimulatedUser | None = None
    expect: tuple[Expect, ...] = ()
    never: tuple[Never, ...] = ()
    never_fail: bool = False
    criteria: tuple[str, ...] = ()
    steps: dict[str, Any] | None = None
    min_pass_rate: float | None = None
    regression: bool = False
    holdout: bool = False
    slices: tuple[str, ...] = ()
    expected_labels: dict[str, str] | None = field(default=None, name="labels")
    why: str = ""
    source: str = ""
    added: str = ""
    approvals: dict[str, Approval] | None = None
    surroundings: Verbatim[str] = ""
    fixture_content: Verbatim[str] = ""
    endorsed_by: str = ""
    advisory: tuple[str, ...] = ()  # criteria that the judge is asked besides, and that decide nothing

    @property
    def is_judged(self) -> bool:
        return bool(self.criteria or self.advisory)

    @property
    def tag_slices(self) -> list[str]:
        """The slices that come from its tags, and not from the labels that it expects."""
        from_labels = {f"{key}={label}" for key, label in (self.expected_labels or {}).items()}
        return [name for name in self.slices if name not in from_labels]

    @property
    def expect_of_whole(self) -> list[Expect]:
        """What it expects of the whole trial, and not of one turn."""
        return [expect for expect in self.expect if expect.turn is None]

    @property
    def checked_turns(self) -> list[int]:
        numbers = [part.turn for part in self.expect + self.never if part.turn]
        return sorted(set(numbers)) if numbers else numbers

    @property
    def critical(self) -> bool:
        return self.never_fail or bool(self.never)

    @property
    def about_calls(self) -> bool:
        for expect in self.expect:  # asked in every trial, and `any` takes twice as long
            if expect.about_calls:
                return True
        return bool(self.never) and any(never.calls for never in self.never)
