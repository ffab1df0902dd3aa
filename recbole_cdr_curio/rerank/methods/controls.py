"""Three plain re-rankers that a cleverer one has to beat."""

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.base import Borda, Method
from recbole_cdr_curio.rerank.statistics import TrainingStatistics


class Random(Borda):
    """A hash of seed, user and item, so that a user's list is the same in any batch."""

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        self._numbers = statistics.kept("numbers", self._numbered)

    def _numbered(self) -> dict[str, Tensor]:
        """Ids with training rows are numbered among themselves, so no test row moves them."""
        train, shape = self.statistics.train, self.statistics.shape
        ids = {"users": (train.user, shape[0]), "items": (train.item, shape[1])}
        has_rows = {kind: np.bincount(own, minlength=n) > 0 for kind, (own, n) in ids.items()}
        return {
            kind: torch.from_numpy(
                np.where(flags, flags.cumsum(), len(flags) + np.arange(len(flags)))
            )
            for kind, flags in has_rows.items()
        }

    def curiosity(self, batch: Candidates) -> Tensor:
        rows, tensor, numbers = batch.histories.rows, self.statistics.tensor, self._numbers
        users, own_items = tensor(batch.users), numbers["items"][tensor(rows.item)]
        fingerprints = torch.zeros_like(users).index_add_(0, tensor(rows.user), own_items)
        users = torch.where(users < 0, -1 - fingerprints, numbers["users"][users])
        seed = _scrambled(torch.full_like(users, self.statistics.seed % 2**63))
        keys = _scrambled(seed + users)[:, None] + numbers["items"].take(batch.items)
        return (_scrambled(keys) >> 12).double()


class Unpopular(Borda):
    def curiosity(self, batch: Candidates) -> Tensor:
        return -self.statistics.popularity.take(batch.items)


class Recency(Method):
    """relevance - beta * standardised novelty: more of what the user took last."""

    knobs = ("exposure", "beta")
    draws_on = ("recent",)

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        statistics.prepare("novelty")

    def read(self, batch: Candidates, filled: Tensor) -> CandidateFeatures:
        features = super().read(batch, filled)
        past = self.statistics.past(batch.histories, batch.domain)
        novelty = self.statistics.novelty.offered(past, batch.items)[:, 0]
        features.signal = features.standardised(novelty)[..., None]
        return features

    def utility(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        return features.relevance - tuning.beta * features.signal[..., 0]


def _scrambled(keys: Tensor) -> Tensor:
    """Multiply and fold, twice; products wrap around."""
    for odd in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        keys = (keys + 1) * odd
        keys = keys ^ ((keys >> 32) & 0xFFFFFFFF)
    return keys
