"""Novelty and conflict of a batch's candidates and histories."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Ints
from recbole_cdr_curio.curiosity.novelty import Past
from recbole_cdr_curio.curiosity.tables import LineItems
from recbole_cdr_curio.curiosity.wundt import BINS, histograms
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.statistics import TrainingStatistics

POPULATION_SAMPLE = 1000  # users


@dataclass(frozen=True)
class Stimuli:
    novelty: Tensor
    conflict: Tensor

    def mixed(self, alpha: float) -> Tensor:
        return (alpha * self.novelty + (1 - alpha) * self.conflict).clamp_(0, 1)


def measure(
    statistics: TrainingStatistics, batch: Candidates, past: Past, alpha: float
) -> tuple[Stimuli, Stimuli]:
    """The stimuli of the candidates (B x t) and of `past.taken`. At alpha 1, conflict is left 0."""
    offered, taken = statistics.novelty.offered(past, batch.items), statistics.novelty.taken(past)
    of_offered, of_taken = conflicts(statistics, batch, past, wanted=alpha < 1)
    return Stimuli(offered[:, 0], of_offered), Stimuli(taken[:, 0], of_taken)


def conflicts(
    statistics: TrainingStatistics, batch: Candidates, past: Past, wanted: bool = True
) -> tuple[Tensor, Tensor]:
    """Of the candidates and of `past.taken`; zeros where the data has no ratings."""
    cells = LineItems.of(batch.items) + past.taken
    if wanted and statistics.conflict is not None:
        values = statistics.conflict(statistics.peers_of(batch.users, batch.histories), cells)
    else:
        values = torch.zeros(len(cells.item), device=statistics.device)
    return values[: batch.items.numel()].view(batch.items.shape), values[batch.items.numel() :]


class Profiles:
    """Each user's histogram of stimuli, or the population's where their own is too thin."""

    def __init__(self, statistics: TrainingStatistics, alpha: float) -> None:
        self._statistics, self._alpha = statistics, alpha
        self._populations: dict[Domain, Tensor] = {}

    def __call__(self, batch: Candidates) -> tuple[Stimuli, Tensor, Tensor]:
        """The candidates' stimuli, the histograms to fit, and which of those are borrowed."""
        offered, counts = self._own(batch)
        thin = counts.sum(1) < self._statistics.settings.min_history
        return offered, torch.where(thin[:, None], self.population(batch.domain), counts), thin

    def population(self, domain: Domain) -> Tensor:
        if domain not in self._populations:
            kept = self._statistics.kept(f"population.{domain.key}", lambda: self._pooled(domain))
            self._populations[domain] = kept["counts"]
        return self._populations[domain]

    def _own(self, batch: Candidates) -> tuple[Stimuli, Tensor]:
        past = self._statistics.past(batch.histories, batch.domain)
        offered, taken = measure(self._statistics, batch, past, self._alpha)
        return offered, histograms(past.taken.owner, taken.mixed(self._alpha), len(batch))

    def _pooled(self, domain: Domain) -> dict[str, Tensor]:
        train, device = self._statistics.train, self._statistics.device
        users = spread_sample(np.unique(train.within(domain).user), POPULATION_SAMPLE)
        rows = train[np.isin(train.user, users)]
        histories = Histories.of(rows, self._statistics.shape[0]).take(users)
        nothing = torch.zeros(len(users), 0, device=device)
        counts = torch.zeros(BINS, dtype=torch.float64, device=device)
        for block in Candidates(domain, users, nothing.long(), nothing, histories).blocks(250):
            counts += self._own(block)[1].sum(0)
        return {"counts": counts}


def spread_sample(values: Ints, size: int) -> Ints:
    """At most `size` of `values`, evenly spaced."""
    size = min(size, len(values))
    return values[np.arange(size) * len(values) // max(size, 1)]
