"""The rows of a split that would mislead training or evaluation."""

from dataclasses import replace

import numpy as np

from recbole_cdr_curio.core.rows import Flags, Ints, contains, stable_order
from recbole_cdr_curio.core.split import TEST, VALID, Split, Use
from recbole_cdr_curio.data.leaks import given_away, same_id_items, twin_items

STRANGERS = "of users with no earlier row"
REPEATS = "that repeat a known row"
TWINS = "that a twin item gives away"

# Under `max_user_rows: auto`, a user is outsized who is past all three of these.
MIN_OUTSIZED_ROWS = 200
TIMES_THE_MEDIAN = 50
SHARE_OF_ALL_ROWS = 0.01


def with_exclusions(split: Split) -> Split:
    """`split` with outsized users trimmed, and its held-out rows that cannot count named."""
    outsized, allowed = outsized_users(split)
    split = replace(split, use=_trimmed(split, outsized, allowed), excluded={}, twin_rows=None)
    rows, is_held_out = split.rows, split.part >= VALID
    if not is_held_out.any():
        return split

    excluded = {}
    if split.settings.sampled_candidates:  # elsewhere a user has one list, however many rows
        excluded["of outsized users"] = np.isin(rows.user, outsized)
    strangers, repeats = np.zeros((2, len(rows)), dtype=bool)
    for part, phase in ((VALID, "valid"), (TEST, "test")):
        known, held_out = split.matrix(rows[split.known(phase)]), split.part == part  # type: ignore[arg-type]
        strangers[held_out] = np.diff(known.indptr)[rows.user[held_out]] == 0
        repeats[held_out] = contains(known, rows.user[held_out], rows.item[held_out])
    if split.settings.held_out in ("calendar", "items"):
        # A user whose earlier rows are withheld is no stranger, so that all models face one test.
        excluded[STRANGERS] = strangers & ~np.isin(rows.user, rows.user[split.use == Use.WITHHELD])
    if not split.settings.repeatable:
        excluded[REPEATS] = repeats
    twin_rows = None
    if len(split.domains) > 1:
        same = given_away(split, same_id_items(split))
        excluded["whose user has the same item id in another domain"] = same
        twin_rows = given_away(split, twin_items(split))
        if split.settings.split_rules > 1:
            excluded[TWINS] = _to_choose_without(replace(split, excluded=excluded), twin_rows)
    excluded = {reason: flags & is_held_out for reason, flags in excluded.items()}
    return replace(split, excluded=excluded, twin_rows=twin_rows)


def outsized_users(split: Split) -> tuple[Ints, int]:
    """The users, such as bots, whose rows would drown the others'; and how many each may keep."""
    limit = split.settings.max_user_rows
    trains = (split.part < VALID) & np.isin(split.use, (Use.POSITIVE, Use.SURPLUS, Use.WITHHELD))
    counts = np.bincount(split.rows.user[trains], minlength=1)
    if limit is None or split.settings.split_rules == 1 or not counts.any():
        return np.zeros(0, dtype=np.int64), 0
    if limit != "auto":
        return np.flatnonzero(counts > limit), limit
    usual = TIMES_THE_MEDIAN * np.median(counts[counts > 0])
    is_outsized = counts > max(MIN_OUTSIZED_ROWS, usual, SHARE_OF_ALL_ROWS * counts.sum())
    return np.flatnonzero(is_outsized), int(counts[~is_outsized].max())


def _trimmed(split: Split, users: Ints, allowed: int) -> np.ndarray:
    """Each row's use, once `users` train with just their latest rows."""
    use = split.use.copy()
    theirs = np.flatnonzero(split.in_phase("train") & np.isin(split.rows.user, users))
    theirs = theirs[split.rows[theirs].time_order()]
    theirs = theirs[stable_order(split.rows.user[theirs])]
    owner = split.rows.user[theirs]
    n_later = owner.searchsorted(owner, side="right") - np.arange(len(owner)) - 1
    use[theirs[n_later >= allowed]] = Use.SURPLUS
    return use


def _to_choose_without(split: Split, twin_rows: Flags) -> Flags:
    """The twin rows of validation, except in a domain that has no others to choose by."""
    counted, domain = split.counted("valid"), split.catalogue.domain_index(split.rows.item)
    return counted & twin_rows & np.isin(domain, domain[counted & ~twin_rows])
