"""Time scales taken from the data, and histories placed in time."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Floats, Histories, Ints, Rows
from recbole_cdr_curio.signals.trends import ages

LONGEST_HISTORY = 100  # only a user's latest rows are read, so that no one user dominates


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


@dataclass(frozen=True, eq=False)
class Recent:
    """The latest rows of each history, oldest first."""

    user: Ints
    item: Ints
    steps: Ints  # rows between this one and the history's last
    age: Floats
    idle: Floats  # for each history, the age of its last row

    @staticmethod
    def of(histories: Histories, now: float, oldest: float) -> "Recent":
        """Rows with no time are `oldest` old; a table with no times at all is taken as new."""
        rows = histories.rows
        steps = steps_from_end(histories)
        kept = steps < LONGEST_HISTORY
        user, steps = rows.user[kept], steps[kept]
        age = np.zeros(len(user)) if rows.time is None else now - rows.time[kept]
        age = np.nan_to_num(age, nan=oldest).clip(0, oldest)
        idle = np.zeros(len(histories))
        idle[user[steps == 0]] = age[steps == 0]
        return Recent(user, rows.item[kept], steps, age, idle)

    def total(self, values: Floats) -> Floats:
        """The sum over each history."""
        return np.bincount(self.user, values, len(self.idle))

    def mean(self, values: Floats, weights: Floats) -> Floats:
        return self.total(values * weights) / self.total(weights).clip(1e-30)


def steps_from_end(histories: Histories) -> Ints:
    return histories.offsets[histories.rows.user + 1] - 1 - np.arange(len(histories.rows))


def nearness(steps: Ints | int, wait: Floats, scales: Scales) -> Floats:
    """How much a row says about one that comes so many rows and so much time later."""
    return np.exp(-steps / 8) / (1 + wait / scales.gap)


def last_time(rows: Rows) -> float:
    if rows.time is None or np.isnan(rows.time).all():
        return 0.0
    return float(np.nanmax(rows.time))


def _typical(lengths: Floats) -> float:
    positive = lengths[lengths > 0]
    return float(np.median(positive)) if len(positive) else 1.0
