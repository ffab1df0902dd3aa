"""Popular items, recent ones where there are times, for the places that no evidence decides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Flags, Ints
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.data.recency import recent_popularity
from recbole_cdr_curio.pipeline.scorer import VectorScorer
from recbole_cdr_curio.pipeline.shortlist import Entries


@dataclass(frozen=True, eq=False)
class Fallback:
    popularity: Tensor  # of each item; 0 for one with no training row
    is_ranked: Tensor  # for each item, whether it may be in a list
    orders: tuple[Tensor, ...]  # each domain's columns, most popular first
    unscorable: tuple[Tensor, ...]  # each domain's columns that may not
    is_trained: Flags  # for each user

    @staticmethod
    def of(split: Split) -> "Fallback":
        if "fallback" not in split.memo:
            popularity = torch.from_numpy(recent_popularity(split))
            is_ranked = torch.from_numpy(split.is_ranked)
            split.memo["fallback"] = Fallback(
                popularity,
                is_ranked,
                tuple(
                    _by_popularity(popularity[d.items], is_ranked[d.items]) for d in split.domains
                ),
                tuple((~is_ranked[d.items]).nonzero()[:, 0] for d in split.domains),
                split.histories("train").lengths > 0,
            )
        return split.memo["fallback"]

    def order(self, query: Query, lines: Tensor) -> Tensor:
        """The columns of those lines of the query, most popular first."""
        if query.candidates is None:
            return self.orders[query.domain.index].to(lines.device).expand(len(lines), -1)
        counts = self.popularity.to(lines.device).take(query.candidates[lines])
        return counts.argsort(dim=1, descending=True, stable=True)

    @cached_property
    def precedence(self) -> tuple[Ints, ...]:
        """For each domain, each column's place in the order of popularity."""
        return tuple(order.argsort().numpy() for order in self.orders)

    def filling(self, query: Query, counts: Ints, is_in: Flags) -> Entries:
        """For each line, so many of the most popular items that are in the running, at score 0."""
        order = self.orders[query.domain.index].numpy()
        order = order[is_in[order]]
        counts = counts.clip(max=len(order))
        lines = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(lines)) - lines.searchsorted(lines)
        return Entries(lines, order[places], np.zeros(len(lines), np.float32))

    def without_unscorable(self, query: Query, scores: Tensor) -> Tensor:
        """`scores` for the whole domain, with -inf, in place, for items that are not ranked."""
        if not len(columns := self.unscorable[query.domain.index]):
            return scores
        return scores.index_fill_(1, columns.to(scores.device), -torch.inf)


def _by_popularity(counts: Tensor, is_ranked: Tensor) -> Tensor:
    """Items that are ranked though they have no row come in a drawn order, not that of ids."""
    order = counts.argsort(descending=True, stable=True)
    places = (is_ranked & (counts == 0))[order].nonzero()[:, 0]
    order[places] = order[places[np.random.default_rng(0).permutation(len(places))]]
    return order


def popularity_scorer(split: Split, counts: np.ndarray) -> VectorScorer:
    """Gives every user these counts of the items as scores."""
    items = torch.from_numpy(counts).float()[:, None]
    everyone = torch.ones(split.n_users, 1)
    return VectorScorer(
        (everyone,) * len(split.domains), tuple(items[d.items] for d in split.domains)
    )
