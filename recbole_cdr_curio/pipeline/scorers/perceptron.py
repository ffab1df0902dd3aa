"""Scores from ReLU layers over the sum of a user's part and an item's part of the first layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.pipeline.scorer import Scorer

VALUES_PER_BLOCK = 2**18  # hidden values held at once: they stay in the processor's cache

Layers = Sequence[tuple[Tensor, Tensor]]  # weights and biases; the last layer gives the score


def perceptron_scores(layers: Layers, users: Tensor, items: Tensor) -> Tensor:
    hidden = users + items
    for weight, bias in layers:
        hidden = F.linear(hidden.relu_(), weight, bias)
    return hidden[..., 0]


@dataclass(frozen=True, eq=False)
class PerceptronScorer(Scorer):
    """Each field has an entry for each domain."""

    users: tuple[Tensor, ...]
    items: tuple[Tensor, ...]
    item_bias: tuple[Tensor, ...]
    layers: tuple[Layers, ...]

    def score(self, query: Query) -> Tensor:
        parts, bias = self.items[query.domain.index], self.item_bias[query.domain.index]
        return self._in_blocks(query, len(parts), lambda lines: parts).add_(bias)

    def score_candidates(self, query: Query, items: Tensor) -> Tensor:
        parts, bias = self.items[query.domain.index], self.item_bias[query.domain.index]
        places = items.to(parts.device) - query.domain.start
        scores = self._in_blocks(
            query, items.shape[1], lambda lines: torch.embedding(parts, places[lines])
        )
        return scores.add_(bias[places])

    def _in_blocks(self, query: Query, n_items: int, items_of: Callable[[slice], Tensor]) -> Tensor:
        table, layers = self.users[query.domain.index], self.layers[query.domain.index]
        users = table[torch.from_numpy(query.users).to(table.device), None]
        scores = users.new_empty(len(users), n_items)
        step = max(1, VALUES_PER_BLOCK // (n_items * table.shape[1]))
        for start in range(0, len(users), step):
            lines = slice(start, start + step)
            scores[lines] = perceptron_scores(layers, users[lines], items_of(lines))
        return scores
