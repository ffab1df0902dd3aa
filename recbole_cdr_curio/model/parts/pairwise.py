"""What the two-domain models that learn from sampled negatives share.

Each has the domains' graphs, a popularity term in its scores, and averaged weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.rows import Domain
from recbole_cdr_curio.core.settings import DropRate, Settings
from recbole_cdr_curio.data.dataset import Dataset
from recbole_cdr_curio.data.sampler import popularity_power
from recbole_cdr_curio.graph.bipartite import BipartiteGraph, Nodes
from recbole_cdr_curio.model.base import CachingModel
from recbole_cdr_curio.model.parts.averaging import WeightAverage

EMBEDDING_STD = 0.1

HiddenShare = Annotated[float, Field(ge=0, le=0.5)]


class PairwiseSettings(Settings):
    shared_negatives: PositiveInt
    popularity_weight: NonNegativeFloat
    weight_average: DropRate


@dataclass(frozen=True, eq=False)
class Triples:
    """One domain's share of a batch."""

    users: Tensor
    items: Tensor
    negatives: Tensor


@dataclass(frozen=True, eq=False)
class Latents:
    """Vectors for a set of users or items, looked up by id."""

    nodes: Nodes
    table: Tensor

    def __getitem__(self, ids: Tensor) -> Tensor:
        return self.table.index_select(0, self.nodes.place.index_select(0, ids))

    def spread(self) -> Tensor:
        return self.nodes.spread(self.table)


class PairwiseModel(CachingModel):
    needs_two_domains = True
    training_bias: Tensor

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        matrix = self.split.train_matrix
        self.graphs = {d: BipartiteGraph(matrix, d, self.device) for d in self.split.domains}
        counts = torch.from_numpy(self.split.popularity).to(self.device)
        self.log_popularity = counts.clamp(min=1).log()
        # Negatives drawn by popularity carry part of that term already.
        power = self.settings.popularity_weight - popularity_power(config)
        self.register_buffer("training_bias", power * self.log_popularity, persistent=False)
        self.build()
        self.average = WeightAverage(self.parameters(), self.settings.weight_average)

    def build(self) -> None:
        """Create the weights."""
        raise NotImplementedError

    def calculate_loss(self, interaction: Interaction) -> tuple[Tensor, ...]:
        self.average.update()
        return super().calculate_loss(interaction)

    @contextmanager
    def scoring(self) -> Iterator[None]:
        with super().scoring(), self.average.applied():
            yield

    def embeddings(self, count: int, size: int | None = None) -> nn.Parameter:
        size = size or self.settings.embedding_size
        return nn.Parameter(torch.randn(count, size) * EMBEDDING_STD)

    def triples(self, batch: Interaction) -> dict[Domain, Triples]:
        columns = [batch[field] for field in (self.USER_ID, self.ITEM_ID, self.NEG_ITEM_ID)]
        rows = {d: d.holds(columns[1]).nonzero()[:, 0] for d in self.split.domains}
        return {d: Triples(*(column[rows[d]] for column in columns)) for d in rows}

    def item_bias(self, domain: Domain) -> Tensor:
        return self.settings.popularity_weight * self.log_popularity[domain.items]


def mean_of(losses: Tensor) -> Tensor:
    """Zero for a batch that has no rows of the kind."""
    return losses.sum() / max(len(losses), 1)
