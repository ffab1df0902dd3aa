"""The one way from a query to a list. Evaluation, calibration, `case_study` and serving take it."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import CPU, Query
from recbole_cdr_curio.core.rows import Flags, Floats, Ints
from recbole_cdr_curio.core.topk import batches
from recbole_cdr_curio.pipeline import shortlist
from recbole_cdr_curio.pipeline.blend import Blend, Blended
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.ranking import Leaders, Ranking, masked
from recbole_cdr_curio.pipeline.scorer import FEW_USERS, Scorer, VectorScorer, scored_one_by_one
from recbole_cdr_curio.rerank import Candidates, Reranker

Order = TypeVar("Order", Ranking, Leaders)


@dataclass(frozen=True, eq=False)
class Lists:
    """Lines x places. A score of -inf marks an empty place; scores never rise along a line."""

    items: Ints
    scores: Floats
    by_model: Flags  # the other places went to popular items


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

    def batches(self, n_lines: int, domain: Domain, k: int) -> list[slice]:
        """As many lines at a time as `leaders` has room for."""
        return batches(n_lines, self.width(domain, k))

    def width(self, domain: Domain, k: int) -> int:
        """About how many scores `leaders` holds for a line on the CPU."""
        return self._shortlist_width(domain, k) or domain.size

    def leaders(self, query: Query, k: int) -> Leaders:
        """The first `k` places of `rank`, or as many as the re-ranker is shown."""
        is_plain = query.candidates is None and query.device == CPU
        if not (is_plain and self._shortlist_width(query.domain, k)):
            return Leaders(query, *self.rank(query).top(self._depth(k)))
        scores, columns, is_open = self._from_shortlist(query, self._depth(k))
        leaders = Leaders(query, torch.from_numpy(scores), torch.from_numpy(columns))
        unsettled = is_open.nonzero()[0]
        for lines in (unsettled[each] for each in batches(len(unsettled), query.domain.size)):
            found = self.rank(query.take(lines)).top(self._depth(k))
            leaders.scores[lines], leaders.columns[lines] = found
        return leaders

    def rerank(self, ranking: Order, k: int) -> Order:
        """A line with no evidence at all keeps the order of popularity."""
        if self.reranker is None:
            return ranking
        candidates, columns = self.candidates(ranking, k)
        order = self.reranker.order(candidates, k)
        is_personal = has_evidence(candidates.scores).any(dim=1, keepdim=True)
        order = order.where(is_personal, torch.arange(order.shape[1], device=order.device))
        head = Leaders(ranking.query, candidates.scores.gather(1, order), columns.gather(1, order))
        return ranking.led_by(head)

    def lists(self, query: Query, k: int) -> Lists:
        """A popular list has its items' popularity for scores, and a re-ranked one 1 / rank."""
        leaders = self.rerank(self.leaders(query, k), k)
        scores, items = leaders.scores.cpu().numpy(), query.items_at(leaders.columns).cpu().numpy()
        scores, items = scores[:, :k], items[:, :k]
        by_model = has_evidence(scores)
        if self.reranker or not by_model.all():
            # The model's scores would contradict a re-ranker's order.
            own = 1 / np.arange(1, scores.shape[1] + 1) if self.reranker else scores
            popularity = self.fallback.popularity.numpy()[items]
            shown = np.where(by_model.any(axis=1, keepdims=True), own, popularity)
            scores = np.where(scores > -np.inf, shown, -np.inf).astype(np.float32)
        return Lists(items, scores, by_model)

    def candidates(self, ranking: Ranking | Leaders, k: int) -> tuple[Candidates, Tensor]:
        """What the re-ranker is shown of a ranking, and the columns that it came from."""
        query, reranker = ranking.query, self.reranker
        best, columns = ranking.top(self._depth(k))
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

    def _depth(self, k: int) -> int:
        return max(k, self.reranker.settings.candidates if self.reranker else 0)

    def _shortlist_width(self, domain: Domain, k: int) -> int | None:
        """None where every item is scored. A blend's sums run over them all."""
        is_short = self._depth(k) <= min(shortlist.MOST_PLACES, domain.size)
        return self.scorer.shortlist_width(domain) if is_short and not self.blend else None

    @torch.no_grad()
    def _from_shortlist(self, query: Query, k: int) -> tuple[Floats, Ints, Flags]:
        """The first `k` scores and columns, and the lines where another item might beat those."""
        is_in = self.fallback.is_ranked.numpy()[query.domain.items]
        is_in = is_in if query.barred is None else is_in & ~query.barred.numpy()
        asked, is_scorable = self.scorable(query)
        found, has_ceiling = shortlist.NO_ENTRIES, np.zeros(len(query), bool)
        if len(lines := is_scorable.nonzero()[0]):
            asked = asked if len(lines) == len(query) else asked.take(lines)
            offer = self.scorer.shortlist(asked)
            found = offer.contenders(len(lines), k, asked.seen_cells(), is_in)
            found = shortlist.Entries(lines[found.lines], found.columns, found.scores)
            has_ceiling[lines] = offer.ceiling is not None
        is_short = np.bincount(found.lines, minlength=len(query)) < k
        if (takes_popular := is_short & ~has_ceiling).any():
            seen = query.seen_cells()
            counts = (k + np.bincount(seen[0], minlength=len(query))) * takes_popular
            popular = self.fallback.filling(query, counts, is_in).without(*seen)
            found += popular.without(found.lines, found.columns)
        first = found.first(len(query), k, self.fallback.precedence[query.domain.index])
        return *first, is_short & has_ceiling

    def _score(self, query: Query) -> Tensor:
        scorer = Blended(self.scorer, self.blend, self.fallback) if self.blend else self.scorer
        if query.candidates is None:
            scores = scorer.score(query)
        else:
            scores = scorer.score_candidates(query, query.candidates.clamp(min=query.domain.start))
        return scores.float().to(query.device)


def has_evidence(scores: Any) -> Any:
    return (scores != 0) & (scores > -torch.inf)
