"""The files of an import, and how they part into domains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.data.importing.cleaning import among, drop_placeholders
from recbole_cdr_curio.io.tables import MissingColumnError, loosely, read_table
from recbole_cdr_curio.io.text import unpacked_name

OPTIONAL = ("rating", "time")
MAX_VALUES_SHOWN = 10


@dataclass(frozen=True)
class Sources:
    files: Sequence[Path]
    columns: Mapping[str, Sequence[str]]  # by role: one name, or one a file ("" if it has none)
    domains: Sequence[str] = ()
    links: Path | None = None
    time_format: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if len(self.files) > 2 or len(self.domains) > 2:
            raise ConfigError("A data set has one domain or two. Give at most two files or names.")
        for role, names in self.columns.items():
            if len(names) > len(self.files):
                raise ConfigError(f"--{role} is given too often. Give it once, or once a file.")
        if "domain" in self.columns and len(self.files) == 2:
            raise ConfigError("--domain parts one file. With two files, each is a domain.")
        if "domain" not in self.columns and len(self.domains) not in (0, len(self.files)):
            raise ConfigError("--domains needs --domain, or as many files as it has names.")
        if self.time_format and "time" not in self.columns:
            raise ConfigError("--time-format needs --time.")
        if len(set(map(loosely, self._names)) - {""}) < len(self._names):
            raise ConfigError("Each domain needs a name of its own. Give them with --domains A,B.")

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
        return [
            name.strip() for name in self.domains or [unpacked_name(f).stem for f in self.files]
        ]

    def read_domains(self, report: list[str]) -> dict[str, pd.DataFrame]:
        """Each domain's rows, source first."""
        numbers = tqdm(range(len(self.files)), "Reading", unit="file", leave=False, disable=None)
        tables = [self._read(number, report) for number in numbers]
        if "domain" in self.columns:
            tables = self._part(tables[0], report)
        return dict(zip(self._names, tables, strict=True))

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
        file, names = self.files[number], self.columns_of(number)
        try:
            rows = read_table(file, names, (), self.time_format, self.encoding, report.append)
        except MissingColumnError as error:
            raise DataError(
                f"{error} Name the {error.role} column with --{error.role}, or, if there is no "
                "header, number every column from 1."
            ) from None
        if rows.empty:
            raise DataError(f"{file}: no rows below the header. Export it again.")
        if all(map(str.isdecimal, names.values())) and _starts_with_names(rows):
            raise DataError(f"{file}: row {rows.index[0]} looks like a header. Name the columns.")
        for role in OPTIONAL:
            if role in rows and rows[role].isna().all():
                raise DataError(f'{file}: the column "{names[role]}" is empty. Leave out --{role}.')
        report.append(f"{file}: read {len(rows):,} rows")
        return drop_placeholders(rows, report)

    def _part(self, rows: pd.DataFrame, report: list[str]) -> list[pd.DataFrame]:
        values = rows.pop("domain")
        counts = values.value_counts()
        advice = f"Choose with --domains SOURCE,TARGET from {_listed(counts)}."
        if not self.domains:
            raise ConfigError(f"{self.files[0]}: --domain needs the values to keep. {advice}")
        spelt = counts.index.map(loosely)
        wanted = list(map(loosely, self._names))
        for name in self._names:
            if loosely(name) not in spelt:
                raise DataError(f"{self.files[0]}: no row has the domain {name!r}. {advice}")
        dropped = ~spelt.isin(wanted)
        if dropped.any():
            others = counts[dropped]
            report.append(f"  dropped {others.sum():,} of other domains: {_listed(others)}")
        for name in wanted:
            alike = [len(name) > 2 and name in value for value in spelt]
            if len(typos := counts[dropped & alike]):
                report.append(f"  of those, these look like {name!r}: {_listed(typos)}")
        return [rows[values.isin(counts.index[spelt == name])] for name in wanted]


def _listed(counts: pd.Series) -> str:
    shown = [f"{value!r} ({count:,} rows)" for value, count in counts.items()]
    rest = len(shown) - MAX_VALUES_SHOWN
    return ", ".join(shown[:MAX_VALUES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _starts_with_names(rows: pd.DataFrame) -> bool:
    """Whether the first ids have no digit, though the next ones all do."""
    top = rows[["user", "item"]].head(20)
    digits = (top["user"] + top["item"]).str.contains(r"\d")
    return len(top) > 1 and not digits.iloc[0] and digits.iloc[1:].all()
