"""Trials that an agent answered from its own cache. They show nothing new, and would make a rate look surer."""

from truebar.types import Attempt
from truebar.values import digest

_MOST_ANSWERS = 100


class RepeatFinder:
    def __init__(self) -> None:
        self._answers: dict[str, set[str]] = {}  # by case, what the trials that called a model answered

    def note(self, case: str, attempt: Attempt) -> None:
        if attempt.exchanges and not attempt.error:
            answers = self._answers.setdefault(case, set())
            if len(answers) < _MOST_ANSWERS:
                answers.add(digest(attempt.output))

    def check(self, case: str, attempt: Attempt) -> None:
        """Make the attempt an error if it is a repeat."""
        if attempt.exchanges:
            self.note(case, attempt)
        elif case in self._answers and not attempt.error and digest(attempt.output) in self._answers[case]:
            attempt.error = (
                "the agent repeated an earlier trial's answer without calling its model, so this is no new trial. "
                "Switch its cache off, or clear it in `setup`"
            )
