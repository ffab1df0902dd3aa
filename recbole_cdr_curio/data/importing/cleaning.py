"""What an import does to rows, and what it tells the user about them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.catalogue import MAX_SIDE_BY_SIDE, listed
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Rows

YEAR_1973 = 1e8  # smaller times are counters or spreadsheet serials
MIN_PEERS = 3  # other ids, to judge a number of rows by
TINY_SHARE = 0.05  # of the rows; the smallest domains, up to this in all, decide nothing
MAX_VALUES_SHOWN = 10
NO_ONE = (
    r"(?i)^\s*(?:0|0\.0|-1|-|\\N|null|none|nan|#?n/?a|<na>"
    r"|undefined|unknown|guest|anonymous|\(not set\))\s*$"
)


def among(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """`Series.isin`, which is very slow for many Arrow strings."""
    return np.asarray(pc.is_in(pa.array(ids), pa.array(known)))


def without_tiny(domains: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    sizes = pd.Series({name: len(rows) for name, rows in domains.items()}).sort_values()
    is_tiny = sizes.cumsum() <= TINY_SHARE * sizes.sum()
    return {name: rows for name, rows in domains.items() if not is_tiny[name]}


def with_counts(counts: pd.Series) -> str:
    shown = [f"{value!r} ({count:,} rows)" for value, count in counts.items()]
    rest = len(shown) - MAX_VALUES_SHOWN
    return ", ".join(shown[:MAX_VALUES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def drop_placeholders(rows: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    """A word such as NULL is an id like any other, unless it has far more rows than any other."""
    for role in ("user", "item"):
        if not rows[role].str.contains(NO_ONE).any():  # quicker than counting
            continue
        counts = rows[role].value_counts()
        is_word = counts.index.str.contains(NO_ONE).to_numpy(bool)
        words, others = counts[is_word], counts[~is_word]
        for word, count in words.items() if len(others) else ():
            # Where ids count up from 0, that may well be the busiest.
            is_first = word in ("0", "0.0") and word.replace("0", "1", 1) in others
            found = f"{count:,} rows whose {role} is {word!r}"
            if count > (5 if is_first else 2) * others.max() and len(others) >= MIN_PEERS:
                if 2 * count > len(rows):
                    raise DataError(f"Most rows name no {role}: there are {found}. Delete them.")
                rows = rows[rows[role] != word]
                report.append(f"  skipped {found}. If that is one {role}, give it another id")
            elif count > others.max() or not is_first:
                report.append(f"  kept {found}. If that means no {role}, empty those cells")
    return rows


def check_spellings(tables: list[pd.DataFrame], report: list[str]) -> None:
    """12 beside 12.0 shows that some of the ids have been through floating point."""
    columns = [("user", pd.concat([rows["user"] for rows in tables]))]
    for role, column in [*columns, *(("item", rows["item"]) for rows in tables)]:
        floats = column[column.str.endswith(".0")].drop_duplicates()
        floats = floats[floats.str.fullmatch(r"\d+\.0")]
        if len(floats) and len(twice := floats[among(floats.str[:-2], column)]):
            found = f"{len(twice):,} {role} ids are written in two ways, such as "
            found += f"{twice.iloc[0][:-2]!r} and {twice.iloc[0]!r}"
            cure = "Export the column as text, or delete the .0"
            if len(twice) > 1:
                raise DataError(f"{found}, and would count twice. {cure}.")
            report.append(f"{found}, and count as two. If they are one: {cure.lower()}")


@dataclass(frozen=True, eq=False)
class Merged:
    rows: pd.DataFrame
    n_dropped: int
    ids: dict[str, pd.Series]  # the distinct users and items


def merge_repeats(rows: pd.DataFrame, keep_purchases: bool) -> Merged:
    """Of a user's rows for one item, keep the latest; of equal times, the last in the file.

    With `keep_purchases`, rows at different times all stay.
    """
    (user, users), (item, items) = (pd.factorize(rows[role]) for role in ("user", "item"))
    numbered = Rows(user, item, time=rows["time"].to_numpy() if "time" in rows else None)
    kept = rows[numbered.one_of_each_pair("last", per_time=keep_purchases)]
    return Merged(kept, len(rows) - len(kept), {"user": pd.Series(users), "item": pd.Series(items)})


def describe(domains: Mapping[str, Merged], keep_purchases: bool) -> list[str]:
    if len(domains) <= MAX_SIDE_BY_SIDE:
        each = (_describe(name, [part], keep_purchases) for name, part in domains.items())
        return [line for lines in each for line in lines]
    sizes = pd.Series({name: len(part.rows) for name, part in domains.items()})
    sizes = sizes.sort_values(ascending=False, kind="stable")
    return [
        *_describe(f"{len(domains)} domains", list(domains.values()), keep_purchases),
        f"  the largest: {with_counts(sizes.head(3))}",
        f"  the smallest: {with_counts(sizes[3:].tail(3))}",
    ]


def _describe(title: str, parts: list[Merged], keep_purchases: bool) -> list[str]:
    rows = pd.concat([part.rows for part in parts], copy=False)
    ids = {role: pd.concat([part.ids[role] for part in parts]) for role in ("user", "item")}
    ids["user"] = ids["user"].drop_duplicates()
    notes = []
    if merged := sum(part.n_dropped for part in parts):
        kept = "the latest" if "time" in rows and not keep_purchases else "the last in the file"
        what = "a user, an item and a time" if keep_purchases else "a user and an item"
        notes.append(f"dropped {merged:,} rows that repeat {what}, keeping {kept}")
    if "rating" in rows and rows["rating"].notna().any():
        notes.append(f"ratings from {rows['rating'].min():g} to {rows['rating'].max():g}")
    if "time" in rows and rows["time"].notna().any():
        notes.append(_time_span(rows["time"]))
    for role in ("rating", "time"):
        if role in rows and (missing := rows[role].isna().sum()):
            notes.append(f"{missing:,} rows have no {role}")
    for role, distinct in ids.items():
        if len(spaced := distinct[distinct != distinct.str.strip()]):
            notes.append(
                f"{len(spaced):,} {role} ids keep spaces around them, such as {spaced.iloc[0]!r}"
            )
    counts = f"{len(rows):,} rows, {len(ids['user']):,} users, {len(ids['item']):,} items"
    return [f"{title}: {counts}", *(f"  {note}" for note in notes)]


def check_shared(domains: Mapping[str, Merged], same_items: bool) -> list[str]:
    """Refuse domains that nothing joins, or with no clock in common, and report what they share."""
    distinct = {role: [part.ids[role] for part in domains.values()] for role in ("user", "item")}
    users, items = ((pd.concat(ids).value_counts() > 1).sum() for ids in distinct.values())
    if not (items if same_items else users):
        role = "item" if same_items else "user"
        samples = " and ".join(
            f"{domain} has {len(ids):,} ({', '.join(map(repr, ids.head(3)))})"
            for domain, ids in zip(domains, distinct[role][:2], strict=False)
        )
        cure = " If they share products, add --shared-items." * bool(items)
        raise DataError(
            f"The domains have no {role} in common: {samples}. Check that the user and item "
            f"columns are not swapped, and that all write ids the same way.{cure}"
        )
    large = without_tiny({name: part.rows for name, part in domains.items()})
    latest = pd.Series({n: rows["time"].max() for n, rows in large.items() if "time" in rows})
    if latest.min() < YEAR_1973 <= latest.max():
        raise DataError(
            f"Of {listed([latest.idxmax(), latest.idxmin()])}, one has dates and the other small "
            "numbers for times, so their rows cannot be ordered. Write both as in 2024-01-31, or "
            "leave out --time."
        )
    where = "both domains" if len(domains) == 2 else "several domains"
    report = [f"{users:,} users are in {where}"]
    if same_items:
        report.append(f"{items:,} products are in {where}")
    elif items:
        report.append(
            f"{items:,} item ids occur in {where}; each domain keeps its own items. "
            "If equal ids are one product, add --shared-items"
        )
    return report


def _time_span(times: pd.Series) -> str:
    if times.max() < YEAR_1973:
        return f"times from {times.min():g} to {times.max():g} are no dates, and give only an order"
    first, last = (
        np.datetime64(int(time), "s").astype("M8[D]") for time in times.agg(["min", "max"])
    )
    return f"times from {first} to {last}"
