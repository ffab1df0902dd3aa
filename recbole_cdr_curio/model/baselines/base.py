"""The base of the cross-domain baselines. A baseline supplies its weights and `encode`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.graph.bipartite import Nodes
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.parts.sampled import (
    Latents,
    SampledModel,
    SampledSettings,
    Triples,
    mean_of,
)

Batch = Mapping[Domain, Triples]
Encoded = dict[Domain, tuple[Latents, Latents]]  # each domain's users and items


class BaselineSettings(SampledSettings):
    loss_type: Annotated[
        Literal["softmax", "BCE", "BPR", "MSE"],
        BeforeValidator(lambda name: "softmax" if name == "CE" else name),  # RecBole's name for it
    ]


class Table(nn.Module):
    """An embedding for each of a set of users or items."""

    def __init__(self, nodes: Nodes, weight: nn.Parameter) -> None:
        super().__init__()
        self.nodes, self.weight = nodes, weight

    def forward(self) -> Latents:
        return Latents(self.nodes, self.weight)

    def squared_norms(self, ids: Tensor) -> Tensor:
        return Latents(self.nodes, self.weight.square().sum(dim=1))[ids]


class Baseline(SampledModel):
    takes_many_domains = False

    def encode(self, batch: Batch | None) -> Encoded:
        """The vectors that are scored: for a training batch, or with None for recommending."""
        raise NotImplementedError

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the loss beside each domain's own."""
        raise NotImplementedError

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        triples = self.triples(batch)
        encoded = self.encode(triples)
        terms = {d.label: self.fit_loss(d, *encoded[d], rows) for d, rows in triples.items()}
        return terms | self.penalties(triples)

    def fit_loss(self, domain: Domain, users: Latents, items: Latents, rows: Triples) -> Tensor:
        bias = self.training_bias - mean_of(self.training_bias[rows.negatives])
        return mean_of(self.row_losses(domain, users, items, rows, bias))

    def embed(self) -> Vectors:
        encoded = self.encode(None).items()
        return {d: (users.spread(), items.spread()[d.items]) for d, (users, items) in encoded}

    def item_bias(self, domain: Domain) -> Tensor:
        # Squared error fits scores to 0 and 1, a scale on which a log count means nothing.
        return super().item_bias(domain) * (self.settings.loss_type != "MSE")

    def table(self, nodes: Nodes, size: int | None = None) -> Table:
        return Table(nodes, self.embeddings(len(nodes), size))

    def per_domain(self, make: Callable[[Domain], nn.Module]) -> Any:
        """A module for each domain, by its key."""
        return nn.ModuleDict({domain.key: make(domain) for domain in self.split.domains})

    def other(self, domain: Domain) -> Domain:
        source, target = self.split.domains
        return target if domain == source else source

    def everyone(self) -> Nodes:
        """The users who have a training row in either domain."""
        return Nodes.where(torch.from_numpy(self.split.domain_counts.any(axis=1)).to(self.device))

    def overlap(self) -> Nodes:
        """The users who have training rows in both."""
        return Nodes.where(torch.from_numpy(self.split.domain_counts.all(axis=1)).to(self.device))


def l2(users: Table, items: Table, rows: Triples) -> Tensor:
    """The mean over rows of |u|² + |v|²."""
    return mean_of(users.squared_norms(rows.users) + items.squared_norms(rows.items))
