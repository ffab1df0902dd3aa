"""What the stage is given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Histories, Ints


@dataclass
class Candidates:
    """One batch in one domain: a line of t items for each of B users."""

    domain: Domain
    users: Ints  # repeats are fine; -1 is someone who was unknown at fit time
    items: Tensor  # B x t global ids, best first
    scores: Tensor  # B x t; -inf marks the empty slots, which come last
    histories: Histories  # one a line, as known at query time, over both domains

    def __post_init__(self) -> None:
        shape = tuple(self.items.shape)
        if len(shape) != 2 or shape != self.scores.shape:
            raise DataError(
                f"Candidates' items {shape} and scores {tuple(self.scores.shape)} "
                "must be matrices of one shape, with a line for each user."
            )
        if not shape[0] == len(self.users) == len(self.histories):
            raise DataError(
                f"{shape[0]} lines of candidates came with {len(self.users)} users and "
                f"{len(self.histories)} histories. Give one of each for every line."
            )

    def __len__(self) -> int:
        return len(self.users)

    def take(self, lines: Ints) -> "Candidates":
        index = torch.as_tensor(lines, device=self.items.device)
        items, scores = self.items[index], self.scores[index]
        return Candidates(self.domain, self.users[lines], items, scores, self.histories.take(lines))

    def blocks(self, size: int) -> Iterator["Candidates"]:
        for start in range(0, len(self), size):
            stop = min(start + size, len(self))
            yield self if len(self) <= size else self.take(np.arange(start, stop))


@dataclass
class Validation:
    candidates: Candidates
    relevant: Tensor  # B x t: which candidates are the user's validation rows
