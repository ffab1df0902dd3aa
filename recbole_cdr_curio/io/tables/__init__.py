"""Users' own tables: CSV, TSV, MovieLens `::` files and Parquet."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables import values
from recbole_cdr_curio.io.tables.columns import MissingColumnError, Wanted
from recbole_cdr_curio.io.tables.delimited import read_delimited
from recbole_cdr_curio.io.tables.parquet import convert, is_parquet, read_parquet
from recbole_cdr_curio.io.tables.times import to_seconds

__all__ = ["MissingColumnError", "read_frame", "read_table"]


def read_table(
    path: Path,
    columns: Mapping[str, str],
    optional: Collection[str] = (),
    time_format: str | None = None,
) -> pd.DataFrame:
    """A column for each key of `columns`, indexed by the row's number in the file.

    Each value is a name in the header, in any letter case, or a number from 1 if there is no
    header. The file may lack the keys in `optional`. The key decides how cells are read:

    - "rating" is float64 and "time" is float64 seconds since 1970; both are NaN where missing.
    - "domain" is text with no spaces around it, and may be empty.
    - Any other key is an id: text exactly as written, and never empty.
    """
    try:
        read = read_parquet if is_parquet(path) else read_delimited
        frame = read(path, Wanted(path, columns, optional))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}. Check the path.") from None
    return _typed(frame, path, time_format)


def read_frame(
    frame: pd.DataFrame, name: str, columns: Mapping[str, str], optional: Collection[str] = ()
) -> pd.DataFrame:
    """`read_table` for a table in memory, which messages call `name`. Rows count from 1."""
    places = Wanted(Path(name), columns, optional).places([str(label) for label in frame.columns])
    cells = {}
    for role, place in places.items():
        column = frame.iloc[:, place]
        mixed = column.dtype == object  # Arrow takes one type a column
        arrow = pa.table({role: column.astype("string") if mixed else column})
        cells[role] = convert(role, arrow[role])
    return _typed(pd.DataFrame(cells, index=pd.RangeIndex(1, len(frame) + 1)), Path(name), None)


def _typed(frame: pd.DataFrame, path: Path, time_format: str | None) -> pd.DataFrame:
    for role, cells in frame.items():
        try:
            if role == "rating":
                frame[role] = values.to_numbers(cells)
            elif role == "time":
                frame[role] = to_seconds(cells, time_format)
            elif role == "domain":
                frame[role] = cells.str.strip()
            else:
                values.check_ids(cells)
        except values.CellError as error:
            raise DataError(f"{path}, row {error.row}: the {role} {error}.") from None
    return frame
