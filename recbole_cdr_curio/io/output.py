"""Tables on disk, in the format of the file's extension, whole or not at all."""

import csv
import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.files import replacing_file

# Text that has such apostrophes of its own gets one more, so that the guard can be undone.
FORMULA = r"^('* *[=+\-@\t\r])"
Writer = Callable[[Path, Iterable[pd.DataFrame], pa.Schema | None], None]


def write_tables(
    path: Path, frames: Iterable[pd.DataFrame], schema: pa.Schema | None = None
) -> None:
    """Write frames with the same columns as one table, holding one frame at a time.

    `schema` gives Parquet's types in place of the first frame's, and the header if no frame comes.
    """
    write = writer_for(path)
    with replacing_output(path) as draft:
        rest = iter(frames)
        empty = (schema or pa.schema([])).empty_table().to_pandas()
        write(draft, chain([next(rest, empty)], rest), schema)


def writer_for(path: Path) -> Writer:
    """Call this before long work, to refuse a path that `write_tables` would refuse."""
    for extension, write in WRITERS.items():
        if path.name.lower().endswith(extension):
            return write
    raise DataError(f"{path}: the extension names no format. Use one of {', '.join(WRITERS)}.")


@contextmanager
def replacing_output(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is not a plain file. Give --out a file's name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing_file(path.resolve()) as draft:
        yield draft


def _write_text(
    separator: str, packed: bool, path: Path, frames: Iterable[pd.DataFrame], _: pa.Schema | None
) -> None:
    with gzip.open(path, "wb", compresslevel=6) if packed else path.open("wb") as file:
        for number, frame in enumerate(frames):
            file.write(delimited_text(frame, number == 0, separator).encode())


def delimited_text(frame: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    names = list(_guarded(frame.columns.to_series())) if header else False
    to_csv = partial(frame.apply(_guarded).to_csv, sep=separator, lineterminator="\n")
    text = to_csv(header=names, index=False)
    if "\r" in text:  # which ends a row, yet is not quoted before Python 3.13
        text = to_csv(header=names, index=False, quoting=csv.QUOTE_NONNUMERIC)
    return text


def _guarded(cells: pd.Series) -> pd.Series:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if cells.dtype.kind != "O":
        return cells
    cells = cells.astype(object)
    text = pa.array(cells.astype("string[pyarrow]"))
    risky = pc.match_substring_regex(text, FORMULA).fill_null(False)
    if not pc.any(risky).as_py():
        return cells
    return cells.mask(risky.to_pylist(), cells.map(lambda c: f"'{c}" if isinstance(c, str) else c))


def _write_parquet(path: Path, frames: Iterable[pd.DataFrame], schema: pa.Schema | None) -> None:
    import pyarrow.parquet as pq

    rest = iter(frames)
    first = pa.Table.from_pandas(next(rest), schema, preserve_index=False)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in rest:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))


def _write_workbook(path: Path, frames: Iterable[pd.DataFrame], _: pa.Schema | None) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "nan_inf_to_errors": True}
    with path.open("wb") as file, Workbook(file, options) as book:
        sheet, n_rows = book.add_worksheet(), 0
        sheet.add_write_handler(str, type(sheet).write_string)  # never a formula, link or number
        for frame in frames:
            rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            for row in rows if n_rows else [list(frame.columns), *rows]:
                if sheet.write_row(n_rows, 0, row):
                    raise DataError(
                        f"A sheet holds {sheet.xls_rowmax:,} rows and {sheet.xls_strmax:,} "
                        "characters a cell, and this table has more. Write .csv or .parquet."
                    )
                n_rows += 1


WRITERS: dict[str, Writer] = {
    ".csv": partial(_write_text, ",", False),
    ".tsv": partial(_write_text, "\t", False),
    ".csv.gz": partial(_write_text, ",", True),
    ".tsv.gz": partial(_write_text, "\t", True),
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".xlsx": _write_workbook,
}
