"""What a re-ranking method is, and the weighted Borda count that most of them fuse by."""

import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.topk import top_k
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning, scaled_relevance
from recbole_cdr_curio.rerank.statistics import TrainingStatistics


class Method:
    """Reads a signal once, then turns it into utilities and lists at any strength.

    As it stands, it keeps the base order.
    """

    knobs = ("beta", "exposure")  # what `max_precision_loss` moves, and then the fallback
    learns = False
    # Any of: "recent" items, peers' "ratings", and "conflict", which takes ratings if it can.
    draws_on: tuple[str, ...] = ()
    reads_dislikes = False  # whether rows below `min_rating` count among a user's rows

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        """Fits whatever the method needs, so that it is in the state from here on."""
        self.statistics = statistics

    def read(self, batch: Candidates, filled: Tensor) -> CandidateFeatures:
        relevance = scaled_relevance(batch.scores, filled)
        nothing = relevance.new_zeros(*relevance.shape, 0)
        return CandidateFeatures(batch.items, filled, relevance, nothing, nothing[:, :0])

    def survey(self, everyone: CandidateFeatures, tuning: Tuning) -> Tuning:
        """Take note of the population."""
        return tuning

    def learn(self, validation: CandidateFeatures, relevant: Tensor, tuning: Tuning) -> Tuning:
        return tuning

    def traits(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        """B x t x F: what the method goes by, from which the chance of a hit is estimated."""
        return features.signal

    def utility(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        """B x t, spanning about 1, so that `exposure` means much the same for every method."""
        return features.relevance

    def pick(self, features: CandidateFeatures, utility: Tensor, tuning: Tuning, k: int) -> Tensor:
        """The columns of each line's list, B x k; `utility` is -inf in the empty slots."""
        return top_k(utility, k)[1]

    def order(self, features: CandidateFeatures, utility: Tensor, tuning: Tuning, k: int) -> Tensor:
        return descending(utility)


class Borda(Method):
    """(1 - beta) * relevance points + beta * curiosity points, where points = t - position."""

    def curiosity(self, batch: Candidates) -> Tensor:
        raise NotImplementedError

    def read(self, batch: Candidates, filled: Tensor) -> CandidateFeatures:
        features = super().read(batch, filled)
        ranking = descending(self.curiosity(batch).masked_fill(~filled, -torch.inf))
        positions = torch.empty_like(ranking).scatter_(1, ranking, features.positions)
        features.signal = positions[..., None].float()
        return features

    def traits(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        place = features.signal / features.sizes[..., None]
        return torch.cat([place, place**2], dim=2)

    def utility(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        relevance_points = (features.sizes - features.positions).double()
        curiosity_points = (features.sizes - features.signal[..., 0]).double()
        points = (1 - tuning.beta) * relevance_points + tuning.beta * curiosity_points
        return (points / features.sizes).float()  # rounding makes ties of what should be equal


def descending(values: Tensor) -> Tensor:
    """Each line's columns, best first; ties keep the relevance order."""
    return values.argsort(dim=1, descending=True, stable=True)
