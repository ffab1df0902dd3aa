"""The files of an import, and how they part into domains."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import MAX_DOMAINS
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.data.importing.cleaning import among, drop_placeholders, with_counts
from recbole_cdr_curio.io.tables import (
    MissingColumnError,
    Table,
    is_file,
    loosely,
    read_frame,
    read_table,
)
from recbole_cdr_curio.io.text import unpacked_name

OPTIONAL = ("rating", "time")
LIMIT = f"A data set has at most {MAX_DOMAINS} domains"


@dataclass(frozen=True, eq=False)
class Sources:
    files: Sequence[Table]
    columns: Mapping[str, Sequence[str]]  # by role: one name, or one a file ("" if it has none)
    domains: Sequence[str] = ()
    links: Path | None = None
    time_format: str | None = None
    encoding: str | None = None
    items: Table | None = None  # the product table
    text: Sequence[str] = ()
    vectors: str | None = None
    shared_items: bool = False
    skip_unplaced: bool = False  # products with no rows and no domain

    def __post_init__(self) -> None:
        if len(self._names) > MAX_DOMAINS:
            raise ConfigError(f"{LIMIT}, and {len(self._names):,} are given. Join some.")
        if self.items is None and (self.text or self.vectors):
            raise ConfigError(f"Text and vectors are columns of {self._flag('items')}. Give it.")
        for names in map(self.columns_of, range(len(self.files))):
            for role in ("user", "item"):
                if loosely(names.get("domain", "")) == loosely(names[role]) != "":
                    raise ConfigError(
                        f'"{names[role]}" holds {role} ids, so it cannot be {self._flag("domain")}'
                        f" too. {LIMIT}; name a column of departments or markets."
                    )
        for role, given in self.columns.items():
            if len(given) > len(self.files):
                raise ConfigError(f"--{role} is given too often. Give it once, or once a file.")
        if "domain" not in self.columns and len(self.domains) not in (0, len(self.files)):
            raise ConfigError("--domains needs --domain, or as many files as it has names.")
        if self.time_format and "time" not in self.columns:
            raise ConfigError("--time-format needs --time.")
        if len(set(map(loosely, self._names)) - {""}) < len(self._names):
            raise ConfigError("Each domain needs a name of its own. Give them with --domains A,B.")

    @property
    def paths(self) -> list[Path]:
        tables: list[Table] = [*self.files, self.links, self.items]
        return [Path(table) for table in tables if is_file(table)]

    @property
    def has_flags(self) -> bool:
        """Whether messages may speak of the command line."""
        return all(map(is_file, self.files))

    def _flag(self, name: str) -> str:
        return f"--{name}" if self.has_flags else f"{name}="

    def _origin(self, number: int) -> str:
        if is_file(self.files[number]):
            return str(self.files[number])
        return f"Table {number + 1}" if len(self.files) > 1 else "The table"

    @property
    def named_columns(self) -> dict[str, list[str]]:
        """By role, the names that the files give their columns."""
        files = [self.columns_of(number) for number in range(len(self.files))]
        named = [names for names in files if not all(map(str.isdecimal, names.values()))]
        found = {role: [names[role] for names in named if role in names] for role in self.columns}
        return {role: list(dict.fromkeys(names)) for role, names in found.items() if names}

    def columns_of(self, number: int) -> dict[str, str]:
        names = {role: given[number % len(given)] for role, given in self.columns.items()}
        return {role: name for role, name in names.items() if name or role not in OPTIONAL}

    @property
    def _names(self) -> list[str]:
        """None where each value of a column is a domain."""
        if self.domains or "domain" in self.columns:
            return [name.strip() for name in self.domains]
        origins = map(self._origin, range(len(self.files)))
        return [unpacked_name(Path(origin)).stem.strip() for origin in origins]

    def read_domains(self, report: list[str]) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
        """Each domain's rows, source first; and the item and domain of the rows in none."""
        quiet = None if self.has_flags else True
        numbers = tqdm(range(len(self.files)), "Reading", unit="file", leave=False, disable=quiet)
        tables = [self._read(number, report) for number in numbers]
        if "domain" in self.columns:
            return self._part(pd.concat(tables, ignore_index=True, copy=False), report)
        none = tables[0][["item"]][:0].assign(domain="")
        return dict(zip(self._names, tables, strict=True)), none

    def read_links(
        self, domains: Mapping[str, pd.DataFrame], report: list[str]
    ) -> pd.DataFrame | None:
        """The distinct links between two different users of `domains`."""
        if self.links is None:
            return None
        links = read_table(
            self.links, {"user": "1", "friend": "2"}, encoding=self.encoding, tell=report.append
        )
        users = pd.concat([rows["user"] for rows in domains.values()]).drop_duplicates()
        known = pd.DataFrame({role: among(ids, users) for role, ids in links.items()})
        if len(links) and not known.iloc[0].any():  # a header
            links, known = links[1:], known[1:]
        kept = links[
            known.all(axis=1).to_numpy() & (links["user"] != links["friend"])
        ].drop_duplicates()
        if kept.empty:
            raise DataError(
                f"{self.links}: no row links two users of the data, such as {users.iloc[0]!r}. "
                "Its first two columns must be a user and a friend."
            )
        report.append(
            f"{self.links}: read {len(links):,} links, dropped {len(links) - len(kept):,} "
            "(an unknown user, a link to oneself or a repeat)"
        )
        return kept.set_axis(["source_id", "target_id"], axis=1)

    def _read(self, number: int, report: list[str]) -> pd.DataFrame:
        table, file, names = self.files[number], self._origin(number), self.columns_of(number)
        try:
            if is_file(table):
                options = (self.time_format, self.encoding, report.append)
                rows = read_table(Path(table), names, (), *options)
            else:
                rows = read_frame(table, file, names, (), self.time_format, report.append)
        except MissingColumnError as error:
            bare = ", or, if there is no header, number every column from 1" * is_file(table)
            raise DataError(
                f"{error} Name the {error.role} column with {self._flag(error.role)}{bare}."
            ) from None
        if rows.empty:
            raise DataError(f"{file}: no rows below the header. Export it again.")
        if all(map(str.isdecimal, names.values())) and _starts_with_names(rows):
            raise DataError(f"{file}: row {rows.index[0]} looks like a header. Name the columns.")
        for role in OPTIONAL:
            if role in rows and rows[role].isna().all():
                raise DataError(
                    f'{file}: the column "{names[role]}" is empty. Leave out {self._flag(role)}.'
                )
        report.append(f"{file}: read {len(rows):,} rows")
        return drop_placeholders(rows, report)

    def _part(
        self, rows: pd.DataFrame, report: list[str]
    ) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
        codes, values = pd.factorize(rows["domain"])
        counts = pd.Series(np.bincount(codes), values.astype(object))
        counts = counts.sort_values(ascending=False, kind="stable")
        spelt, names = counts.index.map(loosely), self._names
        if not names:  # each under its commonest spelling
            names = list(counts.index[~spelt.duplicated() & (spelt != "")])
            self._check_values(names, counts)
            names.sort(key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), loosely(name)))
        wanted = pd.Index(map(loosely, names))
        for name in names:
            if loosely(name) not in spelt:
                raise DataError(
                    f"{self._origin(0)}: no row has the domain {name!r}. "
                    f"Choose with --domains A,B from {with_counts(counts)}."
                )
        if (dropped := ~spelt.isin(wanted)).any():
            others = counts[dropped]
            what = f"of other domains: {with_counts(others)}" if self.domains else "with no domain"
            report.append(f"  dropped {others.sum():,} {what}")
            for name in wanted:
                alike = [len(name) > 2 and name in value for value in spelt]
                if len(typos := counts[dropped & alike]):
                    report.append(f"  of those, these look like {name!r}: {with_counts(typos)}")
        domain = wanted.get_indexer(values.map(loosely))[codes]
        parts = dict(iter(rows.drop(columns="domain").groupby(domain)))
        left_out = rows.loc[domain < 0, ["item", "domain"]]
        return {name: parts[index] for index, name in enumerate(names)}, left_out

    def _check_values(self, names: list[str], counts: pd.Series) -> None:
        column = f'{self._origin(0)}: the column "{self.columns["domain"][0]}"'
        if len(names) > MAX_DOMAINS:
            raise DataError(
                f"{column} has {len(names):,} values, such as {names[0][:40]!r}, as if it held "
                f"ids. {LIMIT}. Give {self._flag('domain')} a column of departments or markets."
            )
        if 2 * counts.get("", 0) > counts.sum():
            raise DataError(f"{column} is empty in most rows. Fill it, or name another.")


def _starts_with_names(rows: pd.DataFrame) -> bool:
    """Whether the first ids have no digit, though the next ones all do."""
    top = rows[["user", "item"]].head(20)
    digits = (top["user"] + top["item"]).str.contains(r"\d")
    return len(top) > 1 and not digits.iloc[0] and digits.iloc[1:].all()
