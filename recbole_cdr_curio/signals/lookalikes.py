"""Signals from the product table: which items read like a history's, and how such items sell."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.signals.clock import Recent
from recbole_cdr_curio.signals.content import centred, is_given, nearest
from recbole_cdr_curio.signals.items import ItemSignals
from recbole_cdr_curio.signals.matrices import Asked, Votes, best_of_product, pruned, sparse
from recbole_cdr_curio.signals.text import TextEncoder, unit_vectors

ITEMS_PER_TERM = 500  # those in which it weighs most, so that common words cost little
MOST_ANCHORS = 20_000  # vectors are compared with those of so many best sellers
VOTE_GAIN = 100
TREND_COLUMNS = [0, 3, 6]  # of ItemSignals.trend: recent popularity, a short count, the whole one


@dataclass(frozen=True, eq=False)
class Lookalikes:
    closeness: sp.csr_array  # items x items
    own: Floats  # items x signals

    @staticmethod
    def of(texts: list[str], vectors: Floats | None, items: ItemSignals, k: int) -> "Lookalikes":
        """Among a snapshot's items alone, since a later launch would say what goes on to sell."""
        tf_idf = TextEncoder.fit(texts).encode(texts)
        cosines = best_of_product(tf_idf, pruned(tf_idf.T, ITEMS_PER_TERM), k + 1)
        is_described = np.diff(tf_idf.indptr) > 0
        if vectors is not None:
            is_described |= is_given(vectors)
            centre = unit_vectors(vectors).sum(axis=0) / (is_given(vectors).sum() + 1)
            vectors = centred(vectors, centre)
            anchors = np.argsort(-items.popularity, kind="stable")[:MOST_ANCHORS]
            found = nearest(vectors, vectors[anchors], k + 1).tocoo()
            cosines += sparse(found.data, found.row, anchors[found.col], cosines.shape)
        closeness = (cosines - sp.diags_array(cosines.diagonal())).tocsr().power(2)
        crowd = closeness.sum(axis=1)[:, None]
        their_trend = closeness @ items.trend[:, TREND_COLUMNS] / (crowd + 0.1)
        own = np.hstack([is_described[:, None], np.log1p(crowd), their_trend], dtype=np.float32)
        return Lookalikes(closeness, own)

    def votes(self, recent: Recent, ways: Floats) -> Votes:
        return Votes(recent.user, ways, self.closeness[recent.item])

    def signals(self, recent: Recent, ways: Floats, asked: Asked) -> list[Floats]:
        votes = self.votes(recent, ways).at(asked)
        return [np.log1p(VOTE_GAIN * votes), self.own.take(asked.items, 0)]
