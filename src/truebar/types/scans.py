"""Production transcripts, held to the suite's rules. A scan is never a run."""

from typing import Literal

from truebar.types.base import Stored, Verbatim
from truebar.types.cases import Case
from truebar.types.trials import Trial

CauseKind = Literal["never_ship", "failure", "error"]
HitVerdict = Literal["pass", "fail", "never-ship"]


class Hit(Stored):
    """A transcript that a scan has kept, as the trial of a case that has its input and the rules that applied."""

    number: int
    where: str
    case: Case
    trial: Trial


class ScanCause(Stored):
    """`trials` counts transcripts. `hits` are the numbers of those that were kept, and `cases` say where they are."""

    title: str
    kind: Verbatim[CauseKind]
    trials: int
    cases: list[str]
    hits: list[int]


class Gap(Stored):
    """Something that production does and no case does. `hits` are the numbers of examples."""

    kind: Literal["tool", "sequence", "outcome"]
    name: str
    transcripts: int
    hits: list[int]


class Scan(Stored):
    """`unchecked` counts the transcripts on which some rule could not be evaluated, and `unread` what was no
    transcript.

    `doubts` say why it is not a clean pass. `criteria` has the judge's (passes, verdicts) by criterion.
    """

    id: Verbatim[str]
    at: Verbatim[str]
    files: int
    transcripts: int
    passed: int
    never_ship: int
    unchecked: int
    unread: int
    judged: int
    cost: float | None
    doubts: list[str]
    notes: list[str]
    causes: list[ScanCause]
    gaps: list[Gap]
    criteria: dict[str, tuple[int, int]]

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.transcripts if self.transcripts else None


class HitLabel(Stored):
    """What a person made of a kept transcript."""

    hit: int
    verdict: HitVerdict
    rater: str
    note: str
    at: Verbatim[str]
