"""A query's masked scores, read as an order."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.topk import top_k
from recbole_cdr_curio.pipeline.fallback import Fallback

Cells = tuple[Tensor, Tensor]  # lines, columns


@dataclass(frozen=True, eq=False)
class Leaders:
    """Each line's first places, in their order."""

    query: Query
    scores: Tensor
    columns: Tensor

    def top(self, k: int) -> tuple[Tensor, Tensor]:
        return self.scores[:, :k], self.columns[:, :k]

    def led_by(self, head: "Leaders") -> "Leaders":
        return head


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of equal scores, the more popular item comes first; -inf is out of the running."""

    query: Query
    scores: Tensor
    fallback: Fallback
    head: Leaders | None = None  # if a re-ranker has ordered them

    def led_by(self, head: Leaders) -> "Ranking":
        return replace(self, head=head)

    def top(self, k: int) -> tuple[Tensor, Tensor]:
        """The scores and columns of each line's first `k` places, or of as many as there are."""
        if self.head is not None:
            return self.head.top(k)
        best, columns = top_k(self.scores, k + 1)
        if best.shape[1] > k and (best.diff() < 0).all():  # no tie, and no NaN
            return best[:, :k], columns[:, :k]
        _require_numbers(best)
        is_tie = (best[:, 1:] == best[:, :-1]) & (best[:, 1:] > -torch.inf)
        if len(tied := is_tie.any(dim=1).nonzero()[:, 0]):
            order = self.fallback.order(self.query, tied)
            columns[tied] = order.gather(1, top_k(self.scores[tied].gather(1, order), k + 1)[1])
        return best[:, :k], columns[:, :k]

    def all_scores(self) -> Tensor:
        """With a re-ranked head lifted above the rest, in its order."""
        if self.head is None:
            return self.scores
        own, width = self.head.scores, self.head.scores.shape[1]
        ceiling = own.amax(dim=1, keepdim=True).nan_to_num(neginf=0).abs().clamp(min=1)
        lifted = ceiling * (2 - torch.arange(width, device=own.device) / width)
        lifted = lifted.where(own > -torch.inf, -torch.inf)
        return self.scores.scatter(1, self.head.columns, lifted)

    def first_place(self, cells: Cells, depth: float = torch.inf) -> Tensor:
        """The place, from 0, of each line's best of `cells`; inf where all are out of the running.

        A place past `depth` may be understated, though never to within it.
        """
        scores, (lines, columns) = self.all_scores(), cells
        best = scores.new_full((len(scores),), -torch.inf)
        best.scatter_reduce_(0, lines, scores[lines, columns], "amax")
        _require_numbers(best)
        ahead = (scores > best[:, None]).sum(dim=1, dtype=torch.int32).float()
        ahead.masked_fill_(best == -torch.inf, torch.inf)

        near = (ahead < depth).nonzero()[:, 0]
        is_level = scores[near] == best[near, None]
        is_tied = is_level.sum(dim=1, dtype=torch.int32) > 1
        if len(tied := near[is_tied]):
            order = self.fallback.order(self.query, tied)
            is_wanted = torch.zeros_like(scores, dtype=torch.bool).index_put_(cells, is_tied.any())
            level = is_level[is_tied].gather(1, order)
            first = (level & is_wanted[tied].gather(1, order)).byte().argmax(dim=1, keepdim=True)
            ahead[tied] += level.cumsum(dim=1, dtype=torch.int32).gather(1, first)[:, 0] - 1
        return ahead


def masked(query: Query, scores: Tensor, fallback: Fallback) -> Ranking:
    """The ranking without what is seen, barred or unscorable. It takes `scores` over."""
    if query.candidates is not None:
        is_out = ~fallback.is_ranked.to(scores.device).take(query.candidates)
        return Ranking(query, scores.masked_fill_(is_out, -torch.inf), fallback)
    if query.seen is not None:
        scores[query.cells_of(query.seen)] = -torch.inf
    if query.barred is not None:
        scores.masked_fill_(query.barred, -torch.inf)
    return Ranking(query, fallback.without_unscorable(query, scores), fallback)


def _require_numbers(scores: Tensor) -> None:
    if scores.isnan().any():
        raise TrainingError("The model gives NaN scores. Train it with a lower learning_rate.")
