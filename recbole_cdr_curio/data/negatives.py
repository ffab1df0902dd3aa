"""Training negatives, drawn from the positive's own domain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Ints, contains
from recbole_cdr_curio.core.split import Split

REJECTION_ROUNDS = 8


def popularity_power(args: Mapping[str, Any]) -> float:
    """Negatives are drawn in proportion to their popularity to this power.

    `args` is RecBole's `train_neg_sample_args`.
    """
    return args["alpha"] if args["distribution"] == "popularity" else 0


class NegativeSampler:
    """Draws items that have training rows, but none with the user.

    Like RecBole's samplers it uses numpy's global generator, which `init_seed` sets.
    """

    def __init__(self, split: Split, power: float, repeatable: bool) -> None:
        self.split, self.repeatable = split, repeatable
        self.weights = np.where(split.popularity > 0, split.popularity**power, 0.0)
        self.pools = {d: d.start + np.flatnonzero(self.weights[d.items]) for d in split.domains}
        self.cumulative = {d: np.cumsum(self.weights[pool]) for d, pool in self.pools.items()}
        self.uniform = power == 0

    def sample_by_user_ids(self, user_ids: Ints, item_ids: Ints, num: int) -> Tensor:
        """RecBole's sampler interface: `num` rounds of one negative for each row."""
        users, positives = np.tile(user_ids, num), np.tile(item_ids, num)
        negatives = np.empty_like(positives)
        for domain in self.split.domains:
            rows = domain.holds(positives)
            if rows.any():
                negatives[rows] = self._sample(domain, users[rows], positives[rows])
        return torch.from_numpy(negatives)

    def _sample(self, domain: Domain, users: Ints, positives: Ints) -> Ints:
        negatives = np.empty_like(users)
        pending = np.arange(len(users))
        for _ in range(REJECTION_ROUNDS):
            drawn = negatives[pending] = self._draw(domain, len(pending))
            if self.repeatable:
                pending = pending[drawn == positives[pending]]
            else:
                pending = pending[contains(self.split.train_matrix, users[pending], drawn)]
            if len(pending) == 0:
                return negatives
        # What is left belongs to users who have most of the domain: draw from the rest directly.
        for user in np.unique(users[pending]):
            rows = pending[users[pending] == user]
            free = np.setdiff1d(self.pools[domain], self.split.train_matrix[[user]].indices)
            if len(free):  # a user who has every item has no true negative, and keeps the draw
                chances = self.weights[free] / self.weights[free].sum()
                negatives[rows] = np.random.choice(free, len(rows), p=chances)
        return negatives

    def _draw(self, domain: Domain, count: int) -> Ints:
        pool, cumulative = self.pools[domain], self.cumulative[domain]
        if self.uniform:
            return pool[np.random.randint(len(pool), size=count)]
        return pool[np.searchsorted(cumulative, np.random.random(count) * cumulative[-1])]
