"""Fits TrendRank: recent popularity, corrected by a small network that learns from backtests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.signals import backtests
from recbole_cdr_curio.signals.clock import Scales
from recbole_cdr_curio.signals.examples import Examples, Sampler
from recbole_cdr_curio.signals.items import ItemSignals
from recbole_cdr_curio.signals.lookalikes import Lookalikes
from recbole_cdr_curio.signals.neighbours import Neighbours, Peers, Space
from recbole_cdr_curio.signals.network import Network, train
from recbole_cdr_curio.signals.ranker import Choices, Ranker
from recbole_cdr_curio.signals.settings import TrendRankSettings
from recbole_cdr_curio.signals.shared_products import SharedProducts
from recbole_cdr_curio.signals.snapshot import Snapshot
from recbole_cdr_curio.signals.timeline import Timeline
from recbole_cdr_curio.signals.trends import (
    HELD_OUT_SHARE,
    ages,
    choose_half_life,
    last_time,
    list_keys,
)

__all__ = ["Choices", "Ranker", "Task", "TrendRankSettings", "fit_trendrank"]

Task = Literal["calendar", "next", "random"]

# All that a fitted ranker is built of.
STORED = (
    *(Ranker, Choices, Network, Snapshot, Scales, ItemSignals),
    *(Neighbours, Peers, Space, Timeline, Lookalikes, SharedProducts),
)

ROWS_IN_ALL_BACKTESTS = 2_000_000
ROWS_FOR_ONE_BACKTEST = 4_000_000  # from here, one has all the lists that training takes
UNKNOWN_COLD_SHARE = 0.3
TRUSTS = 1.0, 0.5, 0.25, 0.0
STANDARD_ERRORS = 1.5


def fit_trendrank(
    rows: Rows,
    n_users: int,
    n_items: int,
    domains: Sequence[Domain],
    settings: TrendRankSettings,
    seed: int,
    task: Task,
    validation: Rows | None = None,
    settled: Choices | None = None,
    repeatable: bool = False,
    catalogue: Catalogue | None = None,
    products: Products | None = None,
) -> Ranker:
    """Learn from `rows` alone. `validation` makes the choices, unless they are `settled`.

    `catalogue` says which items are one product, and `products` describes them.
    """
    later = rows[:0] if validation is None or settled else validation
    choices = settled or _first_choices(rows, later, n_items, domains, task)
    rng = np.random.default_rng(seed)
    fewest = 1 if len(rows) > ROWS_FOR_ONE_BACKTEST else 2
    n = min(settings.n_backtests, max(fewest, ROWS_IN_ALL_BACKTESTS // max(len(rows), 1)))
    sampler = Sampler(
        np.flatnonzero(np.bincount(rows.item)), max(1, settings.training_lists // n), rng
    )
    if task == "calendar" and ages(rows).any():
        cuts = backtests.by_calendar(rows, choices.horizon, n)
        sampler = replace(sampler, catalogue=None)
    elif task == "random":
        cuts = backtests.at_random(rows, domains, choices.cold_share, n, rng)
    else:
        cuts = backtests.by_next_row(Histories.of(rows, n_users), n)

    def snapshot(known: Rows) -> Snapshot:
        data = known, n_items, domains, choices.half_life, settings, seed
        return Snapshot.of(*data, task == "next", repeatable, catalogue, products)

    parts = [
        part
        for earlier, held_out in tqdm(cuts, "TrendRank", n, leave=False, delay=2, disable=None)
        if len(earlier) and len(held_out)
        for part in sampler.examples(snapshot(earlier), earlier, held_out)
    ]
    network = train(Examples.concat(parts), settings.ranker_steps, seed) if parts else None
    ranker = Ranker(snapshot(rows), network, choices)
    if network and (checks := list(sampler.examples(ranker.snapshot, rows, later))):
        return _with_earned_trust(ranker, checks)
    return ranker


def _first_choices(
    rows: Rows, later: Rows, n_items: int, domains: Sequence[Domain], task: Task
) -> Choices:
    half_life = np.inf if task == "random" else choose_half_life(rows, later, n_items, domains)
    if not len(later):
        horizon = float(np.quantile(ages(rows), HELD_OUT_SHARE)) if len(rows) else 0.0
        return Choices(half_life, horizon, UNKNOWN_COLD_SHARE if len(domains) > 1 else 0.0, 1.0)
    is_cold = ~np.isin(np.unique(list_keys(later, domains)), list_keys(rows, domains))
    cold_share = float(is_cold.mean()) if len(domains) > 1 else 0.0
    return Choices(half_life, max(last_time(later) - last_time(rows), 0.0), cold_share, 1.0)


def _with_earned_trust(ranker: Ranker, checks: list[Examples]) -> Ranker:
    """The most trust that no lesser one beats beyond noise; the backtests have vouched for it."""
    rankers = [replace(ranker, choices=replace(ranker.choices, trust=trust)) for trust in TRUSTS]
    gains = torch.stack([torch.cat([_ndcg(each, part) for part in checks]) for each in rankers])
    for n, each in enumerate(rankers[:-1]):
        leads = gains[n + 1 :] - gains[n]
        if (leads.sum(dim=1) <= STANDARD_ERRORS * leads.norm(dim=1)).all():
            return each
    return rankers[-1]


def _ndcg(ranker: Ranker, examples: Examples) -> Tensor:
    """Of each list, with the ranks that its sampled items imply."""
    order = ranker.score(examples.signals.float()).argsort(dim=1, descending=True, stable=True)
    stands_for = examples.stands_for.gather(1, order)
    places_above = stands_for.cumsum(dim=1) - stands_for
    return (examples.worth.gather(1, order) / (places_above + 2).log2()).sum(dim=1)
