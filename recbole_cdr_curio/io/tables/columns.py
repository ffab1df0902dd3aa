"""Which of a table's columns the user means."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias
from unicodedata import normalize

from recbole_cdr_curio.core.errors import DataError

MAX_NAMES_SHOWN = 20
ANY_COLUMN = ":"  # before its name, the key of a column that is read for `every_column`
Columns: TypeAlias = Mapping[str, str | tuple[str, ...]]


class MissingColumnError(DataError):
    """The table has no column for `role`."""

    role: str


def loosely(name: str) -> str:
    """A form in which two spellings of one name are equal."""
    return normalize("NFKC", name).strip().casefold()


@dataclass
class ColumnSpec:
    path: Path
    columns: Columns
    optional: Collection[str]
    tell: Callable[[str], None]
    is_id: Callable[[str], bool] | None = None
    every_column: bool = False
    taken: list[str] = field(default_factory=list)  # with it, the columns that serve a role

    def __post_init__(self) -> None:
        self.names = {r: (n,) if isinstance(n, str) else n for r, n in self.columns.items()}
        self.by_number = all(names[0].isdecimal() for names in self.names.values())
        self.required = [role for role in self.names if role not in self.optional]

    def count_in(self, header: Sequence[str]) -> int:
        """How many of the required columns `header` has."""
        return sum(bool(self._matches(role, header)) for role in self.required)

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """Each role's position in `header`. A lone column serves a lone role under any name."""
        if len(self.required) == len(header) == 1 and not self.every_column:
            return {self.required[0]: 0}
        places: dict[str, int] = {}
        for role in self.names:
            if matches := self._matches(role, header):
                name = header[matches[0]] if not self.by_number else self.names[role][0]
                if len(matches) > 1:
                    raise DataError(f'{self.path}: two columns are named "{name}". Rename one.')
                if matches[0] in places.values():
                    raise DataError(
                        f'{self.path}: the column "{name}" is given twice. Use it once.'
                    )
                places[role] = matches[0]
            elif role in self.required:
                raise self._missing(role, header)
        if self.every_column:
            names = [str(n + 1) if self.by_number else c.strip() for n, c in enumerate(header)]
            self.taken = [names[place] for place in places.values()]
            for place, name in enumerate(names):
                if name:
                    places.setdefault(ANY_COLUMN + name, place)
        return places

    def named(self, name: str, header: Sequence[str]) -> str:
        """The column of `header` that `name` means, as it is spelt there."""
        spec = ColumnSpec(self.path, {name: name}, (), self.tell)
        spec.by_number = False
        if not (matches := spec._matches(name, header)):
            raise spec._missing(name, header)
        return header[matches[0]]

    def _matches(self, role: str, header: Sequence[str]) -> list[int]:
        if self.by_number:
            return [int(n) - 1 for n in self.names[role][:1] if 1 <= int(n) <= len(header)]
        for name in self.names[role]:
            for form in (str, loosely):
                if matches := [n for n, cell in enumerate(header) if form(cell) == form(name)]:
                    return matches
        return []

    def _missing(self, role: str, header: Sequence[str]) -> MissingColumnError:
        shown = ", ".join(f'"{" ".join(cell[:40].split())}"' for cell in header[:MAX_NAMES_SHOWN])
        if self.by_number:
            shown = f"{len(header)}, numbered from 1"
        elif "\0" in shown:
            shown = "NULs in its header, as when UTF-16 is read with no --encoding=utf-16-le"
        names = " or ".join(f'"{name}"' for name in dict.fromkeys(self.names[role]))
        error = MissingColumnError(f"{self.path}: no column {names}; it has {shown}.")
        error.role = role
        return error
