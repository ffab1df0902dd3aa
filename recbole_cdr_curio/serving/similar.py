"""Customers also bought. With c shared buyers, and n_i and n_j buyers in all:

    score = (c - √c + ε) / √(n_i n_j)

It is a cosine, less one standard deviation of the count, so a lone shared buyer counts for next to
nothing. Places that no shared buyer fills go to the list of a newcomer who has just that item.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from tqdm import trange

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories, Ints, Rows
from recbole_cdr_curio.core.threads import side_by_side
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.tables import ROWS_PER_TABLE, Columns
from recbole_cdr_curio.signals.matrices import best_of_product

EPSILON = 1e-4
PAIRS_PER_BATCH = 2**18


class Purchases(NamedTuple):
    """Of one domain's items."""

    by_user: sp.csr_array
    products: Ints
    n_buyers: Ints
    reach: np.ndarray  # for a product of any domain, the most items that can share a buyer with it


class Similar:
    def __init__(self, served: Served) -> None:
        self.split, self.catalogue = served.split, served.split.catalogue
        self.served = served
        self._by_domain: dict[Domain, Purchases] = {}

    def tables(self, asked: Sequence[tuple[Domain, Ints]], k: int) -> Iterator[pd.DataFrame]:
        """For each domain to draw from, the lists of some items. There is at least one table."""
        step = max(1, ROWS_PER_TABLE // k)
        for domain, items in asked:
            shown = {"desc": domain.name, "delay": 2, "leave": False, "disable": None}
            for start in trange(0, max(len(items), 1), step, **shown):
                yield pd.DataFrame(self.columns(domain, items[start : start + step], k))

    def columns(self, domain: Domain, items: Ints, k: int) -> Columns:
        similar, scores = np.zeros((len(items), k), np.int64), np.zeros((len(items), k), np.float32)

        def by_buyers(batch: slice) -> None:
            best = self._co_bought(domain, items[batch], k)
            line = best.tocoo().row
            cells = line, np.arange(best.nnz) - best.indptr[line]
            similar[batch][cells], scores[batch][cells] = best.indices + domain.start, best.data

        side_by_side(by_buyers, self._batches(domain, items))
        short = np.flatnonzero(similar[:, -1] == 0)
        for batch in self.served.pipeline.batches(len(short), domain, k):
            similar[short[batch]] = self._filled(domain, items[short[batch]], similar[short[batch]])
        line, place = filled = similar.nonzero()
        return {
            "item": self.catalogue.raw_ids[items[line]].astype(object),
            "domain": np.full(len(line), domain.name, dtype=object),
            "rank": place + 1,
            "similar": self.catalogue.raw_ids[similar[filled]].astype(object),
            "score": scores[filled],
        }

    @cached_property
    def _buyers(self) -> sp.csr_array:
        return self.split.matrix(self.split.product_rows).T.tocsr()

    def _purchases(self, domain: Domain) -> Purchases:
        if domain not in self._by_domain:
            products = self.catalogue.products(np.arange(domain.start, domain.stop))
            ranked = sp.diags_array(self.split.is_ranked[domain.items].astype(np.float32))
            buyers = ranked @ self._buyers[products]
            by_user = buyers.T.tocsr()
            reach = np.minimum(self._buyers @ np.diff(by_user.indptr), domain.size)
            self._by_domain[domain] = Purchases(by_user, products, np.diff(buyers.indptr), reach)
        return self._by_domain[domain]

    def _batches(self, domain: Domain, items: Ints) -> list[slice]:
        """Of about equal work. Most items share buyers with few others, however many there are."""
        reach = self._purchases(domain).reach[self.catalogue.products(items)]
        starts = np.flatnonzero(np.diff(reach.cumsum() // PAIRS_PER_BATCH, prepend=-1))
        return [slice(*ends) for ends in pairwise([*starts, len(items)])]

    def _co_bought(self, domain: Domain, items: Ints, k: int) -> sp.csr_array:
        """Items x the domain's items: each line's `k` best scores, best first."""
        purchases, own = self._purchases(domain), self.catalogue.products(items)
        buyers = self._buyers[own]
        shared = buyers @ purchases.by_user
        c, j, n_pairs = shared.data, shared.indices, np.diff(shared.indptr)
        n_i, n_j = np.diff(buyers.indptr).repeat(n_pairs), purchases.n_buyers.take(j)
        scores = (c - np.sqrt(c) + EPSILON) / np.sqrt(n_i * 1.0 * n_j)
        scores[own.repeat(n_pairs) == purchases.products.take(j)] = 0
        shared.data = scores.astype(np.float32)
        return best_of_product(sp.eye_array(len(items), dtype=np.float32, format="csr"), shared, k)

    def _filled(self, domain: Domain, items: Ints, similar: Ints) -> Ints:
        """`similar`, which it takes over, with its empty places filled."""
        n, k = similar.shape
        lines, time = np.arange(n), self._now
        rows = Rows(lines, items, time=None if time is None else np.full(n, time))
        listed = Rows(lines.repeat(k + 1), np.column_stack([items, similar]).ravel())
        seen = self.split.as_seen(listed, n)
        query = Query(domain, np.full(n, -1), Histories.of(rows, n), seen=seen)
        lists = replace(self.served.pipeline, reranker=None).lists(query, k)
        line, place = (lists.scores > -np.inf).nonzero()
        free = place + np.count_nonzero(similar, axis=1)[line]
        line, place, free = (each[free < k] for each in (line, place, free))
        similar[line, free] = lists.items[line, place]
        return similar

    @cached_property
    def _now(self) -> float | None:
        return None if self.split.train.time is None else np.fmax.reduce(self.split.train.time)
