"""What a user's peers made of an item: conflict (SeCM), uncertainty (UC) and surprise (SC)."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_cdr_curio.curiosity.peers import Peers
from recbole_cdr_curio.curiosity.tables import Device, LineItems, table_of

MOST_LEVELS = 10


class Conflict:
    """1 - |po - ne| / (po + ne), and 0 where no peer took a side.

    po and ne are the weighted sums of how far peers' ratings lie above and below `neutral`.
    """

    def __init__(self, ratings: sp.csr_array, neutral: float, device: Device) -> None:
        sides = np.stack([ratings.data - neutral, neutral - ratings.data], axis=1).clip(min=0)
        self._sides = table_of(ratings, sides, device)

    def __call__(self, peers: Peers, cells: LineItems) -> Tensor:
        positive, negative = self._sides.mix(peers.ids, peers.weights, cells).T
        return (1 - (positive - negative).abs() / (positive + negative)).nan_to_num_(0)


class Uncertainty:
    """The entropy of the n peers' ratings in bits, times 1 - L / (n + L) for L rating levels.

    A scale with more than MOST_LEVELS values is cut into that many equal steps.
    """

    def __init__(self, ratings: sp.csr_array, device: Device) -> None:
        values, levels = np.unique(ratings.data, return_inverse=True)
        if len(values) > MOST_LEVELS:
            edges = np.linspace(values[0], values[-1], MOST_LEVELS + 1)[1:-1]
            levels = np.digitize(ratings.data, edges)
        self._votes = table_of(ratings, np.eye(min(len(values), MOST_LEVELS))[levels], device)

    def __call__(self, peers: Peers, cells: LineItems) -> Tensor:
        votes = self._votes.mix(peers.ids, peers.weights.sign(), cells).double()
        n, levels = votes.sum(1), votes.shape[1]
        entropy = torch.special.entr(votes / n.clamp(min=1)[:, None]).sum(1) / np.log(2)
        return (entropy * (1 - levels / (n + levels))).float()


class Surprise:
    """The mean, over the peers whom an item surprised, of their surprise times their accord.

    A surprise is how far a rating exceeds its prediction. A peer's accord is 1 - the mean
    |difference in surprise| / `span` over the items that surprised both; 0 if there are none.
    """

    def __init__(self, surprises: sp.csr_array, span: float, device: Device) -> None:
        channels = np.stack([surprises.data, surprises.data > 0], axis=1)
        self._surprises = table_of(surprises, channels, device)
        self._span = span or 1.0

    def __call__(self, peers: Peers, surprising: LineItems, by: Tensor, cells: LineItems) -> Tensor:
        """`surprising` are the rows that surprised the batch's own users, and `by` how much."""
        theirs = self._surprises.at(peers.ids[surprising.owner], surprising.item[:, None])
        shared = (theirs > 0).double()
        zeros = shared.new_zeros(peers.ids.shape)
        gaps = zeros.index_add(0, surprising.owner, (theirs - by[:, None]).abs() * shared)
        counts = zeros.index_add(0, surprising.owner, shared)
        accord = (1 - gaps / counts / self._span).nan_to_num_(0).clamp_(min=0).float()

        present = peers.weights.sign()
        total = self._surprises.mix(peers.ids, accord * present, cells)[:, 0]
        return total / self._surprises.mix(peers.ids, present, cells)[:, 1].clamp(min=1)
