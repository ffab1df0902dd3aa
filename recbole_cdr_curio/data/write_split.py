"""Writes a split out as a pre-split data set, so that others can use the very same rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_curio.core.rows import Flags
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.core.split import PHASES, Split, Use
from recbole_cdr_curio.data.layout import SEEN_ONLY, write_settings, write_table
from recbole_cdr_curio.io.files import replacing_folder

# Beside the rows, these decide which held-out rows count, and what they are ranked against.
KEYS = ("min_rating", "max_user_rows", "sampled_candidates", "max_valid_users", "repeatable")
CROSS_DOMAIN_KEYS = ("evaluate", "drop_twins", "same_items", "seed")


def write_split(split: Split, folder: Path | str) -> None:
    """The data set takes the name of `folder`, which must not exist yet."""
    folder, pre_split = Path(folder), {"benchmark_filename": list(PHASES)}
    with replacing_folder(folder, replace=False) as draft:
        if len(split.domains) == 1:
            stems, blocks = [draft / folder.name], dict[str, Any](pre_split)
        else:
            stems = [draft / domain.key / domain.key for domain in split.domains]
            own = {d: {"dataset": d.key, "name": d.name} | pre_split for d in split.domains}
            blocks = {f"{d.role}_domain": block for d, block in own.items() if d.role}
            blocks = blocks or {"domains": list(own.values())}
        for domain, stem in zip(split.domains, stems, strict=True):
            for part, phase in enumerate(PHASES):
                wanted = domain.holds(split.rows.item) & (split.part == part)
                write_table(Path(f"{stem}.{phase}.inter"), _frame(split, wanted))
        if split.links is not None:
            ends = dict(zip(("source_id", "target_id"), split.raw_users[split.links], strict=True))
            write_table(draft / f"{folder.name}.net", pd.DataFrame(ends))
        write_settings(draft, folder.name, blocks | _rules(split))


def _rules(split: Split) -> dict[str, Any]:
    settings, usual = split.settings, defaults("plugin") | {"repeatable": False}
    block = {"split": "given", "given_as": settings.held_out}
    block |= {key: getattr(settings.cross_domain, key) for key in CROSS_DOMAIN_KEYS}
    unusual = {key: value for key in KEYS if (value := getattr(settings, key)) != usual[key]}
    return {"cross_domain": block} | unusual


def _frame(split: Split, wanted: Flags) -> pd.DataFrame:
    rows, filtered = split.rows[wanted], split.use == Use.FILTERED
    columns = {
        "user_id": split.raw_users[rows.user],
        "item_id": split.catalogue.raw_ids[rows.item],
        "rating": rows.rating,
        "timestamp": rows.time,
        SEEN_ONLY: filtered[wanted].astype(float) if filtered.any() else None,
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})
