"""An audience's lists as tables of raw ids, a bounded number of them at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.topk import lines_per_batch
from recbole_cdr_curio.serving.audience import Audience
from recbole_cdr_curio.serving.served import Served

ROWS_PER_TABLE = 100_000
BASES = np.array(["popularity", "model"], dtype=object)


@dataclass(frozen=True, eq=False)
class Request:
    served: Served
    audience: Audience
    domain: Domain
    k: int
    barred: Tensor | None = None  # for each of the domain's items

    def query(self, lines: Ints) -> Query:
        query = self.audience.query(self.domain, lines)
        return query if self.barred is None else replace(query, barred=self.barred)

    def tables(self) -> Iterator[pd.DataFrame]:
        """At least one, so that even no audience has its columns."""
        count, step = len(self.audience), ROWS_PER_TABLE // self.k
        if count <= step:
            yield self._table(np.arange(count))
            return
        shown = {"delay": 2, "leave": False, "disable": None}
        with tqdm(desc="Recommend", total=count, unit=" users", **shown) as bar:
            for start in range(0, count, step):
                yield self._table(lines := np.arange(start, min(start + step, count)))
                bar.update(len(lines))

    def _table(self, lines: Ints) -> pd.DataFrame:
        shape, step = (len(lines), min(self.k, self.domain.size)), lines_per_batch(self.domain.size)
        items, scores, by_model = (np.zeros(shape, kind) for kind in (np.int64, np.float32, bool))
        for batch in (slice(start, start + step) for start in range(0, len(lines), step)):
            lists = self.served.pipeline.lists(self.query(lines[batch]), self.k)
            items[batch], scores[batch], by_model[batch] = lists.items, lists.scores, lists.by_model

        line, place = filled = np.nonzero(scores > -np.inf)
        columns = {
            "user": self.audience.names[lines[line]],
            "domain": np.array([self.domain.name], dtype=object).repeat(len(line)),
            "rank": place + 1,
            "item": self.served.split.catalogue.raw_ids[items[filled]],
            "score": scores[filled],
            "basis": BASES.take(by_model[filled]),
        }
        return pd.DataFrame(columns, copy=False)
