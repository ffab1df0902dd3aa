"""A user's table of products: ids, text, vectors, and whatever else it says of them."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.products import Products, read_vectors
from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.io.tables import Table, frame_cells, is_file, typed
from recbole_cdr_curio.io.tables.columns import ANY_COLUMN, ColumnSpec, loosely
from recbole_cdr_curio.io.tables.formats import read_cells

log = logging.getLogger(__name__)

TITLE = r"(?:(?:product|item)[ _]?)?(?:title|name)"
NO_BREAK = "\xa0"  # a space to a reader of text, yet it leaves "Hair Care" one token of a list


@dataclass(frozen=True)
class ProductTable:
    origin: str  # what messages call it
    lines: pd.DataFrame  # by row number: `item`, `domain` if it has that column, and `text`
    vector: Floats | None  # one a line; zeros where it has none
    cells: pd.DataFrame  # its other columns, text ones included, each cell as one line of text
    lists: list[str]  # those of them whose cells hold several values, with spaces between
    columns: dict[str, list[str]]  # the "text" and "vectors" columns, as its header spells them


def read_product_table(
    table: Table,
    columns: Mapping[str, Sequence[str]],
    encoding: str | None = None,
    tell: Callable[[str], None] = log.warning,
) -> ProductTable:
    """`columns` is like a data set's `import_columns`.

    Under "item" and "domain" it has names to try before those words, and under "text" and
    "vectors" columns that must be there. With neither, the title is the text. Where these are
    numbers, the table has no header, and its first column is the id.
    """
    path = Path(table if is_file(table) else "The product table")
    wanted = {role: list(columns.get(role, ())) for role in ("text", "vectors")}
    ids = {
        role: (*(name for name in columns.get(role, ()) if not name.isdecimal()), role)
        for role in ("item", "domain")
    }
    if (content := "".join(wanted["text"] + wanted["vectors"])).isdecimal():
        ids = {"item": ("1",)}
    spec = ColumnSpec(path, ids, ["domain"], tell, every_column=True)
    cells = read_cells(spec, encoding) if is_file(table) else frame_cells(table, spec)
    lines = typed(cells[cells.columns.intersection(list(ids))].copy(), path, None, tell)
    if lines.empty:
        raise DataError(f"{path}: no products below the header. Export it again.")
    cells = cells.loc[lines.index].drop(columns=lines.columns)
    header = list(cells := cells.rename(columns=lambda key: key.removeprefix(ANY_COLUMN)))

    found = {
        role: list(dict.fromkeys(spec.named(name, header) for name in names))
        for role, names in wanted.items()
    }
    if not content:
        found["text"] = [name for name in header if re.fullmatch(TITLE, loosely(name))][:1]
        if not found["text"]:
            raise DataError(
                f'{path} has no text: none of its columns is called "title" or "name". '
                "Name the columns that describe a product as its text, or give vectors."
            )
    vector = None
    for name in found["vectors"]:
        vector = read_vectors(cells.pop(name).set_axis(lines["item"]), str(path))
    plain, lists = _as_text(cells, found["text"], spec.taken)
    for name in set(found["text"]) - set(plain):
        raise DataError(f'{path}: the column "{name}" holds no text. Name another.')
    lines["text"] = Products.joined(plain, found["text"])
    if vector is None and not lines["text"].any():
        raise DataError(f"{path} has no text: every cell of {', '.join(found['text'])} is empty.")
    return ProductTable(str(path), lines, vector, plain, lists, found)


def _as_text(
    cells: pd.DataFrame, text: Sequence[str], ids: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Of the columns that are not `text`, ids, empty ones and lists of fractions are left out."""
    plain, lists = pd.DataFrame(index=cells.index), []
    for name, column in cells.items():
        if name in ids and name not in text:
            continue
        if column.dtype == "string":
            column = column.fillna("").str.replace(r"[\s\x00]+", " ", regex=True).str.strip()
            if not re.search("(?i)title|name", name) and column.str.contains(r"\|").any():
                column = column.astype(object).str.split("|")
        if column.dtype != "string":
            lists.append(name)
            column = column.map(lambda cell: " ".join(filter(None, _tokens(cell))))
        if name in text or (column != "").any():
            plain[name] = column.astype("string[pyarrow]")
    return plain, lists


def _tokens(cell: Any) -> Iterator[str]:
    if isinstance(cell, list | tuple | np.ndarray):
        if not (isinstance(cell, np.ndarray) and cell.dtype.kind == "f"):
            for value in cell:
                yield from _tokens(value)
    elif isinstance(cell, str | int | np.integer):
        yield NO_BREAK.join(str(cell).replace("\0", " ").split())
