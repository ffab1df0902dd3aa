"""How a data set lies on disk: a folder of atomic files, with a YAML of its settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.atomic import write_atomic

DOMAIN_BLOCKS = tuple(f"{role}_domain" for role in ROLES)
SEEN_ONLY = "seen_only"  # a field that is 1 in the rows that a filter removed before the split
# A field of `.item` files that is 1 where only its rows put a shared product in that domain. They
# may be test rows, so such a line does not say that the domain offers it.
BY_ROWS = "placed_by_rows"
FIELD_TYPES = {
    "user_id": "token",
    "item_id": "token",
    "source_id": "token",
    "target_id": "token",
    "rating": "float",
    "timestamp": "float",
    SEEN_ONLY: "float",
    BY_ROWS: "float",
}
MAX_NAME_LENGTH = 50  # at four bytes a letter, a file's name stays within 255


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as 1e5, which RecBole's loader would take for a number."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d]"), None)


def safe_name(domain: str) -> str:
    """A name for the domain's folder."""
    return re.sub(r"[^\w-]+", "_", domain)[:MAX_NAME_LENGTH]


def folder_names(domains: Sequence[str]) -> list[str]:
    safe = list(map(safe_name, domains))
    if len(set(map(str.casefold, safe))) < len(safe):
        return [f"{name}_{number}" for number, name in enumerate(safe, 1)]
    return safe


def vector_cells(vectors: np.ndarray) -> np.ndarray:
    """For a float_seq field. Zeros stand for no vector, and give an empty cell."""
    numbers = pa.array(vectors.ravel()).cast(pa.large_string())
    lists = pa.LargeListArray.from_arrays(np.arange(len(vectors) + 1) * vectors.shape[1], numbers)
    cells = pc.binary_join(lists, pa.scalar(" ", pa.large_string()))
    return np.where(vectors.any(axis=1), cells.to_numpy(zero_copy_only=False), "")


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write columns that bear RecBole's standard field names."""
    path.parent.mkdir(exist_ok=True)
    write_atomic(path, frame, {field: FIELD_TYPES[field] for field in frame.columns})


def settings_text(settings: Mapping[str, Any], flow_style: bool | None = None) -> str:
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True}
    return yaml.dump(dict(settings), Dumper=_Dumper, default_flow_style=flow_style, **options)


def write_settings(folder: Path, name: str, settings: Mapping[str, Any]) -> None:
    (folder / f"{name}.yaml").write_text(settings_text(settings), encoding="utf-8")


def is_on_disk(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def check_replaceable(folder: Path, inputs: Iterable[Path]) -> None:
    """Replacing deletes the folder, so it must be a data set, and not hold what is being read."""
    if not is_on_disk(folder):
        return
    if not any((folder / f"{folder.name}.{kind}").exists() for kind in ("yaml", "inter")):
        raise DataError(f"{folder} holds files, but no data set. Choose another name or data_path.")
    for path in inputs:
        if path.resolve().is_relative_to(folder.resolve()):
            raise DataError(f"{path} would be deleted with {folder}. Move it out first.")
