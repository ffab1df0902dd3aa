"""A query together with the held-out items that a good ranking puts first."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.pipeline.ranking import Cells, Leaders, Ranking

# The validation objective for models that tune themselves: NDCG at this depth, over this many
# users. It goes deeper than the usual 10, for a steadier choice.
TUNING_DEPTH, TUNING_USERS = 20, 2000


@dataclass(frozen=True, eq=False)
class RankingBatch:
    query: Query
    relevant: Cells  # sorted by line, then column

    def n_relevant(self) -> Tensor:
        return torch.bincount(self.relevant[0], minlength=len(self.query))

    def is_relevant(self, columns: Tensor) -> Tensor:
        lines = torch.arange(len(columns), device=columns.device)[:, None]
        keys, wanted = (lines << 32) + columns, (self.relevant[0] << 32) + self.relevant[1]
        return wanted[torch.searchsorted(wanted, keys).clamp_(max=len(wanted) - 1)] == keys

    def hits(self, ranking: Ranking | Leaders, k: int) -> Tensor:
        """Lines x k: whether each place holds a relevant item."""
        is_one_of_few = self.query.candidates is not None and len(self.relevant[0]) <= len(
            self.query
        )
        if isinstance(ranking, Leaders) or not is_one_of_few:
            return self.lists(ranking, k)[1]
        place = ranking.first_place(self.relevant, k)  # counting is quicker than sorting
        return place[:, None] == torch.arange(k, device=place.device)

    def lists(self, ranking: Ranking | Leaders, k: int) -> tuple[Tensor, Tensor]:
        """Lines x k: the best items, with -1 where they run out, and which are relevant."""
        best, columns = ranking.top(k)
        filled, short = best > -torch.inf, (0, k - columns.shape[1])
        items = torch.where(filled, self.query.items_at(columns), -1)
        return F.pad(items, short, value=-1), F.pad(self.is_relevant(columns) & filled, short)

    def total_ndcg(self, ranking: Ranking | Leaders) -> Tensor:
        """NDCG at `TUNING_DEPTH`, summed over the lines."""
        discounts = 1 / torch.arange(2, TUNING_DEPTH + 2, device=ranking.scores.device).log2()
        ideal = discounts.cumsum(0)[self.n_relevant().clamp(max=TUNING_DEPTH) - 1]
        return (self.hits(ranking, TUNING_DEPTH).float() @ discounts / ideal).sum()


# Each evaluated domain's validation batches, for at most so many users. They can be read again.
ValidationBatches = Callable[[int | None], Mapping[Domain, Iterable[RankingBatch]]]
