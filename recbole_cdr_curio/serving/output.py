"""Lists on disk: CSV that is safe to open in a spreadsheet, or Parquet with exact ids."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.files import replacing_file
from recbole_cdr_curio.io.tables.parquet import is_parquet

TEXT = pa.string()
SCHEMA = pa.schema(
    {
        "user": TEXT,
        "domain": TEXT,
        "rank": pa.int64(),
        "item": TEXT,
        "score": pa.float32(),
        "basis": TEXT,
    }
)
# An id that has such apostrophes of its own gets one more, so that the guard can be undone.
FORMULA = r"^('* *[=+\-@\t\r])"


@contextmanager
def replacing_output(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is not a plain file. Give --out a file's name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing_file(path.resolve()) as draft:
        yield draft


def write_lists(path: Path, tables: Iterable[pd.DataFrame]) -> Counter[str]:
    """Returns the number of lists of each basis."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[pd.DataFrame]:
        for table in tables:
            counts.update(table["basis"][table["rank"] == 1])
            yield table

    with replacing_output(path) as draft:
        (_write_parquet if is_parquet(path) else _write_csv)(draft, counted())
    return counts


def _write_parquet(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, SCHEMA) as writer:
        for table in tables:
            writer.write_table(pa.Table.from_pandas(table, SCHEMA, preserve_index=False))


def _write_csv(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(tables):
            guarded = {
                name: pc.replace_substring_regex(pa.array(table[name], TEXT), FORMULA, r"'\1")
                for name in ("user", "domain", "item")
            }
            table.assign(**guarded).to_csv(file, header=number == 0, index=False)
