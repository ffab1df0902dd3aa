"""What a fitted model freezes into: read-only arrays that score any query, from any thread."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories
from recbole_cdr_curio.core.topk import lines_per_batch
from recbole_cdr_curio.pipeline.shortlist import Head, Shortlist

# Up to this many items a candidate, one matrix product beats gathering the candidates' vectors.
DENSE_ADVANTAGE = 32
FEW_USERS = 16
ITEMS_PER_HEAD_ITEM = 8
LEAST_ITEMS_FOR_A_HEAD = 16_384  # with fewer, scoring them all is as quick
ROUNDING_MARGIN = 1.001


def scored_one_by_one(domain: Domain) -> int:
    """Up to how many users a `VectorScorer` gives each the very bits that they would get alone.

    In a domain so large that whole batches are this small, one product for all is much quicker.
    """
    return FEW_USERS if lines_per_batch(domain.size) > FEW_USERS else 1


class Scorer:
    """Where it has no evidence, it gives equal scores; the pipeline orders those by popularity."""

    needs_known_user = True  # false if it reads more of a user than their rows

    @property
    def serves_newcomers(self) -> bool:
        """Whether it scores user -1, by their history."""
        return False

    def score(self, query: Query) -> Tensor:
        """A new tensor of users x the domain's items."""
        raise NotImplementedError

    def shortlist_width(self, domain: Domain) -> int | None:
        """About how many items `shortlist` scores for a user; None if it has none to offer."""
        return None

    def shortlist(self, query: Query) -> Shortlist:
        """Those of the scores that may reach a list."""
        raise NotImplementedError

    def score_candidates(self, query: Query, items: Tensor) -> Tensor:
        """Scores in the shape of `items`, which holds a line of the domain's ids for each user."""
        distinct, places = replace(query, candidates=items).distinct()
        scores = torch.empty(items.shape, device=items.device)
        step = lines_per_batch(query.domain.size)
        for start in range(0, len(distinct), step):
            block = distinct.take(np.arange(start, min(start + step, len(distinct))))
            whole = self.score(block).to(items.device)
            lines = np.flatnonzero((places >= start) & (places < start + step))
            origins = (places[lines] - start) * query.domain.size - query.domain.start
            here, shift = (torch.from_numpy(a).to(items.device) for a in (lines, origins))
            scores[here] = whole.take(items.index_select(0, here).add_(shift[:, None])).float()
        return scores


class ShortlistScorer(Scorer):
    """Items that are not on its shortlist score 0."""

    def score(self, query: Query) -> Tensor:
        return torch.from_numpy(self.shortlist(query).whole(len(query), query.domain.size))


class FoldIn:
    def __call__(self, query: Query) -> Tensor:
        """User vectors from the query's histories alone."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class VectorScorer(Scorer):
    """Dot products. For each domain: a vector for every user, and one for each of its items."""

    users: tuple[Tensor, ...]
    items: tuple[Tensor, ...]
    fold_in: FoldIn | None = None

    @property
    def serves_newcomers(self) -> bool:
        return self.fold_in is not None

    def user_vectors(self, query: Query) -> Tensor:
        table = self.users[query.domain.index]
        vectors = table[torch.from_numpy(query.users).to(table.device)]
        if self.fold_in and len(newcomers := (query.users < 0).nonzero()[0]):
            vectors[newcomers] = self.fold_in(query.take(newcomers))
        return vectors

    def score(self, query: Query) -> Tensor:
        vectors = self.user_vectors(query)
        if not 0 < len(query) <= scored_one_by_one(query.domain) or not vectors.is_cpu:
            return vectors @ self.items[query.domain.index].T
        return _one_by_one(vectors, self._by_factor[query.domain.index])

    def shortlist_width(self, domain: Domain) -> int | None:
        has_head = domain.size >= LEAST_ITEMS_FOR_A_HEAD and self.items[domain.index].is_cpu
        return domain.size // ITEMS_PER_HEAD_ITEM if has_head else None

    def shortlist(self, query: Query) -> Shortlist:
        """The items with the longest vectors. No other scores above |u| |v|."""
        (head, factors, longest_other), vectors = (
            self._heads[query.domain.index],
            self.user_vectors(query),
        )
        scores = _one_by_one(vectors, factors) if len(query) <= FEW_USERS else vectors @ factors
        lengths = np.sqrt(np.square(vectors.numpy()).sum(axis=1))
        return Shortlist(head, scores.numpy(), ceiling=ROUNDING_MARGIN * longest_other * lengths)

    @cached_property
    def _heads(self) -> list[tuple[Head, Tensor, float]]:
        heads = []
        for table in self.items:
            lengths = table.norm(dim=1).numpy()
            head = Head.of(lengths, len(table) // ITEMS_PER_HEAD_ITEM)
            longest_other = float(lengths[head.place < 0].max(initial=0))
            heads.append((head, table[head.columns].T.contiguous(), longest_other))
        return heads

    @cached_property
    def _by_factor(self) -> tuple[Tensor, ...]:
        """Factors x items. One vector's product with this takes less than half the time."""
        return tuple(table.T.contiguous() for table in self.items)

    def score_candidates(self, query: Query, items: Tensor) -> Tensor:
        if query.domain.size <= DENSE_ADVANTAGE * items.shape[1]:
            return super().score_candidates(query, items)
        table = self.items[query.domain.index]
        step = lines_per_batch(4 * items.shape[1] * table.shape[1])
        columns = items.to(table.device) - query.domain.start
        blocks = zip(self.user_vectors(query).split(step), columns.split(step), strict=True)
        return torch.cat(
            [(torch.embedding(table, at) @ users[:, :, None])[:, :, 0] for users, at in blocks]
        )


def _one_by_one(vectors: Tensor, factors: Tensor) -> Tensor:
    if len(vectors) == 1:
        return vectors @ factors
    return torch.cat([vector @ factors for vector in vectors[:, None].unbind()])


@dataclass(frozen=True, eq=False)
class OwnDomainOnly(Scorer):
    """A control. It scores everyone as a newcomer, whose other domains it `hides` or not."""

    scorer: Scorer
    hides: bool

    serves_newcomers = True

    def score(self, query: Query) -> Tensor:
        return self.scorer.score(self._as_newcomers(query))

    def shortlist_width(self, domain: Domain) -> int | None:
        return self.scorer.shortlist_width(domain)

    def shortlist(self, query: Query) -> Shortlist:
        return self.scorer.shortlist(self._as_newcomers(query))

    def _as_newcomers(self, query: Query) -> Query:
        rows = query.histories.rows
        histories = Histories.of(rows.within(query.domain) if self.hides else rows, len(query))
        return replace(query, users=np.full(len(query), -1), histories=histories)
