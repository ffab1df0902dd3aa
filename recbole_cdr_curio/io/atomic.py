"""RecBole's atomic files: separated values under a header of `field:type` names."""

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
from recbole_cdr_curio.io.atomic_body import Body

TYPES = ("token", "token_seq", "float", "float_seq")
MISSING = pa.array(sorted(STR_NA_VALUES))


def read_header(path: Path, separator: str = "\t", encoding: str | None = None) -> dict[str, str]:
    """Each field's type, in the file's order."""
    return _parse_header(path, _read_text(path, encoding, limit=1 << 20), separator)


def read_atomic(
    path: Path,
    fields: Collection[str] | None = None,
    *,
    separator: str = "\t",
    encoding: str | None = None,
    id_fields: Collection[str] = (),
) -> pd.DataFrame:
    """Those of `fields` that the file has (by default all), as float64 or as text.

    In `id_fields` every text is an id, "NA" included. Elsewhere, what pandas takes for a missing
    value is NaN, as in RecBole.
    """
    text = _read_text(path, encoding)
    types = _parse_header(path, text, separator)
    wanted = [field for field in types if fields is None or field in fields]
    body = Body(path, text, separator, list(types))
    cells = body.split(wanted)

    columns = {}
    for field in wanted:
        column = cells[field]
        if field in id_fields and (row := pc.index(column, "").as_py()) >= 0:
            raise body.fault_in(row, f'"{field}" is empty. Fill it in or delete the line')
        if types[field] == "float":
            columns[field] = _numbers(column, field, body)
        else:
            columns[field] = column.to_pandas()
            if field not in id_fields:
                columns[field][pc.is_in(column, MISSING).to_numpy()] = np.nan
    return pd.DataFrame(columns, copy=False)


def write_atomic(path: Path, frame: pd.DataFrame, types: Mapping[str, str]) -> None:
    """Write the columns named in `types`, so that `read_atomic` gives them back exactly."""
    table = pa.table({field: pa.array(frame[field], from_pandas=True) for field in types})
    texts = (column for column in table.columns if not pa.types.is_primitive(column.type))
    distinct = (column.unique().cast(pa.large_string()) for column in texts)
    # Arrow quotes all text or none.
    quoted = any(pc.match_substring_regex(text, '[\t\n\r"]').true_count for text in distinct)
    options = pa.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="needed" if quoted else "none"
    )
    with Path(path).open("wb") as file:
        file.write("\t".join(f"{field}:{kind}" for field, kind in types.items()).encode() + b"\n")
        pa.csv.write_csv(table, file, options)


def _numbers(cells: pa.ChunkedArray, field: str, body: Body) -> pd.Series:
    cells = pc.ascii_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, MISSING), None, cells)
    try:
        return cells.cast(pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        text = cells.to_pandas()
        row = int((text.notna() & pd.to_numeric(text, errors="coerce").isna()).argmax())
        cause = f'{text[row]!r} in "{field}" is not a number. Write it as in 4.5'
        raise body.fault_in(row, cause) from None


def _read_text(path: Path, encoding: str | None, limit: int = -1) -> str:
    encoding = encoding or "utf-8"
    try:
        with Path(path).open(encoding=encoding) as file:
            return file.read(limit).removeprefix("\ufeff")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. Check the name and data_path.") from None
    except LookupError:
        raise DataError(f'{path}: there is no encoding "{encoding}".') from None
    except UnicodeError:
        raise DataError(
            f'{path}: not {encoding} text. Save it as UTF-8, or name its "encoding" in the config.'
        ) from None


def _parse_header(path: Path, text: str, separator: str) -> dict[str, str]:
    first_line = re.search(r"^.*\S.*", text, re.MULTILINE)
    if not first_line:
        raise DataError(f'{path}: the file is empty. It needs a header such as "user_id:token".')
    types: dict[str, str] = {}
    for cell in first_line[0].strip().removesuffix(separator).split(separator):
        if other := re.search(r':(?:token|float)(?:_seq)?"?([^\w"]+)"?\w.*:', cell):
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
    return types
