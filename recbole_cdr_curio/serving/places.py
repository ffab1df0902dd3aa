"""Lists as they leave: raw ids, with each place's score and what filled it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.pipeline.pipeline import Lists

BASES = np.array(["popularity", "model", "content"], dtype=object)
CONTENT = 2


@dataclass(frozen=True, eq=False)
class Places:
    """Lines x places. A score of -inf marks an empty place."""

    items: np.ndarray
    scores: np.ndarray
    bases: np.ndarray  # places in BASES

    @staticmethod
    def empty(n_lines: int, k: int) -> "Places":
        scores = np.full((n_lines, k), -np.inf, np.float32)
        return Places(np.empty(scores.shape, object), scores, np.zeros(scores.shape, np.int8))

    @staticmethod
    def of(lists: Lists, catalogue: Catalogue, k: int) -> "Places":
        items = catalogue.raw_ids[lists.items.numpy()]
        places = Places.empty(len(items), k)
        places[:, : items.shape[1]] = Places(items, lists.scores.numpy(), lists.by_model.numpy())
        return places

    @staticmethod
    def side_by_side(parts: Sequence["Places"]) -> "Places":
        return Places(*map(np.hstack, zip(*(each._arrays for each in parts), strict=True)))

    def __getitem__(self, index: Any) -> "Places":
        return Places(*(array[index] for array in self._arrays))

    def __setitem__(self, index: Any, other: "Places") -> None:
        for own, theirs in zip(self._arrays, other._arrays, strict=True):
            own[index] = theirs

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.items, self.scores, self.bases
