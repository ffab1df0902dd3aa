"""PopRec and RecentPop: the best sellers of all time, or of late, for everyone."""

from recbole_cdr_curio.data.recency import recent_popularity
from recbole_cdr_curio.model.base import SolvedModel
from recbole_cdr_curio.pipeline.fallback import popularity_scorer
from recbole_cdr_curio.pipeline.scorer import Scorer


class PopRec(SolvedModel):
    """Scores an item by the number of users who have it in training. RecBole's `Pop` miscounts."""

    def solve(self) -> None:
        """The split has counted already."""

    def freeze(self) -> Scorer:
        return popularity_scorer(self.split, self.split.popularity)


class RecentPop(PopRec):
    """Counts a user at 2^(-age / half-life). Validation rows choose the half-life."""

    def freeze(self) -> Scorer:
        return popularity_scorer(self.split, recent_popularity(self.split))
