"""When to stop starting trials: the money has run out, or a model is not worth calling."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from truebar.runner.schedule import Job, Schedule
from truebar.types import Forecast, Trial, Usage

_PRICING = "install genai-prices, or give the model a `price` (for one that the agent calls itself, under `prices`)"


class Haltable(Protocol):
    halted: str


class Budget:
    def __init__(self, cap: float | None) -> None:
        self.cap, self.spent, self.unpriced = cap, 0.0, ""

    def spend(self, usages: Iterable[Usage]) -> None:
        for usage in (usage for usage in usages if not usage.replayed):
            self.spent += usage.cost or 0
            if usage.cost is None:
                self.unpriced = usage.model

    def spent_up(self) -> str:
        if self.cap is None:
            return ""
        if self.unpriced:
            return f"the cost of {self.unpriced} is unknown, so `max_cost` cannot be kept; {_PRICING}"
        return f"${self.spent:.4g} was spent, and `max_cost` is ${self.cap:g}" if self.spent >= self.cap else ""


class StoppingSchedule:
    """A schedule that ends early, and says why in `stopped`."""

    forecast: Forecast | None = None

    def __init__(self, schedule: Schedule, budget: Budget, models: Sequence[Haltable]) -> None:
        self._schedule, self._budget, self._models = schedule, budget, models
        self.stopped = ""

    def next(self) -> Job | None:
        for model in self._models:
            self.stopped = self.stopped or model.halted
        self.stopped = self.stopped or self._budget.spent_up()
        return None if self.stopped else self._schedule.next()

    def record(self, trial: Trial) -> None:
        self._schedule.record(trial)
