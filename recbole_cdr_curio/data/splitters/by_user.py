"""Splitters that hold out some of each user's rows. Those by time order all domains as one."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
import torch

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.data_settings import DataSettings, EvalArgs
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Floats, Ints, Rows, stable_order


def by_time(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """Each user's earliest rows are their history, and the latest of those validate."""
    shares = settings.time_split
    assert shares is not None

    def deal(rows: Rows) -> Ints:
        position, count = _positions(rows.user, rows.time_order())
        n_history = _floor_share(count, shares.history)
        n_valid = _floor_share(n_history, shares.valid)
        if shares.valid:
            # Without this, short histories would never validate.
            n_valid = np.where(n_history > 1, np.maximum(n_valid, 1), 0)
        return _parts(position, n_history - n_valid, n_valid)

    _require_times(rows, catalogue)
    return _each_domain(deal, rows, catalogue) if settings.split_rules == 1 else deal(rows)


def by_last_rows(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """The last row of a user's history tests, and the one before it validates."""
    if len(catalogue.domains) > 1 or rows.time is not None:  # one table has an order of its own
        _require_times(rows, catalogue)
    return _leave_out(*_positions(rows.user, rows.time_order()), n_valid=1, n_test=1)


def by_eval_args(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """RecBole's RS, LS and TS, under a seed of their own and with times at full precision."""
    how, is_random = settings.eval_args, settings.held_out == "random"
    assert how is not None

    def deal(rows: Rows) -> Ints:
        if is_random or (settings.split_rules == 1 and how.order == "RO"):
            generator = torch.Generator().manual_seed(settings.cross_domain.seed)
            return _deal_in_order(rows, torch.randperm(len(rows), generator=generator).numpy(), how)
        return _deal_in_order(rows, rows.time_order(), how)

    if not is_random:
        _require_times(rows, catalogue)
    # Drawn in each domain by itself, a random split stays as it is when another domain changes.
    apart = is_random or settings.split_rules == 1
    return _each_domain(deal, rows, catalogue) if apart else deal(rows)


def _deal_in_order(rows: Rows, order: Ints, how: EvalArgs) -> Ints:
    if how.method == "LS":
        return _leave_out(*_positions(rows.user, order), int(how.shares[1]), int(how.shares[2]))
    shares = np.array(how.shares) / sum(how.shares)
    if how.method == "RS":
        return _by_shares(*_positions(rows.user * how.by_user, order), shares)

    assert rows.time is not None
    is_early = rows.time <= np.percentile(rows.time, 100 * (1 - shares[2]))
    n_early = np.bincount(rows.user, is_early).astype(np.int64)[rows.user]
    n_train = (n_early * (shares[0] / (1 - shares[2]))).astype(np.int64)
    return _parts(_positions(rows.user, order)[0], n_train, n_early - n_train)


def _by_shares(position: Ints, count: Ints, shares: Floats) -> Ints:
    """As RecBole rounds: down, but up to one row while training keeps another."""
    sizes = {part: (shares[part] * count).astype(np.int64) for part in (2, 1)}
    n_train = count - sizes[1] - sizes[2]
    for part, size in sizes.items():
        rounded_up = (n_train > 1) & (size == 0) & (shares[part] > 0)
        size += rounded_up
        n_train -= rounded_up
    return _parts(position, n_train, sizes[1])


def _leave_out(position: Ints, count: Ints, n_valid: int, n_test: int) -> Ints:
    """A short history keeps one training row, and tests before it validates."""
    tested = np.minimum(n_test, count - 1)
    validated = np.minimum(n_valid, count - 1 - tested)
    return _parts(position, count - tested - validated, validated)


def _parts(position: Ints, n_train: Ints, n_valid: Ints) -> Ints:
    return (position >= n_train).astype(np.int64) + (position >= n_train + n_valid)


def _positions(groups: Ints, order: Ints) -> tuple[Ints, Ints]:
    """For each row, its place in its group when rows come in `order`, and that group's size."""
    order = order[stable_order(groups[order])]
    counts, position = np.bincount(groups), np.empty_like(order)
    position[order] = np.arange(len(order)) - (np.cumsum(counts) - counts)[groups[order]]
    return position, counts[groups]


def _floor_share(counts: Ints, share: Fraction) -> Ints:
    return counts * share.numerator // share.denominator


def _each_domain(deal: Callable[[Rows], Ints], rows: Rows, catalogue: Catalogue) -> Ints:
    parts = np.empty(len(rows), dtype=np.int64)
    for domain in catalogue.domains:
        if (inside := domain.holds(rows.item)).any():
            parts[inside] = deal(rows[inside])
    return parts


def _require_times(rows: Rows, catalogue: Catalogue) -> None:
    for domain in catalogue.domains:
        times = rows.within(domain).time
        if times is None or np.isnan(times).any():
            lacks_all = times is None or np.isnan(times).all()
            lack = "has no timestamp:float column" if lacks_all else "has rows with no timestamp"
            raise DataError(
                f'"{domain.name}" {lack}, so it cannot be split by time. Use a random split.'
            )
