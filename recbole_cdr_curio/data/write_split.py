"""Writes a split out as a pre-split data set, so that others can use the very same rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.data.layout import write_settings, write_table
from recbole_cdr_curio.data.split import PHASES, Split
from recbole_cdr_curio.io.files import replacing_folder


def write_split(split: Split, folder: Path | str) -> None:
    """The data set takes the name of `folder`, which must not exist yet."""
    folder = Path(folder)
    parts = [Rows.concat([split.withheld, split.train]), split.valid, split.test]
    pre_split = {"benchmark_filename": list(PHASES)}
    with replacing_folder(folder, replace=False) as draft:
        if len(split.domains) == 1:
            settings: dict[str, Any] = pre_split | {"cross_domain": {"split": "given"}}
            stems = [draft / folder.name]
        else:
            settings = {
                f"{d.role}_domain": {"dataset": d.role, "name": d.name} | pre_split
                for d in split.domains
            }
            both = len(split.test.within(split.domains[0])) > 0
            settings["cross_domain"] = {"split": "given", "evaluate": "both" if both else "target"}
            stems = [draft / domain.role / domain.role for domain in split.domains]
        for domain, stem in zip(split.domains, stems, strict=True):
            for phase, rows in zip(PHASES, parts, strict=True):
                write_table(Path(f"{stem}.{phase}.inter"), _frame(split, rows.within(domain)))
        if split.links is not None:
            ends = dict(zip(("source_id", "target_id"), split.raw_users[split.links], strict=True))
            write_table(draft / f"{folder.name}.net", pd.DataFrame(ends))
        write_settings(draft, folder.name, settings)


def _frame(split: Split, rows: Rows) -> pd.DataFrame:
    columns = {
        "user_id": split.raw_users[rows.user],
        "item_id": split.raw_items[rows.item],
        "rating": rows.rating,
        "timestamp": rows.time,
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})
