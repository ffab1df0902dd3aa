"""GraphBridge's approximate scores in one domain. `graph/sketch.py` has the equations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.graph.bridge import Bridge, Mix, Walk
from recbole_cdr_curio.graph.sketch import USUAL_POPULARITY_POWER, Spectrum, nearest_items
from recbole_cdr_curio.pipeline.scorer import ShortlistScorer
from recbole_cdr_curio.pipeline.shortlist import Entries, Head, Shortlist

HEAD_SIZE = 4096  # the other items get the sparse term alone


@dataclass(frozen=True, eq=False)
class Tables:
    """All that a domain's scores take, under any mix."""

    spectrum: Spectrum
    nearest: sp.csr_array
    degree: Floats
    head: Head
    head_vectors: Floats  # rank x the head


class Sketch:
    """Builds tables on demand, and keeps them."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self._spectra: dict[tuple, Spectrum] = {}
        self._tables: dict[tuple, Tables] = {}
        self._scorers: dict[tuple, SketchScorer] = {}

    def scorer(self, domain: Domain, walk: Walk, mix: Mix) -> "SketchScorer":
        if (domain, walk, mix) not in self._scorers:
            scorer = SketchScorer(self.bridge, self._tables_for(domain, walk), walk, mix)
            self._scorers[domain, walk, mix] = scorer
        return self._scorers[domain, walk, mix]

    def forget_tables(self) -> None:
        self._tables, self._scorers = {}, {}

    def _tables_for(self, domain: Domain, walk: Walk) -> Tables:
        bridge = self.bridge
        weighs_users = bridge.product is not None and walk.other_domain_weight != 1
        graph: tuple = walk.user_power, walk.affinity_power
        graph += (domain, walk.other_domain_weight) if weighs_users else ()
        if (tables := self._tables.get((domain, graph))) is None:
            n = bridge.normalised(walk.user_power)
            flattened = n.power(walk.affinity_power)
            if weighs_users:
                root = sp.diags_array(bridge.user_weights(domain, walk).sqrt().numpy())
                n, flattened = root @ n, root @ flattened
            if graph not in self._spectra:
                self._spectra[graph] = Spectrum.of(n, flattened)
            spectrum, columns = self._spectra[graph], bridge.columns(domain)
            degree, vectors = bridge.degree[domain.items].numpy(), spectrum.vectors[columns]
            sizes = np.linalg.norm(vectors, axis=1) * degree**USUAL_POPULARITY_POWER
            head, nearest = (
                Head.of(sizes, HEAD_SIZE),
                nearest_items(flattened, n[:, columns], degree),
            )
            tables = Tables(spectrum, nearest, degree, head, vectors[head.columns].T.copy())
            self._tables[domain, graph] = tables
        return tables


@dataclass(frozen=True, eq=False)
class SketchScorer(ShortlistScorer):
    bridge: Bridge
    tables: Tables
    walk: Walk
    mix: Mix

    serves_newcomers = True

    def shortlist_width(self, domain: Domain) -> int:
        return HEAD_SIZE

    def shortlist(self, query: Query) -> Shortlist:
        tables, (local_gain, gains) = self.tables, self._gains
        start = self.bridge.start(query.histories, query.domain, self.walk)
        flattened = start.power(self.walk.affinity_power)
        profiles = torch.from_numpy(flattened @ tables.spectrum.reach * gains)
        scores = (profiles @ self._head_vectors).numpy()

        near = flattened @ tables.nearest
        lines = np.repeat(np.arange(len(query)), np.diff(near.indptr))
        local = local_gain * near.data * self._boost.take(near.indices)
        place = tables.head.place.take(near.indices)
        inside, outside = np.flatnonzero(place >= 0), np.flatnonzero(place < 0)
        np.add.at(scores.reshape(-1), (lines * scores.shape[1] + place)[inside], local[inside])
        entries = Entries(lines, near.indices, local)[outside]
        return Shortlist(tables.head, np.maximum(scores, 0, out=scores), entries)

    @cached_property
    def _gains(self) -> tuple[float, Floats]:
        return self.tables.spectrum.gains(self.mix)

    @cached_property
    def _boost(self) -> Floats:
        return self.tables.degree**self.mix.popularity_power

    @cached_property
    def _head_vectors(self) -> torch.Tensor:
        return torch.from_numpy(self.tables.head_vectors * self._boost[self.tables.head.columns])
