"""TrendRank as a scorer. `signals/` has its candidates, its signals and its ranker."""

import logging
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.scorer import ShortlistScorer
from recbole_cdr_curio.pipeline.shortlist import Entries, Shortlist
from recbole_cdr_curio.signals.settings import TrendRankSettings
from recbole_cdr_curio.signals.trendrank import Choices, Ranker, Task, fit_trendrank

log = logging.getLogger(__name__)

TASKS: dict[str, Task] = {"calendar": "calendar", "next": "next", "later": "next"}
MAX_ALLOWED = 2000  # so few allowed items are all ranked, in place of the usual candidates
SMALLEST_LOGIT = -60.0


@dataclass(frozen=True, eq=False)
class TrendScorer(ShortlistScorer):
    """Each candidate's chance of being the one taken. Other items score 0."""

    ranker: Ranker

    serves_newcomers = True

    @staticmethod
    def fit(
        split: Split, settings: TrendRankSettings, seed: int, settled: Choices | None = None
    ) -> "TrendScorer":
        """After a refit, the choices are `settled` already."""
        validation = split.rows[split.counted("valid")]
        ranker = fit_trendrank(
            *(split.train, split.n_users, split.n_items, split.domains, settings, seed),
            task=TASKS.get(split.settings.held_out, "random"),
            validation=validation if len(validation) else None,
            settled=settled,
            repeatable=split.settings.repeatable,
            catalogue=split.catalogue,
            products=split.products,
        )
        if settled is None:
            log.info(f"TrendRank chose {ranker.choices}")
        return TrendScorer(ranker)

    def shortlist_width(self, domain: Domain) -> int:
        return MAX_ALLOWED

    def shortlist(self, query: Query) -> Shortlist:
        items, logits = self._candidates(query)
        logits = logits.masked_fill(items == 0, torch.finfo(logits.dtype).min)
        chances = logits.log_softmax(dim=1).clamp_(min=SMALLEST_LOGIT).exp_().numpy()
        lines, _ = filled = items.numpy().nonzero()
        columns = items.numpy()[filled] - query.domain.start
        return Shortlist(entries=Entries(lines, columns, chances[filled]))

    def score_candidates(self, query: Query, items: Tensor) -> Tensor:
        """Logits, which put any items in the order that their chances would."""
        return self.ranker.logits(query.histories, query.domain, items.cpu())

    def signals(self, query: Query, items: Tensor) -> pd.DataFrame:
        """For one user: by group, how far each of `items` lies above the mean candidate's logit."""
        candidates, _ = self._candidates(query)
        every = torch.cat([items, candidates[candidates > 0]])[None]
        parts = self.ranker.contributions(query.histories, query.domain, every)
        table = pd.DataFrame({name: part[0].numpy() for name, part in parts.items()})
        return table[: len(items)] - table[len(items) :].mean()

    def _candidates(self, query: Query) -> tuple[Tensor, Tensor]:
        if query.barred is not None and len(allowed := (~query.barred).nonzero()) <= MAX_ALLOWED:
            items = (allowed.T + query.domain.start).repeat(len(query), 1)
            return items, self.score_candidates(query, items)
        return self.ranker.candidates(query.histories, query.domain)
