"""Popular items, recent ones where there are times, for the places that no evidence decides."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Flags
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.data.recency import recent_popularity
from recbole_cdr_curio.pipeline.scorer import VectorScorer


@dataclass(frozen=True, eq=False)
class Fallback:
    popularity: Tensor  # of each item; 0 for one with no training row, which no model can score
    orders: tuple[Tensor, ...]  # each domain's columns, most popular first
    unscorable: tuple[Tensor, ...]  # each domain's columns with no training row
    is_trained: Flags  # for each user

    @staticmethod
    def of(split: Split) -> "Fallback":
        if "fallback" not in split.memo:
            popularity = torch.from_numpy(recent_popularity(split))
            own = [popularity[domain.items] for domain in split.domains]
            split.memo["fallback"] = Fallback(
                popularity,
                tuple(counts.argsort(descending=True, stable=True) for counts in own),
                tuple((counts == 0).nonzero()[:, 0] for counts in own),
                split.histories("train").lengths > 0,
            )
        return split.memo["fallback"]

    def order(self, query: Query, lines: Tensor) -> Tensor:
        """The columns of those lines of the query, most popular first."""
        if query.candidates is None:
            return self.orders[query.domain.index].to(lines.device).expand(len(lines), -1)
        counts = self.popularity.to(lines.device).take(query.candidates[lines])
        return counts.argsort(dim=1, descending=True, stable=True)

    def without_unscorable(self, query: Query, scores: Tensor) -> Tensor:
        """`scores` for the whole domain, with -inf, in place, for items with no training row."""
        columns = self.unscorable[query.domain.index]
        return scores.index_fill_(1, columns.to(scores.device), -torch.inf)


def popularity_scorer(split: Split, counts: np.ndarray) -> VectorScorer:
    """Gives every user these counts of the items as scores."""
    items = torch.from_numpy(counts).float()[:, None]
    everyone = torch.ones(split.n_users, 1)
    return VectorScorer(
        (everyone,) * len(split.domains), tuple(items[d.items] for d in split.domains)
    )
