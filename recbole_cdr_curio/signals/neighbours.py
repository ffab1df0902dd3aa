"""Which items go together: pruned tables of neighbours, and singular vectors for further hops."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from recbole_cdr_curio.core.rows import Floats, Ints
from recbole_cdr_curio.signals.clock import Recent, Scales, nearness

ITERATIONS = 3
MOST_STEPS = 20
MOST_PAIRS = 20_000_000


def sparse(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sp.csr_array:
    """Repeated places add up."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sp.csr_array((values.astype(np.float32), places), shape=shape)


def normalised(matrix: sp.csr_array, row_power: float, column_power: float) -> sp.csr_array:
    """Each entry over its row's sum and its column's sum, to these powers."""
    by_row = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    by_column = matrix.sum(axis=0)[matrix.indices]
    values = matrix.data / by_row**row_power / by_column**column_power
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def best_of_product(left: sp.sparray, right: sp.sparray, k: int) -> sp.csr_array:
    """The `k` largest entries in each row of `left @ right`, largest first."""
    if not (left.nnz and right.nnz):
        return sp.csr_array((left.shape[0], right.shape[1]), dtype=np.float32)
    factors = sp.csr_matrix(left), sp.csr_matrix(right)
    return sp.csr_array(sp_matmul_topn(*factors, k, threshold=0, sort=True, density=1))


def pruned(matrix: sp.csr_array, k: int) -> sp.csr_array:
    return best_of_product(sp.eye_array(matrix.shape[0], dtype=np.float32), matrix, k)


def followers(recent: Recent, n_items: int, scales: Scales) -> sp.csr_array:
    """At (i, j): how often, and how soon, item j came after item i in a history."""
    total = sp.csr_array((n_items, n_items), dtype=np.float32)
    earlier = np.arange(len(recent.item))
    n_pairs = 0
    for steps in range(1, MOST_STEPS + 1):
        earlier = earlier[recent.steps[earlier] >= steps]
        later = earlier + steps
        weights = nearness(steps, recent.age[earlier] - recent.age[later], scales)
        total += sparse(weights, recent.item[earlier], recent.item[later], total.shape)
        n_pairs += len(earlier)
        if n_pairs > MOST_PAIRS:
            break
    return total


def singular_vectors(matrix: sp.csr_array, rank: int, rng: np.random.Generator) -> Floats:
    """A vector for each column, by randomised subspace iteration; the strongest weigh most."""
    vectors = rng.standard_normal((matrix.shape[1], rank), dtype=np.float32)
    for _ in range(ITERATIONS):
        vectors = matrix.T @ (matrix @ vectors)
        strengths, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        is_real = strengths > 1e-5 * strengths[-1]  # the rest is rounding, in a matrix of low rank
        vectors = vectors @ (axes * is_real / np.sqrt(strengths.clip(1e-30))).astype(np.float32)
    return vectors * (strengths.clip(0) ** 0.25).astype(np.float32)


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-20)


@dataclass(frozen=True, eq=False)
class Votes:
    """For a batch of histories, rows of a table that each speak for some items."""

    user: Ints  # whose each row is, in rising order
    weights: Floats  # rows x ways to weigh them
    table: sp.csr_array  # rows x items

    def at(self, items: Ints) -> Floats:
        """Each user's weighted sums at their own line of `items`: users x items x ways."""
        asked, columns = np.unique(items, return_inverse=True)
        column_of = np.zeros(self.table.shape[1], dtype=np.int32)
        column_of[asked] = np.arange(1, len(asked) + 1)
        # Number the cells of `items` from 1; every vote for another item falls into cell 0.
        cell_of = np.zeros((len(items), len(asked) + 1), dtype=np.int32)
        cells = np.arange(len(items))[:, None], columns + 1
        cell_of[cells] = np.arange(1, items.size + 1).reshape(items.shape)
        line_starts = np.repeat(self.user * cell_of.shape[1], np.diff(self.table.indptr))
        voted = cell_of.ravel().take(line_starts + column_of.take(self.table.indices))
        shape = items.size + 1, len(self.user)
        by_cell = sp.csc_array((self.table.data, voted.astype(np.int32), self.table.indptr), shape)
        return (by_cell @ self.weights)[cell_of[cells]]

    def best(self, n_users: int, within: slice, k: int) -> Ints:
        """Each user's `k` items with the most votes, best first, padded with 0."""
        rows = np.arange(len(self.user))
        weights = sparse(self.weights.sum(axis=1), self.user, rows, (n_users, len(rows)))
        top = best_of_product(weights, self.table[:, within], k)
        best = np.zeros((n_users, k), dtype=np.int64)
        best[np.arange(k) < np.diff(top.indptr)[:, None]] = top.indices + within.start
        return best


def owners(matrix: sp.csr_array) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
