"""Raw ids, as users bring them, to the numbers that models use."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import Domain, listed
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
        self._catalogue = split.catalogue
        self._users = _index(split.raw_users, self.everyone)
        self._items = {
            d: _index(split.catalogue.raw_ids, np.arange(d.start, d.stop)) for d in split.domains
        }

    def users(self, names: np.ndarray) -> Ints:
        return _numbers(self._users, names)

    def items(self, names: np.ndarray, domain: Domain) -> Ints:
        return _numbers(self._items[domain], names)

    def is_user(self, name: str) -> bool:
        return name in self._users

    def is_item(self, name: str) -> bool:
        return any(name in own for own in self._items.values())

    def listed(self, items: RawIds, domains: Sequence[Domain], origin: str) -> Ints:
        """The items that these ids stand for in any of `domains`, in their order."""
        names = distinct(items, "item")
        readings = np.column_stack([self.items(names, domain) for domain in domains])
        where = listed([domain.name for domain in domains])
        report(names[(readings == UNKNOWN).all(axis=1)], f"ids in {origin} not in {where}")
        return readings[readings != UNKNOWN]

    def one_reading(self, items: Ints, domain: Domain) -> Ints:
        """Of items with one raw id, that of `domain`, or else the first."""
        order = np.argsort(~domain.holds(items), kind="stable")
        is_second = pd.Index(self._catalogue.raw_ids[items[order]]).duplicated()
        if self._catalogue.product is None:
            others = self._catalogue.raw_ids[items[order[is_second]]]
            report(others, "items whose id another domain uses too (name theirs with --from)")
        return items[np.sort(order[~is_second])]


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
