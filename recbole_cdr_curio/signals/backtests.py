"""Cuts of the known rows that imitate the task: each gives rows to know and rows to predict."""

from collections.abc import Iterator, Sequence

import numpy as np

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.signals.clock import steps_from_end
from recbole_cdr_curio.signals.trends import ages, list_numbers

Backtests = Iterator[tuple[Rows, Rows]]

WINDOW_SHARES = (0.02, 0.25)  # the least and the most of the rows that the latest window holds
HIDDEN_ROWS = 0.15
HIDDEN_LISTS = 0.2


def by_calendar(rows: Rows, horizon: float, n: int) -> Backtests:
    """Windows as long as the horizon, latest first, each half over the next."""
    age = ages(rows)
    least, most = np.quantile(age, WINDOW_SHARES)
    length = max(min(horizon, most), least, age[age > 0].min())
    for end in np.arange(n) * length / 2:
        yield rows[age >= end + length], rows[(age >= end) & (age < end + length)]


def by_next_row(histories: Histories, n: int) -> Backtests:
    """Each user's last row, then the one before it, and so on."""
    steps = steps_from_end(histories)
    for back in range(n):
        yield histories.rows[steps > back], histories.rows[steps == back]


def at_random(
    rows: Rows, domains: Sequence[Domain], cold_share: float, n: int, rng: np.random.Generator
) -> Backtests:
    """Rows drawn at random, and some users' whole share of a domain where they have another."""
    lists = list_numbers(rows, domains)
    has_another = np.bincount(lists)[lists] < np.bincount(rows.user)[rows.user]
    for _ in range(n):
        is_cold = (
            has_another & (rng.random(lists.max(initial=0) + 1) < HIDDEN_LISTS * cold_share)[lists]
        )
        hidden = is_cold | (rng.random(len(rows)) < HIDDEN_ROWS * (1 - cold_share))
        yield rows[~hidden], rows[hidden]
