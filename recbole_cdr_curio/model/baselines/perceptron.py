"""Baselines that score a user and an item with a multi-layer perceptron."""

from itertools import pairwise
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.settings import DropRate
from recbole_cdr_curio.graph import noise
from recbole_cdr_curio.model.baselines.base import Baseline, BaselineSettings, Table
from recbole_cdr_curio.model.parts.softmax import SMALLEST_LOGIT, in_groups
from recbole_cdr_curio.pipeline.scorers.perceptron import (
    Layers,
    PerceptronScorer,
    perceptron_scores,
)


class PerceptronSettings(BaselineSettings):
    embedding_size: PositiveInt
    mlp_hidden_size: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    dropout: DropRate
    layer_learning_rate: NonNegativeFloat


class Perceptron(nn.Module):
    """ReLU layers over [u; v]. The first is a user's part plus an item's, each computed once."""

    def __init__(self, size: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.of_user = nn.Linear(size, widths[0])
        self.of_item = nn.Linear(size, widths[0], bias=False)
        self.layers: Any = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(widths))
        self.output = nn.Linear(widths[-1], 1)
        self._start_as_a_distance()

    @torch.no_grad()
    def _start_as_a_distance(self) -> None:
        """-Σ ReLU(W (u - v)). From random weights, sparse data is memorised and never matched."""
        nn.init.orthogonal_(self.of_user.weight)
        self.of_item.weight.copy_(-self.of_user.weight)
        for layer in (self.of_user, *self.layers):
            layer.bias.zero_()
        for layer in self.layers:
            n_out, n_in = layer.weight.shape
            layer.weight.copy_(torch.arange(n_in) % n_out == torch.arange(n_out)[:, None] % n_in)
        self.output.weight.fill_(-1)

    def later_layers(self) -> Layers:
        return [(layer.weight, layer.bias) for layer in (*self.layers, self.output)]


class PerceptronBaseline(Baseline):
    """Its `encode` gives each user's and each item's part of the first hidden layer."""

    def head(self, domain: Domain) -> Layers:
        """The layers after the first."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """At the embeddings' rate, the layers would grow until no penalty held the embeddings."""
        tables = [module.weight for module in self.modules() if isinstance(module, Table)]
        layers = [weight for weight in self.parameters() if all(weight is not t for t in tables)]
        return [{"params": tables}, {"params": layers, "lr": self.settings.layer_learning_rate}]

    def dropped(self, vectors: Tensor) -> Tensor:
        return noise.dropout(vectors, self.settings.dropout) if self.training else vectors

    def pair_scores(self, domain: Domain, users: Tensor, items: Tensor) -> Tensor:
        return perceptron_scores(self.head(domain), users, items)

    def rivals(self, domain: Domain, users: Tensor, negatives: Tensor, bias: Tensor) -> Tensor:
        n_rows = len(users)
        users, negatives, bias = in_groups(users, negatives, bias, self.settings.shared_negatives)
        logits = self.pair_scores(domain, users[:, :, None], negatives[:, None]) + bias
        floor = logits.detach().amax(dim=2, keepdim=True) + SMALLEST_LOGIT
        return logits.clamp(min=floor).logsumexp(dim=2).view(-1)[:n_rows]

    def freeze(self) -> PerceptronScorer:
        domains = self.split.domains
        users, items = zip(*self.embed().values(), strict=True)
        layers = tuple(tuple((w.clone(), b.clone()) for w, b in self.head(d)) for d in domains)
        return PerceptronScorer(users, items, tuple(map(self.item_bias, domains)), layers)
