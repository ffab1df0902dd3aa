"""Novelty: how unlike an item is to what the user took last.

novelty(i) = sum_k w_k (1 - pearson(i, j_k)) / 2 over the last `window` items j_k, where j_k lies
k steps back and the weights w_k, proportional to exp(-decay * k), add up to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories
from recbole_cdr_curio.curiosity.similarity import ItemSimilarity
from recbole_cdr_curio.curiosity.tables import Device, LineItems


@dataclass(frozen=True)
class Past:
    """A batch's histories as one domain sees them, laid end to end, oldest first.

    A user with rows in the domain has those alone; one who is cold there has their other rows.
    """

    items: Tensor
    ends: Tensor  # for each user, where their run in `items` stops
    lengths: Tensor
    taken: LineItems  # the rows that have a stimulus: inside the domain, and not the user's first
    places: Tensor  # where each of those lies in `items`

    @staticmethod
    def of(histories: Histories, domain: Domain, device: Device) -> "Past":
        owner, items = histories.rows.user, histories.rows.item
        inside = domain.holds(items)
        cold = np.bincount(owner[inside], minlength=len(histories)) == 0
        kept = inside | cold[owner]
        owner, items, inside = owner[kept], items[kept], inside[kept]
        lengths = np.bincount(owner, minlength=len(histories))
        places = np.flatnonzero(inside[1:] & (owner[1:] == owner[:-1])) + 1

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.long, device=device)

        taken = LineItems(tensor(owner[places]), tensor(items[places]))
        padded = np.append(items, 0)  # so that a batch of empty histories has something to read
        return Past(
            tensor(padded), tensor(lengths.cumsum()), tensor(lengths), taken, tensor(places)
        )


class Novelty:
    """Under one or more memories, each a window and a decay. They make the results' second axis."""

    def __init__(
        self, similarity: ItemSimilarity, memories: Sequence[tuple[int, float]], device: Device
    ) -> None:
        self._similarity = similarity
        windows, decays = torch.tensor(memories, dtype=torch.float64, device=device).T[..., None]
        self._steps = torch.arange(1, int(windows.max()) + 1, device=device)
        self._weights = torch.exp(-decays * (self._steps - 1)) * (self._steps <= windows)

    def offered(self, past: Past, items: Tensor) -> Tensor:
        """Of `items`, users x candidates, after each user's whole history; 0.5 after none."""
        return self._after(past, past.ends, past.lengths, items)

    def taken(self, past: Past) -> Tensor:
        """Of each of `past.taken`, given only what came before it."""
        before = past.places - (past.ends - past.lengths)[past.taken.owner]
        return self._after(past, past.places, before, past.taken.item[:, None])[..., 0]

    def _after(self, past: Past, stops: Tensor, depths: Tensor, items: Tensor) -> Tensor:
        recent = past.items.take((stops[:, None] - self._steps).clamp_(min=0))
        weights = self._weights * (self._steps <= depths[:, None, None])
        weights /= weights.sum(2, keepdim=True).clamp_(min=1)
        pearson = self._similarity.pearson(recent[:, :, None], items[:, None, :])
        return ((1 - weights @ pearson.double()) / 2).float().clamp_(0, 1)
