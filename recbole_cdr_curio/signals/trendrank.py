"""TrendRank: recent popularity, corrected by a small network that learns from backtests."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.signals.backtests import *
from recbole_cdr_curio.signals.clock import Scales, last_time
from recbole_cdr_curio.signals.examples import LISTS_PER_BATCH, Examples, examples
from recbole_cdr_curio.signals.network import Network, train
from recbole_cdr_curio.signals.settings import TrendRankSettings
from recbole_cdr_curio.signals.snapshot import Snapshot
from recbole_cdr_curio.signals.trends import ages, choose_half_life

Task = Literal["calendar", "next", "random"]


@dataclass(frozen=True)
class Choices:
    half_life: float
    horizon: float
    cold_share: float
    trust: float


@dataclass(frozen=True, eq=False)
class Ranker:
    snapshot: Snapshot
    network: Network | None
    choices: Choices

    def candidates(self, histories: Histories, domain: Domain) -> Tensor:
        return torch.cat(
            [
                torch.from_numpy(self.snapshot.candidates(histories.take(u), domain))
                for u in _batches(histories)
            ]
        )

    def logits(self, histories: Histories, domain: Domain, items: Tensor) -> Tensor:
        out = []
        for u in _batches(histories):
            x = torch.from_numpy(
                np.stack(
                    list(
                        self.snapshot.signals(histories.take(u), domain, items.numpy()[u]).values()
                    ),
                    dtype="f",
                )
            ).permute(1, 2, 0)
            out.append(x[..., 0] + (self.choices.trust * self.network(x) if self.network else 0))
        return torch.cat(out)

    def contributions(
        self, histories: Histories, domain: Domain, items: Tensor
    ) -> dict[str, Tensor]:
        signals = self.snapshot.signals(histories, domain, items.numpy())
        x = torch.from_numpy(np.stack(list(signals.values()), -1, dtype="f"))
        shares = (
            self.choices.trust * self.network.shares(x) if self.network else torch.zeros_like(x)
        )
        shares[..., 0] += x[..., 0]
        return {g: shares[..., [k[0] == g for k in signals]].sum(-1) for g, _ in signals}


def _batches(histories):
    return np.array_split(np.arange(len(histories)), 1 + len(histories) // LISTS_PER_BATCH)


def fit_trendrank(
    rows,
    n_users,
    n_items,
    domains,
    settings,
    seed,
    task,
    validation=None,
    settled=None,
    repeatable=False,
):
    rng = np.random.default_rng(seed)
    age = ages(rows)
    if settled is None:
        later = rows[:0] if validation is None else validation
        horizon = last_time(later) - last_time(rows) if len(later) else np.quantile(age, 0.1)
        settled = Choices(choose_half_life(rows, later, n_items, domains), float(horizon), 0.2, 1.0)
    histories = Histories.of(rows, n_users)
    scales = Scales.of(histories, settled.half_life)
    n = min(settings.n_backtests, max(2, 2_000_000 // len(rows)))
    dated = task == "calendar" and age.any()
    tests = (
        by_calendar(rows, settled.horizon, n)
        if dated
        else at_random(rows, domains, settled.cold_share, n, rng)
        if task == "random"
        else by_next_row(histories, n)
    )
    snap = lambda r: Snapshot.of(
        r, n_items, domains, scales, settings, seed, repeatable, task == "next"
    )
    parts = []
    for earlier, later in tests:
        if len(earlier) and len(later):
            parts += examples(
                snap(earlier),
                earlier,
                later,
                np.unique((earlier if dated else rows).item),
                settings.training_lists // n * (2 if dated else 1),
                rng,
                not dated,
            )
    return Ranker(
        snap(rows),
        train(Examples.concat(parts), settings.ranker_steps, seed) if parts else None,
        settled,
    )
