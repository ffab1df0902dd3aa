"""TrendRank: what is selling now, and to whom. docs/trendrank.md has the method."""

from typing import Any

from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.core.packing import pack, unpack
from recbole_cdr_curio.model.base import SolvedModel
from recbole_cdr_curio.pipeline.fallback import popularity_scorer
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers import STORED_CLASSES
from recbole_cdr_curio.pipeline.scorers.trend import TrendScorer
from recbole_cdr_curio.signals.settings import TrendRankSettings


class TrendRank(SolvedModel):
    settings_class = TrendRankSettings
    serves_newcomers = True

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.fitted: Scorer | None = None

    def solve(self) -> None:
        self.fitted = TrendScorer.fit(self.split, self.settings, self.seed, settled=self.fitted)

    def inherit(self, validated: Scorer) -> None:
        self.fitted = validated

    def freeze(self) -> Scorer:
        """RecBole asks for a score before it trains, to count operations."""
        return self.fitted or popularity_scorer(self.split, self.split.popularity)

    def predict(self, interaction: Interaction) -> Tensor:
        """An item's chance depends on the other candidates, so all are scored."""
        scores = self.full_sort_predict(interaction).view(len(interaction), -1)
        return scores.gather(1, interaction[self.ITEM_ID][:, None])[:, 0]

    def get_extra_state(self) -> Any:
        return pack(self.fitted)

    def set_extra_state(self, state: Any) -> None:
        tree, tensors = state
        self.fitted = unpack(tree, tensors, STORED_CLASSES)
