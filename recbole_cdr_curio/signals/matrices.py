"""Sparse products, pruning and singular vectors, at a cost that follows the stored entries."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from recbole_cdr_curio.core.rows import Floats, Ints

SUBSPACE_ITERATIONS = 3
TERM_COST = 16  # of renumbering a term, against clearing a column or copying 16 entries


@dataclass(frozen=True, eq=False)
class Asked:
    """A line of items for each user. Its cells are numbered from 1, and 0 takes all other votes."""

    items: Ints
    cells: np.ndarray  # in the shape of `items`
    column_of: np.ndarray  # each item's place among those that anyone is asked about, from 1
    cell_of: np.ndarray  # users x those places

    @staticmethod
    def of(items: Ints, n_items: int) -> "Asked":
        column_of = np.zeros(n_items, dtype=np.int32)
        column_of[items] = 1
        distinct = column_of.nonzero()[0]
        column_of[distinct] = np.arange(1, len(distinct) + 1)
        cell_of = np.zeros((len(items), len(distinct) + 1), dtype=np.int32)
        places = np.arange(len(items))[:, None], column_of[items]
        cell_of[places] = np.arange(1, items.size + 1).reshape(items.shape)
        return Asked(items, cell_of[places], column_of, cell_of)


@dataclass(frozen=True, eq=False)
class Votes:
    """For a batch of users, rows of a table that each speak for some items."""

    user: Ints  # whose each row is
    weights: Floats  # rows x ways to weigh them
    table: sp.csr_array  # rows x items

    def at(self, asked: Asked) -> Floats:
        """Each user's weighted sums at their own line of items: users x items x ways."""
        shape = asked.items.size + 1, len(self.user)
        by_cell = sp.csc_array((self.table.data, self._cells(asked), self.table.indptr), shape)
        return (by_cell @ self.weights.astype(np.float32)).take(asked.cells, 0)

    def strongest(self, asked: Asked) -> Floats:
        """The same with the largest single vote in place of the sum."""
        cells, counts = self._cells(asked), np.diff(self.table.indptr)
        strongest = np.zeros((self.weights.shape[1], asked.items.size + 1), dtype=np.float32)
        for line, weights in zip(strongest, self.weights.astype(np.float32).T, strict=True):
            np.maximum.at(line, cells, self.table.data * weights.repeat(counts))
        return strongest.T.take(asked.cells, 0)

    def best(self, n_users: int, start: int, stop: int, k: int) -> Ints:
        """Each user's `k` items from `start` to `stop` with the most votes, padded with 0."""
        rows = np.arange(len(self.user))
        weights = sparse(self.weights.sum(axis=1), self.user, rows, (n_users, len(rows)))
        best = best_of_product(weights, self.table[:, start:stop], k)
        return padded(best.indices + start, np.diff(best.indptr), k)

    def _cells(self, asked: Asked) -> np.ndarray:
        """The cell that each entry of the table votes for."""
        line_starts = np.repeat(self.user * asked.cell_of.shape[1], np.diff(self.table.indptr))
        return asked.cell_of.ravel().take(line_starts + asked.column_of.take(self.table.indices))


def padded(values: Ints, lengths: Ints, width: int) -> Ints:
    """Consecutive runs of `values` as the lines of a matrix, filled up with 0."""
    lines = np.zeros((len(lengths), width), dtype=np.int64)
    lines[np.arange(width) < lengths[:, None]] = values
    return lines


def sparse(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sp.csr_array:
    """Repeated places add up."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sp.csr_array((values.astype(np.float32), places), shape=shape)


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    """Each entry over the square roots of its row's sum and its column's sum."""
    values = matrix.data / np.repeat(np.sqrt(matrix.sum(axis=1)), np.diff(matrix.indptr))
    values /= np.sqrt(matrix.sum(axis=0))[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def best_of_product(left: sp.csr_array, right: sp.csr_array, k: int) -> sp.csr_array:
    """The `k` largest entries in each row of `left @ right`, stored largest first."""
    shape = left.shape[0], right.shape[1]
    n_terms = (right.indptr[left.indices + 1] - right.indptr[left.indices]).sum()
    if not n_terms:
        return sp.csr_array(shape, dtype=np.float32)
    if n_terms * TERM_COST > right.shape[1] + right.nnz / TERM_COST:
        factors = sp.csr_matrix(left), sp.csr_matrix(right)
        return sp.csr_array(sp_matmul_topn(*factors, k, threshold=0, sort=True, density=1))
    # The library copies `right` and clears a place for each column, so give it only what is used.
    terms = right[left.indices]
    used, columns = np.unique(terms.indices, return_inverse=True)
    best = best_of_product(
        sp.csr_array((left.data, np.arange(left.nnz, dtype=np.int32), left.indptr)),
        sp.csr_array((terms.data, columns.astype(np.int32), terms.indptr)),
        k,
    )
    return sp.csr_array((best.data, used[best.indices], best.indptr), shape)


def pruned(matrix: sp.sparray, k: int) -> sp.csr_array:
    """The `k` largest entries in each row."""
    identity = sp.eye_array(matrix.shape[0], dtype=np.float32, format="csr")
    return best_of_product(identity, matrix.tocsr(), k).sorted_indices()


def singular_vectors(matrix: sp.csr_array, rank: int, rng: np.random.Generator) -> Floats:
    """A vector for each column, by randomised subspace iteration; the strongest weigh most."""
    vectors = rng.standard_normal((matrix.shape[1], rank), dtype=np.float32)
    for _ in range(SUBSPACE_ITERATIONS):
        vectors = matrix.T @ (matrix @ vectors)
        strengths, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        axes *= strengths > 1e-5 * strengths[-1]  # the rest is rounding, in a matrix of low rank
        strengths = strengths.clip(1e-30)
        vectors = vectors @ (axes / np.sqrt(strengths)).astype(np.float32)
    return vectors * (strengths**0.25).astype(np.float32)


def lengths_of(vectors: Floats) -> Floats:
    """Ready to divide by."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors)).clip(1e-15)[..., None]


def unit_vectors(vectors: Floats) -> Floats:
    return (vectors / lengths_of(vectors)).astype(np.float32, copy=False)
