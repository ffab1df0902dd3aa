"""One domain's user-item graph, over just the users and items that have training rows in it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.graph.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Nodes:
    """A set of ids, and each one's place in a table that has a row for each member."""

    ids: Tensor
    place: Tensor  # by id; -1 for an id outside the set

    @staticmethod
    def where(is_member: Tensor) -> "Nodes":
        return Nodes(is_member.nonzero()[:, 0], is_member.cumsum(0).mul_(is_member).sub_(1))

    def __len__(self) -> int:
        return len(self.ids)

    def has(self, ids: Tensor) -> Tensor:
        return self.place[ids] >= 0

    def among(self, ids: Tensor) -> "Nodes":
        """The members that occur in `ids`."""
        occurs = torch.zeros_like(self.place, dtype=torch.bool).index_fill_(0, ids, True)
        return Nodes.where(occurs & (self.place >= 0))

    def spread(self, table: Tensor) -> Tensor:
        """`table` with a row for every id: zero for those outside the set."""
        return table.new_zeros(len(self.place), *table.shape[1:]).index_copy(0, self.ids, table)


@dataclass(frozen=True, eq=False)
class NormalisedAdjacency:
    """The graph as seen from its users, or from its items. Both matrices take row means."""

    outward: Sparse  # Norm(A^T): from this side's nodes to their neighbours
    inward: Sparse  # Norm(A): and back

    @property
    def opposite(self) -> "NormalisedAdjacency":
        return NormalisedAdjacency(self.inward, self.outward)


class BipartiteGraph:
    def __init__(self, matrix: sp.csr_array, domain: Domain, device: torch.device) -> None:
        """`matrix` is the binary matrix of all users and the items of all domains."""
        has_item = (matrix.sum(axis=0) > 0) & domain.holds(np.arange(matrix.shape[1]))
        self.item_ids = np.flatnonzero(has_item)
        matrix = matrix[:, self.item_ids]
        has_user = matrix.sum(axis=1) > 0
        self.n_edges = matrix.nnz

        self.users = Nodes.where(torch.from_numpy(has_user).to(device))
        self.items = Nodes.where(torch.from_numpy(has_item).to(device))
        self._edges = Sparse.of(matrix[np.flatnonzero(has_user)], device)  # A
        self.user_degree = self._edges.by_row.offsets.diff()
        self.item_degree = self._edges.by_column.offsets.diff()

        # Each edge's ends, with the edges in user order; and that order's way into item order.
        self._user = torch.repeat_interleave(self.user_degree)
        self._item = self._edges.by_row.columns
        self._keys = self._user * len(self.items) + self._item
        self._item_order = self._item.argsort(stable=True)
        self.user_side = self._user_side(self._edges.by_row.values)

    def user_side_without(self, users: Tensor, items: Tensor) -> NormalisedAdjacency:
        """The user side with the given edges, which must exist, taken out."""
        keys = self.users.place[users] * len(self.items) + self.items.place[items]
        hidden = torch.searchsorted(self._keys, keys)
        return self._user_side(self._edges.by_row.values.index_fill(0, hidden, 0))

    def hiding(self, users: Tensor, items: Tensor, share: float) -> NormalisedAdjacency:
        """The user side without the first of the given edges, up to `share` of all the edges.

        An edge that a model can see is too easy to predict.
        """
        n = int(share * self.n_edges)
        return self.user_side_without(users[:n], items[:n]) if n else self.user_side

    def _user_side(self, present: Tensor) -> NormalisedAdjacency:
        def mean_over(end: Tensor, n_nodes: int) -> Sparse:
            degree = present.new_zeros(n_nodes).index_add_(0, end, present).clamp_(min=1)
            weights = present / degree.index_select(0, end)
            return self._edges.with_values(weights, weights.index_select(0, self._item_order))

        return NormalisedAdjacency(
            outward=mean_over(self._item, len(self.items)).T,
            inward=mean_over(self._user, len(self.users)),
        )
