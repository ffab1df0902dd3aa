"""Signals from all the domains that list an item's product, beside those of its own rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.rows import Floats, Histories, Ints
from recbole_cdr_curio.signals.clock import Recent, Scales
from recbole_cdr_curio.signals.items import ItemSignals
from recbole_cdr_curio.signals.matrices import Asked, Votes
from recbole_cdr_curio.signals.neighbours import Neighbours
from recbole_cdr_curio.signals.timeline import Timeline


@dataclass(frozen=True, eq=False)
class SharedProducts:
    product: Ints  # of each item
    own: Floats  # items x signals
    neighbours: Neighbours
    timeline: Timeline | None  # of products

    @staticmethod
    def of(
        product: Ints,
        domain: Ints,
        histories: Histories,
        age: Floats,
        scales: Scales,
        neighbours_of: Callable[[Recent], Neighbours],
        as_of_user: bool,
    ) -> "SharedProducts":
        """`product` and `domain` are each item's."""
        product, rows = pd.factorize(product)[0], histories.rows
        pooled = Histories(replace(rows, item=product[rows.item]), histories.offsets)
        trend = ItemSignals.of(pooled, age, len(product), scales).trend[product]
        # A small domain must lean on the others more than a large one.
        n_rows = np.bincount(domain[rows.item], minlength=domain.max() + 1).clip(1)
        log_share = np.log(n_rows / n_rows.sum())[domain]
        return SharedProducts(
            product,
            np.hstack([trend, log_share[:, None]], dtype=np.float32),
            neighbours_of(Recent.of(pooled, age, scales)).by_listing(product),
            Timeline.of(pooled.rows.item, age) if as_of_user else None,
        )

    def signals(
        self, recent: Recent, ways: Floats, votes: list[Votes], asked: Asked, scales: Scales
    ) -> list[Floats]:
        """`votes` are those of these neighbours."""
        of_pairs = self.neighbours.signals(recent, ways, votes, asked)
        signals = [self.own.take(asked.items, 0), *chain(*of_pairs.values())]
        if self.timeline:
            signals += self.timeline.signals(self.product[asked.items], recent.idle, scales)
        return signals
