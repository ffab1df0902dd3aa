"""The people who are to get lists: by id, or by a table of what they have."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Flags, Histories, Ints, Rows, contains
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.io.tables.columns import loosely
from recbole_cdr_curio.serving.ids import UNKNOWN, Ids, RawIds, distinct, report
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Audience:
    names: np.ndarray
    query: Callable[[Domain, Ints], Query]  # for those at these places of `names`
    has_domain: Callable[[Ints], Flags]  # they x domains
    unknown_items: tuple[Ints, np.ndarray] = (np.zeros(0, int), np.zeros(0, object))  # who, raw id

    def __len__(self) -> int:
        return len(self.names)


def by_id(users: RawIds | None, split: Split, ids: Ids) -> Audience:
    names = split.raw_users[ids.everyone] if users is None else distinct(users, "user")
    numbers = ids.everyone if users is None else ids.users(names)
    return Audience(
        names,
        lambda domain, lines: split.query("test", domain, numbers[lines]),
        lambda lines: _has_domain(split.had("test").take(numbers[lines]).rows, len(lines), split),
    )


def by_history(table: pd.DataFrame, origin: str, served: Served, ids: Ids) -> Audience:
    """The table adds to whatever the export knows of a user."""
    split = served.split
    lines, found = pd.factorize(table["user"])
    names, items = np.asarray(found, dtype=object), _items(table, origin, split, ids)
    users, given = ids.users(names), _rows(lines, items, table, split.train)[items != UNKNOWN]

    every, had = given, split.had("test").take(users).rows
    rated = _merged(split.histories("test", dislikes=True).take(users).rows, given, split)
    histories = [Histories.of(rows, len(names)) for rows in (_liked(rated, split), rated)]
    if not split.settings.repeatable:
        pairs = [Rows(rows.user, rows.item) for rows in (had, given)]
        histories.append(split.as_seen(Rows.concat(pairs), len(names)))
    if served.scorer.serves_newcomers:
        given = _liked(given, split)
        is_new = ~contains(had.matrix(len(names), split.n_items), given.user, given.item)
        users[given.user[is_new & (split.popularity[given.item] > 0)]] = -1
    elif (users == UNKNOWN).any():
        log.warning(
            "%s cannot score new users, who get popular items. TrendRank and GraphBridge can.",
            served.config["model"],
        )

    def query(domain: Domain, lines: Ints) -> Query:
        return Query(domain, users[lines], *(each.take(lines) for each in histories))  # type: ignore[arg-type]

    has_domain = _has_domain(had, len(names), split) | _has_domain(every, len(names), split)
    if "domain" in table:  # a row of an unknown item shows its domain all the same
        domain, row = names_domain(table["domain"], split).nonzero()
        has_domain[lines[row], domain] = True
    raw_items, is_unknown = table["item"].to_numpy(object), items == UNKNOWN
    return Audience(
        names, query, has_domain.__getitem__, (lines[is_unknown], raw_items[is_unknown])
    )


def _has_domain(rows: Rows, n_users: int, split: Split) -> Flags:
    flags = np.zeros((n_users, len(split.domains)), dtype=bool)
    flags[rows.user, split.catalogue.domain_index(rows.item)] = True
    return flags


def names_domain(labels: pd.Series, split: Split) -> Flags:
    """Domains x rows: whether the row names that domain."""
    if len(split.domains) == 1:  # which goes by the data set's name, whatever the rows call it
        return np.ones((1, len(labels)), dtype=bool)
    codes, found = pd.factorize(labels)
    meant = [(domain.role, loosely(domain.name)) for domain in split.domains]
    return np.array([[loosely(each) in own for each in found] for own in meant], bool)[:, codes]


def _items(table: pd.DataFrame, origin: str, split: Split, ids: Ids) -> Ints:
    names = table["item"].to_numpy(object)
    readings = np.stack([ids.items(names, domain) for domain in split.domains])
    is_placed = np.ones(len(table), dtype=bool)
    if "domain" in table:
        fits = names_domain(table["domain"], split) | (table["domain"].fillna("") == "").to_numpy(
            bool
        )
        readings, is_placed = readings * fits, fits.any(axis=0)
        report(table["domain"].to_numpy(object)[~is_placed], "history rows with an unknown domain")
    products = split.catalogue.products(readings)
    is_other = (readings != UNKNOWN) & (products != products.max(axis=0))
    if len(doubtful := np.flatnonzero(is_other.any(axis=0))):
        having = [split.domains[index].name for index in np.flatnonzero(readings[:, doubtful[0]])]
        raise DataError(
            f'{origin}, row {table.index[doubtful[0]]}: the item "{names[doubtful[0]]}" is in '
            f'both "{having[0]}" and "{having[1]}". Say which in a "domain" column.'
        )
    items = readings.max(axis=0)
    report(names[(items == UNKNOWN) & is_placed], "history rows with an unknown item")
    return items


def _rows(lines: Ints, items: Ints, table: pd.DataFrame, train: Rows) -> Rows:
    """With just the columns that the training rows have."""
    columns = table.reindex(columns=["rating", "time"]).astype(float)
    if train.time is not None and "time" not in table:
        columns["time"] = np.fmax.reduce(train.time)  # after all that is known, in their order
    kept = {name: columns[name].to_numpy() for name in columns if name in train.columns()}
    return Rows(lines, items, **kept)


def _merged(known: Rows, given: Rows, split: Split) -> Rows:
    """As in an import: of a user's rows for one item the latest stays, unless repeats count."""
    rows = Rows.concat([known, given])
    per_time = split.settings.held_out in ("calendar", "next")
    return rows[rows.one_of_each_pair("last", per_time)]


def _liked(rows: Rows, split: Split) -> Rows:
    least = split.settings.min_rating
    return rows if least is None or rows.rating is None else rows[~(rows.rating < least)]
