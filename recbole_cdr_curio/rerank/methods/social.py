"""The two competitors that go by peers' ratings alone: UC and SC."""

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.curiosity.opinions import Surprise, Uncertainty
from recbole_cdr_curio.curiosity.ratings import entry_rows, rated
from recbole_cdr_curio.curiosity.rmf import RatingModel, fit_rmf
from recbole_cdr_curio.curiosity.tables import LineItems
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.methods.base import Borda
from recbole_cdr_curio.rerank.statistics import TrainingStatistics

ROWS_PER_BLOCK = 100_000


class UC(Borda):
    draws_on = ("ratings",)
    reads_dislikes = True

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        statistics.prepare("peers")
        self._uncertainty = Uncertainty(statistics.given_ratings, statistics.device)

    def curiosity(self, batch: Candidates) -> Tensor:
        peers = self.statistics.peers_of(batch.users, batch.histories)
        return self._uncertainty(peers, LineItems.of(batch.items)).view(batch.items.shape)


class SC(Borda):
    draws_on = ("ratings",)
    reads_dislikes = True

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        statistics.prepare("peers")
        train, shape, seed = statistics.train, statistics.shape, statistics.seed
        self._model = RatingModel(
            **statistics.kept("rmf", lambda: vars(fit_rmf(train, *shape, seed=seed)))
        )
        surprises = statistics.given_ratings.copy()
        span = float(np.ptp(surprises.data))
        excess = self._excess(entry_rows(surprises), surprises.indices, surprises.data)
        surprises.data = excess.clamp(min=0).cpu().numpy()
        surprises.eliminate_zeros()
        self._surprise = Surprise(surprises, span, statistics.device)

    def curiosity(self, batch: Candidates) -> Tensor:
        rows, tensor = rated(batch.histories.rows), self.statistics.tensor
        ratings = np.zeros(0) if rows.rating is None else rows.rating
        excess = self._excess(batch.users[rows.user], rows.item, ratings)
        surprising = LineItems(tensor(rows.user)[excess > 0], tensor(rows.item)[excess > 0])
        peers = self.statistics.peers_of(batch.users, batch.histories)
        scores = self._surprise(peers, surprising, excess[excess > 0], LineItems.of(batch.items))
        return scores.view(batch.items.shape)

    def _excess(self, *columns: np.ndarray) -> Tensor:
        """Each rating less its prediction, which for a stranger is the item's usual rating."""
        model, parts = self._model, []
        blocks = (self.statistics.tensor(column).split(ROWS_PER_BLOCK) for column in columns)
        for users, items, ratings in zip(*blocks, strict=True):
            usual = model.mean + model.item_bias[items]
            parts.append(ratings.float() - model.predict(users, items).where(users >= 0, usual))
        return torch.cat(parts)
