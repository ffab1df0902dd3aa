"""The product table: what is known of items beside their rows. It may list some that have none."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Floats, Ints

BETWEEN_NUMBERS = str.maketrans("[](),;", "      ")


@dataclass(frozen=True, eq=False)
class Products:
    """A line for each product in each domain that lists it."""

    domain: Ints  # its index
    raw_id: np.ndarray
    item: Ints  # its number in the catalogue; 0 if it has no row
    title: np.ndarray
    text: np.ndarray
    vector: Floats | None = None  # the user's own; zeros where a product has none

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, index: np.ndarray) -> "Products":
        columns = (getattr(self, each.name) for each in fields(self))
        return Products(*(None if column is None else column[index] for column in columns))  # type: ignore[arg-type]

    @property
    def has_content(self) -> bool:
        return self.vector is not None or any(self.text)

    def content(self, n_items: int) -> tuple[np.ndarray, Floats | None]:
        """The text and the vector of each item."""
        vectors = None if self.vector is None else self.by_item(self.vector, n_items)
        return self.by_item(self.text, n_items), vectors

    def by_item(self, column: np.ndarray, n_items: int) -> np.ndarray:
        """A column in the catalogue's order; empty for the items that the table lacks."""
        empty = "" if column.dtype == object else 0
        spread = np.full((n_items, *column.shape[1:]), empty, dtype=column.dtype)
        spread[self.item[self.item > 0]] = column[self.item > 0]
        return spread

    @staticmethod
    def joined(table: pd.DataFrame, fields: Sequence[str]) -> np.ndarray:
        """The cells of each line, as one text."""
        text = pd.Series("", table.index, dtype=object)
        for field in fields:
            text += " " + table[field].astype(object).fillna("").astype(str)
        return text.str.strip().to_numpy(object)


def read_vectors(cells: pd.Series, origin: str) -> Floats:
    """Cells by raw id: lists of numbers, or such lists as text. An empty one gives zeros."""
    vectors = []
    for product, cell in cells.items():
        if isinstance(cell, str):
            cell = cell.translate(BETWEEN_NUMBERS).split()
        try:
            vector = np.asarray([] if np.ndim(cell) == 0 and pd.isna(cell) else cell, np.float32)
            vectors.append(np.asarray_chkfinite(vector).ravel())
        except (ValueError, TypeError):
            raise DataError(f'{origin}: the vector of "{product}" is not all numbers.') from None
    lengths = pd.Series([len(vector) for vector in vectors], cells.index)
    if (lengths := lengths[lengths > 0].drop_duplicates()).empty:
        raise DataError(f"{origin}: no product has a vector.")
    if len(lengths) > 1:
        (one, n), (other, m) = lengths.iloc[:2].items()
        raise DataError(
            f'{origin}: the vectors differ in length. "{one}" has {n} numbers, and "{other}" {m}.'
        )
    none = np.zeros(lengths.iloc[0], np.float32)
    return np.stack([vector if len(vector) else none for vector in vectors])
