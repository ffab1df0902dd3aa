"""Splits that hide something whole: a user's rows in one domain, an item, or who a user is."""

from dataclasses import replace

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Ints, Rows
from recbole_cdr_curio.core.split import TEST, TRAIN, VALID, Split

UNLINKED = " (source)"  # ends the id of a user's other half, which training must not connect
VALIDATING_USERS = 0.25  # of those who have a cold item


def by_cold_users(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """Hold out some users of several domains, each with all their rows in one of them."""
    block, domain = settings.cross_domain, catalogue.domain_index(rows.item)
    has = Rows(rows.user, domain).matrix(rows.user.max() + 1, len(catalogue.domains))
    shared = np.flatnonzero(np.diff(has.indptr) > 1)
    np.random.default_rng([block.seed, 0]).shuffle(shared)
    if block.evaluate == "target":
        shared = shared[np.isin(shared, rows.within(catalogue.domains[-1]).user)]
    cold = shared[: round(block.cold_ratio * len(shared))]
    ways = catalogue.domains[::-1] if block.evaluate == "both" else catalogue.domains[-1:]
    if len(cold) < 2 * min(len(ways), 2):
        raise DataError(
            f"cold_ratio {block.cold_ratio} of the {len(shared)} shared users holds out "
            f"{len(cold)}, which leaves a validation or test part empty. Raise cold_ratio."
        )
    parts = np.full(len(rows), TRAIN)
    groups = np.array_split(cold, len(ways))
    if len(ways) > 2:  # not everyone has every domain
        own = has[cold]
        picks = np.random.default_rng([block.seed, 2]).integers(np.diff(own.indptr))
        groups = [cold[own.indices[own.indptr[:-1] + picks] == way.index] for way in ways]
    for way, held_out in zip(ways, groups, strict=True):
        for part, users in zip((TEST, VALID), np.array_split(held_out, 2), strict=True):
            parts[(domain == way.index) & np.isin(rows.user, users)] = part
    return parts


def by_cold_items(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """Hold out every row of some products. Some of their users validate, and the others test."""
    block, products = settings.cross_domain, catalogue.products(rows.item)
    generator, is_cold = np.random.default_rng([block.seed, 3]), np.zeros(len(catalogue), bool)
    for domain in catalogue.domains:
        own = generator.permutation(np.unique(products[domain.holds(products)]))
        is_cold[own[: round(block.cold_ratio * len(own))]] = True
    validates = generator.random(rows.user.max() + 1) < VALIDATING_USERS
    return np.where(is_cold[products], np.where(validates[rows.user], VALID, TEST), TRAIN)


def unlinked(split: Split) -> Split:
    """Apply `overlap_ratio`: the other shared users keep every row, as two people."""
    block, rows, n_users = split.settings.cross_domain, split.rows, split.n_users
    if block.overlap_ratio == 1:
        return split
    counts = split.domain_counts
    shared = np.flatnonzero((counts[:, -1] > 0) & counts[:, :-1].any(axis=1))
    np.random.default_rng([block.seed, 1]).shuffle(shared)
    halved = shared[round(block.overlap_ratio * len(shared)) :]

    known = split.raw_users.astype(object)
    names = np.concatenate([known, known[halved] + UNLINKED])
    other_half = np.arange(len(known))
    other_half[halved] = np.arange(len(known), len(names))
    users = np.where(split.domains[-1].holds(rows.item), rows.user, other_half[rows.user])

    # Users are numbered in the order of their ids, between the padding and the filtered ones.
    numbered = np.r_[1:n_users, len(known) : len(names)]
    order = np.r_[0, numbered[np.argsort(names[numbered])], n_users : len(known)]
    number = np.argsort(order)
    return replace(
        split,
        rows=replace(rows, user=number[users]),
        raw_users=names[order],
        n_users=n_users + len(halved),
        links=None if split.links is None else number[split.links],
    )
