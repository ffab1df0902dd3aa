"""The bases of the cross-domain baselines. A baseline supplies its weights and `encode`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import BeforeValidator
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.rows import Domain
from recbole_cdr_curio.graph.bipartite import Nodes
from recbole_cdr_curio.model.base import VectorModel
from recbole_cdr_curio.model.parts.pairwise import (
    Latents,
    PairwiseModel,
    PairwiseSettings,
    Triples,
    mean_of,
)
from recbole_cdr_curio.model.parts.softmax import shared_logsumexp

Batch = Mapping[Domain, Triples]
Encoded = dict[Domain, tuple[Latents, Latents]]  # each domain's users and items


class BaselineSettings(PairwiseSettings):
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


class Baseline(PairwiseModel):
    def encode(self, batch: Batch | None) -> Encoded:
        """The vectors that are scored: for a training batch, or with None for recommending."""
        raise NotImplementedError

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the loss beside each domain's own."""
        raise NotImplementedError

    def pair_scores(self, domain: Domain, users: Tensor, items: Tensor) -> Tensor:
        raise NotImplementedError

    def rivals(self, domain: Domain, users: Tensor, negatives: Tensor, bias: Tensor) -> Tensor:
        """For each row, log Σ exp(score + bias) over the negatives that it shares."""
        raise NotImplementedError

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        triples = self.triples(batch)
        encoded = self.encode(triples)
        terms = {d.role: self.fit_loss(d, *encoded[d], rows) for d, rows in triples.items()}
        return terms | self.penalties(triples)

    def fit_loss(self, domain: Domain, users: Latents, items: Latents, rows: Triples) -> Tensor:
        user, positive, negative = users[rows.users], items[rows.items], items[rows.negatives]
        bias = self.training_bias - mean_of(self.training_bias[rows.negatives])
        right = self.pair_scores(domain, user, positive)
        if self.settings.loss_type == "softmax":
            wrong = self.rivals(domain, user, negative, bias[rows.negatives])
            return mean_of(F.softplus(wrong - right - bias[rows.items]))
        wrong = self.pair_scores(domain, user, negative)
        if self.settings.loss_type == "MSE":
            return mean_of((1 - right) ** 2 + wrong**2)
        right, wrong = right + bias[rows.items], wrong + bias[rows.negatives]
        if self.settings.loss_type == "BPR":
            return mean_of(-F.logsigmoid(right - wrong))
        return mean_of(-F.logsigmoid(right) - F.logsigmoid(-wrong))

    def item_bias(self, domain: Domain) -> Tensor:
        # Squared error fits scores to 0 and 1, a scale on which a log count means nothing.
        return super().item_bias(domain) * (self.settings.loss_type != "MSE")

    def table(self, nodes: Nodes, size: int | None = None) -> Table:
        return Table(nodes, self.embeddings(len(nodes), size))

    def per_domain(self, make: Callable[[Domain], nn.Module]) -> Any:
        """A module for each domain, by its role."""
        return nn.ModuleDict({domain.role: make(domain) for domain in self.split.domains})

    def other(self, domain: Domain) -> Domain:
        source, target = self.split.domains
        return target if domain == source else source

    def everyone(self) -> Nodes:
        """The users who have a training row in either domain."""
        return Nodes.where(torch.from_numpy(self.split.domain_counts.any(axis=1)).to(self.device))

    def overlap(self) -> Nodes:
        """The users who have training rows in both."""
        return Nodes.where(torch.from_numpy(self.split.domain_counts.all(axis=1)).to(self.device))


class DotProductBaseline(Baseline, VectorModel):
    def pair_scores(self, domain: Domain, users: Tensor, items: Tensor) -> Tensor:
        return torch.linalg.vecdot(users, items)

    def rivals(self, domain: Domain, users: Tensor, negatives: Tensor, bias: Tensor) -> Tensor:
        return shared_logsumexp(users, negatives, bias, self.settings.shared_negatives)

    def embed(self) -> dict[Domain, tuple[Tensor, Tensor]]:
        encoded = self.encode(None).items()
        return {d: (users.spread(), items.spread()[d.items]) for d, (users, items) in encoded}


def l2(users: Table, items: Table, rows: Triples) -> Tensor:
    """The mean over rows of |u|² + |v|²."""
    return mean_of(users.squared_norms(rows.users) + items.squared_norms(rows.items))
