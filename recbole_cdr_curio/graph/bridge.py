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
        self.degree, self.product_degree = (
            torch.from_numpy(np.maximum(each.sum(axis=0), 1)).to(device)
            for each in (matrix, self.matrix)
        )
        self._normalised: dict[float, Sparse] = {}

    def spread(self, histories: Histories, domain: Domain, walk: Walk, hops: int) -> Tensor:
        """s_1 to s_hops over the domain's items: hops x histories x items."""
        power = walk.user_power
        if power not in self._normalised:
            self._normalised[power] = Sparse.of(scaled(self.matrix, -power, power - 1), self.device)
        n = self._normalised[power]
        columns = domain.items if self.product is None else self.product[domain.items]
        if self.product is not None:
            is_inside = torch.from_numpy(self.by_item[:, domain.items].sum(axis=1) > 0)
            user_weight = torch.where(is_inside, 1.0, walk.other_domain_weight).to(self.device)
        spread = self.degree.new_empty(hops, len(histories), domain.size)
        for start in range(0, len(histories), HISTORIES_PER_PASS):
            lines = np.arange(start, min(start + HISTORIES_PER_PASS, len(histories)))
            signal = self._start(histories.take(lines), domain, walk)
            for hop in range(hops):
                affinity = n @ signal
                affinity = _flattened(affinity, walk.affinity_power) if hop == 0 else affinity
                if self.product is not None:
                    affinity *= user_weight[:, None]
                signal = n.T @ affinity
                spread[hop, start : start + len(lines)] = signal[columns].T
        return spread

    def _start(self, histories: Histories, domain: Domain, walk: Walk) -> Tensor:
        rows = histories.rows
        line, item = (torch.from_numpy(ids).to(self.device) for ids in (rows.user, rows.item))
        weight = torch.where(domain.holds(item), 1.0, walk.other_domain_weight)
        signal = self.degree.new_zeros(len(self.degree), len(histories))
        if self.product is not None:
            item = torch.from_numpy(self.product[rows.item]).to(self.device)
        signal[item, line] = weight * self.product_degree[item] ** -walk.history_power
        return signal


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
