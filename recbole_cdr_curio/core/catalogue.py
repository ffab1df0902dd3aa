"""The items of all domains. An item is a domain and a raw id; its number is its place here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy  # loads `sparse` when it is first used, which an import of files never does

from recbole_cdr_curio.core.errors import ConfigError

ROLES = ("source", "target")
MAX_DOMAINS = 200
MAX_NAMED = 12  # in a message
MAX_SIDE_BY_SIDE = 4  # in a table or a report


@dataclass(frozen=True)
class Domain:
    """A product line: the items numbered from `start` up to, but not including, `stop`."""

    name: str
    index: int
    start: int
    stop: int
    role: str | None = None  # what a pair's domains are also called; a lone domain is the target

    @property
    def label(self) -> str:
        """What results call it."""
        return self.role or self.name

    @property
    def key(self) -> str:
        """What stored tensors call it, whatever characters its name has."""
        return self.role or f"domain{self.index}"

    @property
    def items(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def size(self) -> int:
        return self.stop - self.start

    def holds(self, items: Any) -> Any:
        """Which of `items`, an array or a tensor, belong to this domain."""
        return (items >= self.start) & (items < self.stop)


@dataclass(frozen=True, eq=False)
class Catalogue:
    domains: tuple[Domain, ...]
    raw_ids: np.ndarray  # by number; number 0 is padding
    # Where domains share products: for each item, the number of its product's first listing.
    product: np.ndarray | None = None
    is_offered: np.ndarray | None = None  # with them: whether the product table lists the item

    @staticmethod
    def of(
        names: Sequence[str], sizes: Sequence[int], raw_ids: np.ndarray, has_roles: bool = True
    ) -> "Catalogue":
        has_roles &= len(names) <= len(ROLES)
        roles = ROLES[-len(names) :] if has_roles else [None] * len(names)
        bounds = pairwise(accumulate(map(int, sizes), initial=1))
        described = enumerate(zip(names, bounds, roles, strict=True))
        domains = (Domain(name, index, *ends, role) for index, (name, ends, role) in described)
        return Catalogue(tuple(domains), raw_ids)

    def __len__(self) -> int:
        return len(self.raw_ids)

    def domain_named(self, name: str | None) -> Domain:
        """By its name or its role; the last one, which is a pair's target, where `name` is None."""
        known = {d.label: d for d in self.domains} | {d.name: d for d in self.domains}
        if name is not None and name not in known:
            names = listed([domain.name for domain in self.domains])
            raise ConfigError(f'There is no domain "{name}"; the data set has {names}.')
        return self.domains[-1] if name is None else known[name]

    def domain_index(self, items: np.ndarray) -> np.ndarray:
        return np.searchsorted([domain.stop for domain in self.domains], items, side="right")

    def products(self, items: np.ndarray) -> np.ndarray:
        return items if self.product is None else self.product[items]

    def on_sale(self, has_rows: np.ndarray) -> np.ndarray:
        """The items with rows, and the product table's listings of their products elsewhere."""
        if self.product is None or self.is_offered is None:
            return has_rows
        return has_rows | (self.is_offered & np.isin(self.product, self.product[has_rows]))

    def listings(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every listing of the products of `items`: the place in `items` that it is for, and it."""
        found = self._listings[self.products(items)]
        return np.repeat(np.arange(len(items)), np.diff(found.indptr)), found.indices

    @cached_property
    def _listings(self) -> "scipy.sparse.csr_array":
        items = np.arange(len(self))
        return scipy.sparse.csr_array(
            (items >= 0, (self.products(items), items)), shape=(len(self),) * 2
        )


def listed(names: Sequence[str]) -> str:
    """For a message: "a", "b" and "c"."""
    *first, last = (f'"{name}"' for name in names[:MAX_NAMED])
    if len(names) > MAX_NAMED:
        first, last = [*first, last], f"{len(names) - MAX_NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
