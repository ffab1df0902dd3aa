"""The tables that come with a request. Their columns go by the names of the import, or by ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recbole_cdr_curio.io.tables import read_frame, read_table
from recbole_cdr_curio.io.tables.products import ProductTable, read_product_table
from recbole_cdr_curio.serving.ids import Ids

OPTIONAL = ("rating", "time", "domain")
Table: TypeAlias = pd.DataFrame | str | Path


@dataclass
class Reader:
    import_columns: Mapping[str, Sequence[str]]
    ids: Ids
    encoding: str | None = None

    def history(self, table: Table, time_format: str | None) -> tuple[pd.DataFrame, str]:
        """Its rows, and what messages call it."""
        columns = self._names("user", "item", *OPTIONAL)
        if not isinstance(table, str | Path):
            return read_frame(table, "The history", columns, OPTIONAL, time_format), "The history"
        return read_table(Path(table), columns, OPTIONAL, time_format, self.encoding), str(table)

    def products(self, table: Table) -> ProductTable:
        return read_product_table(table, self.import_columns, self.encoding)

    def column(self, path: Path | None, kind: str) -> Any:
        """A file's user or item ids."""
        if path is None:
            return None
        is_id = self.ids.is_user if kind == "user" else self.ids.is_item
        return read_table(path, self._names(kind), encoding=self.encoding, is_id=is_id)[kind]

    def _names(self, *roles: str) -> dict[str, tuple[str, ...]]:
        return {role: (*self.import_columns.get(role, ()), role) for role in roles}
