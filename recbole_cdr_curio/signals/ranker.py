"""A fitted TrendRank, which ranks for any history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Ints
from recbole_cdr_curio.core.threads import side_by_side
from recbole_cdr_curio.signals.network import Network
from recbole_cdr_curio.signals.snapshot import Signals, Snapshot, stacked

CELLS_PER_BATCH = 25_600
MOST_USERS_PER_BATCH = 128


@dataclass(frozen=True)
class Choices:
    """What validation settled, for a refit to take over."""

    half_life: float  # of recent popularity
    horizon: float  # how far ahead a calendar window reaches
    cold_share: float  # of lists whose user has no row in the domain
    trust: float  # in the network; at 0, the lists are RecentPop's


@dataclass(frozen=True, eq=False)
class Ranker:
    """logit = log recent popularity + trust * network(signals)."""

    snapshot: Snapshot
    network: Network | None  # where no backtest had anything to teach
    choices: Choices

    def candidates(self, histories: Histories, domain: Domain) -> tuple[Tensor, Tensor]:
        """Users x `n_candidates` item ids, padded with 0; and their logits."""
        shape = len(histories), self.snapshot.n_candidates
        items, logits = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.float32)

        def fill(users: Ints) -> None:
            reading = self.snapshot.read(histories.take(users), domain)
            items[users] = self.snapshot.candidates(reading)
            signals = self.snapshot.signals(reading, items[users])
            logits[users] = self.score(torch.from_numpy(stacked(signals))).numpy()

        side_by_side(fill, list(_batches(*shape)))
        return torch.from_numpy(items), torch.from_numpy(logits)

    def logits(self, histories: Histories, domain: Domain, items: Tensor) -> Tensor:
        """For a line of any of the domain's items for each user."""
        logits = torch.zeros(items.shape)
        for users, signals in self._signals(histories, domain, items):
            logits[users] = self.score(torch.from_numpy(stacked(signals)))
        return logits

    def contributions(
        self, histories: Histories, domain: Domain, items: Tensor
    ) -> dict[str, Tensor]:
        """Parts of the logits, by group of signals, that add up to them."""
        parts: dict[str, Tensor] = {}
        for users, signals in self._signals(histories, domain, items):
            x = torch.from_numpy(stacked(signals))
            shares = torch.zeros_like(x)
            if self.network:
                shares += self.choices.trust * self.network.shares(x)
            shares[..., 0] += x[..., 0]
            groups = shares.split([group.shape[2] for group in signals.values()], dim=2)
            for name, group in zip(signals, groups, strict=True):
                parts.setdefault(name, torch.zeros(items.shape))[users] = group.sum(dim=2)
            parts["habits"][users] += self.score(x) - shares.sum(dim=2)  # the constant, f(mean)
        return parts

    def score(self, signals: Tensor) -> Tensor:
        if self.network is None:
            return signals[..., 0]
        return signals[..., 0] + self.choices.trust * self.network(signals)

    def _signals(
        self, histories: Histories, domain: Domain, items: Tensor
    ) -> Iterator[tuple[Ints, Signals]]:
        ids = items.cpu().numpy()
        for users in _batches(*ids.shape):
            reading = self.snapshot.read(histories.take(users), domain)
            yield users, self.snapshot.signals(reading, ids[users])


def _batches(n_users: int, width: int) -> Iterator[Ints]:
    size = min(MOST_USERS_PER_BATCH, 1 + CELLS_PER_BATCH // max(width, 1))
    for start in range(0, n_users if width else 0, size):
        yield np.arange(start, min(start + size, n_users))
