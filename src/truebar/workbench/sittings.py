"""Who is labelling which sample in this workbench."""

from urllib.parse import urlencode

from truebar.labelling.session import LabelSession
from truebar.values import fold


class Sittings:
    """`current` is that of the rater who last opened or labelled a sample.

    Other screens keep from them what they have yet to label.
    """

    def __init__(self) -> None:
        self.current: LabelSession | None = None
        self._begun: dict[tuple[str, str, str], LabelSession] = {}
        self._last: dict[str, LabelSession] = {}

    def begin(self, session: LabelSession) -> LabelSession:
        rater = fold(session.rater)
        self.current = self._last[rater] = self._begun[session.spot_check.id, rater, session.rubric] = session
        return session

    def resume(self, session: LabelSession) -> None:
        """A late save under an earlier rubric does not replace the rater's own sitting."""
        if not self._is_at_work(session.rater):
            self.current = session

    def end(self, rater: str) -> None:
        if self._is_at_work(rater):
            self.current = None

    def _is_at_work(self, rater: str) -> bool:
        return self.current is not None and fold(self.current.rater) == fold(rater)

    def begun(self, sample: str, rater: str, rubric: str) -> LabelSession | None:
        return self._begun.get((sample, fold(rater), rubric))

    def last_of(self, rater: str) -> LabelSession:
        return self._last[fold(rater.strip())]

    def blind_cases(self) -> set[str]:
        return {item.case for item in self.current.unfinished()} if self.current else set()


def address_of(session: LabelSession, screen: str = "") -> str:
    return f"label/{session.spot_check.id}{screen}?{urlencode({'by': session.rater})}"
