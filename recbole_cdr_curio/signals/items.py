"""Signals of an item alone: how it sells, how old it is, and who has been buying it."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Floats, Ints, Rows
from recbole_cdr_curio.signals.clock import Scales
from recbole_cdr_curio.signals.neighbours import Votes, sparse
from recbole_cdr_curio.signals.trends import decay, decayed_counts

HALF_LIVES = (1 / 512, 1 / 128, 1 / 32, 1 / 8, 1 / 2, np.inf)  # times the median row's age
LATELY = 1 / 8
WINDOWS = np.array([1 / 1024, 1 / 128, 1 / 32, 1 / 8, 1 / 2])
NEAREST_ROWS = 400


def log_popularity(popularity: Floats) -> Floats:
    """The logarithm, flattened below 1 so that long-forgotten items stay in range and in order."""
    log = np.log(popularity.clip(1e-30))
    return np.where(log > 0, log, -np.log1p(np.abs(log)))


def item_signals(rows: Rows, age: Floats, n_items: int, scales: Scales) -> dict[str, Floats]:
    user, item = rows.user, rows.item
    first, last = np.zeros(n_items), np.full(n_items, age.max(initial=0))
    np.maximum.at(first, item, age)
    np.minimum.at(last, item, age)
    lately = decay(age, LATELY * scales.age)
    evenly = np.ones(len(rows))

    def by_item(values: Floats, weights: Floats) -> Floats:
        return np.bincount(item, values * weights, n_items) / np.bincount(
            item, weights, n_items
        ).clip(1e-30)

    def of_buyers(values: Floats, w=lately) -> Floats:
        """The mean, over an item's latest buyers, of each one's mean over their rows."""
        habit = np.bincount(user, values) / np.bincount(user).clip(1)
        return by_item(habit[user], w)

    tl = Timeline.of(rows, age, ())
    before, at, after = (tl.rows_older(item, age + d * scales.age) for d in (1 / 16, 0, -1 / 8))
    heat = np.log1p(at - before)
    burst = np.log1p(
        tl.rows_older(item, age - scales.age / 8) - tl.rows_older(item, age - 1e-4 * scales.age)
    )
    fresh = scales.log(first[item] - age)
    uf = np.bincount(user, fresh) / np.bincount(user).clip(1)
    ub = np.bincount(user, burst) / (np.bincount(user) + 2)
    signals = {
        f"count_{n}": np.log(0.1 + decayed_counts(item, age, n_items, share * scales.age))
        for n, share in enumerate(HALF_LIVES)
    }
    signals |= {
        "first_row": scales.log(first),
        "last_row": scales.log(last),
        "mean_age": by_item(scales.log(age), evenly),
        "spread": scales.log(by_item(np.abs(age - by_item(age, evenly)[item]), evenly)),
        "buyers_activity": by_item(np.log1p(np.bincount(user, lately))[user], lately),
        "buyers_earliness": of_buyers(fresh),
        "buyers_heat": of_buyers(heat),
        "buyers_burst": by_item(ub[user], lately),
        "buyers_pop": of_buyers(np.log(np.bincount(item))[item]),
        "sum_burst": np.log(
            0.1 + np.bincount(item, ub[user] ** 2 * decay(age, scales.age / 32), n_items)
        ),
        "buyers_basket": by_item(
            np.log(
                (lambda k: np.bincount(k)[k])(np.unique(user * 1e12 + age, return_inverse=True)[1])
            ),
            lately,
        ),
    }
    return {name: values.astype(np.float32) for name, values in signals.items()}


@dataclass(frozen=True, eq=False)
class Timeline:
    """Every row's age, to tell what sold around any moment: that of a user's own last row."""

    oldest: float
    keys: Floats  # item + a fraction that falls with age, sorted
    by_domain: tuple[tuple[Floats, Ints], ...]  # ages, rising, and their rows' items

    @staticmethod
    def of(rows: Rows, age: Floats, domains: tuple[slice, ...]) -> "Timeline":
        oldest = float(age.max(initial=0)) or 1.0
        order = np.argsort(age, kind="stable")
        age, item = age[order], rows.item[order]
        inside = [(item >= domain.start) & (item < domain.stop) for domain in domains]
        by_domain = tuple((age[mask], item[mask]) for mask in inside)
        return Timeline(oldest, np.sort(_keys(item, age, oldest)), by_domain)

    def rows_older(self, items: Ints, age: Floats) -> Ints:
        """A running count, whose differences for one item are its rows between two ages."""
        return np.searchsorted(self.keys, _keys(items, age, self.oldest))

    def signals(self, items: Ints, moments: Floats, scales: Scales) -> dict[str, Floats]:
        widths = WINDOWS * scales.age
        before, after = (
            [self.rows_older(items, moments[:, None] + side * width) for width in widths]
            for side in (1, -1)
        )
        counts = {"at_last_row": after[0] - before[0]}
        for n in range(1, len(widths)):
            counts[f"before_{n}"] = before[0] - before[n]
            counts[f"after_{n}"] = after[n] - after[0]
        return {name: np.log1p(count, dtype=np.float32) for name, count in counts.items()}

    def votes(self, domain: int, moments: Floats, n_items: int) -> Votes:
        """A vote for the item of each of the domain's rows that lie nearest to each moment."""
        age, item = self.by_domain[domain]
        width = min(NEAREST_ROWS, len(age))
        starts = (np.searchsorted(age, moments) - width // 2).clip(0, len(age) - width)
        near = item[starts[:, None] + np.arange(width)].ravel()
        users = np.arange(len(moments))
        table = sparse(np.ones(len(near)), users.repeat(width), near, (len(users), n_items))
        return Votes(users, np.ones((len(users), 1), dtype=np.float32), table)


def _keys(items: Ints, age: Floats, oldest: float) -> Floats:
    return items + (0.5 - age / oldest / 4).clip(0, 0.75)
