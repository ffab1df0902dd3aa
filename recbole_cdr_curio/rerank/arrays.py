"""Re-ranking in one call, on numpy arrays."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Histories, Ints, Rows
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.reranker import Reranker
from recbole_cdr_curio.rerank.settings import RerankSettings


def rerank(
    candidates: ArrayLike,
    scores: ArrayLike,
    *,
    method: str,
    history_users: ArrayLike,
    history_items: ArrayLike,
    ratings: ArrayLike | None = None,
    times: ArrayLike | None = None,
    users: ArrayLike | None = None,
    links: ArrayLike | None = None,
    k: int = 10,
    seed: int = 0,
    **settings: Any,
) -> Ints:
    """Each user's `k` best candidates after re-ranking, with -1 where they run out.

    `candidates` and `scores` have a line for each of `users` (by default 0, 1, 2...), in any
    order; an id of -1 or a score of -inf is an empty slot. The history is one entry an
    interaction. Ids are whole numbers from 0, with any gaps. `links` is 2 x n: users, then their
    friends. Other keywords are the `rerank` block's. Exposure is shared out over the lines given.
    """
    chosen = RerankSettings.of({"method": method, **settings})
    items, merits = _ids(candidates, "candidates", least=-1), np.asarray(scores, dtype=float)
    if items.ndim != 2 or items.shape != merits.shape:
        raise DataError(
            f"candidates {items.shape} and scores {merits.shape} must both be users x candidates."
        )
    if np.isnan(merits[items >= 0]).any():
        raise DataError("A candidate's score is NaN. Mark an empty slot with -inf or the id -1.")
    merits = np.where(items < 0, -np.inf, merits)
    best = np.argsort(-merits, axis=1, kind="stable")[:, : max(chosen.candidates, k)]
    merits = np.take_along_axis(merits, best, 1)
    items = np.where(merits == -np.inf, -1, np.take_along_axis(items, best, 1))

    lines = np.arange(len(items)) if users is None else _ids(users, "users")
    friends = np.zeros((2, 0), dtype=np.int64) if links is None else _ids(links, "links")
    n_users, (lines, row_users, friends) = _numbered(
        lines, _ids(history_users, "history_users"), friends
    )
    n_items, (numbers, row_items) = _numbered(items, _ids(history_items, "history_items"))
    rows = Rows(row_users, row_items, _column(ratings, "ratings"), _column(times, "times"))
    if {column.shape for column in rows.columns().values()} != {(row_users.size,)}:
        raise DataError("history_users, history_items, ratings and times must be equally long.")

    domain = Domain("items", 0, 0, n_items)
    histories = Histories.of(rows, n_users).take(lines)
    batch = Candidates(domain, lines, torch.from_numpy(numbers), torch.tensor(merits), histories)
    known_links = None if links is None else friends
    reranker = Reranker.fit(chosen, rows, n_users, n_items, [domain], known_links, seed)
    reranker.calibrate([batch] if items.size else [], [], k)
    lists = np.take_along_axis(items, reranker.order(batch, k)[:, :k].numpy(), 1)
    return np.pad(lists, ((0, 0), (0, k - lists.shape[1])), constant_values=-1)


def _ids(values: ArrayLike, name: str, least: int = 0) -> Ints:
    ids = np.asarray(values)
    if ids.size and (ids.dtype.kind not in "iu" or ids.min() < least):
        raise DataError(f"{name} must be whole numbers from 0. Number them with pandas.factorize.")
    return ids.astype(np.int64)


def _column(values: ArrayLike | None, name: str) -> np.ndarray | None:
    if values is None:
        return None
    column = np.asarray(values)
    if column.dtype.kind == "M":
        return (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    try:
        return column.astype(float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers, with NaN where a row has none.") from None


def _numbered(*arrays: Ints) -> tuple[int, list[Ints]]:
    """The arrays' ids with the gaps closed, and how many there are."""
    ids = np.unique(np.concatenate([array.ravel() for array in arrays]))
    return max(len(ids), 1), [ids.searchsorted(array) for array in arrays]
