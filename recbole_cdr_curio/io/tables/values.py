"""Cells as ids and numbers. Where a spelling has two meanings, none is guessed."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.io.text import holding

MISSING = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"]
MISSING += ["0000-00-00", "0000-00-00 00:00:00"]  # MySQL's
MAX_CELL = 10_000  # characters, in the columns that are used
ROUNDED = r"^\s*\d(?:[.,]\d+[eE]\+\d+|[eE]\+[1-9]\d)\s*$"  # as a spreadsheet shows a long number
NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"


class CellError(ValueError):
    """The message goes on from the column's role: "the rating ..."."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def as_text(cells: pa.ChunkedArray) -> Any:
    return pd.arrays.ArrowStringArray(cells)


def refuse(cells: pd.Series, faulty: Any, cause: str) -> None:
    """Raise at the first faulty cell, whose text replaces the {} in `cause`."""
    if faulty.any():
        place = int(faulty.argmax())
        raise CellError(cells.index[place], cause.format(repr(cells.iloc[place][:40])))


def check_cells(cells: pd.Series) -> None:
    if cells.hasnans:
        raise CellError(cells.isna().idxmax(), "is cut off: the row has too few cells. Mend it")
    if (pc.max(pc.binary_length(pa.array(cells))).as_py() or 0) > MAX_CELL:  # bytes need no count
        cause = f"{{}} is over the limit of {MAX_CELL:,} characters"
        refuse(cells, cells.str.len() > MAX_CELL, cause)


def check_ids(cells: pd.Series) -> None:
    if not (is_suspect := holding(pa.chunked_array(pa.array(cells)), b"\n\r\0+")).any():
        return
    cells = cells[is_suspect]
    refuse(
        cells,
        cells.str.contains(r"[\n\r\x00]"),
        "id {} holds a line break or a NUL. Remove that, or look for a quote left open",
    )
    refuse(
        cells,
        cells.str.contains(ROUNDED),
        "id {} is a long number that has lost digits, so different ids would merge. Export the "
        "table again with that column as text, and do not save it from a spreadsheet",
    )


def filled(cells: pd.Series) -> pd.Series:
    """The cells that hold a value, with no spaces around it."""
    text = pc.utf8_trim_whitespace(pa.array(cells))
    is_missing = np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)))
    stripped = pd.Series(as_text(text), cells.index)
    return stripped[~is_missing] if is_missing.any() else stripped


def to_numbers(cells: pd.Series) -> pd.Series:
    """Float64, with NaN where a value is missing. The decimal mark is a point or a comma."""
    with suppress(pa.ArrowInvalid):
        if np.isfinite(numbers := _cast(cells)).all():
            return numbers
    text = filled(cells)
    refuse(text, ~text.str.fullmatch(NUMBER), "{} is not a number. Mend it or leave it empty")
    with_comma = text.str.contains(",", regex=False)
    if with_comma.any():
        # 1,234 is a decimal only beside a value like 4,5, and there 1.234 may mean thousands.
        grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
        doubtful = grouped & ~with_comma if (with_comma & ~grouped).any() else grouped & with_comma
        refuse(text, doubtful, "{} may be a decimal or thousands. Write it as in 1234.5")
        text = text.str.replace(",", ".", regex=False)
    numbers = _cast(text)
    refuse(text, np.isinf(numbers), "{} is too large. Mend it or leave it empty")
    return numbers.reindex(cells.index)


def _cast(text: pd.Series) -> pd.Series:
    return pd.Series(np.asarray(pa.array(text).cast(pa.float64())), index=text.index)
