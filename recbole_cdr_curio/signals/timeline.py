"""What sold around any past moment, such as that of a user's own last row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Floats, Ints, stable_order
from recbole_cdr_curio.signals.clock import Scales
from recbole_cdr_curio.signals.matrices import Votes, sparse

WINDOWS = 1 / 1024, 1 / 128, 1 / 32, 1 / 8, 1 / 2  # in units of the median row's age
NEAREST_ROWS = 400


@dataclass(frozen=True, eq=False)
class Timeline:
    oldest: float
    keys: Floats  # sorted; each row's item, plus a fraction that grows with its time
    by_domain: tuple[tuple[Floats, Ints], ...]  # rising ages, and their rows' items

    @staticmethod
    def of(item: Ints, age: Floats, ranges: Sequence[tuple[int, int]] = ()) -> "Timeline":
        oldest = float(age.max(initial=0)) or 1.0
        inside = (np.flatnonzero((item >= start) & (item < stop)) for start, stop in ranges)
        ordered = (rows[stable_order(age[rows])] for rows in inside)
        by_domain = tuple((age[rows], item[rows]) for rows in ordered)
        return Timeline(oldest, np.sort(_keys(item, age, oldest)), by_domain)

    def running_counts(self, items: Ints, age: Floats, shifts: Sequence[float]) -> list[Ints]:
        """For each shift forward in time from `age`, a count of the rows before that moment.

        The difference of two is the number of rows that an item has between their moments.
        """
        order = np.argsort(_keys(items, age, self.oldest), axis=None)  # sorted searches are quick
        items, age = np.broadcast_arrays(items, age)
        sorted_items, sorted_age = items.ravel()[order], age.ravel()[order]
        counts = np.empty((len(shifts), items.size), dtype=np.int64)
        for line, shift in zip(counts, shifts, strict=True):
            line[order] = self.keys.searchsorted(
                _keys(sorted_items, sorted_age - shift, self.oldest)
            )
        return [line.reshape(items.shape) for line in counts]

    def signals(self, items: Ints, moments: Floats, scales: Scales) -> list[Floats]:
        """Each item's rows at the user's moment, and in widening windows before and after it."""
        shifts = [side * window * scales.age for side in (-1, 1) for window in WINDOWS]
        counts = self.running_counts(items, moments[:, None], shifts)
        (opening, *before), (closing, *after) = counts[: len(WINDOWS)], counts[len(WINDOWS) :]
        rows = [closing - opening, *(opening - n for n in before), *(n - closing for n in after)]
        return [np.log1p(n.astype(np.float32)) for n in rows]

    def votes(self, domain: int, moments: Floats, n_items: int) -> Votes:
        """A vote for the item of each of the domain's rows that lie nearest to each moment."""
        age, item = self.by_domain[domain]
        width = min(NEAREST_ROWS, len(age))
        starts = (np.searchsorted(age, moments) - width // 2).clip(0, len(age) - width)
        near = item[starts[:, None] + np.arange(width)].ravel()
        users = np.arange(len(moments))
        table = sparse(np.ones(len(near)), users.repeat(width), near, (len(users), n_items))
        return Votes(users, np.ones((len(users), 1)), table)


def _keys(items: Ints, age: Floats, oldest: float) -> Floats:
    """Rows fall between 0.25 and 0.5 past their item, and any other moment stays with it."""
    return items + (0.5 - age / oldest / 4).clip(0, 0.75)
