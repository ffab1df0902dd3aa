"""Matrices on a torch device that are read a few cells at a time, dense or sparse by size."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_cdr_curio.core.rows import Floats

DENSE_CELLS = 50_000_000  # 200 MB: the largest matrix that is worth spreading out

Device = torch.device | str


@dataclass(frozen=True)
class LineItems:
    """What a batch asks about: item `item[n]` for the user in line `owner[n]`."""

    owner: Tensor
    item: Tensor

    @staticmethod
    def of(items: Tensor) -> "LineItems":
        """Every entry of a matrix with one line a user, line by line."""
        lines = torch.arange(len(items), device=items.device)
        return LineItems(lines.repeat_interleave(items.shape[1]), items.flatten())

    def __add__(self, other: "LineItems") -> "LineItems":
        return LineItems(torch.cat([self.owner, other.owner]), torch.cat([self.item, other.item]))


@dataclass(frozen=True)
class DenseTable:
    values: Tensor  # rows x columns x channels

    def at(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The first channel of each cell; the two indices broadcast."""
        return self.values[:, :, 0].take(rows * self.values.shape[1] + columns)

    def mix(self, rows: Tensor, weights: Tensor, cells: LineItems) -> Tensor:
        """For each cell, the sum over k of `weights[owner, k] * table[rows[owner, k], item]`."""
        sums = F.embedding_bag(rows, self.values.flatten(1), per_sample_weights=weights, mode="sum")
        places = cells.owner * self.values.shape[1] + cells.item
        return sums.view(-1, self.values.shape[2]).index_select(0, places)


class SparseTable:
    """The same two reads on compressed rows, whose columns ascend."""

    def __init__(self, offsets: Tensor, columns: Tensor, values: Tensor, width: int) -> None:
        self.offsets, self.width = offsets.long(), width
        # A last key beyond all others gives every search somewhere to land.
        self.keys = torch.repeat_interleave(F.pad(self.offsets.diff(), (0, 1), value=1)) * width
        self.keys[:-1] += columns
        self.values = F.pad(values, (0, 0, 0, 1))

    def at(self, rows: Tensor, columns: Tensor) -> Tensor:
        wanted = rows * self.width + columns
        places = torch.searchsorted(self.keys, wanted.contiguous())
        return self.values[:, 0].take(places) * (self.keys.take(places) == wanted)

    def mix(self, rows: Tensor, weights: Tensor, cells: LineItems) -> Tensor:
        starts = self.offsets[rows].flatten()
        lengths = (self.offsets[rows + 1].flatten() - starts) * (weights.flatten() != 0)
        source = torch.repeat_interleave(lengths)
        entries = (starts - lengths.cumsum(0) + lengths).take(source)
        entries += torch.arange(len(source), device=rows.device)
        owners = torch.arange(len(rows), device=rows.device)[:, None]
        found = self.keys.take(entries) + ((owners - rows) * self.width).take(source)

        wanted, back = torch.unique(cells.owner * self.width + cells.item, return_inverse=True)
        wanted = F.pad(wanted, (0, 1), value=len(rows) * self.width)
        places = torch.searchsorted(wanted, found)
        hits = (wanted.take(places) == found).nonzero()[:, 0]
        terms = self.values[entries[hits]].double() * weights.take(source[hits])[:, None]
        sums = terms.new_zeros(len(wanted), terms.shape[1]).index_add_(0, places[hits], terms)
        return sums[back].float()


Table = DenseTable | SparseTable


def table_of(pattern: sp.csr_array, values: Floats, device: Device) -> Table:
    """A table with one line of `values` (entries x channels) for each entry of `pattern`."""
    (height, width), channels = pattern.shape, values.shape[1]
    offsets = torch.as_tensor(pattern.indptr, device=device).long()
    columns = torch.as_tensor(pattern.indices, device=device).long()
    entries = torch.as_tensor(values.astype(np.float32), device=device)
    if height * width * channels > DENSE_CELLS:
        return SparseTable(offsets, columns, entries, width)
    dense = entries.new_zeros(height, width, channels)
    dense[torch.repeat_interleave(offsets.diff()), columns] = entries
    return DenseTable(dense)
