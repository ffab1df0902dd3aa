"""Lists on disk."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from recbole_cdr_curio.io.output import write_tables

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
SIMILAR_SCHEMA = pa.schema(
    {"item": TEXT, "domain": TEXT, "rank": pa.int64(), "similar": TEXT, "score": pa.float32()}
)


def write_lists(path: Path, tables: Iterable[pd.DataFrame]) -> Counter[str]:
    """Counts the lists: as "model" if any place is personal, and else as "popularity"."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[pd.DataFrame]:
        for table in tables:
            starts = table["rank"] == 1
            by_model = starts.cumsum()[table["basis"] != "popularity"].nunique()
            counts.update(model=by_model, popularity=int(starts.sum()) - by_model)
            yield table

    write_tables(path, counted(), SCHEMA)
    return +counts


def write_similar(path: Path, tables: Iterable[pd.DataFrame]) -> int:
    """Counts the lists."""
    counts = []

    def counted() -> Iterator[pd.DataFrame]:
        for table in tables:
            counts.append(int((table["rank"] == 1).sum()))
            yield table

    write_tables(path, counted(), SIMILAR_SCHEMA)
    return sum(counts)
