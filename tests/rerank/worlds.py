"""Made-up data whose users drift along a ring of items, so that recent items foretell the next."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.rerank import Candidates, Reranker, RerankSettings, Validation


@dataclass(frozen=True)
class World:
    train: Rows
    held_out: Rows
    n_users: int
    n_items: int
    domains: tuple[Domain, ...]

    def changed(self, **columns):
        return replace(self, train=Rows(**self.train.columns() | columns))

    def candidates(self, users=None, t=30, domain=None):
        """Unseen items by popularity, with a little noise."""
        domain = domain or self.domains[-1]
        users = np.arange(1, self.n_users) if users is None else np.asarray(users)
        seen = self.train.matrix(self.n_users, self.n_items).toarray()
        scores = np.log1p(seen.sum(0)) + np.random.default_rng(0).normal(0, 0.1, seen.shape)
        scores = torch.tensor(np.where(seen, -np.inf, scores)[users][:, domain.items]).float()
        scores, items = scores.topk(t)
        histories = Histories.of(self.train, self.n_users).take(users)
        return Candidates(domain, users, items + domain.start, scores, histories)

    def validation(self, batch):
        held = self.held_out.matrix(self.n_users, self.n_items).toarray()[batch.users]
        return Validation(batch, torch.tensor(held).gather(1, batch.items) > 0)

    def fitted(self, method, links=None, seed=0, **settings):
        settings = RerankSettings.of({"method": method, **settings})
        return Reranker.fit(
            settings, self.train, self.n_users, self.n_items, self.domains, links, seed
        )

    def calibrated(self, method, k=5, t=30, **settings):
        reranker, batch = self.fitted(method, **settings), self.candidates(t=t)
        reranker.calibrate([batch], [self.validation(batch)], k)
        return reranker


@cache
def world(n_users=60, n_items=80, seed=0, split_at=None):
    """Id 0 is padding. Each user's last four rows are held out."""
    rng, rows = np.random.default_rng(seed), []
    ring, appeal = np.arange(1, n_items), rng.lognormal(0, 0.7, n_items - 1)
    for user in range(1, n_users):
        place, unseen, length = rng.uniform(0, n_items), np.ones(len(ring)), rng.integers(18, 30)
        for step in range(length):
            place += 1.5
            chances = appeal * unseen * np.exp(4 * np.cos(2 * np.pi * (ring - place) / n_items))
            pick = rng.choice(len(ring), p=chances / chances.sum())
            unseen[pick] = 0
            rows.append((user, ring[pick], rng.integers(1, 6), step, step >= length - 4))
    user, item, rating, time, held = rng.permutation(np.array(rows)).T.copy()
    table = Rows(user, item, rating.astype(float), time.astype(float))
    domains = (Domain("films", 0, split_at or 1, n_items),)
    if split_at:
        domains = (Domain("books", 0, 1, split_at), *domains)
    return World(table[held == 0], table[held == 1], n_users, n_items, domains)


def lists_of(reranker, batch, k=5):
    return batch.items.gather(1, reranker.order(batch, k)[:, :k]).numpy()


def precision(reranker, validation, k=5):
    order = reranker.order(validation.candidates, k)
    return float(validation.relevant.gather(1, order[:, :k]).float().mean())
