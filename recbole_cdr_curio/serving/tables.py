"""An audience's lists as tables of raw ids, a bounded number of them at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.topk import batches
from recbole_cdr_curio.io.frames import frame_of
from recbole_cdr_curio.serving.audience import Audience
from recbole_cdr_curio.serving.new_domains import Allotment
from recbole_cdr_curio.serving.new_products import NewProducts
from recbole_cdr_curio.serving.output import SCHEMA
from recbole_cdr_curio.serving.places import BASES, POPULARITY, Places
from recbole_cdr_curio.serving.served import Served

ROWS_PER_TABLE = 100_000
HEADER = pd.Index(SCHEMA.names)
Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Request:
    served: Served
    audience: Audience
    domains: tuple[Domain, ...]
    k: int
    barred: Mapping[Domain, Tensor] = field(default_factory=dict)  # flags for the domain's items
    new_domains: bool = False  # one list a user, from those of `domains` that they lack
    new_products: Mapping[Domain, NewProducts] = field(default_factory=dict)
    new_items: int | None = None  # the places kept for those; with None, they compete by score

    def query(self, domain: Domain, lines: Ints) -> Query:
        query = self.audience.query(domain, lines)
        return replace(query, barred=self.barred[domain]) if domain in self.barred else query

    def parts(self) -> list[range]:
        """Of the audience, for a table each. At least one, so that no audience has columns too."""
        count = len(self.audience)
        step = max(1, ROWS_PER_TABLE // (self.k * (1 if self.new_domains else len(self.domains))))
        return [range(start, min(start + step, count)) for start in range(0, count or 1, step)]

    def table(self, lines: range) -> pd.DataFrame:
        return frame_of(HEADER, self.columns(np.arange(lines.start, lines.stop)).values())

    def tables(self) -> Iterator[pd.DataFrame]:
        if len(parts := self.parts()) == 1:
            yield self.table(parts[0])
            return
        shown = {"delay": 2, "leave": False, "disable": None}
        with tqdm(desc="Recommend", total=len(self.audience), unit=" users", **shown) as bar:
            for lines in parts:
                yield self.table(lines)
                bar.update(len(lines))

    def columns(self, lines: Ints) -> Columns:
        """The lists of those of the audience, by user, domain and rank."""
        if self.new_domains:
            lists = [self._with_new(self._from_new_domains(lines), self.domains, lines)]
        else:
            lists = [self._with_new(self._places(d, lines), [d], lines) for d in self.domains]
        places = Places.side_by_side(lists)
        line, place = filled = places.is_filled.nonzero()
        return {
            "user": self.audience.names[lines[line]],
            "domain": self.served.domain_names[places.domains[filled]],
            "rank": place % self.k + 1,
            "item": places.items[filled],
            "score": places.scores[filled],
            "basis": BASES.take(places.bases[filled]),
        }

    def _places(self, domain: Domain, lines: Ints) -> Places:
        if not len(lines) or (domain in self.barred and self.barred[domain].all()):
            return Places.empty(len(lines), self.k)
        pipeline, catalogue = self.served.pipeline, self.served.split.catalogue
        queries = (
            self.query(domain, lines[b]) for b in pipeline.batches(len(lines), domain, self.k)
        )
        found = [Places.of(pipeline.lists(query, self.k), catalogue, domain) for query in queries]
        return Places.stacked(found).padded(self.k)

    @cached_property
    def _allotment(self) -> Allotment:
        return Allotment.of(self.served.split, self.domains, self.barred, self.k)

    def _from_new_domains(self, lines: Ints) -> Places:
        which, own_place, worth = self._allotment.places(self.audience.has_domain(lines))
        places = Places.empty(len(lines), self.k)
        for number, domain in enumerate(self.domains):
            line, _ = cells = np.nonzero((which == number) & (worth > 0))
            asked, line = np.unique(line, return_inverse=True)
            places[cells] = self._places(domain, lines[asked])[line, own_place[cells]]
        np.copyto(places.scores, worth, where=places.is_filled)
        return places.first(self.k, by=~places.is_filled)

    def _with_new(self, places: Places, domains: Sequence[Domain], lines: Ints) -> Places:
        """With the best new products of `domains`."""
        offers = [self.new_products[each] for each in domains if each in self.new_products]
        if not offers or not len(lines):
            return places
        n, competes = self.new_items or self.k, self.new_items is None
        new = Places.empty(len(lines), n * len(offers))
        for number, offer in enumerate(offers):
            asked = np.arange(len(lines))
            if self.new_domains:
                asked = asked[~self.audience.has_domain(lines)[:, offer.domain.index]]
            for batch in (asked[each] for each in batches(len(asked), len(offer.raw_ids))):
                found = offer.best(self.audience, lines[batch], n, for_anyone=not competes)
                new[batch, number * n : (number + 1) * n] = found
        if not competes:
            return places.ending_in(new.first(n, by=-new.scores))
        # A popular list's scores are counts, which yield to any evidence.
        joined = Places.side_by_side([places, new])
        is_popular = (joined.bases == POPULARITY) & joined.is_filled
        joined.scores[is_popular & new.is_filled.any(axis=1, keepdims=True)] = 0
        return joined.first(self.k, by=-joined.scores)
