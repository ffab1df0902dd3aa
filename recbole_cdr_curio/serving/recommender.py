"""An export, loaded: raw ids in, tables of raw ids out."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain, listed
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.core.topk import MAX_TOP
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.audience import Audience, by_history, by_id
from recbole_cdr_curio.serving.explaining import Explainer, Reasons
from recbole_cdr_curio.serving.ids import Ids, RawIds, distinct
from recbole_cdr_curio.serving.inputs import Reader, Table
from recbole_cdr_curio.serving.new_products import NewProducts, new_products
from recbole_cdr_curio.serving.output import write_lists, write_similar
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.similar import Similar
from recbole_cdr_curio.serving.tables import Request

TOP: int = defaults("serving")["top"]
NEW_SHARE: float = defaults("serving")["new_share"]
ALL = "all"
Domains: TypeAlias = str | Sequence[str] | None


class Recommender:
    """Lists have the columns `user, domain, rank, item, score, basis`.

    `domain` is one to recommend from, several, or "all": by default a pair's target, or else all.
    `request` has the further options of every method that makes lists.
    """

    def __init__(self, served: Served) -> None:
        self._served, self._ids = served, Ids(served.split)
        self._explainer, self._similar = Explainer(served), Similar(served)
        text = served.config.get("item_text") or []
        fields = {"text": [text] if isinstance(text, str) else text}
        fields["vectors"] = list(filter(None, [served.config.get("item_vectors")]))
        self.reader = Reader(fields | (served.config.get("import_columns") or {}), self._ids)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(Served.of(folder.read(Path(path))))

    @classmethod
    def fit(
        cls,
        frame: Any,
        *,
        model: str | None = None,
        like: "str | Path | Recommender | None" = None,
        settings: Mapping[str, Any] | None = None,
        **columns: Any,
    ) -> Self:
        """From a table of orders. `columns` are `user`, `item` and the rest of `data import`.

        With no `model`, validation rows choose one. `like` takes an earlier fit's, with no search.
        """
        from recbole_cdr_curio.serving.frames import fit_frame  # which takes RecBole

        earlier = like if isinstance(like, Recommender | None) else cls.load(like)
        served = earlier._served if earlier else None
        return cls(fit_frame(frame, model, served, settings, **columns))

    @property
    def backtest(self) -> pd.DataFrame:
        """Each model that `fit` tried, beside RecentPop. Only the choice met the test rows."""
        return pd.DataFrame(self._served.backtest).infer_objects()

    @property
    def report(self) -> str:
        """What `fit` chose, and how it did, in words."""
        return self._served.report

    def save(self, path: str | Path) -> None:
        """Write it as an export, in place of any that is there."""
        folder.write(Path(path), self._served.contents())

    @property
    def domains(self) -> list[str]:
        """Their names; a pair's target comes last."""
        return [domain.name for domain in self._served.split.domains]

    @property
    def model(self) -> str:
        return self._served.config["model"]

    def recommend(
        self, users: RawIds | None = None, k: int = TOP, domain: Domains = None, **options: Any
    ) -> pd.DataFrame:
        """For one user, several, or everyone. A stranger gets popular items."""
        return _joined(self.request(users, k, domain, **options).tables())

    def recommend_from_history(
        self, frame: Table, k: int = TOP, domain: Domains = None, **options: Any
    ) -> pd.DataFrame:
        """For the users in a table of `user`, `item` and perhaps `rating`, `time` and `domain`."""
        return _joined(self.request(None, k, domain, history=frame, **options).tables())

    def write(
        self,
        path: str | Path,
        users: RawIds | None = None,
        k: int = TOP,
        domain: Domains = None,
        **options: Any,
    ) -> Counter[str]:
        """Stream lists to a file. Returns the number of lists of each basis."""
        return write_lists(Path(path), self.request(users, k, domain, **options).tables())

    def request(
        self,
        users: RawIds | None = None,
        k: int = TOP,
        domain: Domains = None,
        *,
        history: Table | None = None,
        time_format: str | None = None,
        allow: RawIds | None = None,
        block: RawIds | None = None,
        new_domains: bool = False,
        items: Table | None = None,
        new_items: int | None = None,
    ) -> Request:
        """`allow` keeps the lists to those items, and `block` leaves those out.

        With `new_domains`, each user gets one list, from the domains where they have no row.
        `new_items` places go to products with no rows: those of `items`, or of the export's table.
        """
        if new_domains and len(self.domains) == 1:
            raise ConfigError("New domains need an export with several, and this has one.")
        k, domains = _checked(k), self._domains(ALL if new_domains and domain is None else domain)
        allow, block = (None if ids is None else distinct(ids, "item") for ids in (allow, block))
        new, new_items = self._new(items, new_items, k, new_domains)
        new_ids = [own.raw_ids for own in new.values()]
        new = {d: _admitted(new[d], allow, block) for d in domains if d in new}
        new = {domain: own for domain, own in new.items() if len(own.raw_ids)}
        allow, block = (_less(ids, new_ids, self._ids) for ids in (allow, block))
        barred = self._barred(domains, allow, block, may_bar_all=bool(new))
        audience = self._audience(users, history, time_format)
        return Request(self._served, audience, domains, k, barred, new_domains, new, new_items)

    def similar(
        self,
        items: RawIds | None = None,
        k: int = TOP,
        domain: Domains = None,
        *,
        from_domain: str | None = None,
    ) -> pd.DataFrame:
        """What the buyers of one item, several or each also bought: by default in its own domain.

        The columns are `item, domain, rank, similar, score`; `domain` is the similar item's.
        `from_domain` is that of `items`, for ids that several domains use.
        """
        return _joined(self._similar.tables(self._seeds(items, domain, from_domain), _checked(k)))

    def write_similar(
        self, path: str | Path, k: int = TOP, domain: Domains = None, from_domain: str | None = None
    ) -> int:
        """Stream every item's list to a file. Returns their number."""
        seeds = self._seeds(None, domain, from_domain)
        return write_similar(Path(path), self._similar.tables(seeds, _checked(k)))

    def explain(self, user: str | int, k: int = TOP, domain: str | None = None) -> Reasons:
        """The figures behind the list that `recommend` gives this user."""
        name = self._served.split.catalogue.domain_named(
            None if domain is None else str(domain)
        ).name
        return self._explainer.reasons(self.request([user], k, name, new_items=0))

    def _audience(
        self, users: RawIds | None, history: Table | None, time_format: str | None
    ) -> Audience:
        if history is None:
            return by_id(users, self._served.split, self._ids)
        if users is not None:
            raise ConfigError("Give users or a history, not both.")
        return by_history(*self.reader.history(history, time_format), self._served, self._ids)

    def _domains(self, names: Domains) -> tuple[Domain, ...]:
        catalogue = self._served.split.catalogue
        if names is None:
            return catalogue.domains[-1:] if catalogue.domains[-1].role else catalogue.domains
        names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
        if not len(names):
            raise ConfigError("The list of domains is empty. Name one, or leave it out.")
        if ALL in names and ALL not in self.domains:
            return catalogue.domains
        return tuple(dict.fromkeys(catalogue.domain_named(str(name)) for name in names))

    def _new(
        self, items: Table | None, n: int | None, k: int, new_domains: bool
    ) -> tuple[dict[Domain, NewProducts], int | None]:
        """The new products, and their places. TextMatch alone can rank them among the others."""
        if n is not None and not (isinstance(n, Integral) and 0 <= n <= k):
            raise ConfigError(f"Cannot keep {n!r} places for new items. Ask for 0 to {k}.")
        pipeline = self._served.pipeline
        competes = pipeline.scorer is self._served.text_scorer
        competes &= not (pipeline.blend or pipeline.reranker or new_domains)
        if n is None and not competes:
            n = 0 if items is None else math.ceil(NEW_SHARE * k)
        if n == 0:
            return {}, 0
        if items is None:
            return self._own_new_products, n
        return new_products(self._served, self.reader.products(items)), n

    @cached_property
    def _own_new_products(self) -> dict[Domain, NewProducts]:
        return new_products(self._served)

    def _barred(
        self, domains: Sequence[Domain], allow: Any, block: Any, may_bar_all: bool
    ) -> dict[Domain, Tensor]:
        if allow is None and block is None:
            return {}
        is_barred = torch.full((self._served.split.n_items,), allow is not None)
        for purpose, items in {"allow": allow, "block": block}.items():
            if items is not None:
                is_barred[self._ids.listed(items, domains, f"the {purpose} list")] = (
                    purpose == "block"
                )
        if not may_bar_all and all(is_barred[domain.items].all() for domain in domains):
            names = listed([domain.name for domain in domains])
            raise DataError(
                f"The allow and block lists leave no item of {names}. "
                "Check their ids, and the domain."
            )
        return {domain: is_barred[domain.items] for domain in domains}

    def _seeds(
        self, items: RawIds | None, domain: Domains, from_domain: str | None
    ) -> list[tuple[Domain, Ints]]:
        """For each domain to draw from, the items that get a list there."""
        split = self._served.split
        origins = self._domains(from_domain) if from_domain else split.domains
        if items is None:
            seeds = np.concatenate([np.arange(each.start, each.stop) for each in origins])
            seeds = seeds[split.is_ranked[seeds]]
        else:
            seeds = self._ids.listed(items, origins, "the items")
        if domain is None:
            return [(each, seeds[each.holds(seeds)]) for each in origins]
        return [(each, self._ids.one_reading(seeds, each)) for each in self._domains(domain)]


def _admitted(new: NewProducts, allow: Any, block: Any) -> NewProducts:
    if allow is None and block is None:
        return new
    ids = pd.Index(new.raw_ids)
    return new.only(
        ids.isin(ids if allow is None else allow) & ~ids.isin(() if block is None else block)
    )


def _less(names: Any, new_ids: list[np.ndarray], ids: Ids) -> Any:
    """Without the ids that only new products have, which would be reported as unknown."""
    if names is None or not new_ids:
        return names
    is_new = pd.Index(names).isin(np.concatenate(new_ids))
    return [name for name, new in zip(names, is_new, strict=True) if not new or ids.is_item(name)]


def _checked(k: int) -> int:
    if not isinstance(k, Integral) or not 1 <= k <= MAX_TOP:
        raise ConfigError(f"Cannot make lists of {k!r} items. Ask for 1 to {MAX_TOP:,}.")
    return int(k)


def _joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    first, *rest = tables
    return pd.concat([first, *rest], ignore_index=True) if rest else first
