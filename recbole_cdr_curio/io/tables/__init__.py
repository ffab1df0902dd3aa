"""Users' own tables: separated text, Parquet, workbooks and JSON Lines."""

import logging
import re
from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables import values
from recbole_cdr_curio.io.tables.columns import (
    ANY_COLUMN,
    Columns,
    ColumnSpec,
    MissingColumnError,
    loosely,
)
from recbole_cdr_curio.io.tables.formats import from_arrow, read_cells
from recbole_cdr_curio.io.tables.times import to_seconds

__all__ = ["MissingColumnError", "Table", "is_file", "loosely", "read_frame", "read_table"]

log = logging.getLogger(__name__)

Table: TypeAlias = Any  # a path, a pandas DataFrame, or what gives an Arrow stream, as Polars does
NOT_IDS = ("rating", "time", "domain")
SERIALS = (25_000, 60_000)  # how spreadsheets number the days from 1968 to 2064
TOTAL = r"(?i)\s*(?:(?:grand |sub)?totals?|sum|summe|gesamt|合计|总计)\s*:?\s*"


def is_file(table: Table) -> bool:
    return isinstance(table, str | PathLike)


def read_table(
    path: Path,
    columns: Columns,
    optional: Collection[str] = (),
    time_format: str | None = None,
    encoding: str | None = None,
    tell: Callable[[str], None] = log.warning,
    is_id: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """A column for each key of `columns`, indexed by the row's number in the file.

    Each value is a name in the header, in any letter case; or several, of which the first that
    the table has counts; or a number from 1 if there is no header. The file may lack the keys in
    `optional`. The key decides how cells are read:

    - "rating" is float64 and "time" is float64 seconds since 1970; both are NaN where missing.
    - "domain" is text with no spaces around it, and may be empty.
    - Any other key is an id: text exactly as written. `tell` hears of rows skipped for lack of one.

    A list of one column needs no header. `is_id` says if its first cell is known as an id.
    """
    cells = read_cells(ColumnSpec(path, columns, optional, tell, is_id), encoding)
    return typed(cells, path, time_format, tell)


def read_frame(
    frame: Table,
    name: str,
    columns: Columns,
    optional: Collection[str] = (),
    time_format: str | None = None,
    tell: Callable[[str], None] = log.warning,
) -> pd.DataFrame:
    """`read_table` for a table in memory, which messages call `name`. Rows count from 1."""
    cells = frame_cells(frame, ColumnSpec(Path(name), columns, optional, tell))
    return typed(cells, Path(name), time_format, tell)


def frame_cells(frame: Table, spec: ColumnSpec) -> pd.DataFrame:
    """`read_cells` for a table in memory."""
    if not hasattr(frame, "__arrow_c_stream__"):
        raise DataError(
            f"{spec.path} is a {type(frame).__name__}. Give a DataFrame, an Arrow table or a path."
        )
    try:
        if not isinstance(frame, pd.DataFrame):
            table = pa.table(frame)
            places = spec.places(table.column_names)
            return from_arrow({role: table.column(place) for role, place in places.items()})
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        arrow, lists = {}, {}
        for role, place in spec.places(list(map(str, frame.columns))).items():
            column = frame.iloc[:, place]
            if column.dtype == object:  # Arrow takes one type a column
                if role.startswith(ANY_COLUMN) and column.map(_is_nested).any():
                    lists[role] = column.to_numpy()
                    continue
                column = column.astype("string")
            arrow[role] = pa.table({role: column})[role]
        return from_arrow(arrow).assign(**lists)
    except pa.ArrowException as error:
        raise DataError(f"{spec.path}: a column is no ids, numbers or times ({error}).") from None


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray | dict | bytes)


def typed(
    cells: pd.DataFrame, path: Path, time_format: str | None, tell: Callable[[str], None]
) -> pd.DataFrame:
    frame = _with_ids(cells, path, tell)
    for role, column in frame.items():
        try:
            if column.dtype == "string":
                values.check_cells(column)
            if role == "rating":
                frame[role] = values.to_numbers(column)
            elif role == "time":
                frame[role] = to_seconds(column, time_format)
                if SERIALS[0] < frame[role].min() <= frame[role].max() < SERIALS[1]:
                    tell(f"{path}: if its times are a spreadsheet's dates, save them as 2024-01-31")
            elif role == "domain":
                frame[role] = column.str.strip()
            else:
                values.check_ids(column)
        except values.CellError as error:
            raise DataError(f"{path}, row {error.row}: the {role} {error}.") from None
    return frame


def _with_ids(cells: pd.DataFrame, path: Path, tell: Callable[[str], None]) -> pd.DataFrame:
    """Without guests' orders, remarks and totals, which name no user or no item."""
    ids = {role: pa.array(cells[role]).fill_null("") for role in cells if role not in NOT_IDS}
    lacks_id = np.zeros(len(cells), dtype=bool)
    for column in ids.values():
        lacks_id |= np.asarray(pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)))
    for column in ids.values():
        for last in np.flatnonzero(~lacks_id)[-1:] if len(cells) > 1 else ():
            if re.fullmatch(TOTAL, cell := column[last].as_py()):
                lacks_id[last] = np.count_nonzero(pc.equal(column, cell)) == 1
    if not lacks_id.any():
        return cells
    first = cells.index[lacks_id.argmax()]
    rows = f"{lacks_id.sum():,} of {len(cells):,} rows, such as row {first},"
    cause = f"have no {' or no '.join(ids)} id"
    if 2 * lacks_id.sum() > len(cells):
        raise DataError(f"{path}: {rows} {cause}. Check the columns, or delete those rows.")
    tell(f"{path}: skipped {rows} that {cause}")
    return cells[~lacks_id].copy()
