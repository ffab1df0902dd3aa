"""Time scales taken from the data, and histories placed in time."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Floats, Histories, Ints
from recbole_cdr_curio.signals.trends import ages, decay

LONGEST_HISTORY = 100  # only a user's latest rows are read, so that no one user dominates
STEPS_TO_FADE = 8
LATELY = 1 / 8


@dataclass(frozen=True)
class Scales:
    """The lengths of time that all others are multiples of."""

    half_life: float  # RecentPop's
    age: float  # of the median row
    gap: float  # the median wait between two rows of a user

    @staticmethod
    def of(histories: Histories, half_life: float) -> "Scales":
        age = ages(histories.rows)
        gaps = -np.diff(age)[np.diff(histories.rows.user) == 0]
        return Scales(half_life, _typical(age), _typical(gaps if gaps.any() else age))

    def log(self, length: Floats) -> Floats:
        """A length of time as a signal."""
        return np.log(length / self.age + 1 / 256)

    def decay(self, age: Floats, half_life: float) -> Floats:
        """With a half-life in units of the median row's age."""
        return decay(age, half_life * self.age)

    def nearness(self, steps: Ints | int, wait: Floats) -> Floats:
        """How much a row says about one that comes so many rows and so much time later."""
        return np.exp(-steps / STEPS_TO_FADE) / (1 + wait / self.gap)


@dataclass(frozen=True, eq=False)
class Recent:
    """The latest rows of each history, oldest first."""

    user: Ints
    item: Ints
    age: Floats
    steps: Ints  # to the history's last row
    nearness: Floats  # to the history's last row
    idle: Floats  # for each history, the age of its last row

    @staticmethod
    def of(histories: Histories, age: Floats, scales: Scales) -> "Recent":
        steps = steps_from_end(histories)
        kept = steps < LONGEST_HISTORY
        rows, age, steps = histories.rows[kept], age[kept], steps[kept]
        idle = np.zeros(len(histories))
        idle[rows.user[steps == 0]] = age[steps == 0]
        nearness = scales.nearness(steps, age - idle[rows.user])
        return Recent(rows.user, rows.item, age, steps, nearness, idle)

    @property
    def n_users(self) -> int:
        return len(self.idle)

    def total(self, values: Floats) -> Floats:
        """The sum over each history."""
        return np.bincount(self.user, values, self.n_users).astype(np.float64)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        return group_means(self.user, values, weights, self.n_users)


def steps_from_end(histories: Histories) -> Ints:
    return histories.offsets[histories.rows.user + 1] - 1 - np.arange(len(histories.rows))


def group_means(groups: Ints, values: Floats, weights: Floats, n_groups: int) -> Floats:
    """Weighted means; 0 for an empty group."""
    totals = np.bincount(groups, weights, n_groups)
    return np.bincount(groups, values * weights, n_groups) / np.maximum(totals, 1e-30)


def _typical(lengths: Floats) -> float:
    positive = lengths[lengths > 0]
    return float(np.median(positive)) if len(positive) else 1.0
