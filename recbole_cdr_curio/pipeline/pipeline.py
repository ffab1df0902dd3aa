"""The one way from a query to a list. Evaluation, calibration, `case_study` and serving take it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Flags
from recbole_cdr_curio.pipeline.blend import Blend, Blended
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.ranking import Ranking, masked
from recbole_cdr_curio.pipeline.scorer import FEW_USERS, Scorer, VectorScorer, scored_one_by_one
from recbole_cdr_curio.rerank import Candidates, Reranker


@dataclass(frozen=True, eq=False)
class Lists:
    """Lines x places. A score of -inf marks an empty place; scores never rise along a line."""

    items: Tensor
    scores: Tensor
    by_model: Tensor  # the other places went to popular items


@dataclass(frozen=True, eq=False)
class Pipeline:
    scorer: Scorer
    fallback: Fallback
    blend: Blend | None = None
    reranker: Reranker | None = None

    def is_batch_invariant(self, domain: Domain) -> bool:
        """Whether each of up to FEW_USERS known users gets exactly the list that they get alone."""
        is_plain = type(self.scorer) is VectorScorer and not (self.blend or self.reranker)
        return is_plain and scored_one_by_one(domain) == FEW_USERS

    @torch.no_grad()
    def rank(self, query: Query) -> Ranking:
        """Score, blend and mask. A user whom the scorer knows nothing of scores 0 everywhere."""
        asked, is_scorable = self.scorable(query)
        if is_scorable.all():
            return masked(query, self._score(asked), self.fallback)
        scores = torch.zeros(len(query), query.width, device=query.device)
        if len(lines := np.flatnonzero(is_scorable)):
            scores[lines] = self._score(asked.take(lines))
        return masked(query, scores, self.fallback)

    def rerank(self, ranking: Ranking, k: int) -> Ranking:
        """A line with no evidence at all keeps the order of popularity."""
        if self.reranker is None:
            return ranking
        shortlist, columns = self.shortlist(ranking, k)
        reordered = columns.gather(1, self.reranker.order(shortlist, k))
        is_personal = has_evidence(shortlist.scores).any(dim=1, keepdim=True)
        return replace(ranking, head=reordered.where(is_personal, columns))

    def lists(self, query: Query, k: int) -> Lists:
        """A popular list has its items' popularity for scores, and a re-ranked one 1 / rank."""
        scores, columns = self.rerank(self.rank(query), k).top(k)
        items, by_model, is_empty = query.items_at(columns), has_evidence(scores), scores.isneginf()
        if self.reranker:  # the model's scores would contradict the ranks
            scores = 1 / torch.arange(1, scores.shape[1] + 1, device=scores.device)
        popularity = self.fallback.popularity.to(items.device).take(items)
        scores = torch.where(by_model.any(dim=1, keepdim=True), scores, popularity)
        return Lists(items, scores.masked_fill_(is_empty, -torch.inf), by_model)

    def shortlist(self, ranking: Ranking, k: int) -> tuple[Candidates, Tensor]:
        """What the re-ranker is shown of a ranking, and the columns that it came from."""
        query, reranker = ranking.query, self.reranker
        best, columns = ranking.top(max(k, reranker.settings.candidates if reranker else 0))
        rated = query.rated if reranker and reranker.settings.reads_dislikes else None
        histories = query.histories if rated is None else rated
        items = query.items_at(columns)
        return Candidates(query.domain, query.users, items, best, histories), columns

    def scorable(self, query: Query) -> tuple[Query, Flags]:
        """The query as the scorer takes it, and the lines of which it can say anything."""
        is_trained = (query.users >= 0) & self.fallback.is_trained[query.users]
        if is_trained.all() or not self.scorer.needs_known_user:
            return query, np.ones_like(is_trained)
        if not self.scorer.serves_newcomers:
            return query, is_trained
        rows = query.histories.rows
        known = rows.user[self.fallback.popularity.numpy()[rows.item] > 0]
        has_history = np.bincount(known, minlength=len(query)) > 0
        return replace(query, users=np.where(is_trained, query.users, -1)), is_trained | has_history

    def _score(self, query: Query) -> Tensor:
        scorer = Blended(self.scorer, self.blend, self.fallback) if self.blend else self.scorer
        if query.candidates is None:
            scores = scorer.score(query)
        else:
            scores = scorer.score_candidates(query, query.candidates.clamp(min=query.domain.start))
        return scores.float().to(query.device)


def has_evidence(scores: Tensor) -> Tensor:
    return (scores != 0) & (scores > -torch.inf)
