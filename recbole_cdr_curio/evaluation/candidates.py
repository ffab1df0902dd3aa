"""The papers' sampled protocol: each held-out row among items that its user does not have."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view

from recbole_cdr_curio.core.rows import Ints, Rows

MIN_BLOCK = 512


def sample_candidates(
    rows: Rows, pool: Ints, owned: sp.csr_array, count: int, seed: Sequence[int]
) -> Iterator[tuple[slice, np.ndarray, Ints]]:
    """Yield blocks of rows, with each row's candidates and the column of its own item.

    A row gets `count` distinct items of `pool` that its user does not own, in random order; 0
    fills the places for which the pool is too small. Its own item stands at a random place among
    them, so that ties, which go to the earlier column, give it no edge.
    """
    count = min(count, len(pool))
    # One shuffle of the pool serves a block: any stretch of it is a uniform sample.
    block = max(MIN_BLOCK, len(pool) // 64)
    for start in range(0, len(rows), block):
        generator = np.random.default_rng([*seed, start])
        batch = rows[start : start + block]
        shuffled, offsets = (
            generator.permutation(pool),
            generator.integers(len(pool), size=len(batch)),
        )
        candidates = first_unowned(shuffled, offsets, owned[batch.user], count + 1)

        line, n_others = (
            np.arange(len(batch)),
            np.minimum(np.count_nonzero(candidates, axis=1), count),
        )
        own_column = generator.integers(n_others + 1)
        candidates[line, n_others] = candidates[line, own_column]
        candidates[line, own_column] = batch.item
        yield slice(start, start + block), candidates, own_column


def first_unowned(ring: Ints, offsets: Ints, owned: sp.csr_array, count: int) -> np.ndarray:
    """For each line of `owned`, the first `count` items of `ring` that it lacks; then zeros.

    A line starts at its offset, and goes round the ring at most once.
    """
    place_of = np.full(owned.shape[1], -1)
    place_of[ring] = np.arange(len(ring))
    line, item = owned.nonzero()
    line, place = line[place_of[item] >= 0].astype(np.int64), place_of[item[place_of[item] >= 0]]
    distance = np.sort(line * len(ring) + (place - offsets[line]) % len(ring)) - line * len(ring)

    n_owned = np.bincount(line, minlength=len(offsets))
    owned_before = np.arange(len(line)) - (np.cumsum(n_owned) - n_owned)[line]
    in_the_way = distance - owned_before < count
    lengths = count + np.bincount(line[in_the_way], minlength=len(offsets))

    width = int(lengths.max())
    wanted = np.arange(width, dtype=np.int32) < lengths.astype(np.int32)[:, None]
    wanted[line[in_the_way], distance[in_the_way]] = False
    stretches = sliding_window_view(np.resize(ring.astype(np.int32), len(ring) + width), width)
    items = stretches[offsets][wanted].reshape(-1, count)
    if (n_free := len(ring) - n_owned).min() < count:
        items[np.arange(count) >= n_free[:, None]] = 0
    return items
