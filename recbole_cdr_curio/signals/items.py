"""Signals of an item alone: how it sells, how old it is, and who has been buying it."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Floats, Histories
from recbole_cdr_curio.signals.clock import LATELY, Scales, group_means, steps_from_end
from recbole_cdr_curio.signals.timeline import Timeline
from recbole_cdr_curio.signals.trends import decayed_counts

HALF_LIVES = 1 / 512, 1 / 128, 1 / 32, 1 / 8, 1 / 2, np.inf  # in units of the median row's age


@dataclass(frozen=True, eq=False)
class ItemSignals:
    popularity: Floats  # RecentPop's
    n_buyers: Floats  # at least 1
    first_age: Floats
    trend: Floats  # items x signals; the first is log popularity
    buyers: Floats  # items x signals

    @staticmethod
    def of(histories: Histories, age: Floats, n_items: int, scales: Scales) -> "ItemSignals":
        """`histories` holds each (user, item) pair once."""
        item = histories.rows.item
        first, last = np.zeros(n_items), np.full(n_items, age.max(initial=0))
        np.maximum.at(first, item, age)
        np.minimum.at(last, item, age)
        popularity = decayed_counts(item, age, n_items, scales.half_life)
        n_buyers = np.bincount(item, minlength=n_items).clip(1).astype(np.float32)

        def mean(values: Floats) -> Floats:
            return np.bincount(item, values, n_items) / n_buyers

        trend = [
            _log_popularity(popularity),
            *(np.log(0.1 + decayed_counts(item, age, n_items, h * scales.age)) for h in HALF_LIVES),
            scales.log(first),
            scales.log(last),
            mean(scales.log(age)),
            scales.log(mean(np.abs(age - mean(age)[item]))),  # small if it sold in one burst
            mean(np.exp(-steps_from_end(histories) / 3)),  # recency, where there is only order
        ]
        buyers = _buyer_signals(histories, age, first, n_buyers, scales)
        tables = (np.stack(signals, axis=1, dtype=np.float32) for signals in (trend, buyers))
        return ItemSignals(popularity, n_buyers, first, *tables)


def _buyer_signals(
    histories: Histories, age: Floats, first_age: Floats, n_buyers: Floats, scales: Scales
) -> list[Floats]:
    """The habits of each item's latest buyers. What some people find goes on to sell."""
    user, item, n_items = histories.rows.user, histories.rows.item, len(n_buyers)

    def habit(values: Floats) -> Floats:
        """At each row, its user's mean."""
        return np.bincount(user, values)[user] / histories.lengths[user]

    shifts = np.array([-1 / 16, 0, 1e-4, LATELY]) * scales.age
    before, at, past, after = Timeline.of(item, age).running_counts(item, age, shifts.tolist())
    foresight = np.bincount(user, np.log1p(after - past))[user] / (histories.lengths[user] + 2)
    lately = scales.decay(age, LATELY)
    basket = np.cumsum((np.diff(user, prepend=-1) != 0) | (np.diff(age, prepend=-1) != 0))
    of_rows = [
        foresight,  # how their items sold just after they took them
        habit(np.log1p(at - before)),  # and just before
        habit(scales.log(first_age[item] - age)),  # how new they were
        habit(np.log(n_buyers)[item]),
        np.log1p(np.bincount(user, lately))[user],
        np.log(np.bincount(basket)[basket]),
    ]
    backing = np.bincount(item, foresight**2 * scales.decay(age, 1 / 32), n_items)
    return [np.log(0.1 + backing), *(group_means(item, x, lately, n_items) for x in of_rows)]


def _log_popularity(popularity: Floats) -> Floats:
    """Flattened below 1, so that long-forgotten items stay in range and in order."""
    log = np.log(popularity.clip(1e-30))
    return np.where(log > 0, log, -np.log1p(np.abs(log)))
