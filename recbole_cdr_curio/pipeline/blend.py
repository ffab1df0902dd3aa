"""A trained model's scores, mixed with a partner's, which are never negative:

    (1 - w) softmax(τ model) + w partner / Σ partner

Both sums run over the domain's items that have training rows and are not in the user's history.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.ranking import masked
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch
from recbole_cdr_curio.pipeline.scorer import Scorer

log = logging.getLogger(__name__)

WEIGHTS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0)
# Not every model's scores are logits, so τ is also tried at these spans from median to best score.
LOGIT_SPANS = (2.0, 4.0, 6.0, 9.0)


@dataclass(frozen=True, eq=False)
class Blend:
    partner: Scorer
    weight: tuple[float, ...]  # w and τ, for each domain
    sharpness: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Blended(Scorer):
    model: Scorer
    blend: Blend
    fallback: Fallback

    def score(self, query: Query) -> Tensor:
        index = query.domain.index
        scores = self.fallback.without_unscorable(query, _scores(self.model, query))
        own = _chances(scores, self.blend.sharpness[index], query)
        theirs = _normalised(_scores(self.blend.partner, query), query)
        return own.lerp_(theirs, self.blend.weight[index])


def best_mix(
    model: Scorer, partner: Scorer, fallback: Fallback, batches: Iterable[RankingBatch]
) -> tuple[float, float]:
    """The τ and w that rank one domain's validation rows best."""
    sharpnesses: list[float] = []
    gains = torch.zeros(1 + len(LOGIT_SPANS), len(WEIGHTS))
    for batch in batches:
        query, (distinct, places) = batch.query, batch.query.distinct()
        scores = fallback.without_unscorable(distinct, _scores(model, distinct))
        if not sharpnesses:
            median = scores[:, scores[0] > -torch.inf].median(dim=1).values
            span = float((scores.amax(dim=1) - median).mean()) or 1.0
            sharpnesses = [1.0, *(logits / span for logits in LOGIT_SPANS)]
        theirs = _normalised(_scores(partner, distinct), distinct)
        theirs = query.narrow(theirs, places)
        for row, sharpness in enumerate(sharpnesses):
            own = query.narrow(_chances(scores, sharpness, distinct), places)
            rankings = (masked(query, own.lerp(theirs, w), fallback) for w in WEIGHTS)
            gains[row] += torch.stack([batch.total_ndcg(each) for each in rankings]).cpu()
    sharpness, weight = list(product(sharpnesses, WEIGHTS))[int(gains.argmax())]
    log.info(f"Blend on {query.domain.name}: weight {weight}, sharpness {sharpness:.3g}")
    return sharpness, weight


def _scores(scorer: Scorer, query: Query) -> Tensor:
    """Some scorers work on the CPU, whatever the run's device."""
    return scorer.score(query).float().to(query.device)


def _chances(scores: Tensor, sharpness: float, query: Query) -> Tensor:
    logits = (scores - scores.amax(dim=1, keepdim=True)).mul_(sharpness)
    return _normalised(logits.clamp_(min=-60).exp_(), query)  # a CPU is slow with subnormals


def _normalised(values: Tensor, query: Query) -> Tensor:
    unseen = values.clone()
    unseen[query.cells_of(query.histories)] = 0
    return values.div_(unseen.sum(dim=1, keepdim=True).clamp(min=1e-30))
