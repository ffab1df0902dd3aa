"""Signals from the product table: which items read like a history's, and how such items sell."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Floats, Ints
from recbole_cdr_curio.signals.clock import Recent
from recbole_cdr_curio.signals.content import centred, nearest
from recbole_cdr_curio.signals.matrices import Votes, best_of_product, pruned, sparse
from recbole_cdr_curio.signals.text import TextEncoder, unit_vectors

ITEMS_PER_TERM = 500  # those in which it weighs most, so that common words cost little
MOST_ANCHORS = 20_000  # vectors are compared with those of so many best sellers
VOTE_GAIN = 100
TREND_COLUMNS = [0, 3, 6]  # of ItemSignals.trend: recent popularity, a short count, the whole one


def content_cosines(products: Products, n_rows: Ints, k: int) -> sp.csr_array:
    """Items x items: for each item with rows, the cosines of its `k` most alike that have rows."""
    sold = np.flatnonzero(n_rows)
    texts = products.by_item(products.text, len(n_rows))[sold].tolist()
    tf_idf = TextEncoder.fit(texts).encode(texts)
    cosines = best_of_product(tf_idf, pruned(tf_idf.T, ITEMS_PER_TERM), k + 1)
    if products.vector is not None:
        vectors = products.by_item(products.vector, len(n_rows))[sold]
        centre = unit_vectors(vectors).sum(axis=0) / (vectors.any(axis=1).sum() + 1)
        vectors = centred(vectors, centre)
        anchors = np.argsort(-n_rows[sold], kind="stable")[:MOST_ANCHORS]
        found = nearest(vectors, vectors[anchors], k + 1).tocoo()
        cosines += sparse(found.data, found.row, anchors[found.col], cosines.shape)
    pairs = cosines.tocoo()
    others = pairs.row != pairs.col
    row, column = sold[pairs.row[others]], sold[pairs.col[others]]
    return sparse(pairs.data[others], row, column, (len(n_rows), len(n_rows)))


@dataclass(frozen=True, eq=False)
class Lookalikes:
    closeness: sp.csr_array  # items x items
    trend: Floats  # items x signals

    @staticmethod
    def of(cosines: sp.csr_array, trend: Floats) -> "Lookalikes":
        closeness = cosines.power(2)
        crowd = closeness.sum(axis=1)[:, None]
        theirs = closeness @ trend[:, TREND_COLUMNS] / (crowd + 0.1)
        return Lookalikes(closeness, np.hstack([np.log1p(crowd), theirs], dtype=np.float32))

    def votes(self, recent: Recent, ways: Floats) -> Votes:
        return Votes(recent.user, ways, self.closeness[recent.item])

    def signals(self, recent: Recent, ways: Floats, items: Ints) -> list[Floats]:
        return [np.log1p(VOTE_GAIN * self.votes(recent, ways).at(items)), self.trend.take(items, 0)]
