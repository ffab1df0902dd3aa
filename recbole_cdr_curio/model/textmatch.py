"""TextMatch: scores any product from its text or its vector. docs/textmatch.md has the method."""

from recbole_cdr_curio.model.base import FittedModel
from recbole_cdr_curio.pipeline.scorers.text import TextScorer
from recbole_cdr_curio.signals.textmatch import TextMatchSettings


class TextMatch(FittedModel):
    settings_class = TextMatchSettings
    reads_products = True

    def solve(self) -> None:
        self.fitted = TextScorer.fit(self.split, dict(self.settings), self.seed)
