"""The people who are to get lists: by id, or by a table of what they have."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Domain, Flags, Histories, Ints, Rows
from recbole_cdr_curio.data.split import Split, contains
from recbole_cdr_curio.io.tables import read_frame, read_table
from recbole_cdr_curio.io.tables.columns import loosely
from recbole_cdr_curio.model.scoring import Query
from recbole_cdr_curio.serving.ids import UNKNOWN, Ids, RawIds, distinct, report
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

OPTIONAL = ("rating", "time", "domain")
COLUMNS = {name: name for name in ("user", "item", *OPTIONAL)}
History: TypeAlias = pd.DataFrame | str | Path


@dataclass(frozen=True, eq=False)
class Audience:
    """Each array has an entry for each person."""

    names: np.ndarray
    known_as: Ints  # their number in the export, or UNKNOWN
    scored_as: Ints  # the same, or -1 where the model is to go by the history
    personal: Flags  # whether the model can say anything of them
    histories: Histories
    history_of: Ints

    def __len__(self) -> int:
        return len(self.names)

    def query(self, domain: Domain, lines: Ints) -> Query:
        return Query(domain, self.scored_as[lines], self.histories.take(self.history_of[lines]))


def by_id(users: RawIds | None, split: Split, ids: Ids) -> Audience:
    names = split.raw_users[ids.everyone] if users is None else distinct(users, "user")
    numbers = ids.users(names)
    return Audience(names, numbers, numbers, numbers != UNKNOWN, split.histories("test"), numbers)


def by_history(history: History, served: Served, ids: Ids) -> Audience:
    """The table adds to whatever the export knows of a user."""
    if isinstance(history, pd.DataFrame):
        origin, table = "The history", read_frame(history, "The history", COLUMNS, OPTIONAL)
    else:
        origin, table = str(history), read_table(Path(history), COLUMNS, OPTIONAL)
    split = served.split
    lines, found = pd.factorize(table["user"])
    names = np.asarray(found, dtype=object)
    known_as, items = ids.users(names), _items(table, origin, split, ids)
    given = _rows(lines, items, table, split.train)[items != UNKNOWN]
    rows = _latest(Rows.concat([split.histories("test").take(known_as).rows, given]))

    personal, scored_as = known_as != UNKNOWN, known_as.copy()
    if served.serves_newcomers:
        is_new = ~contains(split.seen("test"), known_as[given.user], given.item)
        folded_in = given.user[is_new & (split.popularity[given.item] > 0)]
        personal[folded_in], scored_as[folded_in] = True, -1
    elif not personal.all():
        log.warning(
            "%s cannot score new users, who get popular items. GraphBridge and IFMF can.",
            served.config["model"],
        )
    histories = Histories.of(rows, len(names))
    return Audience(names, known_as, scored_as, personal, histories, np.arange(len(names)))


def _items(table: pd.DataFrame, origin: str, split: Split, ids: Ids) -> Ints:
    names = table["item"].to_numpy(object)
    readings = np.stack([ids.items(names, domain) for domain in split.domains])
    if "domain" in table:
        codes, labels = pd.factorize(table["domain"])
        for reading, domain in zip(readings, split.domains, strict=True):
            meant = ("", domain.role, loosely(domain.name))
            reading *= np.array([loosely(label) in meant for label in labels], dtype=bool)[codes]
    if len(doubtful := np.flatnonzero((readings != UNKNOWN).sum(axis=0) > 1)):
        both = " and ".join(f'"{domain.name}"' for domain in split.domains)
        raise DataError(
            f'{origin}, row {table.index[doubtful[0]]}: the item "{names[doubtful[0]]}" is in '
            f'both {both}. Say which in a "domain" column.'
        )
    items = readings.max(axis=0)
    report(names[items == UNKNOWN], "history rows with an unknown item")
    return items


def _rows(lines: Ints, items: Ints, table: pd.DataFrame, train: Rows) -> Rows:
    """With just the columns that the training rows have."""
    columns = table.reindex(columns=["rating", "time"]).astype(float)
    if train.time is not None and "time" not in table:
        columns["time"] = np.fmax.reduce(train.time)  # after all that is known, in their order
    kept = {name: columns[name].to_numpy() for name in columns if name in train.columns()}
    return Rows(lines, items, **kept)


def _latest(rows: Rows) -> Rows:
    """Of a user's rows for one item the latest stays, as in an import."""
    frame = pd.DataFrame(rows.columns())
    if rows.time is not None:
        frame = frame.sort_values("time", kind="stable", na_position="first")
    return rows[frame.drop_duplicates(["user", "item"], keep="last").index.to_numpy()]
