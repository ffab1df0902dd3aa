"""TrendRank: what is selling now, and to whom. docs/trendrank.md has the method."""

from dataclasses import asdict

from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.model.base import FittedModel
from recbole_cdr_curio.pipeline.scorers.trend import TrendScorer
from recbole_cdr_curio.signals.ranker import Choices
from recbole_cdr_curio.signals.settings import TrendRankSettings


class TrendRank(FittedModel):
    settings_class = TrendRankSettings
    settled: Choices | None = None

    def solve(self) -> None:
        self.fitted = TrendScorer.fit(self.split, self.settings, self.seed, self.settled)

    def choices(self) -> dict[str, float] | None:
        return asdict(self.fitted.ranker.choices) if isinstance(self.fitted, TrendScorer) else None

    def inherit(self, choices: dict[str, float] | None) -> None:
        self.settled = Choices(**choices) if choices else None

    def predict(self, interaction: Interaction) -> Tensor:
        """An item's chance depends on the other candidates, so all are scored."""
        users, lines = interaction[self.USER_ID].unique(return_inverse=True)
        scores = self.full_sort_predict(Interaction({self.USER_ID: users})).view(len(users), -1)
        return scores[lines, interaction[self.ITEM_ID]]
