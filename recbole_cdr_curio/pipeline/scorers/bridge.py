"""GraphBridge as a scorer, and its choice of settings. `graph/bridge.py` has the equations."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated

import scipy.sparse as sp
import torch
from pydantic import BeforeValidator, Field
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.settings import Settings, Share
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.graph.bridge import Bridge, Mix, Walk, mixed
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.ranking import masked
from recbole_cdr_curio.pipeline.ranking_batch import TUNING_USERS, RankingBatch, ValidationBatches
from recbole_cdr_curio.pipeline.scorer import Scorer

log = logging.getLogger(__name__)

LEAST_ROWS_TO_CHOOSE = 100  # a smaller domain, of many, keeps the first values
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

    def firsts(self, n_domains: int) -> Tensor:
        values = [getattr(self, name)[0] for name in (*Walk._fields, *Mix._fields)]
        return torch.tensor([values] * n_domains, dtype=torch.double)


@dataclass(frozen=True, eq=False)
class BridgeScorer(Scorer):
    matrix: sp.csr_array
    chosen: Tensor  # for each domain, a walk and a mix; it scores on this tensor's device
    product: Ints | None = None

    serves_newcomers = True

    @staticmethod
    def of(split: Split, chosen: Tensor, device: torch.device) -> "BridgeScorer":
        return BridgeScorer(
            split.train_matrix, chosen.to(device, copy=True), split.catalogue.product
        )

    @cached_property
    def bridge(self) -> Bridge:
        return Bridge(self.matrix, self.chosen.device, self.product)

    def score(self, query: Query) -> Tensor:
        walk, mix = settings_in(self.chosen[query.domain.index])
        spread = self.bridge.spread(query.histories, query.domain, walk, mix.hops)
        return next(mixed(spread, self.bridge.degree[query.domain.items], mix))


def settings_in(chosen: Tensor) -> tuple[Walk, Mix]:
    *walk, hops, gain, power = chosen.tolist()
    return Walk(*walk), Mix(int(hops), gain, power)


def choose(
    split: Split, options: GraphBridgeSettings, validation: ValidationBatches, device: torch.device
) -> Tensor:
    """For each domain, try the walk's settings one at a time, and every mix for each walk."""
    chosen = options.firsts(len(split.domains))
    bridge = BridgeScorer.of(split, chosen, device).bridge
    mixes = [Mix(*values) for values in product(*(getattr(options, n) for n in Mix._fields))]
    for domain, batches in validation(TUNING_USERS).items():
        if not domain.role and len(split.valid.within(domain)) < LEAST_ROWS_TO_CHOOSE:
            continue
        walk = settings_in(chosen[domain.index])[0]
        gain, mix = _best_mix(bridge, walk, mixes, batches, Fallback.of(split))
        changes = [(name, value) for name in Walk._fields for value in getattr(options, name)[1:]]
        if split.is_cold(split.valid.within(domain)).all() or len(split.domains) == 1:
            changes = [change for change in changes if change[0] != "other_domain_weight"]
        for name, value in tqdm(changes, "GraphBridge", leave=False, delay=2, disable=None):
            other = walk._replace(**{name: value})
            other_gain, other_mix = _best_mix(bridge, other, mixes, batches, Fallback.of(split))
            if other_gain > gain:
                gain, walk, mix = other_gain, other, other_mix
        chosen[domain.index] = chosen.new_tensor([*walk, *mix])
        log.info(f"GraphBridge on {domain.name}: {walk}, {mix}")
    return chosen


def _best_mix(
    bridge: Bridge,
    walk: Walk,
    mixes: list[Mix],
    batches: Iterable[RankingBatch],
    fallback: Fallback,
) -> tuple[float, Mix]:
    gains = bridge.degree.new_zeros(len(mixes))
    for batch in batches:
        query, (distinct, places) = batch.query, batch.query.distinct()
        spread = bridge.spread(distinct.histories, query.domain, walk, max(m.hops for m in mixes))
        degree = bridge.degree[query.domain.items if query.candidates is None else query.candidates]
        scores = mixed([query.narrow(hop, places) for hop in spread], degree, *mixes)
        gains += torch.stack([batch.total_ndcg(masked(query, each, fallback)) for each in scores])
    return float(gains.max()), mixes[int(gains.argmax())]
