"""Signals from the product table: how much an item reads like those of a history."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.rows import Flags, Floats
from recbole_cdr_curio.signals.clock import Recent
from recbole_cdr_curio.signals.content import centred, is_given, nearest
from recbole_cdr_curio.signals.matrices import (
    Asked,
    Votes,
    best_of_product,
    pruned,
    sparse,
    unit_vectors,
)
from recbole_cdr_curio.signals.text import TextEncoder

ITEMS_PER_TERM = 500  # those in which it weighs most, so that common words cost little
MOST_ANCHORS = 20_000  # vectors are compared with those of so many best sellers
VOTE_GAIN = 100


@dataclass(frozen=True, eq=False)
class Lookalikes:
    closeness: sp.csr_array  # items x items: squared cosines
    is_described: Flags

    @staticmethod
    def of(texts: list[str], vectors: Floats | None, popularity: Floats, k: int) -> "Lookalikes":
        """Among a snapshot's items alone, since a later launch would say what goes on to sell."""
        tf_idf = TextEncoder.fit(texts).encode(texts)
        cosines = best_of_product(tf_idf, pruned(tf_idf.T, ITEMS_PER_TERM), k + 1)
        is_described = np.diff(tf_idf.indptr) > 0
        if vectors is not None:
            is_described |= is_given(vectors)
            centre = unit_vectors(vectors).sum(axis=0) / (is_given(vectors).sum() + 1)
            vectors = centred(vectors, centre)
            anchors = np.argsort(-popularity, kind="stable")[:MOST_ANCHORS]
            found = nearest(vectors, vectors[anchors], k + 1).tocoo()
            cosines += sparse(found.data, found.row, anchors[found.col], cosines.shape)
        closeness = (cosines - sp.diags_array(cosines.diagonal())).tocsr().power(2)
        return Lookalikes(closeness, is_described)

    def votes(self, recent: Recent, ways: Floats) -> Votes:
        return Votes(recent.user, ways, self.closeness[recent.item])

    def signals(self, recent: Recent, ways: Floats, asked: Asked) -> list[Floats]:
        """Closeness to the whole history, and to the one row that is most like the item."""
        votes = self.votes(recent, ways)
        any_or_latest = np.stack([np.ones(len(recent.user)), recent.nearness**2], axis=1)
        closest = replace(votes, weights=any_or_latest).strongest(asked)
        described = self.is_described[asked.items].astype(np.float32)
        return [np.log1p(VOTE_GAIN * votes.at(asked)), np.sqrt(closest), described]
