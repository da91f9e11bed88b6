"""Each rule on a rate is a *target*: a weighted sum of passes over some cases, and a mark that it must clear."""

from math import ceil
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from truebar.gate.progress import Array, Progress
from truebar.gate.summary import slices_of
from truebar.gate.tally import Tally
from truebar.stats import paired
from truebar.suite.slices import slice_key

_NOISE_OF_A_FAILURE = 0.75


class Target(NamedTuple):
    """`slice` is empty for the whole set, and `floor` is None for a test against the baseline.

    A `decisive` target must be clear before a SHIP.
    """

    slice: str
    members: list[int]
    floor: float | None
    decisive: bool


def _targets(tally: Tally, covers: Array) -> list[Target]:
    gate = tally.plan.gate
    position = {one.case.id: index for index, one in enumerate(tally.graded)}
    limits = {slice_key(name): limit for name, limit in gate.slices.items()}
    targets = []
    for name, members in {"": tally.graded, **slices_of(tally.graded)}.items():
        indexes = [position[one.case.id] for one in members]
        floor = limits.get(slice_key(name)) if name else gate.min_pass_rate
        if floor is not None:
            targets.append(Target(name, indexes, floor, True))
        if compared := [index for index in indexes if covers[index]]:
            targets.append(Target(name, compared, None, floor is not None))
    return targets


class Targets:
    """Arrays are by target, and the floor of the whole set comes first."""

    def __init__(self, tally: Tally, progress: Progress) -> None:
        self._progress, self._ignored = progress, tally.plan.gate.ignore_drop_under
        self.all = _targets(tally, progress.covers)
        self._target = np.repeat(np.arange(len(self.all)), [len(target.members) for target in self.all])
        self._case = np.concatenate([target.members for target in self.all])
        self.is_test = np.array([target.floor is None for target in self.all])
        self.is_slice = np.array([bool(target.slice) for target in self.all])
        self.decisive = np.array([target.decisive for target in self.all])
        # Scaled so that with equal trial counts every weight is 1, and a sum is a count of passes.
        k, kx = progress.k[self._case], progress.kx[self._case]
        fewest = np.minimum.reduceat(k, np.flatnonzero(np.diff(self._target, prepend=-1)))
        self._fresh_weight = np.where(self.is_test[self._target], 2 * kx / (k + kx), fewest[self._target] / k)
        self._weight = self._fresh_weight
        self.size = self.sum(progress.k)
        self._floor_marks = np.array(
            [ceil((one.floor or 0) * size - 1e-9) - 0.5 for one, size in zip(self.all, self.size, strict=True)]
        )

    def weigh_pairs(self) -> None:
        """In a test, a replayed trial is held against one of the baseline's, however many that has."""
        if (is_paired := self._progress.paired > 0).any():
            self._weight = np.where(self.is_test[self._target] & is_paired[self._case], 1, self._fresh_weight)
            self.size = self.sum(self._progress.k)

    def sum(self, by_case: Array, power: int = 1) -> Array:
        weight = self._weight if power == 1 else self._weight**power
        return np.bincount(self._target, weight * by_case[self._case])

    def count(self, by_case: Array) -> Array:
        """The sum without weights."""
        return np.bincount(self._target, by_case[self._case])

    def cases_in(self, by_target: Array) -> Array:
        cases = np.zeros(len(self._progress.k), bool)
        cases[self._case[by_target[self._target]]] = True
        return cases

    def rivals(self) -> Array:
        """How many targets share each one's chance of a false alarm: the slices that the change has reached."""
        progress = self._progress
        reached = self.is_slice & (self.count(progress.is_reached | (progress.flips > 0)) > 0)
        tests, floors = (max((reached & kind).sum(), 1) for kind in (self.is_test, ~self.is_test))
        return np.where(self.is_slice, np.where(self.is_test, tests, floors), 1)

    def marks(self, passes: Array, flips: Array) -> Array:
        """For a full run with these passes by case, and in replayed cases these results unlike the baseline's."""
        if not self.is_test.any():
            return self._floor_marks
        progress, normal = self._progress, NormalDist()
        k, kx, total, is_paired = progress.k, progress.kx, progress.x + passes, progress.paired > 0
        pooled = 4 * total * (k + kx - total) * k * kx / ((k + kx) ** 2 * (k + kx - 1))
        noise = self.count(np.where(is_paired, flips, pooled))
        before = self.sum(np.where(is_paired, progress.before_in_all, k * progress.x / kx))
        slices_alpha = paired.SLICES_ALPHA / self.rivals()[self.is_test].max()
        z = np.where(self.is_slice, normal.inv_cdf(1 - slices_alpha), normal.inv_cdf(1 - paired.SET_ALPHA))
        drop = before - self.sum(passes)
        fallen = np.maximum(drop, 0)
        for _ in range(4):  # the failures that it would take to reach the mark bring noise of their own
            drop = 1 + z * np.sqrt(noise + _NOISE_OF_A_FAILURE * np.maximum(drop - fallen, 0))
        if self._ignored:
            drop = np.maximum(drop, self._ignored * self.size - 0.5)
        return np.where(self.is_test, before - drop, self._floor_marks)
