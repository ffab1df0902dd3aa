"""Recent best sellers: counts that decay with age, and the half-life that predicts best."""

from collections.abc import Sequence

import numpy as np

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Floats, Ints, Rows

MOST_HALVINGS = 60  # older rows all weigh the same, far above float32's zero
N_HALF_LIVES = 11  # the span of the rows, half of it, a quarter, ...
JUDGED_PLACES = 30
HELD_OUT_SHARE = 0.1


def recent_popularity(rows: Rows, n_items: int, half_life: float) -> Floats:
    """Each item's users, each at 2^(-age / half_life) by the age of their last row with it."""
    rows = distinct(rows)
    return decayed_counts(rows.item, ages(rows), n_items, half_life)


def choose_half_life(earlier: Rows, later: Rows, n_items: int, domains: Sequence[Domain]) -> float:
    """The half-life at which the best sellers of `earlier` best predict `later`.

    With no later rows, the last tenth of the earlier ones stands in. A lead over all-time
    counts must be more than one standard error.
    """
    age = ages(earlier)
    if not age.any():
        return np.inf
    if not len(later):
        is_late = age <= np.quantile(age, HELD_OUT_SHARE)
        return choose_half_life(earlier[~is_late], earlier[is_late], n_items, domains)

    span = np.quantile(age[age > 0], 0.95)  # a few rows dated 1970 must not set the scale
    half_lives = [np.inf, *(span / 2.0 ** np.arange(N_HALF_LIVES))]
    earlier, later = distinct(earlier), distinct(later)
    age = ages(earlier)
    worth = row_worth(list_numbers(later, domains))

    def row_gains(half_life: float) -> Floats:
        counts, discount = decayed_counts(earlier.item, age, n_items, half_life), np.zeros(n_items)
        for domain in domains:
            best = best_sellers(counts[domain.items], JUDGED_PLACES) + domain.start
            discount[best] = discounts(len(best))
        return worth * discount[later.item]

    # Neighbouring half-lives vote too, so that one lucky list does not decide.
    gains = np.pad([row_gains(half_life).sum() for half_life in half_lives], 1, mode="edge")
    best = float(half_lives[np.argmax(gains[:-2] + 2 * gains[1:-1] + gains[2:])])
    leads = row_gains(best) - row_gains(np.inf)
    return best if leads.sum() > np.linalg.norm(leads) else np.inf


def decayed_counts(items: Ints, age: Floats, n_items: int, half_life: float) -> Floats:
    return np.bincount(items, decay(age, half_life), n_items).astype(np.float32)


def decay(age: Floats, half_life: float) -> Floats:
    return np.exp2(-np.minimum(age / half_life, MOST_HALVINGS))


def ages(rows: Rows) -> Floats:
    """Time before the last row. A row with no time is as old as the oldest."""
    if rows.time is None:
        return np.zeros(len(rows))
    age = last_time(rows) - rows.time
    return np.nan_to_num(age, nan=np.nanmax(age, initial=0))


def last_time(rows: Rows) -> float:
    """0 where no row has a time."""
    if rows.time is None or np.isnan(rows.time).all():
        return 0.0
    return float(np.nanmax(rows.time))


def distinct(rows: Rows) -> Rows:
    """The last row of each (user, item) pair, in the table's order."""
    is_last = rows.one_of_each_pair("last")
    return rows if is_last.all() else rows[is_last]


def best_sellers(counts: Floats, k: int) -> Ints:
    """Where the `k` largest counts above zero are, largest first."""
    least = np.partition(counts, -k)[-k] if len(counts) > k else 0
    best = np.flatnonzero((counts >= least) & (counts > 0))
    return best[np.argsort(-counts[best], kind="stable")[:k]]


def list_keys(rows: Rows, domains: Sequence[Domain]) -> Ints:
    """A number for each row's (user, domain) pair, which is what a list is ranked for."""
    later_starts = sorted(domain.start for domain in domains)[1:]
    return rows.user * len(domains) + np.searchsorted(later_starts, rows.item, side="right")


def list_numbers(rows: Rows, domains: Sequence[Domain]) -> Ints:
    """The same, counted from zero with no gaps."""
    return np.unique(list_keys(rows, domains), return_inverse=True)[1]


def row_worth(lists: Ints) -> Floats:
    """What each held-out row would add to NDCG in the first place of its list.

    All of a list's rows count in its ideal DCG, so one user cannot outweigh many.
    """
    sizes = np.bincount(lists)[lists]
    return 1 / np.cumsum(discounts(sizes.max(initial=0)))[sizes - 1]


def discounts(k: int) -> Floats:
    return 1 / np.log2(np.arange(k) + 2)
