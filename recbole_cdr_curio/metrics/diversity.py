"""Diversity of recommendation lists.

`lists` is an n x k array of item ids, one line a user, best first, where -1 is an empty slot.
`inter_list_similarity` and `aggregate_diversity` describe the lists as a whole. The others return a
figure for each list, NaN where it has none; `mean_of` averages those.
"""

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.rows import Flags, Floats, Ints

BLOCK_CELLS = 4_000_000


def ils(lists: Ints, vectors: sp.sparray | sp.spmatrix | Floats) -> Floats:
    """Intra-list similarity: the mean cosine over the pairs of items in a list. Lower is better.

    `vectors` has one row an item: the transposed training matrix, or an item field such as genres.
    A zero vector is like no other item. A list with fewer than two items has no figure.

    Of the three pairs here, one has cosine 1 and two have cosine 0:

    >>> ils(np.array([[0, 1, 2]]), np.array([[1, 0], [2, 0], [0, 1]])).round(3)
    array([0.333])
    """
    filled = lists >= 0
    listed, places = np.unique(lists[filled], return_inverse=True)
    local = np.full(lists.shape, -1)
    local[filled] = places
    chosen = sp.csr_array(vectors)[listed].astype(float)
    lengths = np.sqrt((chosen * chosen).sum(1))
    units = sp.csr_array(sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ chosen)
    sizes = filled.sum(1)
    return _ratio(_cosine_sums(local, units), sizes * (sizes - 1))


def inter_list_similarity(lists: Ints) -> float:
    """The mean overlap of two users' lists, as a share of k. Lower is better.

    An item in c lists is shared by c (c - 1) ordered pairs, so this is
    sum_i c_i (c_i - 1) / (k n (n - 1)). A single list overlaps with nothing: 0.

    Of the three pairs here, one shares half its list:

    >>> round(inter_list_similarity(np.array([[1, 2], [1, 3], [4, 5]])), 3)
    0.167
    """
    (n, k), counts = lists.shape, np.bincount(lists[lists >= 0])
    return float(counts @ (counts - 1) / max(k * n * (n - 1), 1))


def newness(lists: Ints, owners: Ints, n_users: int) -> Floats:
    """The mean of -log2(share of users who have the item) over a list. Higher is better.

    `owners[i]` counts the training users of item i; an item that nobody has counts as having one.

    Half of 8 users have one item (1 bit), and an eighth have the other (3 bits):

    >>> newness(np.array([[0, 1]]), np.array([4, 1]), 8)
    array([2.])
    """
    filled = lists >= 0
    bits = np.log2(max(n_users, 1) / np.maximum(owners, 1))
    return _ratio((bits[lists] * filled).sum(1), filled.sum(1))


def aggregate_diversity(lists: Ints) -> int:
    """AD: the number of distinct items recommended. Higher is better.

    >>> aggregate_diversity(np.array([[1, 2], [2, -1]]))
    2
    """
    return int(np.count_nonzero(np.bincount(lists[lists >= 0])))


def category_coverage(lists: Ints, categories: sp.csr_array) -> Floats:
    """The share of all categories that a list has an item of. Higher is better.

    `categories` has one row an item, and an entry for each category that the item is in.

    Of three categories, the first list has two and the second one:

    >>> category_coverage(np.array([[0, 1], [2, -1]]), sp.csr_array(np.eye(3))).round(3)
    array([0.667, 0.333])
    """
    line, place = np.nonzero(lists >= 0)
    shape = len(lists), categories.shape[0]
    picks = sp.csr_array((np.ones(len(line)), (line, lists[line, place])), shape)
    return ((picks @ categories) > 0).sum(1) / max(np.count_nonzero(categories.sum(0)), 1)


def serendipity(lists: Ints, hits: Flags, popular: Ints) -> Floats:
    """The share of a list's k slots with a hit that popularity would have missed. Higher is better.

    `hits` is n x k. `popular` is the popularity list: one for everyone, or one line a user.

    Two of these four are hits, but item 7 is a best seller:

    >>> serendipity(np.array([[7, 1, 2, 3]]), np.array([[1, 1, 0, 0]]), np.array([7, 8, 9, 10]))
    array([0.25])
    """
    unexpected = (lists >= 0) & hits.astype(bool)
    for column in np.atleast_2d(popular).T:
        unexpected &= lists != column[:, None]
    return unexpected.mean(1)


def mean_of(figures: Floats) -> float:
    """The mean over the lists that have a figure, and 0 if none has."""
    known = figures[~np.isnan(figures)]
    return float(known.mean()) if len(known) else 0.0


def _cosine_sums(lists: Ints, units: sp.csr_array) -> Floats:
    """Over each list's ordered pairs. Any two items are compared once, however many lists ask."""
    k, (n_items, width) = lists.shape[1], units.shape
    slots = np.flatnonzero(lists.ravel() >= 0)
    slots = slots[np.argsort(lists.ravel()[slots], kind="stable")]
    items = lists.ravel()[slots]
    sums = np.zeros(len(lists))
    if n_items * width <= BLOCK_CELLS or units.nnz * 8 > n_items * width:
        # |sum of the vectors|^2 is the sum over all pairs, each item with itself included.
        dense = units.toarray()
        picks = sp.csr_array((np.ones(len(slots)), (slots // k, items)), (len(lists), n_items))
        step = max(BLOCK_CELLS // max(width, 1), 1)
        for start in range(0, len(lists), step):
            totals = picks[start : start + step] @ dense
            sums[start : start + step] = np.einsum("ij,ij->i", totals, totals)
        return sums - picks @ np.einsum("ij,ij->i", dense, dense)

    transposed, step = units.T.tocsr(), max(BLOCK_CELLS // n_items, 1)
    cosines = np.zeros((step, n_items + 1))  # the last column answers for empty slots
    for start in range(0, n_items, step):
        block = (units[start : start + step] @ transposed).tocoo()
        cosines[block.coords] = block.data
        inside = slice(*np.searchsorted(items, [start, start + step]))
        lines, rows = slots[inside] // k, items[inside] - start
        others = cosines[rows[:, None], lists[lines]].sum(1) - cosines[rows, items[inside]]
        np.add.at(sums, lines, others)
        cosines[block.coords] = 0
    return sums


def _ratio(totals: Floats, counts: Ints) -> Floats:
    return np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0)
