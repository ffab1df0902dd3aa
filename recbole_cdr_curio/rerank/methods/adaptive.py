"""`adaptive`: relevance, novelty at three depths and each user's appetites, with learnt weights."""

from dataclasses import replace

import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.curiosity.appetite import AppetiteCurves
from recbole_cdr_curio.curiosity.novelty import Novelty
from recbole_cdr_curio.curiosity.tables import LineItems
from recbole_cdr_curio.curiosity.wundt import BINS, histograms
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.choice import fit_choice
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.base import Method
from recbole_cdr_curio.rerank.statistics import TrainingStatistics
from recbole_cdr_curio.rerank.stimuli import conflicts

TRAITS = (
    "relevance",
    "short_novelty",
    "novelty",
    "long_novelty",
    "novelty_appetite",
    "conflict_appetite",
)
NOVELTY, CONFLICT, SHORT, LONG = range(4)  # in the features' signal; the first two have histograms
DEPTH = 3  # the short and the long memory are this many times shorter and longer
FIRMNESS = 4.0  # of the starting weights: a few dozen validation hits outweigh them
SPREAD = 0.3  # about the deviation of scores that fill [0, 1]


class Adaptive(Method):
    """utility = (1 - beta) * relevance + beta * the standardised sum of weights x traits."""

    knobs = ("exposure", "beta")
    learns = True
    draws_on = ("recent", "conflict")

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        statistics.prepare("novelty", *(("conflict", "peers") if statistics.scale else ()))
        window, decay, device = (
            statistics.settings.window,
            statistics.settings.decay,
            statistics.device,
        )
        memories = [(max(round(window * x), 1), decay / x) for x in (1, 1 / DEPTH, DEPTH)]
        self._novelties = Novelty(statistics.similarity, memories, device)
        starting = defaults("rerank")["adaptive_weights"]
        self._starting = torch.tensor([starting[name] for name in TRAITS], device=device)

    def read(self, batch: Candidates, filled: Tensor) -> CandidateFeatures:
        features = super().read(batch, filled)
        past = self.statistics.past(batch.histories, batch.domain)
        offered, taken = conflicts(self.statistics, batch, past)
        usual, short, long = self._novelties.offered(past, batch.items).unbind(1)
        features.signal = torch.stack([usual, offered, short, long], dim=2)
        history = self.statistics.novelty.taken(past)[:, 0], taken
        counts = [histograms(past.taken.owner, stimuli, len(batch)) for stimuli in history]
        features.taken = torch.stack(counts, dim=1)
        return features

    def survey(self, everyone: CandidateFeatures, tuning: Tuning) -> Tuning:
        offered = torch.stack([_offered(everyone, x).sum(0) for x in (NOVELTY, CONFLICT)])
        return replace(tuning, population=torch.stack([everyone.taken.sum(0), offered], dim=1))

    def learn(self, validation: CandidateFeatures, relevant: Tensor, tuning: Tuning) -> Tuning:
        traits = self.traits(validation, tuning)
        weights = fit_choice(traits, validation.filled, relevant, self._starting, FIRMNESS)
        return replace(tuning, weights=weights)

    def appetite(
        self, features: CandidateFeatures, tuning: Tuning, stimulus: int
    ) -> AppetiteCurves:
        known = tuning.population
        population = features.taken.new_zeros(2, BINS) if known is None else known[stimulus]
        return AppetiteCurves.fit(
            features.taken[:, stimulus], _offered(features, stimulus), population
        )

    def traits(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        novelties = [features.standardised(features.signal[..., x]) for x in (SHORT, NOVELTY, LONG)]
        appetites = [
            self.appetite(features, tuning, x)(features.signal[..., x]) for x in (NOVELTY, CONFLICT)
        ]
        return torch.stack([features.relevance, *novelties, *appetites], dim=2)

    def utility(self, features: CandidateFeatures, tuning: Tuning) -> Tensor:
        weights = self._starting if tuning.weights is None else tuning.weights
        appeal = (self.traits(features, tuning).double() @ weights.double()).float()
        return (
            1 - tuning.beta
        ) * features.relevance + tuning.beta * SPREAD * features.standardised(appeal)


def _offered(features: CandidateFeatures, stimulus: int) -> Tensor:
    """Histograms of the candidates; empty slots go to a line of their own, which is dropped."""
    lines = len(features.items)
    owner = LineItems.of(features.items).owner.where(features.filled.flatten(), lines)
    return histograms(owner, features.signal[..., stimulus].flatten(), lines + 1)[:-1]
