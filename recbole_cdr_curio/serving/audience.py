"""The people who are to get lists: by id, or by a table of what they have."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories, Ints, Rows, contains
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.io.tables import read_frame, read_table
from recbole_cdr_curio.io.tables.columns import loosely
from recbole_cdr_curio.serving.ids import UNKNOWN, Ids, RawIds, distinct, report
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

OPTIONAL = ("rating", "time", "domain")
COLUMNS = {name: name for name in ("user", "item", *OPTIONAL)}
History: TypeAlias = pd.DataFrame | str | Path


@dataclass(frozen=True, eq=False)
class Audience:
    names: np.ndarray
    query: Callable[[Domain, Ints], Query]  # for those at these places of `names`

    def __len__(self) -> int:
        return len(self.names)


def by_id(users: RawIds | None, split: Split, ids: Ids) -> Audience:
    names = split.raw_users[ids.everyone] if users is None else distinct(users, "user")
    numbers = ids.everyone if users is None else ids.users(names)
    return Audience(names, lambda domain, lines: split.query("test", domain, numbers[lines]))


def by_history(history: History, served: Served, ids: Ids) -> Audience:
    """The table adds to whatever the export knows of a user."""
    if isinstance(history, pd.DataFrame):
        origin, table = "The history", read_frame(history, "The history", COLUMNS, OPTIONAL)
    else:
        origin, table = str(history), read_table(Path(history), COLUMNS, OPTIONAL)
    split = served.split
    lines, found = pd.factorize(table["user"])
    names, items = np.asarray(found, dtype=object), _items(table, origin, split, ids)
    users, given = ids.users(names), _rows(lines, items, table, split.train)[items != UNKNOWN]

    had = split.seen("test").take(users).rows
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
            "%s cannot score new users, who get popular items. GraphBridge and IFMF can.",
            served.config["model"],
        )

    def query(domain: Domain, lines: Ints) -> Query:
        return Query(domain, users[lines], *(each.take(lines) for each in histories))  # type: ignore[arg-type]

    return Audience(names, query)


def _items(table: pd.DataFrame, origin: str, split: Split, ids: Ids) -> Ints:
    names = table["item"].to_numpy(object)
    readings = np.stack([ids.items(names, domain) for domain in split.domains])
    is_placed = np.ones(len(table), dtype=bool)
    if "domain" in table:
        codes, labels = pd.factorize(table["domain"])
        meant = [("", domain.role, loosely(domain.name)) for domain in split.domains]
        fits = np.array([[loosely(label) in own for label in labels] for own in meant], dtype=bool)
        readings, is_placed = readings * fits[:, codes], fits[:, codes].sum(axis=0) > 0
        report(table["domain"].to_numpy(object)[~is_placed], "history rows with an unknown domain")
    if len(doubtful := np.flatnonzero((readings != UNKNOWN).sum(axis=0) > 1)):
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
    if split.settings.held_out not in ("calendar", "next") or rows.time is None:
        return rows[rows.one_of_each_pair("last")]
    columns = pd.DataFrame({"user": rows.user, "item": rows.item, "time": rows.time})
    return rows[~columns.duplicated(keep="last").to_numpy()]


def _liked(rows: Rows, split: Split) -> Rows:
    least = split.settings.min_rating
    return rows if least is None or rows.rating is None else rows[~(rows.rating < least)]
