"""Lists as they leave: raw ids, with each place's score, its domain and what filled it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.rows import Flags
from recbole_cdr_curio.pipeline.pipeline import Lists

BASES = np.array(["popularity", "model", "content"], dtype=object)
POPULARITY, MODEL, CONTENT = range(3)


@dataclass(frozen=True, eq=False)
class Places:
    """Lines x places. A score of -inf marks an empty place."""

    items: np.ndarray
    scores: np.ndarray
    bases: np.ndarray  # places in BASES
    domains: np.ndarray  # their indices

    @staticmethod
    def empty(n_lines: int, k: int) -> "Places":
        scores = np.full((n_lines, k), -np.inf, np.float32)
        return Places(np.empty(scores.shape, object), scores, *np.zeros((2, n_lines, k), np.int16))

    @staticmethod
    def of(lists: Lists, catalogue: Catalogue, domain: Domain) -> "Places":
        items = catalogue.raw_ids[lists.items].astype(object, copy=False)
        domains = np.full(items.shape, domain.index, np.int16)
        return Places(items, lists.scores, lists.by_model.astype(np.int16), domains)

    @staticmethod
    def side_by_side(parts: Sequence["Places"]) -> "Places":
        return Places._joined(parts, axis=1)

    @staticmethod
    def stacked(parts: Sequence["Places"]) -> "Places":
        return Places._joined(parts, axis=0)

    @staticmethod
    def _joined(parts: Sequence["Places"], axis: int) -> "Places":
        if len(parts) == 1:
            return parts[0]
        fields = zip(*(each._arrays for each in parts), strict=True)
        return Places(*(np.concatenate(arrays, axis) for arrays in fields))

    @property
    def is_filled(self) -> Flags:
        return self.scores > -np.inf

    def padded(self, k: int) -> "Places":
        if self.scores.shape[1] == k:
            return self
        places = Places.empty(len(self.scores), k)
        places[:, : self.scores.shape[1]] = self
        return places

    def first(self, k: int, by: np.ndarray) -> "Places":
        """Each line's `k` places with the least values of `by`; equal ones keep their order."""
        order = np.argsort(by, axis=1, kind="stable")[:, :k]
        return self[np.arange(len(order))[:, None], order]

    def ending_in(self, others: "Places") -> "Places":
        """With the last places given to `others`, at scores that do not rise."""
        k, n_others = self.scores.shape[1], others.is_filled.sum(axis=1, keepdims=True)
        own = self.is_filled & (self.is_filled.cumsum(axis=1) <= k - n_others)
        is_kept = np.hstack([own, others.is_filled])
        joined = Places.side_by_side([self, others])
        joined.scores[~is_kept] = -np.inf
        joined = joined.first(k, by=~is_kept)
        np.minimum.accumulate(joined.scores, axis=1, out=joined.scores)
        return joined

    def __getitem__(self, index: Any) -> "Places":
        return Places(*(array[index] for array in self._arrays))

    def __setitem__(self, index: Any, other: "Places") -> None:
        for own, theirs in zip(self._arrays, other._arrays, strict=True):
            own[index] = theirs

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.items, self.scores, self.bases, self.domains
