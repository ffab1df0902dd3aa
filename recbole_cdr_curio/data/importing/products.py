"""Which domains the lines of a product table belong to, and their `.item` files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import listed
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.data import layout
from recbole_cdr_curio.data.importing.cleaning import among
from recbole_cdr_curio.data.importing.sources import Sources
from recbole_cdr_curio.io.atomic import write_atomic
from recbole_cdr_curio.io.tables import loosely
from recbole_cdr_curio.io.tables.products import ProductTable, read_product_table


class ItemFiles:
    """`left_out` has the item and domain of the rows whose domains the import does not keep."""

    def __init__(
        self,
        sources: Sources,
        domains: Mapping[str, pd.DataFrame],
        left_out: pd.DataFrame,
        report: list[str],
    ) -> None:
        columns = {**sources.columns, "text": sources.text}
        columns["vectors"] = [sources.vectors] if sources.vectors else []
        self.table = read_product_table(sources.items, columns, sources.encoding, report.append)
        self.is_shared = sources.shared_items
        self.fields = _field_names([*self.table.cells, *self.table.columns["vectors"]])
        self.places = _placed(self.table, sources, domains, left_out, report)
        if not (sources.text or sources.vectors):
            title = self.table.columns["text"][0]
            report.append(f'  the column "{title}" is their text. Name others with --text')

    @property
    def settings(self) -> dict[str, Any]:
        text, vectors = ([self.fields[n] for n in names] for names in self.table.columns.values())
        keys = {"item_text": text, "item_vectors": "".join(vectors)}
        return {key: value for key, value in keys.items() if value}

    def write(self, path: Path, domain: str) -> None:
        table, own = self.table, self.places[self.places["domain"] == domain]
        if own.empty:
            return
        lines = own["line"].to_numpy()
        frame = table.cells.iloc[lines].rename(columns=self.fields)
        frame["item_id"] = table.lines["item"].iloc[lines]
        types = {"item_id": "token"}
        types |= {self.fields[n]: "token_seq" if n in table.lists else "token" for n in table.cells}
        if table.vector is not None:
            field = self.settings["item_vectors"]
            frame[field], types[field] = layout.vector_cells(table.vector[lines]), "float_seq"
        if self.is_shared and own["by_rows"].any():
            frame[layout.BY_ROWS], types[layout.BY_ROWS] = own["by_rows"].to_numpy(float), "float"
        write_atomic(path, frame, types)


def _placed(
    table: ProductTable,
    sources: Sources,
    domains: Mapping[str, pd.DataFrame],
    left_out: pd.DataFrame,
    report: list[str],
) -> pd.DataFrame:
    """Pairs of a `line` and a `domain`: the one that it names, or else those where it has rows."""
    items = table.lines["item"].reset_index(drop=True)
    said = pd.Series("", items.index)
    if "domain" in table.lines and (len(domains) > 1 or "domain" in sources.columns):
        said = table.lines["domain"].astype(object).map(loosely).set_axis(items.index)
    named = said.map({loosely(name): name for name in domains})
    is_elsewhere = said.isin(set(map(loosely, left_out["domain"].unique())) - {""})

    pairs, n_undescribed = [], 0
    for name, rows in domains.items():
        sold = rows["item"].drop_duplicates()
        has_rows, is_named = among(items, sold), (named == name).to_numpy()
        if len(domains) == 1:
            is_named = is_named | ((said == "") & (has_rows | ~among(items, left_out["item"])))
        by_rows = has_rows & ~is_named & named.isna() & ~is_elsewhere
        if sources.shared_items:  # what one market's line says of a product holds in the others
            by_rows |= has_rows & ~items.duplicated() & ~among(items, items[is_named | by_rows])
        own = pd.DataFrame({"line": items.index, "by_rows": by_rows, "has_rows": has_rows})
        own = own[is_named | by_rows].assign(domain=name)
        if (twice := items[own.index].duplicated()).any():
            raise DataError(
                f"{table.origin}, row {table.lines.index[twice.idxmax()]}: the product "
                f"{items[twice.idxmax()]!r} is repeated. Keep one line for each product"
                f"{' in a domain' * (len(domains) > 1)}."
            )
        pairs.append(own)
        n_undescribed += len(sold) - own["has_rows"].sum()
    places = pd.concat(pairs)

    has_content = table.lines["text"].to_numpy() != ""
    if table.vector is not None:
        has_content |= table.vector.any(axis=1)
    if not has_content[places["line"][places["has_rows"]]].any():
        raise DataError(
            f"{table.origin} describes no product that has rows. It has ids such as {items[0]!r}, "
            f"and the rows have {sold.iloc[0]!r}. Check the id and domain columns."
        )
    is_unplaced = ~items.index.isin(places["line"])
    is_skipped = is_unplaced & (is_elsewhere | ((said == "") & among(items, left_out["item"])))
    strays = np.flatnonzero(is_unplaced & ~is_skipped)
    if len(strays) and not sources.skip_unplaced:
        raise _in_no_domain(table, sources, list(domains), strays)

    report.append(f"{table.origin}: read {len(items):,} products")
    counts = {
        "have no rows, and are kept": len(items) - is_unplaced.sum() - _n_sold(places),
        "of other domains are skipped": is_skipped.sum(),
        "with no rows and no domain are skipped": len(strays),
        "items have rows, but are not in it": n_undescribed,
    }
    report += [f"  {count:,} {what}" for what, count in counts.items() if count]
    return places


def _n_sold(places: pd.DataFrame) -> int:
    return places["line"][places["has_rows"]].nunique()


def _in_no_domain(
    table: ProductTable, sources: Sources, domains: list[str], strays: np.ndarray
) -> DataError:
    line, column = table.lines.iloc[strays[0]], sources.columns.get("domain", ["domain"])[0]
    cause = f'the table has no column "{"domain" if column.isdecimal() else column}"'
    if "domain" in line:
        cause = f"its domain {line['domain']!r} is none of {listed(domains)}"
    others = f" So are {len(strays) - 1:,} more." * (len(strays) > 1)
    return DataError(
        f"{table.origin}, row {line.name}: the product {line['item']!r} is in no domain, since it "
        f"has no rows and {cause}.{others} Name their domains, or leave them out"
        f"{' with --skip-unplaced' * sources.has_flags}."
    )


def _field_names(columns: list[str]) -> dict[str, str]:
    """As near to the header's as an atomic file allows."""
    fields: dict[str, str] = {}
    for column in columns:
        field = re.sub(r'[:"\x00-\x1f]+', "_", column).strip()
        field = f"column_{field}" if field.isdecimal() else field
        while field in (*layout.FIELD_TYPES, *fields.values()):
            field += "_"
        fields[column] = field
    return fields
