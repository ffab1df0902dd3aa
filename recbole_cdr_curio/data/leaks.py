"""One product that is listed in two domains gives held-out rows away. These functions find such."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
import scipy.sparse as sp

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.rows import Flags, Ints, Rows, contains
from recbole_cdr_curio.core.split import TEST, TRAIN, VALID, Split, Use

MIN_JACCARD = 0.5
MIN_COMMON_USERS = 2
ITEMS_PER_BLOCK = 2048
SAME_ID_LIFT = 3  # times more often than chance must users have an id in both domains


def twin_items(split: Split) -> sp.csr_array:
    """Items x items: pairs across domains with nearly the same shared users in training."""
    matrix = _training_matrix(split)
    pairs = [each for one in split.domains[:-1] for each in _twins(matrix, one, split.catalogue)]
    return _symmetric(pairs, split.n_items)


def same_id_items(split: Split) -> sp.csr_array:
    """Items x items: equal ids across domains, if the user or the rows say that they are one."""
    if split.catalogue.product is not None:
        pairs = np.stack(split.catalogue.listings(np.arange(split.n_items)))
        return _symmetric([pairs[:, pairs[0] < pairs[1]]], split.n_items)
    said, found = split.settings.cross_domain.same_items, []
    if split.settings.split_rules == 1:
        said = split.settings.splitter != "given"
    matrix, codes = _training_matrix(split), pd.factorize(split.catalogue.raw_ids)[0]
    for one, other in combinations(split.domains, 2) if said else ():
        _, here, there = np.intersect1d(codes[one.items], codes[other.items], True, True)
        pairs = np.stack([one.start + here, other.start + there])
        if said is True or (len(here) >= SAME_ID_LIFT and _go_together(matrix, pairs, other)):
            found.append(pairs)
    return _symmetric(found, split.n_items)


def given_away(split: Split, pairs: sp.csr_array) -> Flags:
    """Flags the held-out rows whose user is known by then to have a partner of the row's item."""
    flags = np.zeros(len(split.rows), dtype=bool)
    withheld = split.rows[split.use == Use.WITHHELD]
    for part, phase in ((VALID, "valid"), (TEST, "test")) if pairs.nnz else ():
        numbers = np.flatnonzero(split.part == part)
        partners = pairs[split.rows.item[numbers]].tocoo()
        known = split.matrix(Rows.concat([split.histories(phase).rows, withheld]))  # type: ignore[arg-type]
        numbers = numbers[partners.row]
        flags[numbers[contains(known, split.rows.user[numbers], partners.col)]] = True
    return flags


def _training_matrix(split: Split) -> sp.csc_array:
    trains = (split.part == TRAIN) & np.isin(split.use, (Use.POSITIVE, Use.WITHHELD))
    return split.matrix(split.rows[trains]).tocsc()


def _twins(matrix: sp.csc_array, one: Domain, catalogue: Catalogue) -> Iterator[Ints]:
    """With the later domains. An item's degree counts just the users who have both domains."""
    left, right = matrix[:, one.items].tocsr(), matrix[:, one.stop :].tocsr()
    in_both = np.flatnonzero((np.diff(left.indptr) > 0) & (np.diff(right.indptr) > 0))
    users_of, right = left[in_both].T.tocsr(), right[in_both]
    domain = catalogue.domain_index(np.arange(one.stop, len(catalogue)))
    user, item = right.nonzero()
    has_domain = Rows(user, domain[item]).matrix(len(in_both), len(catalogue.domains))
    left_degree, right_degree = (users_of @ has_domain).toarray(), right.sum(axis=0)
    for start in range(0, one.size, ITEMS_PER_BLOCK):
        common = (users_of[start : min(start + ITEMS_PER_BLOCK, one.size)] @ right).tocoo()
        here, there = common.row + start, common.col
        either = left_degree[here, domain[there]] + right_degree[there] - common.data
        alike = (common.data / either >= MIN_JACCARD) & (common.data >= MIN_COMMON_USERS)
        yield np.stack([here[alike] + one.start, there[alike] + one.stop])


def _go_together(matrix: sp.csc_array, pairs: Ints, other: Domain) -> bool:
    """Whether users have both items of a pair far more often than one and a stand-in for the other.

    The stand-in is the next item by popularity, since two domains that number their items apart
    may well both start with their best sellers.
    """
    degree = np.diff(matrix.indptr)
    pairs = pairs[:, (degree[pairs] > 0).all(axis=0)]
    ranked = other.start + np.argsort(degree[other.items], kind="stable")
    stand_in = np.zeros(matrix.shape[1], dtype=np.int64)
    stand_in[ranked] = np.roll(ranked, 1)
    observed, chance = (
        matrix[:, pairs[0]].multiply(matrix[:, theirs]).nnz
        for theirs in (pairs[1], stand_in[pairs[1]])
    )
    return observed >= SAME_ID_LIFT * (chance + 1)


def _symmetric(pairs: list[Ints], n_items: int) -> sp.csr_array:
    joined = np.concatenate([np.zeros((2, 0), dtype=np.int64), *pairs], axis=1)
    one, other = np.concatenate([joined, joined[::-1]], axis=1)
    return Rows(one, other).matrix(n_items, n_items)
