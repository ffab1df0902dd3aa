"""Customers also bought. With c shared buyers, and n_i and n_j buyers in all:

    score = (c - √c + ε) / √(n_i n_j)

It is a cosine, less one standard deviation of the count, so a lone shared buyer counts for next to
nothing. Places that no shared buyer fills go to the list of a newcomer who has just that item.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn
from tqdm import trange

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories, Ints, Rows
from recbole_cdr_curio.core.topk import batches
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.tables import ROWS_PER_TABLE, Columns

EPSILON = 1e-4


class Similar:
    def __init__(self, served: Served) -> None:
        self.split, self.catalogue = served.split, served.split.catalogue
        self.served = served
        self._by_domain: dict[Domain, tuple[sp.csr_array, np.ndarray]] = {}

    def tables(self, asked: Sequence[tuple[Domain, Ints]], k: int) -> Iterator[pd.DataFrame]:
        """For each domain to draw from, the lists of some items. There is at least one table."""
        step = max(1, ROWS_PER_TABLE // k)
        for domain, items in asked:
            shown = {"desc": domain.name, "delay": 2, "leave": False, "disable": None}
            for start in trange(0, max(len(items), 1), step, **shown):
                yield pd.DataFrame(self.columns(domain, items[start : start + step], k))

    def columns(self, domain: Domain, items: Ints, k: int) -> Columns:
        similar, scores = np.zeros((len(items), k), np.int64), np.zeros((len(items), k), np.float32)
        for batch in batches(len(items), domain.size):
            best = self._co_bought(domain, items[batch], k)
            line = best.tocoo().row
            cells = line, np.arange(best.nnz) - best.indptr[line]
            similar[batch][cells], scores[batch][cells] = best.indices + domain.start, best.data
            self._fill(domain, items[batch], similar[batch])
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

    def _co_bought(self, domain: Domain, items: Ints, k: int) -> sp.csr_array:
        """Items x the domain's items: each line's `k` best scores, best first."""
        products = self.catalogue.products(np.arange(domain.start, domain.stop))
        if domain not in self._by_domain:
            ranked = sp.diags_array(self.split.is_ranked[domain.items].astype(np.float32))
            theirs = ranked @ self._buyers[products]
            self._by_domain[domain] = theirs.T.tocsr(), np.diff(theirs.indptr)
        (bought, n_j), own = self._by_domain[domain], self.catalogue.products(items)
        buyers = self._buyers[own]
        shared = buyers @ bought
        i, j, c = np.arange(len(items)).repeat(np.diff(shared.indptr)), shared.indices, shared.data
        scores = (c - np.sqrt(c) + EPSILON) / np.sqrt(np.diff(buyers.indptr)[i] * 1.0 * n_j[j])
        shared.data = (scores * (own[i] != products[j])).astype(np.float32)
        unit = sp.eye_array(domain.size, dtype=np.float32, format="csr")
        return sp_matmul_topn(sp.csr_matrix(shared), sp.csr_matrix(unit), k, 0.0, sort=True)

    def _fill(self, domain: Domain, items: Ints, similar: Ints) -> None:
        """The empty places of `similar`, in place."""
        if not len(short := np.flatnonzero(similar[:, -1] == 0)):
            return
        lines, k, time = np.arange(len(short)), similar.shape[1], self._now
        rows = Rows(lines, items[short], time=None if time is None else np.full(len(short), time))
        listed = Rows(lines.repeat(k + 1), np.column_stack([items, similar])[short].ravel())
        seen = self.split.as_seen(listed, len(short))
        query = Query(domain, np.full(len(short), -1), Histories.of(rows, len(short)), seen=seen)
        lists = replace(self.served.pipeline, reranker=None).lists(query, k)
        line, place = (lists.scores > -np.inf).nonzero()
        free = place + np.count_nonzero(similar[short], axis=1)[line]
        line, place, free = (each[free < k] for each in (line, place, free))
        similar[short[line], free] = lists.items[line, place]

    @cached_property
    def _now(self) -> float | None:
        return None if self.split.train.time is None else np.fmax.reduce(self.split.train.time)
