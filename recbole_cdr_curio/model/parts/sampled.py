"""What the cross-domain models that learn from sampled negatives share.

Each has the domains' graphs, a popularity term in its scores, and averaged weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveInt
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.settings import DropRate, Settings
from recbole_cdr_curio.data.negatives import popularity_power
from recbole_cdr_curio.data.recency import recent_popularity
from recbole_cdr_curio.graph.bipartite import BipartiteGraph, Nodes
from recbole_cdr_curio.model.base import SplitModel, Vectors
from recbole_cdr_curio.model.parts.averaging import WeightAverage
from recbole_cdr_curio.model.parts.softmax import shared_logsumexp
from recbole_cdr_curio.pipeline.scorer import FoldIn, Scorer, VectorScorer

EMBEDDING_STD = 0.1
ALL_TIME_SHARE = 0.1  # beside recent popularity, so that a quiet item can still be listed

HiddenShare = Annotated[float, Field(ge=0, le=0.5)]


class SampledSettings(Settings):
    shared_negatives: PositiveInt
    popularity_weight: NonNegativeFloat
    weight_average: DropRate


@dataclass(frozen=True, eq=False)
class Triples:
    """One domain's share of a batch."""

    users: Tensor
    items: Tensor
    negatives: Tensor

    def take(self, rows: Tensor) -> "Triples":
        return Triples(self.users[rows], self.items[rows], self.negatives[rows])


@dataclass(frozen=True, eq=False)
class Latents:
    """Vectors for a set of users or items, looked up by id."""

    nodes: Nodes
    table: Tensor

    def __getitem__(self, ids: Tensor) -> Tensor:
        return self.table.index_select(0, self.nodes.place.index_select(0, ids))

    def spread(self) -> Tensor:
        return self.nodes.spread(self.table)


class SampledModel(SplitModel):
    needs_two_domains = True
    training_bias: Tensor

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        matrix = self.split.train_matrix
        self.graphs = {d: BipartiteGraph(matrix, d, self.device) for d in self.split.domains}
        counts = torch.from_numpy(self.split.popularity).to(self.device)
        # Negatives drawn by popularity carry part of that term already.
        power = self.settings.popularity_weight - popularity_power(config["train_neg_sample_args"])
        self.register_buffer("training_bias", power * counts.clamp(min=1).log(), persistent=False)
        self.link = 1.0, 0.0  # the slope and the intercept from a score to the logit of a label
        self.build()
        self.average = WeightAverage(self.parameters(), self.settings.weight_average)

    def build(self) -> None:
        """Create the weights."""
        raise NotImplementedError

    def embed(self) -> Vectors:
        """For each domain, a vector for every user and one for each of the domain's items."""
        raise NotImplementedError

    def fold_in(self) -> FoldIn | None:
        return None

    def freeze(self) -> Scorer:
        """A user's last entry is 1, which picks up the item's, its popularity term."""
        vectors, domains = self.embed(), self.split.domains
        padded = {id(users): F.pad(users, (0, 1), value=1.0) for users, _ in vectors.values()}
        items = [torch.column_stack([vectors[d][1], self.item_bias(d)]) for d in domains]
        users = tuple(padded[id(vectors[d][0])] for d in domains)
        return VectorScorer(users, tuple(items), self.fold_in())

    def item_bias(self, domain: Domain) -> Tensor:
        """Training explains all rows, by all-time counts. What comes next goes by recent ones."""
        counts = self.split.popularity[domain.items]
        if self.split.settings.held_out == "calendar" and counts.any():
            recent = recent_popularity(self.split)[domain.items]
            counts = recent * (counts.sum() / recent.sum()) + ALL_TIME_SHARE * counts
        logs = torch.from_numpy(np.log(counts, where=counts > 0, out=np.zeros(len(counts))))
        return self.settings.popularity_weight * logs.float().to(self.device)

    def predict(self, interaction: Interaction) -> Tensor:
        """For metrics of labels, such as LogLoss, the chance that the label is 1."""
        scores, (slope, intercept) = super().predict(interaction), self.link
        return scores if self.ranks else torch.sigmoid(slope * scores + intercept)

    def fit_chances(self, validation: Interaction, label: str) -> None:
        """Platt's scaling: a ranking loss leaves the scores on no scale of their own."""
        from sklearn.linear_model import LogisticRegression  # slow to import

        if label in validation and len(validation[label].unique()) == 2:
            scores = super().predict(validation.to(self.device)).cpu()[:, None]
            fit = LogisticRegression().fit(scores, validation[label])
            self.link = float(fit.coef_[0, 0]), float(fit.intercept_[0])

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
        every = Triples(*(batch[field] for field in (self.USER_ID, self.ITEM_ID, self.NEG_ITEM_ID)))
        return {d: every.take(d.holds(every.items).nonzero()[:, 0]) for d in self.split.domains}

    def pair_scores(self, domain: Domain, users: Tensor, items: Tensor) -> Tensor:
        return torch.linalg.vecdot(users, items)

    def rivals(self, domain: Domain, users: Tensor, negatives: Tensor, bias: Tensor) -> Tensor:
        """For each row, log Σ exp(score + bias) over the negatives that it shares."""
        return shared_logsumexp(users, negatives, bias, self.settings.shared_negatives)

    def row_losses(
        self, domain: Domain, users: Latents, items: Latents, rows: Triples, bias: Tensor
    ) -> Tensor:
        """Each row's loss against its negatives, with `bias` added to each item's score."""
        user, positive, negative = users[rows.users], items[rows.items], items[rows.negatives]
        right, kind = self.pair_scores(domain, user, positive), self.settings.loss_type
        if kind == "softmax":
            wrong = self.rivals(domain, user, negative, bias[rows.negatives])
            return F.softplus(wrong - (right + bias[rows.items]))
        wrong = self.pair_scores(domain, user, negative)
        if kind == "MSE":
            return (1 - right) ** 2 + wrong**2
        right, wrong = right + bias[rows.items], wrong + bias[rows.negatives]
        if kind == "BPR":
            return -F.logsigmoid(right - wrong)
        return -F.logsigmoid(right) - F.logsigmoid(-wrong)


def mean_of(losses: Tensor) -> Tensor:
    """Zero for a batch that has no rows of the kind."""
    return losses.sum() / max(len(losses), 1)
