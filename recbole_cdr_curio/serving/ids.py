"""Raw ids, as users bring them, to the numbers that models use."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.split import Split

log = logging.getLogger(__name__)

UNKNOWN = 0  # RecBole's padding, which has no rows
RawIds = Iterable[str | int] | str | int


class Ids:
    def __init__(self, split: Split) -> None:
        # A feature file can name users who have no row. The model knows nothing of them.
        self.everyone = np.flatnonzero(np.bincount(split.rows.user))
        self._users = _index(split.raw_users, self.everyone)
        self._items = {
            d: _index(split.catalogue.raw_ids, np.arange(d.start, d.stop)) for d in split.domains
        }

    def users(self, names: np.ndarray) -> Ints:
        return _numbers(self._users, names)

    def items(self, names: np.ndarray, domain: Domain) -> Ints:
        return _numbers(self._items[domain], names)

    def listed(self, items: RawIds, domain: Domain, purpose: str) -> Ints:
        """The known items of an allow or block list."""
        names = distinct(items, "item")
        numbers = self.items(names, domain)
        report(names[numbers == UNKNOWN], f'ids in the {purpose} list not in "{domain.name}"')
        return numbers[numbers != UNKNOWN]


def distinct(ids: RawIds, kind: str) -> np.ndarray:
    """One id or several, as text, without repeats and in their order."""
    if isinstance(ids, pd.DataFrame):
        raise DataError(f'Give {kind} ids, such as frame["{kind}"], and not a whole table.')
    several = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    return np.array(list(dict.fromkeys(_text(each, kind) for each in several)), dtype=object)


def report(skipped: np.ndarray, what: str) -> None:
    if len(skipped):
        log.warning('Skipped %s: %s, such as "%s".', what, f"{len(skipped):,}", skipped[0])


def _text(raw: Any, kind: str) -> str:
    if isinstance(raw, str):
        return raw
    if isinstance(raw, int | np.integer) or (isinstance(raw, float) and raw.is_integer()):
        return str(int(raw))
    raise DataError(f"{raw!r} is not a valid {kind} id. Give text or a whole number.")


def _index(raw: np.ndarray, numbers: Ints) -> dict[str, int]:
    return dict(zip(raw[numbers].tolist(), numbers.tolist(), strict=True))


def _numbers(index: dict[str, int], names: np.ndarray) -> Ints:
    return np.fromiter((index.get(name, UNKNOWN) for name in names), np.int64, len(names))
