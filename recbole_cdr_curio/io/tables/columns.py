"""Which of a table's columns the user means."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from recbole_cdr_curio.core.errors import DataError

MAX_NAMES_SHOWN = 20


class MissingColumnError(DataError):
    """The table has no column for `role`."""

    role: str


def loosely(name: str) -> str:
    """A form in which two spellings of one name are equal."""
    return normalize("NFKC", name).strip().casefold()


@dataclass(frozen=True)
class Wanted:
    path: Path
    names: Mapping[str, str]  # by role
    optional: Collection[str]

    @property
    def by_number(self) -> bool:
        return all(name.isdecimal() for name in self.names.values())

    def count_in(self, header: Sequence[str]) -> int:
        """How many of the required columns `header` has."""
        required = self.names.keys() - set(self.optional)
        return sum(bool(self._matches(self.names[role], header)) for role in required)

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """Each role's position in `header`."""
        places: dict[str, int] = {}
        for role, name in self.names.items():
            matches = self._matches(name, header)
            if len(matches) > 1:
                raise DataError(f'{self.path}: two columns are named "{name}". Rename one.')
            if matches and matches[0] in places.values():
                raise DataError(f'{self.path}: the column "{name}" is given twice. Use it once.')
            if matches:
                places[role] = matches[0]
            elif role not in self.optional:
                raise self._missing(role, header)
        return places

    def _matches(self, name: str, header: Sequence[str]) -> list[int]:
        if self.by_number:
            return [int(name) - 1] if 1 <= int(name) <= len(header) else []
        exact = [n for n, cell in enumerate(header) if cell == name]
        return exact or [n for n, cell in enumerate(header) if loosely(cell) == loosely(name)]

    def _missing(self, role: str, header: Sequence[str]) -> MissingColumnError:
        shown = ", ".join(f'"{" ".join(cell.split())[:40]}"' for cell in header[:MAX_NAMES_SHOWN])
        if self.by_number:
            shown = f"{len(header)}, numbered from 1"
        error = MissingColumnError(f'{self.path}: no column "{self.names[role]}"; it has {shown}.')
        error.role = role
        return error
