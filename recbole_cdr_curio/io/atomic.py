"""RecBole's atomic files: separated values under a header of `field:type` names."""

import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas._libs.parsers import STR_NA_VALUES

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.delimited import Delimited
from recbole_cdr_curio.io.text import holding, read_text

log = logging.getLogger(__name__)

TYPES = ("token", "token_seq", "float", "float_seq")
MISSING = pa.array(sorted(STR_NA_VALUES))


def read_header(path: Path, separator: str = "\t", encoding: str | None = None) -> dict[str, str]:
    """Each field's type, in the file's order."""
    return _header(path, read_text(Path(path), encoding, only_top=True), separator)[1]


def read_atomic(
    path: Path,
    fields: Collection[str] | None = None,
    *,
    separator: str = "\t",
    encoding: str | None = None,
    id_fields: Collection[str] = (),
) -> pd.DataFrame:
    """Those of `fields` that the file has (by default all), as float64 or as text.

    In `id_fields` every text is an id, "NA" included, and a row with an empty one is dropped.
    Elsewhere, what pandas takes for a missing value is NaN, as in RecBole.
    """
    text = read_text(Path(path), encoding)
    line, types = _header(path, text, separator)
    places = {f: place for place, f in enumerate(types) if fields is None or f in fields}
    cells, surplus = Delimited(path, text, separator).cells(line, True, len(types), places)
    cells.fillna("", inplace=True)
    empty = cells.index[:0]
    for field in places.keys() & set(id_fields):
        empty = empty.union(cells.index[(cells[field] == "").to_numpy(bool)])
    for rows, what in ((surplus, "ignored surplus fields"), (empty, "dropped for an empty id")):
        if len(rows):
            log.warning("%s: %s: %s rows, such as row %d.", path, what, f"{len(rows):,}", rows[0])
    cells = cells.drop(empty) if len(empty) else cells

    columns = {}
    for field in places:
        if types[field] == "float":
            columns[field] = _numbers(path, cells[field])
        else:
            codes, distinct = pd.factorize(cells[field])
            columns[field] = pd.Series(distinct.to_numpy(object)[codes], dtype=object)
            if field not in id_fields:
                columns[field][np.asarray(pc.is_in(pa.array(distinct), MISSING))[codes]] = np.nan
    return pd.DataFrame(columns, copy=False)


def write_atomic(path: Path, frame: pd.DataFrame, types: Mapping[str, str]) -> None:
    """Write the columns named in `types`, so that `read_atomic` gives them back exactly."""
    table = pa.table({field: pa.array(frame[field], from_pandas=True) for field in types})
    texts = (column for column in table.columns if not pa.types.is_primitive(column.type))
    # Arrow quotes all text or none.
    quoted = any(holding(text.cast(pa.large_string()), b'\t\n\r"').any() for text in texts)
    options = pa.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="needed" if quoted else "none"
    )
    with Path(path).open("wb") as file:
        file.write("\t".join(f"{field}:{kind}" for field, kind in types.items()).encode() + b"\n")
        pa.csv.write_csv(table, file, options)


def _numbers(path: Path, cells: pd.Series) -> pd.Series:
    text = pc.ascii_trim_whitespace(pa.array(cells))
    text = pc.if_else(pc.is_in(text, MISSING), None, text)
    try:
        return text.cast(pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        given = text.to_pandas()
        place = (given.notna() & pd.to_numeric(given, errors="coerce").isna()).argmax()
        raise DataError(
            f'{path}, row {cells.index[place]}: {given[place][:40]!r} in "{cells.name}" is not a '
            "number. Write it as in 4.5."
        ) from None


def _header(path: Path, text: bytes, separator: str) -> tuple[int, dict[str, str]]:
    """The header's line, and each field's type."""
    first_line = re.search(rb"\S.*", text)
    if not first_line:
        raise DataError(f'{path}: the file is empty. It needs a header such as "user_id:token".')
    types: dict[str, str] = {}
    for cell in first_line[0].decode().strip().removesuffix(separator).split(separator):
        if other := re.search(r':(?:token|float)(?:_seq)?"?([^\w"]+)"?\w.*:', cell[:1000]):
            raise DataError(
                f"{path}: its fields are separated by {other[1]!r}, not {separator!r}. "
                'Save it again, or set "field_separator".'
            )
        field, _, kind = cell.strip(' "').rpartition(":")
        if not field:
            raise DataError(
                f"{path}: {cell[:60]!r} in the header has no type. Write fields as in "
                '"user_id:token", or convert the file with "recbole-curio data import".'
            )
        if kind not in TYPES:
            raise DataError(
                f'{path}: the field "{field}" has the unknown type {kind!r}. '
                f"Use one of {', '.join(TYPES)}."
            )
        if field in types:
            raise DataError(f'{path}: the header names "{field}" twice. Rename one.')
        types[field] = kind
    return text.count(b"\n", 0, first_line.start()) + 1, types
