"""Interactions as plain arrays, over one space of users and one of items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy  # loads `sparse` when it is first used, which an import of files never does
from numpy.typing import NDArray

from recbole_cdr_curio.core.catalogue import Domain

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Rows:
    """A table of interactions. A rating or time is NaN where only other rows have one."""

    user: Ints
    item: Ints
    rating: Floats | None = None
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, index: Any) -> "Rows":
        rating = None if self.rating is None else self.rating[index]
        time = None if self.time is None else self.time[index]
        return Rows(self.user[index], self.item[index], rating, time)

    def columns(self) -> dict[str, Any]:
        """The columns that are present, by name; `Rows(**columns)` is the way back."""
        present = {"user": self.user, "item": self.item, "rating": self.rating, "time": self.time}
        return {name: column for name, column in present.items() if column is not None}

    @staticmethod
    def concat(tables: Sequence["Rows"]) -> "Rows":
        columns = [table.columns() for table in tables]
        return Rows(**{name: np.concatenate([c[name] for c in columns]) for name in columns[0]})

    def within(self, domain: Domain) -> "Rows":
        return self[domain.holds(self.item)]

    def matrix(self, n_users: int, n_items: int) -> "scipy.sparse.csr_array":
        """The binary user-item matrix; a repeated pair counts once."""
        ones = np.ones(len(self), dtype=np.float32)
        matrix = scipy.sparse.csr_array((ones, (self.user, self.item)), shape=(n_users, n_items))
        matrix.data[:] = 1
        return matrix

    def time_order(self) -> Ints:
        """Oldest first. Equal times keep the table's order, and rows with no time come first."""
        if self.time is None:
            return np.arange(len(self))
        return stable_order(np.nan_to_num(self.time, nan=-np.inf))

    def one_of_each_pair(self, keep: Literal["first", "last"], per_time: bool = False) -> Flags:
        """Flags the earliest, or the latest, of each user's rows for one item.

        With `per_time`, rows at different times are different purchases, and all stay.
        """
        pairs = self.user * (self.item.max(initial=0) + 1) + self.item
        order, kept = stable_order(pairs), np.ones(len(self), dtype=bool)
        is_repeat = np.diff(pairs[order]) == 0
        kept[order[:-1][is_repeat]] = kept[order[1:][is_repeat]] = False
        repeated = np.flatnonzero(~kept)  # as a rule few, and only they need their times sorted
        repeated = repeated[self[repeated].time_order()][:: -1 if keep == "last" else 1]
        keys = pairs[repeated]
        if per_time and self.time is not None:
            pair, time = (np.unique(x, return_inverse=True)[1] for x in (keys, self.time[repeated]))
            keys = pair * len(keys) + time
        kept[repeated[np.unique(keys, return_index=True)[1]]] = True
        return kept


@dataclass(frozen=True, eq=False)
class Histories:
    """Rows grouped by user, oldest first: history `n` is `rows[offsets[n]:offsets[n + 1]]`.

    `rows.user` holds that `n`, so in a batch from `take` it is the position in the batch.
    """

    rows: Rows
    offsets: Ints

    @staticmethod
    def of(rows: Rows, n_users: int) -> "Histories":
        order = rows.time_order()
        order = order[stable_order(rows.user[order])]
        return Histories(rows[order], _offsets(np.bincount(rows.user, minlength=n_users)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, users: Ints) -> "Histories":
        """The histories of `users`, in that order."""
        if len(users) == 1:  # as a server mostly asks; a slice is quicker
            own = self.rows[self.offsets[users[0]] : self.offsets[users[0] + 1]]
            rows = Rows(np.zeros(len(own), np.int64), own.item, own.rating, own.time)
            return Histories(rows, np.array([0, len(own)]))
        starts = self.offsets[users]
        lengths = self.offsets[users + 1] - starts
        offsets = _offsets(lengths)
        owner = np.repeat(np.arange(len(users)), lengths)
        taken = self.rows[np.arange(offsets[-1]) + (starts - offsets[:-1])[owner]]
        return Histories(Rows(owner, taken.item, taken.rating, taken.time), offsets)


def stable_order(keys: Ints | Floats) -> Ints:
    """`np.argsort(keys, kind="stable")`, five times quicker for whole numbers.

    numpy vectorises only the plain sort, so each key carries its place in its low bits.
    """
    bits = len(keys).bit_length()
    has_room = np.abs(keys).max(initial=0) < 2 ** (63 - bits)
    if not has_room or ((packed := keys.astype(np.int64)) != keys).any():
        return np.argsort(keys, kind="stable")
    packed <<= bits
    packed += np.arange(len(keys))
    packed.sort()
    packed &= 2**bits - 1
    return packed


def _offsets(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


def contains(matrix: "scipy.sparse.csr_array", users: Ints, items: Ints) -> Flags:
    """Whether each (user, item) pair is an entry of `matrix`."""
    if len(users) == 0:
        return np.zeros(0, dtype=bool)
    return matrix[users, items] != 0
