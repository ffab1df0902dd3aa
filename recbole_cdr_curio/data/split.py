"""A data set's training, validation and test rows, and what may be known at each phase."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.rows import Flags, Histories, Ints, Rows
from recbole_cdr_curio.data.twins import find_namesakes, find_twins

Phase = Literal["train", "valid", "test"]
PHASES: tuple[Phase, ...] = ("train", "valid", "test")


@dataclass(frozen=True, eq=False)
class Split:
    """Ids are RecBole's, so user 0 and item 0 are padding. Ratings and times are as in the file."""

    n_users: int
    n_items: int
    domains: tuple[Domain, ...]  # the target comes last
    train: Rows
    valid: Rows
    test: Rows
    withheld: Rows  # the source's training rows under `train_on: target`
    raw_users: np.ndarray  # each id as its file has it
    raw_items: np.ndarray
    links: Ints | None = None  # (2, n): user, friend
    made_here: bool = False  # by the plugin, and not by RecBole or in pre-split files
    repeatable: bool = False  # whether evaluation lets a user's own items into their list
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __deepcopy__(self, memo: dict[int, object]) -> "Split":
        return self  # read-only, and RecBole copies a whole model just to count its operations

    def part(self, phase: Phase) -> Rows:
        return getattr(self, phase)

    def domain_named(self, name: str | None) -> Domain:
        """By its name or its role; the target where `name` is None."""
        by_role = {domain.role: domain for domain in self.domains}
        known = by_role | {domain.name: domain for domain in self.domains}
        if name is not None and name not in known:
            names = " and ".join(f'"{domain.name}"' for domain in self.domains)
            raise ConfigError(f'There is no domain "{name}"; the data set has {names}.')
        return self.domains[-1] if name is None else known[name]

    def domain_index(self, items: Ints) -> Ints:
        """The position in `domains` of each item's domain."""
        return np.searchsorted([domain.stop for domain in self.domains], items, side="right")

    def matrix(self, *parts: Rows) -> sp.csr_array:
        return Rows.concat(parts).matrix(self.n_users, self.n_items)

    @cached_property
    def train_matrix(self) -> sp.csr_array:
        return self.matrix(self.train)

    @cached_property
    def popularity(self) -> Ints:
        """How many users have each item among their training rows."""
        return np.bincount(self.train_matrix.indices, minlength=self.n_items)

    @cached_property
    def domain_counts(self) -> Ints:
        """Users x domains: each user's number of training rows in each domain."""
        cells = self.train.user * len(self.domains) + self.domain_index(self.train.item)
        counts = np.bincount(cells, minlength=self.n_users * len(self.domains))
        return counts.reshape(self.n_users, -1)

    def is_cold(self, rows: Rows) -> Flags:
        """Whether each row's user has no training row in that row's domain."""
        return self.domain_counts[rows.user, self.domain_index(rows.item)] == 0

    def seen(self, phase: Phase) -> sp.csr_array:
        """The items that each user has had before `phase`."""
        return self._seen_at_test if phase == "test" else self.train_matrix

    def masked(self, phase: Phase) -> sp.csr_array:
        """The items that evaluation keeps out of each user's list."""
        return self.matrix(self.train[:0]) if self.repeatable else self.seen(phase)

    def histories(self, phase: Phase) -> Histories:
        """What a model or a re-ranker may know of each user."""
        return self._histories_at_test if phase == "test" else self._train_histories

    @cached_property
    def twins(self) -> sp.csr_array:
        return find_twins(self.matrix(self.train, self.withheld), *self.domains)

    @cached_property
    def namesakes(self) -> sp.csr_array:
        return find_namesakes(self.raw_items, *self.domains)

    def given_away(self, phase: Phase, rows: Rows, twins: sp.csr_array) -> Flags:
        """Whether each row's user is known, at `phase`, to have one of its item's `twins`."""
        pairs, flags = twins[rows.item].tocoo(), np.zeros(len(rows), dtype=bool)
        if pairs.nnz:
            known = self.matrix(self.histories(phase).rows, self.withheld)
            flags[pairs.row[contains(known, rows.user[pairs.row], pairs.col)]] = True
        return flags

    def fingerprint(self) -> str:
        """A digest of the rows, and of the raw ids that their numbers stand for."""
        tokens = self.raw_users.tolist() + self.raw_items.tolist()
        digest = hashlib.sha256("\0".join(tokens).encode(errors="surrogatepass"))
        for rows in (self.train, self.valid, self.test):
            digest.update(str(len(rows)).encode())
            for column in rows.columns().values():
                digest.update(np.nan_to_num(column).tobytes())
        return digest.hexdigest()

    @cached_property
    def _seen_at_test(self) -> sp.csr_array:
        return self.matrix(self.train, self.valid)

    @cached_property
    def _train_histories(self) -> Histories:
        return Histories.of(self.train, self.n_users)

    @cached_property
    def _histories_at_test(self) -> Histories:
        # The published cold-start splits validate and test on the same users, who must stay cold.
        warm = self.valid[~self.is_cold(self.valid)]
        return Histories.of(Rows.concat([self.train, warm]), self.n_users)


def contains(matrix: sp.csr_array, users: Ints, items: Ints) -> Flags:
    """Whether each (user, item) pair is an entry of `matrix`."""
    if len(users) == 0:
        return np.zeros(0, dtype=bool)
    return matrix[users, items] != 0
