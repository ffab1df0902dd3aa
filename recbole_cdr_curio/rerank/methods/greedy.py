"""MMR and DPP over the cosine of training columns, for all lines at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.base import Method, descending
from recbole_cdr_curio.rerank.statistics import TrainingStatistics

# Given the column just chosen and every candidate's cosine to it, the gains for the next choice.
Update = Callable[[Tensor, Tensor], Tensor]


class Greedy(Method):
    """Starts from the most useful item, then adds whichever gains most, k times."""

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        statistics.prepare("similarity")

    def start(self, features: CandidateFeatures, utility: Tensor, beta: float) -> Update:
        raise NotImplementedError

    def traits(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        """Likeness to the head of the base list, which is what these methods steer away from."""
        head = features.items[:, :3, None]
        cosines = self.statistics.similarity.cosine(head, features.items[:, None])
        return (cosines * (head != features.items[:, None])).amax(1)[..., None]

    def pick(self, features: CandidateFeatures, utility: Tensor, tuning: Tuning, k: int) -> Tensor:
        if tuning.beta == 0:
            return super().pick(features, utility, tuning, k)
        update = self.start(features, utility.masked_fill(~features.filled, 0), tuning.beta)
        # Empty slots lose to any candidate but beat a chosen one: a short line ends with them.
        ceiling = torch.where(features.filled, torch.inf, torch.finfo(torch.float32).min)
        chosen = [utility.argmax(1, keepdim=True)]
        for _ in range(min(k, utility.shape[1]) - 1):
            ceiling.scatter_(1, chosen[-1], -torch.inf)
            cosines = self.statistics.similarity.cosine(
                features.items.gather(1, chosen[-1]), features.items
            )
            chosen.append(update(chosen[-1], cosines).minimum(ceiling).argmax(1, keepdim=True))
        return torch.cat(chosen, dim=1)

    def order(self, features: CandidateFeatures, utility: Tensor, tuning: Tuning, k: int) -> Tensor:
        chosen = self.pick(features, utility, tuning, k)
        places = chosen.shape[1] - features.positions[:, : chosen.shape[1]]
        return descending(torch.zeros_like(features.items).scatter_(1, chosen, places))


class MMR(Greedy):
    """gain = (1 - beta) * utility - beta * the greatest cosine to an item already chosen."""

    def start(self, features: CandidateFeatures, utility: Tensor, beta: float) -> Update:
        merit, nearest = (1 - beta) * utility, torch.zeros_like(utility)

        def update(_: Tensor, cosines: Tensor) -> Tensor:
            return merit - beta * nearest.clamp_(min=cosines)

        return update


class DPP(Greedy):
    """Greedy MAP for the kernel q_i cos(i, j) q_j, where log q = (1 - beta) * standardised utility.

    An item's gain is q^2 times the part of it that the chosen items do not span, which one more
    row of a Cholesky factor brings up to date.
    """

    def start(self, features: CandidateFeatures, utility: Tensor, beta: float) -> Update:
        quality = (2 * (1 - beta) * features.standardised(utility).double()).exp().float()
        residual = torch.ones_like(utility)
        factor: list[Tensor] = []

        def update(chosen: Tensor, cosines: Tensor) -> Tensor:
            for row in factor:
                cosines -= row * row.gather(1, chosen)
            pivot = residual.gather(1, chosen)
            # A copy of what was chosen before spans nothing new.
            factor.append(cosines.mul_(torch.where(pivot > 1e-5, 1 / pivot.sqrt(), 0)))
            cosines.clamp_(-1, 1)
            return quality * residual.sub_(cosines.square()).clamp_(min=0)

        return update
