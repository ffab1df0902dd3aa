"""An audience's lists as tables of raw ids, a bounded number of them at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.topk import lines_per_batch
from recbole_cdr_curio.serving.audience import Audience
from recbole_cdr_curio.serving.new_domains import Allotment
from recbole_cdr_curio.serving.places import BASES, Places
from recbole_cdr_curio.serving.served import Served

ROWS_PER_TABLE = 100_000
Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Request:
    served: Served
    audience: Audience
    domains: tuple[Domain, ...]
    k: int
    barred: Mapping[Domain, Tensor] = field(default_factory=dict)  # flags for the domain's items
    new_domains: bool = False  # one list a user, from those of `domains` that they lack

    def query(self, domain: Domain, lines: Ints) -> Query:
        query = self.audience.query(domain, lines)
        return replace(query, barred=self.barred[domain]) if domain in self.barred else query

    def tables(self) -> Iterator[pd.DataFrame]:
        """At least one, so that even no audience has its columns."""
        count = len(self.audience)
        step = max(1, ROWS_PER_TABLE // (self.k * (1 if self.new_domains else len(self.domains))))
        if count <= step:
            yield pd.DataFrame(self.columns(np.arange(count)), copy=False)
            return
        shown = {"delay": 2, "leave": False, "disable": None}
        with tqdm(desc="Recommend", total=count, unit=" users", **shown) as bar:
            for start in range(0, count, step):
                lines = np.arange(start, min(start + step, count))
                yield pd.DataFrame(self.columns(lines), copy=False)
                bar.update(len(lines))

    def columns(self, lines: Ints) -> Columns:
        """The lists of those of the audience, by user, domain and rank."""
        if self.new_domains:
            domain, places = self._from_new_domains(lines)
        else:
            places = Places.side_by_side([self._places(each, lines) for each in self.domains])
            domain = np.broadcast_to(
                np.arange(len(self.domains)).repeat(self.k), places.items.shape
            )
        line, place = filled = np.nonzero(places.scores > -np.inf)
        ranks = (places.scores > -np.inf).cumsum(axis=1)[filled] if self.new_domains else None
        return {
            "user": self.audience.names[lines[line]],
            "domain": np.array([each.name for each in self.domains], dtype=object)[domain[filled]],
            "rank": place % self.k + 1 if ranks is None else ranks,
            "item": places.items[filled],
            "score": places.scores[filled],
            "basis": BASES.take(places.bases[filled]),
        }

    def _places(self, domain: Domain, lines: Ints) -> Places:
        places, step = Places.empty(len(lines), self.k), lines_per_batch(domain.size)
        for batch in (slice(start, start + step) for start in range(0, len(lines), step)):
            lists = self.served.pipeline.lists(self.query(domain, lines[batch]), self.k)
            places[batch] = Places.of(lists, self.served.split.catalogue, self.k)
        return places

    @cached_property
    def _allotment(self) -> Allotment:
        return Allotment.of(self.served.split, self.domains, self.barred, self.k)

    def _from_new_domains(self, lines: Ints) -> tuple[Ints, Places]:
        which, own_place, worth = self._allotment.places(self.audience.has_domain(lines))
        places = Places.empty(len(lines), self.k)
        for number, domain in enumerate(self.domains):
            line, _ = cells = np.nonzero((which == number) & (worth > 0))
            asked, line = np.unique(line, return_inverse=True)
            places[cells] = self._places(domain, lines[asked])[line, own_place[cells]]
        np.copyto(places.scores, worth, where=places.scores > -np.inf)
        return which, places
