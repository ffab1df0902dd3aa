"""Exposure: an item loses `exposure` times the share of all lists that hold it.

The shares depend on the lists and the lists on the shares. Rounds of re-ranking settle both, and
leave one price an item, so that afterwards each user is served alone.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.base import Method

# The most that a price may change in each round. Plain averaging of the shares reaches the same
# point, but needs hundreds of rounds at a high exposure: whatever is cheap floods the next round.
MOVES = np.geomspace(0.3, 0.007, 25).tolist()


def priced(features: CandidateFeatures, utility: Tensor, tuning: Tuning) -> Tensor:
    """`utility` less the prices, and -inf in the empty slots."""
    if tuning.shares is not None:
        utility = utility - tuning.shares.take(features.items).mul_(tuning.exposure)
    return utility.masked_fill(~features.filled, -torch.inf)


def with_shares(
    method: Method, features: CandidateFeatures, utility: Tensor, tuning: Tuning, k: int
) -> Tuning:
    """`tuning` with the shares at which the lists of `features` come to rest."""
    if tuning.exposure == 0:
        return replace(tuning, shares=None)

    def shares_of(items: Tensor) -> Tensor:
        return torch.bincount(items, minlength=method.statistics.shape[1]) / len(features.items)

    shares = _most_even(shares_of(features.items[features.filled]), k)
    tuning = replace(tuning, shares=shares)
    for move in MOVES:
        lists = method.pick(features, priced(features, utility, tuning), tuning, k)
        found = shares_of(features.listed(lists))
        shares += (found - shares) / (1 + tuning.exposure * found.maximum(shares) / move)
    return tuning


def _most_even(on_offer: Tensor, k: int) -> Tensor:
    """The most even shares that add up to k, none above the share of lines that offer the item."""
    ascending = on_offer.double().sort().values
    left = k - (ascending.cumsum(0) - ascending)
    level = (left / torch.arange(len(left), 0, -1, device=left.device)).max()
    return on_offer.clamp(max=level.float())
