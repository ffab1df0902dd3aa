"""Candidates with their signal read, so that they can be ranked at many strengths cheaply."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class CandidateFeatures:
    items: Tensor  # B x t; an empty slot holds some item of the domain
    filled: Tensor  # B x t
    relevance: Tensor  # B x t, each line scaled to [0, 1]
    signal: Tensor  # B x t x whatever the method reads
    taken: Tensor  # B x stimuli x BINS: the history's histograms, if the method wants them later

    @cached_property
    def sizes(self) -> Tensor:
        return self.filled.sum(1, keepdim=True).clamp_(min=1)

    @cached_property
    def positions(self) -> Tensor:
        return torch.arange(self.items.shape[1], device=self.items.device).expand_as(self.items)

    def listed(self, lists: Tensor) -> Tensor:
        """The items in those columns of each line, all in a row, without the empty slots."""
        return self.items.gather(1, lists)[self.filled.gather(1, lists)]

    def standardised(self, values: Tensor) -> Tensor:
        """To mean 0 and deviation 1 over each line's candidates; 0 where they are all alike."""
        values = values.double()
        centred = (values - (values * self.filled).sum(1, keepdim=True) / self.sizes) * self.filled
        deviation = (centred.square().sum(1, keepdim=True) / self.sizes).sqrt()
        return (centred * torch.where(deviation > 1e-7, 1 / deviation, 0)).float()

    @staticmethod
    def concat(feature_blocks: Sequence["CandidateFeatures"]) -> "CandidateFeatures":
        joined = {
            field.name: widened([getattr(features, field.name) for features in feature_blocks])
            for field in fields(CandidateFeatures)
        }
        return CandidateFeatures(**joined)


@dataclass(frozen=True)
class Tuning:
    """What calibration settles for one domain."""

    beta: float
    exposure: float
    shares: Tensor | None = None  # of all lists, for each item id
    weights: Tensor | None = None  # adaptive's
    population: Tensor | None = None  # adaptive's: stimuli x (taken, offered) x BINS


def widened(batches: Sequence[Tensor]) -> Tensor:
    """One under another, with zeros added along the second axis to match the widest."""
    width = max(batch.shape[1] for batch in batches)
    return torch.cat([F.pad(b, (0, 0) * (b.dim() - 2) + (0, width - b.shape[1])) for b in batches])


def scaled_relevance(scores: Tensor, filled: Tensor) -> Tensor:
    scores = scores.double()
    low = scores.masked_fill(~filled, torch.inf).amin(1, keepdim=True)
    return ((scores - low) / (scores[:, :1] - low)).nan_to_num_(0, 0, 0).float()
