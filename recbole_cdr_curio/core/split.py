"""A data set's rows, dealt into training, validation and test, and what is known at each phase."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Flags, Histories, Ints, Rows

Phase = Literal["train", "valid", "test"]
PHASES: tuple[Phase, ...] = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)


class Use(IntEnum):
    """What a row is good for. All but a withheld row keep their item out of their user's lists."""

    POSITIVE = 0
    DISLIKED = 1  # rated below `min_rating`; only what reads ratings learns from it
    FILTERED = 2
    SURPLUS = 3  # beyond `max_user_rows`
    WITHHELD = 4  # another domain's, under `train_on: target`


@dataclass(frozen=True, eq=False)
class Split:
    """Ids are RecBole's, so user 0 and item 0 are padding. Ratings and times are as in the file."""

    rows: Rows  # all of them, in the table's order
    part: np.ndarray  # of each row: TRAIN, VALID or TEST
    use: np.ndarray  # of each row
    raw_users: np.ndarray  # past `n_users` stand those whose every row was filtered out
    n_users: int
    catalogue: Catalogue
    settings: DataSettings
    links: Ints | None = None  # (2, n): user, friend
    excluded: Mapping[str, Flags] = field(default_factory=dict)  # from evaluation, by reason
    twin_rows: Flags | None = None  # the held-out rows that a twin item gives away
    products: Products | None = None  # the product table, where the run reads one
    half_life: float | None = None  # of recent popularity, once an earlier split has chosen it
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __deepcopy__(self, memo: dict[int, object]) -> "Split":
        return self  # read-only, and RecBole copies a whole model just to count its operations

    @property
    def domains(self) -> tuple[Domain, ...]:
        return self.catalogue.domains

    @property
    def n_items(self) -> int:
        return len(self.catalogue)

    @property
    def evaluated_domains(self) -> tuple[Domain, ...]:
        block = self.settings.cross_domain
        return self.domains if block.evaluate == block.train_on == "both" else self.domains[-1:]

    def in_phase(self, phase: Phase) -> Flags:
        """Flags the positive rows of a part."""
        return (self.part == PHASES.index(phase)) & (self.use == Use.POSITIVE)

    @cached_property
    def train(self) -> Rows:
        return self.rows[self.in_phase("train")]

    @cached_property
    def valid(self) -> Rows:
        return self.rows[self.in_phase("valid")]

    @cached_property
    def test(self) -> Rows:
        return self.rows[self.in_phase("test")]

    @cached_property
    def rated(self) -> Rows:
        """The training rows with the disliked ones."""
        flags = (self.part == TRAIN) & (self.use <= Use.DISLIKED)
        return self.rows[flags] if self._has_dislikes else self.train

    def counted(self, phase: Phase) -> Flags:
        """Flags the rows of a part that evaluation may count."""
        flags = self.in_phase(phase)
        for excluded in self.excluded.values():
            flags &= ~excluded
        return flags

    def known(self, phase: Phase) -> Flags:
        """Flags the rows of any use that had happened before `phase`, as far as a model knows."""
        return (self.part <= (VALID if phase == "test" else TRAIN)) & (self.use != Use.WITHHELD)

    def matrix(self, rows: Rows) -> sp.csr_array:
        """With a line for every user, filtered out or not."""
        return rows.matrix(len(self.raw_users), self.n_items)

    @cached_property
    def train_matrix(self) -> sp.csr_array:
        return self.train.matrix(self.n_users, self.n_items)

    @cached_property
    def product_rows(self) -> Rows:
        """The training rows, with one item for all the listings of a product."""
        return replace(self.train, item=self.catalogue.products(self.train.item))

    @cached_property
    def is_cold_item(self) -> Flags:
        """For each item, whether `cold_items` has held it out."""
        is_held_out = (self.part >= VALID) & (self.settings.held_out == "items")
        return np.bincount(self.rows.item[is_held_out], minlength=self.n_items) > 0

    @cached_property
    def is_ranked(self) -> Flags:
        """For each item, whether it may be in a list."""
        is_cold = self.is_cold_item
        return is_cold if is_cold.any() else self.catalogue.on_sale(self.popularity > 0)

    @cached_property
    def popularity(self) -> Ints:
        """How many users have each item among their training rows."""
        return np.bincount(self.train_matrix.indices, minlength=self.n_items)

    @cached_property
    def domain_counts(self) -> Ints:
        """Users x domains: each user's number of training rows in each domain."""
        cells = self.train.user * len(self.domains) + self.catalogue.domain_index(self.train.item)
        counts = np.bincount(cells, minlength=self.n_users * len(self.domains))
        return counts.reshape(self.n_users, -1)

    def is_cold(self, rows: Rows) -> Flags:
        """Whether each row's user has no training row in that row's domain."""
        return self.domain_counts[rows.user, self.catalogue.domain_index(rows.item)] == 0

    def histories(self, phase: Phase, dislikes: bool = False) -> Histories:
        """What a model or a re-ranker may know of each user."""
        key = ("histories", phase == "test", dislikes and self._has_dislikes)
        if key not in self.memo:
            usable = self.use <= (Use.DISLIKED if dislikes else Use.POSITIVE)
            later = self.rows[usable & (self.part == VALID) & (phase == "test")]
            if self.settings.held_out in ("random", "items"):
                # The published cold-start splits validate and test on the same users.
                later = later[~self.is_cold(later)]
            rows = Rows.concat([self.rated if dislikes else self.train, later])
            self.memo[key] = Histories.of(rows, len(self.raw_users))
        return self.memo[key]

    def had(self, phase: Phase) -> Histories:
        """Each user's rows of any use before `phase`."""
        key = ("had", phase == "test")
        if key not in self.memo:
            known, own = self.known(phase), self.histories(phase)
            is_same = known.sum() == len(own.rows)
            self.memo[key] = own if is_same else Histories.of(self.rows[known], len(own))
        return self.memo[key]

    def as_seen(self, rows: Rows, n_users: int) -> Histories:
        """Whoever has a product has it in every domain that lists it."""
        if self.catalogue.product is not None:
            numbers, items = self.catalogue.listings(rows.item)
            rows = Rows(rows.user[numbers], items.astype(np.int64))
        return Histories.of(rows, n_users)

    def query(self, phase: Phase, domain: Domain, users: Ints, **more: Any) -> Query:
        """Asks for the lists of `users` as of `phase`. `more` are further fields of the query."""
        histories = self.histories(phase).take(users)
        rated = self.histories(phase, dislikes=True).take(users) if self._has_dislikes else None
        seen = None
        if not self.settings.repeatable and more.get("candidates") is None:
            is_same = self.had(phase) is self.histories(phase)
            seen = histories if is_same else self.had(phase).take(users)
            seen = seen if self.catalogue.product is None else self.as_seen(seen.rows, len(users))
        return Query(domain, users, histories, rated, seen, **more)

    def evaluated_as(self, other: DataSettings) -> "Split":
        """The same rows and parts, under what `other` says of how held-out rows are ranked."""
        block = other.cross_domain.model_dump(include={"evaluate", "drop_twins"})
        keys = {"sampled_candidates", "max_valid_users", "eval_batch_size"}
        settings = self.settings.model_copy(update=other.model_dump(include=keys))
        if (settings := settings.with_cross_domain(**block)) == self.settings:
            return self
        if settings not in self.memo:
            self.memo[settings] = replace(self, settings=settings)
        return self.memo[settings]

    def drop_tables(self) -> None:
        """Free the copies of the rows that were derived. They are built again when asked for."""
        for name in vars(self).keys() - {each.name for each in fields(self)}:
            del vars(self)[name]
        for key in [key for key, value in self.memo.items() if isinstance(value, Histories)]:
            del self.memo[key]

    def fingerprint(self) -> str:
        """A digest of the positive rows, and of the raw ids that their numbers stand for."""
        tokens = self.raw_users[: self.n_users].tolist() + self.catalogue.raw_ids.tolist()
        digest = hashlib.sha256("\0".join(tokens).encode(errors="surrogatepass"))
        for rows in (self.train, self.valid, self.test):
            digest.update(str(len(rows)).encode())
            for column in rows.columns().values():
                digest.update(np.nan_to_num(column).tobytes())
        return digest.hexdigest()

    @cached_property
    def _has_dislikes(self) -> bool:
        return bool((self.use == Use.DISLIKED).any())
