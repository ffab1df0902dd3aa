"""GraphBridge's choice of settings, for each domain, on validation rows."""

import logging
from collections.abc import Iterable
from functools import cache
from itertools import product

import torch
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.graph.bridge import Bridge, Mix, Walk, mixed
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.ranking import masked
from recbole_cdr_curio.pipeline.ranking_batch import (
    TUNING_DEPTH,
    TUNING_USERS,
    RankingBatch,
    ValidationBatches,
)
from recbole_cdr_curio.pipeline.scorers.bridge import BridgeScorer, GraphBridgeSettings, settings_in
from recbole_cdr_curio.pipeline.scorers.sketch import Sketch

log = logging.getLogger(__name__)

LEAST_ROWS_TO_CHOOSE = 100  # a smaller domain, of many, keeps the first values


def choose(
    split: Split, options: GraphBridgeSettings, validation: ValidationBatches, device: torch.device
) -> Tensor:
    """Try the walk's settings one at a time, each with its best mix."""
    chosen, approximates = options.firsts(len(split.domains)), options.approximates(split)
    bridge = BridgeScorer.of(split, chosen, device, approximates).bridge
    search = (_SketchSearch if approximates else _ExactSearch)(bridge, options, Fallback.of(split))
    for domain, batches in validation(TUNING_USERS).items():
        if not domain.role and len(split.valid.within(domain)) < LEAST_ROWS_TO_CHOOSE:
            continue
        walk = settings_in(chosen[domain.index])[0]
        gain, mix = search.best_mix(domain, walk, batches, None)
        changes = [(name, value) for name in Walk._fields for value in getattr(options, name)[1:]]
        if split.is_cold(split.valid.within(domain)).all() or len(split.domains) == 1:
            changes = [change for change in changes if change[0] != "other_domain_weight"]
        for name, value in tqdm(changes, "GraphBridge", leave=False, delay=2, disable=None):
            other = walk._replace(**{name: value})
            other_gain, other_mix = search.best_mix(domain, other, batches, mix)
            if other_gain > gain:
                gain, walk, mix = other_gain, other, other_mix
        if approximates and walk != settings_in(chosen[domain.index])[0]:
            mix = max((gain, mix), search.best_mix(domain, walk, batches, None))[1]
        chosen[domain.index] = chosen.new_tensor([*walk, *mix])
        log.info(f"GraphBridge on {domain.name}: {walk}, {mix}")
    return chosen


class _ExactSearch:
    """One walk gives the scores of every mix, so all are tried."""

    def __init__(self, bridge: Bridge, options: GraphBridgeSettings, fallback: Fallback) -> None:
        self.bridge, self.fallback = bridge, fallback
        self.mixes = [Mix(*each) for each in product(*(getattr(options, n) for n in Mix._fields))]

    def best_mix(
        self, domain: Domain, walk: Walk, batches: Iterable[RankingBatch], so_far: Mix | None
    ) -> tuple[float, Mix]:
        bridge, hops = self.bridge, max(mix.hops for mix in self.mixes)
        gains = bridge.degree.new_zeros(len(self.mixes))
        for batch in batches:
            query, (distinct, places) = batch.query, batch.query.distinct()
            spread = bridge.spread(distinct.histories, domain, walk, hops)
            degree = bridge.degree[domain.items if query.candidates is None else query.candidates]
            scores = mixed([query.narrow(hop, places) for hop in spread], degree, *self.mixes)
            rankings = (masked(query, each, self.fallback) for each in scores)
            gains += torch.stack([batch.total_ndcg(each) for each in rankings])
        return float(gains.max()), self.mixes[int(gains.argmax())]


class _SketchSearch:
    """Each mix costs a pass of its own, so few are tried, and fewer once there is a mix so far."""

    def __init__(self, bridge: Bridge, options: GraphBridgeSettings, fallback: Fallback) -> None:
        self.sketch, self.options, self.fallback = Sketch(bridge), options, fallback

    def best_mix(
        self, domain: Domain, walk: Walk, batches: Iterable[RankingBatch], so_far: Mix | None
    ) -> tuple[float, Mix]:
        self.sketch.forget_tables()
        batches = list(batches)

        @cache
        def gain(mix: Mix) -> float:
            pipeline = Pipeline(self.sketch.scorer(domain, walk, mix), self.fallback)
            return float(
                sum(b.total_ndcg(pipeline.leaders(b.query, TUNING_DEPTH)) for b in batches)
            )

        def with_best_power(mix: Mix) -> Mix:
            """Uphill from where it stands."""
            place = powers.index(mix.popularity_power)
            near = (mix._replace(popularity_power=p) for p in powers[max(place - 1, 0) : place + 2])
            best = max([mix, *near], key=gain)
            return mix if best == mix else with_best_power(best)

        options, powers = self.options, sorted(self.options.popularity_power)
        mix = with_best_power(so_far or Mix(*(getattr(options, name)[0] for name in Mix._fields)))
        if so_far is None:  # more hops bring in popular items, so each number has its own power
            mix = max((with_best_power(mix._replace(hops=h)) for h in options.hops), key=gain)
            mix = max(
                (with_best_power(mix._replace(hop_gain=g)) for g in options.hop_gain), key=gain
            )
        return gain(mix), mix
