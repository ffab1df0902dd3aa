"""What a list is asked for: some users, what is known of them, and the domain to draw from."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Ints

CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Query:
    """Its scores have a line for each of `users`, and a column for each item in the running."""

    domain: Domain
    users: Ints  # -1 is someone to be scored by their history alone
    histories: Histories  # their positive rows, over all domains
    rated: Histories | None = None  # the same with their dislikes, if the data has any
    seen: Histories | None = None  # rows whose items are kept out of the user's list
    barred: Tensor | None = None  # for each of the domain's items, whether it is kept out of all
    candidates: Tensor | None = None  # each cell's item, or 0; None where all items are in
    rows: Ints | None = None  # for a sequential model: the row that follows each line's sequence
    device: torch.device = CPU  # where its scores are wanted

    def __len__(self) -> int:
        return len(self.users)

    @property
    def width(self) -> int:
        return self.domain.size if self.candidates is None else self.candidates.shape[1]

    def cells_of(self, histories: Histories) -> tuple[Ints, Ints]:
        """Where the items of `histories` are, in scores for the whole domain."""
        rows = histories.rows
        inside = self.domain.holds(rows.item)
        return rows.user[inside], rows.item[inside] - self.domain.start

    def seen_cells(self) -> tuple[Ints, Ints]:
        return (self.users[:0], self.users[:0]) if self.seen is None else self.cells_of(self.seen)

    def items_at(self, columns: Tensor) -> Tensor:
        if self.candidates is None:
            return columns + self.domain.start
        return self.candidates.gather(1, columns)

    def take(self, lines: Ints) -> "Query":
        """As much of these lines as a scorer reads, and their masks."""
        return Query(
            self.domain,
            self.users[lines],
            self.histories.take(lines),
            seen=None if self.seen is None else self.seen.take(lines),
            barred=self.barred,
            candidates=None if self.candidates is None else self.candidates[lines],
            rows=None if self.rows is None else self.rows[lines],
            device=self.device,
        )

    def distinct(self) -> tuple["Query", Ints]:
        """The lines that score differently, for the whole domain; and each line's place there."""
        whole = replace(self, candidates=None)
        if self.candidates is None or self.rows is not None or (self.users < 0).any():
            return whole, np.arange(len(self))
        _, firsts, places = np.unique(self.users, return_index=True, return_inverse=True)
        return whole.take(firsts), places

    def narrow(self, scores: Tensor, places: Ints) -> Tensor:
        """This query's cells, out of the lines at `places` of scores for the whole domain."""
        index = torch.from_numpy(places).to(scores.device)
        if self.candidates is None:
            return scores[index]
        columns = (self.candidates.to(scores.device) - self.domain.start).clamp_(min=0)
        return scores.take(columns.add_(index[:, None] * self.domain.size))
