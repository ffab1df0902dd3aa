"""A made-up shop in which products come, sell for a while to one camp of customers, and go."""

import numpy as np

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Rows

DAY = 86_400.0


def domains_of(*sizes):
    stops = 1 + np.cumsum(sizes)
    return tuple(
        Domain(f"d{n}", n, int(stop - size), int(stop))
        for n, (size, stop) in enumerate(zip(sizes, stops, strict=True))
    )


def shop(n_users=200, n_items=120, n_rows=2400, life=15, seed=0):
    """Rows over 200 days, in time order. Ids start at 1, and say nothing."""
    rng = np.random.default_rng(seed)
    launch, item_camp = rng.uniform(-life, 200, n_items), rng.integers(4, size=n_items)
    user, day = rng.integers(n_users, size=n_rows), np.sort(rng.uniform(0, 200, n_rows))
    age = day[:, None] - launch
    appeal = np.where(age > 0, -age / life, -30) + 4 * (item_camp == user[:, None] % 4)
    item = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=1)
    return Rows(user + 1, item + 1, time=day * DAY)


def rows_of(*triples):
    user, item, time = np.array(triples, dtype=float).reshape(-1, 3).T
    return Rows(user.astype(np.int64), item.astype(np.int64), time=time)
