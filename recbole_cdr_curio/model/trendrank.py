"""TrendRank: what is selling now, and to whom. docs/trendrank.md has the method."""

from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.model.base import FittedModel
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers.trend import TrendScorer
from recbole_cdr_curio.signals.settings import TrendRankSettings


class TrendRank(FittedModel):
    settings_class = TrendRankSettings

    def solve(self) -> None:
        self.fitted = TrendScorer.fit(self.split, self.settings, self.seed, settled=self.fitted)

    def inherit(self, validated: Scorer) -> None:
        self.fitted = validated

    def predict(self, interaction: Interaction) -> Tensor:
        """An item's chance depends on the other candidates, so all are scored."""
        users, lines = interaction[self.USER_ID].unique(return_inverse=True)
        scores = self.full_sort_predict(Interaction({self.USER_ID: users})).view(len(users), -1)
        return scores[lines, interaction[self.ITEM_ID]]
