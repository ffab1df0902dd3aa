"""From the rows of all domains to a `Split`.

A splitter is a function of the positive rows that returns each row's part. To add one, write it in
this folder, name it in `SPLITTERS`, and let `DataSettings.splitter` return that name.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Flags, Ints, Rows
from recbole_cdr_curio.core.split import TEST, TRAIN, VALID, Split, Use
from recbole_cdr_curio.data.exclusions import with_exclusions
from recbole_cdr_curio.data.recency import half_life_of
from recbole_cdr_curio.data.splitters import by_user, calendar, cold_start

Splitter = Callable[[Rows, Catalogue, DataSettings], Ints]

SPLITTERS: dict[str, Splitter] = {
    "overlap": by_user.by_eval_args,
    "time_split": by_user.by_time,
    "next": by_user.by_last_rows,
    "calendar_split": calendar.by_dates,
    "cold_start": cold_start.by_cold_users,
    "cold_items": cold_start.by_cold_items,
}


def split_rows(
    rows: Rows,
    raw_users: np.ndarray,
    catalogue: Catalogue,
    settings: DataSettings,
    *,
    n_users: int | None = None,
    filtered: Flags | None = None,
    disliked: Flags | None = None,
    given: Ints | None = None,
    links: Ints | None = None,
    products: Products | None = None,
) -> Split:
    """`filtered` flags the rows that a filter removed, and `disliked` those that are labelled 0,
    which only training leaves out. `given` has parts that are already dealt; -1 is none.
    """
    use = np.full(len(rows), Use.POSITIVE, dtype=np.int8)
    if settings.min_rating is not None and rows.rating is not None:
        use[rows.rating < settings.min_rating] = Use.DISLIKED
    if filtered is not None:
        use[filtered] = Use.FILTERED

    part = np.full(len(rows), -1, dtype=np.int8) if given is None else given.astype(np.int8)
    if given is None:
        positive = use == Use.POSITIVE
        part[positive] = SPLITTERS[settings.splitter](rows[positive], catalogue, settings)
    split = Split(rows, part, use, raw_users, n_users or len(raw_users), catalogue, settings, links)
    split = replace(split, part=_with_the_rest_placed(split), products=products)
    if given is None:
        split = _without_sequence_starts(_without_repeats(split))
    if disliked is not None:
        split = replace(
            split, use=np.where(disliked & split.in_phase("train"), Use.DISLIKED, split.use)
        )
    return with_exclusions(_withholding(cold_start.unlinked(split)))


def before_test(split: Split) -> Split:
    """The split that the test rows meet. By the calendar, the validation rows train by then."""
    if split.settings.held_out != "calendar" or not len(split.valid):
        return split
    if "before test" not in split.memo:
        part = np.where(split.part == VALID, TRAIN, split.part).astype(np.int8)
        split.memo["before test"] = _dealt_anew(split, part)
    return split.memo["before test"]


def unsplit(split: Split) -> Split:
    """With every row in training."""
    return _dealt_anew(split, np.full_like(split.part, TRAIN))


def _dealt_anew(split: Split, part: np.ndarray) -> Split:
    use = np.where(split.use == Use.SURPLUS, Use.POSITIVE, split.use).astype(np.int8)
    anew = replace(split, part=part, use=use, half_life=half_life_of(split))
    return with_exclusions(_withholding(anew))


def _with_the_rest_placed(split: Split) -> np.ndarray:
    """A row that is no positive goes with the held-out rows that it could give away."""
    rows, part, rest = split.rows, split.part.copy(), split.part < 0
    if not rest.any():
        return part
    part[rest] = TRAIN
    if split.settings.calendar_split:
        dealt = rows[split.use == Use.POSITIVE]
        part[rest] = calendar.part_at(rows[rest], calendar.cuts(dealt, split.settings))
        return part
    if split.settings.held_out == "items":
        part[rest & np.isin(rows.item, rows.item[part > TRAIN])] = TEST
        return part
    by_time = split.settings.held_out != "random" and rows.time is not None
    n_domains, domain = len(split.domains), split.catalogue.domain_index(rows.item)
    for phase, held_out in ((VALID, split.valid), (TEST, split.test)):
        if by_time:
            first = np.full(len(split.raw_users), np.inf)
            np.fmin.at(first, held_out.user, held_out.time)  # type: ignore[arg-type]
            part[rest & (rows.time >= first[rows.user])] = phase
        else:
            cold = held_out[split.is_cold(held_out)]
            cells = cold.user * n_domains + split.catalogue.domain_index(cold.item)
            part[rest & np.isin(rows.user * n_domains + domain, cells)] = phase
    return part


def _without_repeats(split: Split) -> Split:
    """`rm_dup_inter`, after the calendar's cuts, so that no repeat erases an earlier part's row."""
    if not (split.settings.calendar_split and split.settings.rm_dup_inter):
        return split
    use = split.use.copy()
    for phase in (TRAIN, VALID, TEST):
        numbers = np.flatnonzero(split.part == phase)
        kept = split.rows[numbers].one_of_each_pair(split.settings.rm_dup_inter)
        use[numbers[~kept]] = Use.FILTERED
    return replace(split, use=use)


def _without_sequence_starts(split: Split) -> Split:
    """A sequential model cannot be asked about a row with none before it."""
    if not split.settings.sequential or split.settings.held_out == "calendar":
        return split
    use, order = split.use.copy(), split.rows.time_order()
    order = order[use[order] == Use.POSITIVE]
    firsts = order[np.unique(split.rows.user[order], return_index=True)[1]]
    use[firsts[split.part[firsts] != TRAIN]] = Use.FILTERED
    return replace(split, use=use)


def _withholding(split: Split) -> Split:
    if split.settings.cross_domain.train_on == "both":
        return split
    elsewhere = (split.part == TRAIN) & ~split.domains[-1].holds(split.rows.item)
    return replace(split, use=np.where(elsewhere, Use.WITHHELD, split.use).astype(np.int8))
