"""Parquet tables, whose columns have types of their own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables.columns import Wanted
from recbole_cdr_curio.io.tables.values import as_text


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_parquet(path: Path, wanted: Wanted) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        try:
            source = pq.ParquetFile(file)
            header = source.schema_arrow.names
            names = {role: header[place] for role, place in wanted.places(header).items()}
            table = source.read(list(names.values()))
            columns = {role: convert(role, table[name]) for role, name in names.items()}
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise DataError(f"{path}: not readable as Parquet ({cause}). Save it again.") from None
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(table) + 1))


def convert(role: str, column: pa.ChunkedArray) -> Any:
    if role == "time" and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
        return column.cast(pa.timestamp("us"), safe=False).to_numpy()
    if pa.types.is_boolean(column.type) and role == "rating":
        column = column.cast(pa.int8())
    if pa.types.is_floating(column.type):
        # pandas turns whole-number ids into floats if ever one was missing.
        column = pa.chunked_array([pa.array(column.to_numpy(), from_pandas=True)])
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return as_text(column.cast(pa.large_string()).fill_null(""))
