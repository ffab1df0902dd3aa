"""GraphBridge's filter: a history, spread over the joined graph of all domains.

With the binary user-item matrix X, its degrees d_u and d_i, and a history x:

    N   = D_u^-a X D_i^(a-1)
    s_0 = x * d_i^-p                  rows of other domains weigh w
    s_1 = Nᵀ (N s_0)^q                rescaled to the sum that it has at q = 1
    s_h = Nᵀ N s_(h-1)
    score = d_i^b Σ_(h=1..H) g^(h-1) s_h

Where domains share products, X has one column for each, and users with no row in the domain weigh
w too. The last line's d_i counts the domain's own users.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Ints, Rows
from recbole_cdr_curio.graph.sparse import Sparse, scaled

HISTORIES_PER_PASS = 64  # wider blocks fall out of the processor's cache


class Walk(NamedTuple):
    user_power: float  # a
    history_power: float  # p
    affinity_power: float  # q
    other_domain_weight: float  # w


class Mix(NamedTuple):
    hops: int  # H
    hop_gain: float  # g
    popularity_power: float  # b


class Bridge:
    def __init__(self, matrix: sp.csr_array, device: torch.device, product: Ints | None) -> None:
        self.by_item, self.matrix, self.product, self.device = matrix, matrix, product, device
        if product is not None:
            user, item = matrix.nonzero()
            self.matrix = Rows(user, product[item]).matrix(*matrix.shape)
        self.degree = torch.from_numpy(np.maximum(matrix.sum(axis=0), 1)).to(device)
        self.product_degree = np.maximum(self.matrix.sum(axis=0), 1)
        self._normalised: dict[float, Sparse] = {}

    def normalised(self, user_power: float) -> sp.csr_array:
        """N."""
        return scaled(self.matrix, -user_power, user_power - 1)

    def columns(self, domain: Domain) -> slice | Ints:
        """Where the domain's items are in X."""
        return domain.items if self.product is None else self.product[domain.items]

    def user_weights(self, domain: Domain, walk: Walk) -> Tensor:
        """Where domains share products."""
        is_inside = torch.from_numpy(self.by_item[:, domain.items].sum(axis=1) > 0)
        return torch.where(is_inside, 1.0, walk.other_domain_weight).to(self.device)

    def start(self, histories: Histories, domain: Domain, walk: Walk) -> sp.csr_array:
        """s_0: histories x the columns of X. Of several rows of one product, the last counts."""
        rows, width = histories.rows, len(self.product_degree)
        column = rows.item if self.product is None else self.product[rows.item]
        last = len(rows) - 1 - np.unique((rows.user * width + column)[::-1], return_index=True)[1]
        weight = np.where(domain.holds(rows.item[last]), 1, np.float32(walk.other_domain_weight))
        values = weight * self.product_degree[column[last]] ** -walk.history_power
        offsets = rows.user[last].searchsorted(np.arange(len(histories) + 1))
        places = column[last].astype(np.int32), offsets.astype(np.int32)
        return sp.csr_array((values, *places), shape=(len(histories), width))

    def spread(self, histories: Histories, domain: Domain, walk: Walk, hops: int) -> Tensor:
        """s_1 to s_hops over the domain's items: hops x histories x items."""
        power = walk.user_power
        if power not in self._normalised:
            self._normalised[power] = Sparse.of(self.normalised(power), self.device)
        n, columns = self._normalised[power], self.columns(domain)
        if self.product is not None:
            user_weight = self.user_weights(domain, walk)
        spread = self.degree.new_empty(hops, len(histories), domain.size)
        for first in range(0, len(histories), HISTORIES_PER_PASS):
            lines = np.arange(first, min(first + HISTORIES_PER_PASS, len(histories)))
            start = self.start(histories.take(lines), domain, walk)
            signal = torch.from_numpy(start.T.toarray(order="C")).to(self.device)
            for hop in range(hops):
                affinity = n @ signal
                affinity = _flattened(affinity, walk.affinity_power) if hop == 0 else affinity
                if self.product is not None:
                    affinity *= user_weight[:, None]
                signal = n.T @ affinity
                spread[hop, first : first + len(lines)] = signal[columns].T
        return spread


def mixed(spread: Sequence[Tensor] | Tensor, degree: Tensor, *mixes: Mix) -> Iterator[Tensor]:
    """Under each mix, the scores of the items whose `spread` and `degree` are given."""
    boosts = {power: degree**power for power in {mix.popularity_power for mix in mixes}}
    for (hops, gain), alike in groupby(mixes, key=lambda mix: (mix.hops, mix.hop_gain)):
        total = spread[0].clone()
        for hop in range(1, hops):
            total.add_(spread[hop], alpha=gain**hop)
        yield from (total * boosts[mix.popularity_power] for mix in alike)


def _flattened(affinity: Tensor, power: float) -> Tensor:
    """Many users who are a little like this one say more than one who is very like them."""
    flat = affinity**power
    return flat.mul_(affinity.sum(dim=0) / flat.sum(dim=0).clamp(min=1e-30))
