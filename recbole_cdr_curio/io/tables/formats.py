"""Each format's wanted columns, as text by row number. Parquet's own times stay times."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any
from uuid import UUID
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.delimited import SEPARATORS, TEXT, Delimited
from recbole_cdr_curio.io.tables.columns import ANY_COLUMN, ColumnSpec
from recbole_cdr_curio.io.tables.values import as_text
from recbole_cdr_curio.io.text import check_expansion, read_text, reading, unpacked_name

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
JSON = (".jsonl", ".ndjson", ".json")
MAX_SHEET_CELLS = 20_000_000  # from A1 to the last cell in use, since calamine holds them all
KEYS_WITHIN = 10_000  # JSON records
EXACT_IN_SHEETS = 1e15  # spreadsheets keep 15 digits


def read_cells(spec: ColumnSpec, encoding: str | None) -> pd.DataFrame:
    path, suffix = spec.path, unpacked_name(spec.path).suffix.lower()
    if suffix in (".zip", ".xz", ".7z", ".tar", ".ods", ".xlsb", ".numbers"):
        raise DataError(f"{path}: {suffix} files are not read. Unpack it, or save it as CSV.")
    with reading(path):
        if suffix in PARQUET or path.is_dir():
            return _parquet(spec)
        if suffix in WORKBOOKS:
            return _workbook(spec)
    text = read_text(path, encoding)
    if suffix in JSON:
        return _json(spec, text)
    readings = [Delimited(path, text, separator) for separator in SEPARATORS]
    return _delimited(spec, max(readings, key=lambda reading: _fit(spec, reading)))


def _fit(spec: ColumnSpec, reading: Delimited) -> tuple[float, ...]:
    """How well a separator suits the top of a file. Greater is better."""
    rows = list(reading.top().values())
    found = [spec.count_in(row) for row in rows] or [0]
    width, n_alike = Counter([len(row) for row in rows] or [1]).most_common(1)[0]
    if not spec.by_number:
        if max(found):
            width = len(rows[found.index(max(found))])
        return max(found), n_alike * (width > 1), width, reading.separator == ","
    last = max(int(names[0]) for names in spec.names.values())
    uncut = sum(mark in cell for row in rows for cell in row[:last] for mark in SEPARATORS)
    return sum(found), -uncut, n_alike, width


def _delimited(spec: ColumnSpec, reading: Delimited) -> pd.DataFrame:
    top = reading.top()
    if not top:
        raise DataError(f"{spec.path}: the file is empty. Export it again.")
    line, has_header = max(top, key=lambda n: spec.count_in(top[n])), not spec.by_number
    header = top[line]
    if not spec.count_in(header):
        header = max(top.values(), key=lambda row: sum(map(bool, row)))  # to show in the error
        if len(spec.required) == 1 and not any("".join(row[1:]) for row in top.values()):
            line, has_header = _start_of_list(spec, {n: row[0] for n, row in top.items()})
            header = top[line][:1]
    places = spec.places(header)
    cells, surplus = reading.cells(line, has_header, len(header), places)
    if len(surplus):
        raise DataError(
            f"{spec.path}, row {surplus[0]}: more cells than the {len(header)} of row {line}. "
            "Mend or delete it; a value that holds the separator needs quotes."
        )
    repeated = cells if has_header else cells[:0]
    for role, place in places.items():
        repeated = repeated[(repeated[role].str.strip() == header[place].strip()).fillna(False)]
    return cells.drop(repeated.index) if len(repeated) else cells


def _start_of_list(spec: ColumnSpec, cells: dict[int, str]) -> tuple[int, bool]:
    """A lone column's first line below any title, and whether that is a name and not an id."""
    ids = {n for n, c in cells.items() if re.search(r"[\d@]", c) or (spec.is_id and spec.is_id(c))}
    titles = {n for n, c in cells.items() if c.startswith(("# ", "sep="))}
    if ids and cells.keys() & {1, 2, 3} == {1, 3} and not ids & {1, 3}:  # above a blank line
        titles.add(1)
    line = min(cells.keys() - titles or cells)
    if not ids:
        spec.tell(f"{spec.path}: took {cells[line][:40]!r} for the header. If it is an id, add one")
    return line, line not in ids


def _workbook(spec: ColumnSpec) -> pd.DataFrame:
    """The sheet that has the columns, read as the CSV file that it stands for."""
    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    path, sheets = spec.path, {}
    try:
        _check_sheet_sizes(path)
        with load_workbook(path) as book:
            for sheet in book.sheets_metadata:
                if sheet.visible == SheetVisibleEnum.Visible:
                    text = io.StringIO()
                    cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                    rows = cells.to_python(skip_empty_area=False)
                    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
                    writer.writerows(map(_cell_text, row) for row in rows)
                    sheets[sheet.name] = Delimited(path, text.getvalue().encode(), ",")
    except CalamineError as error:
        raise DataError(f"{path}: not readable as a workbook ({error}). Save it as CSV.") from None
    found = {n: max(map(spec.count_in, s.top().values()), default=-1) for n, s in sheets.items()}
    if len(full := [name for name in found if found[name] == len(spec.required)]) > 1:
        raise DataError(
            f'{path}: the sheets "{full[0]}" and "{full[1]}" both have the columns. '
            "Join them, or hide all but one."
        )
    return _delimited(spec, sheets[max(found, key=found.__getitem__)])


def _check_sheet_sizes(path: Path) -> None:
    with suppress(BadZipFile), ZipFile(path) as archive:  # .xls is no archive, and is small
        parts = archive.infolist()
        check_expansion(path, sum(part.file_size for part in parts), path.stat().st_size)
        for part in parts:
            with archive.open(part) as xml:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', xml.read(4096))
            letters, n_rows = corner.groups() if corner else (b"", b"0")
            n_columns = sum(26**n * (letter - 64) for n, letter in enumerate(letters[::-1]))
            if n_columns * int(n_rows) > MAX_SHEET_CELLS:
                raise DataError(
                    f"{path}: a sheet reaches {(letters + n_rows).decode()}, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}" if abs(value) < EXACT_IN_SHEETS else f"{value:.14E}"
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _json(spec: ColumnSpec, text: bytes) -> pd.DataFrame:
    """A record a line, or one array. Arrow's reader would turn ids into floats and dates."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        is_array, row = re.match(rb"\s*\[", text), 1
        try:
            lines: Any = decode(text.decode()) if is_array else io.BytesIO(text)
            for row, line in enumerate(lines, 1):
                if is_array or line.strip():
                    yield row, {**(line if is_array else decode(line.decode()))}
        except (ValueError, TypeError, RecursionError) as error:
            row = getattr(error, "lineno", row) if is_array else row
            raise DataError(f"{spec.path}, row {row}: not a JSON object. Mend it.") from None

    rest = records()
    top = list(islice(rest, KEYS_WITHIN))
    if not top:
        raise DataError(f"{spec.path}: the file is empty. Export it again.")
    header = list(dict.fromkeys(key for _, record in top for key in record))
    keys = {role: header[place] for role, place in spec.places(header).items()}
    rows = {n: [*map(record.get, keys.values())] for n, record in chain(top, rest)}
    cells = pd.DataFrame(list(rows.values()), list(rows), list(keys), dtype=object)
    is_nested = cells.map(lambda value: type(value) in (dict, list))
    if (nested := is_nested[[role for role in keys if role in spec.names]].any(axis=1)).any():
        raise DataError(
            f"{spec.path}, row {nested.idxmax()}: a value is nested. Flatten the records."
        )
    flat = cells.columns[~is_nested.any()]
    try:
        return cells.assign(**cells[flat].map(_cell_text).astype("string[pyarrow]"))
    except UnicodeError as error:
        raise DataError(f"{spec.path}: a value is no text ({error}). Mend it.") from None


def _parquet(spec: ColumnSpec) -> pd.DataFrame:
    """A file, or a folder of them as Spark writes it."""
    import pyarrow.dataset as ds

    path = spec.path
    path.stat()
    try:
        source = ds.dataset(path, format="parquet", partitioning="hive")
        if not source.files or (path / "_delta_log").exists():  # Delta keeps deleted rows' files
            raise DataError(f"{path} is no plain folder of Parquet files. Give a table's file.")
        header = source.schema.names
        names = {role: header[place] for role, place in spec.places(header).items()}
        for file in source.get_fragments():
            unpacked = sum(group.total_byte_size + group.num_rows for group in file.row_groups)
            check_expansion(path, unpacked, Path(file.path).stat().st_size)
        table = source.to_table(list(dict.fromkeys(names.values())))
        return from_arrow({role: table[name] for role, name in names.items()})
    except pa.ArrowException as error:
        cause = " ".join(str(error).split())
        raise DataError(f"{path}: not readable as Parquet ({cause}). Save it again.") from None


def from_arrow(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    frame = pd.DataFrame({role: _typed_as_text(role, cells) for role, cells in columns.items()})
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _typed_as_text(role: str, column: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        if pa.types.is_string_view(values):  # Polars' categories, which Arrow cannot look up
            column = column.cast(pa.dictionary(column.type.index_type, values := TEXT))
        column = column.cast(values)
    kind = column.type
    if role.startswith(ANY_COLUMN) and not _casts_to_text(column):
        with suppress(pa.ArrowNotImplementedError):  # for Polars' lists of text
            return column.to_numpy()
        return np.fromiter(column.to_pylist(), object)
    if role == "time" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return column.cast(pa.timestamp("us"), safe=False).to_numpy()
    if getattr(kind, "storage_type", kind) == pa.binary(16):
        raw = column.cast(pa.binary(16)).to_pylist()
        column = pa.chunked_array([[each and str(UUID(bytes=each)) for each in raw]], TEXT)
    elif pa.types.is_boolean(kind) and role == "rating":
        column = column.cast(pa.int8())
    elif pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal256(76, 0))
    elif pa.types.is_floating(kind):
        # pandas turns whole-number ids into floats if ever one was missing.
        column = pc.if_else(pc.is_nan(column), None, column)
        with suppress(pa.ArrowInvalid):  # larger floats have lost digits, and show it as 1.2e+17
            if (pc.max(pc.abs(column)).as_py() or 0) <= 2**53:
                column = column.cast(pa.int64())
    return as_text(column.cast(TEXT).fill_null(""))


def _casts_to_text(column: pa.ChunkedArray) -> bool:
    try:
        column.cast(TEXT)
    except pa.ArrowException:  # lists, records and pictures
        return False
    return True
