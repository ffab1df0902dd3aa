"""GraphBridge as a scorer. `graph/bridge.py` has the equations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import scipy.sparse as sp
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import CPU, Query
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.settings import Settings, Share
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.graph.bridge import Bridge, Mix, Walk, mixed
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers.sketch import HEAD_SIZE, Sketch, SketchScorer
from recbole_cdr_curio.pipeline.shortlist import Shortlist

CHOICES = (
    Field(min_length=1),
    BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v]),
)


class GraphBridgeSettings(Settings):
    """Each is a value, or a list of values to choose from."""

    hops: Annotated[list[Annotated[int, Field(ge=1, le=12)]], *CHOICES]
    hop_gain: Annotated[list[Annotated[float, Field(gt=0, le=10)]], *CHOICES]
    popularity_power: Annotated[list[Annotated[float, Field(ge=-2, le=2)]], *CHOICES]
    user_power: Annotated[list[Share], *CHOICES]
    history_power: Annotated[list[Share], *CHOICES]
    affinity_power: Annotated[list[Annotated[float, Field(gt=0, le=2)]], *CHOICES]
    other_domain_weight: Annotated[list[Annotated[float, Field(ge=0, le=10)]], *CHOICES]
    max_exact_rows: NonNegativeInt | None  # one value

    def approximates(self, split: Split) -> bool:
        return self.max_exact_rows is not None and split.train_matrix.nnz > self.max_exact_rows

    def firsts(self, n_domains: int) -> Tensor:
        values = [getattr(self, name)[0] for name in (*Walk._fields, *Mix._fields)]
        return torch.tensor([values] * n_domains, dtype=torch.double)


@dataclass(frozen=True, eq=False)
class BridgeScorer(Scorer):
    matrix: sp.csr_array
    chosen: Tensor  # for each domain, a walk and a mix; it scores on this tensor's device
    product: Ints | None = None
    approximates: bool = False  # on the CPU

    serves_newcomers = True

    @staticmethod
    def of(
        split: Split, chosen: Tensor, device: torch.device, approximates: bool = False
    ) -> "BridgeScorer":
        chosen = chosen.to(CPU if approximates else device, copy=True)
        return BridgeScorer(split.train_matrix, chosen, split.catalogue.product, approximates)

    @cached_property
    def bridge(self) -> Bridge:
        return Bridge(self.matrix, self.chosen.device, self.product)

    def score(self, query: Query) -> Tensor:
        if self.approximates:
            return self._sketched(query.domain).score(query)
        walk, mix = settings_in(self.chosen[query.domain.index])
        spread = self.bridge.spread(query.histories, query.domain, walk, mix.hops)
        return next(mixed(spread, self.bridge.degree[query.domain.items], mix))

    def shortlist_width(self, domain: Domain) -> int | None:
        return HEAD_SIZE if self.approximates else None

    def shortlist(self, query: Query) -> Shortlist:
        return self._sketched(query.domain).shortlist(query)

    def _sketched(self, domain: Domain) -> SketchScorer:
        return self._sketch.scorer(domain, *settings_in(self.chosen[domain.index]))

    @cached_property
    def _sketch(self) -> Sketch:
        return Sketch(self.bridge)


def settings_in(chosen: Tensor) -> tuple[Walk, Mix]:
    *walk, hops, gain, power = chosen.tolist()
    return Walk(*walk), Mix(int(hops), gain, power)
