"""An export, loaded: raw ids in, tables of raw ids out."""

from collections import Counter
from numbers import Integral
from pathlib import Path
from typing import Self

import pandas as pd
import torch

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.core.topk import MAX_TOP
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.audience import Audience, History, by_history, by_id
from recbole_cdr_curio.serving.explaining import Explainer, Reasons
from recbole_cdr_curio.serving.ids import Ids, RawIds
from recbole_cdr_curio.serving.output import write_lists
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.tables import Request

TOP: int = defaults("serving")["top"]


class Recommender:
    """Lists have the columns `user, domain, rank, item, score, basis`.

    `domain` is the one to recommend from, by default the target. `allow` keeps the lists to those
    items, and `block` leaves those out. What a user has is always left out.
    """

    def __init__(self, served: Served) -> None:
        self._served, self._ids = served, Ids(served.split)
        self._explainer = Explainer(served)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(Served.of(folder.read(Path(path))))

    @property
    def domains(self) -> list[str]:
        """Their names; the target comes last."""
        return [domain.name for domain in self._served.split.domains]

    def recommend(
        self,
        users: RawIds | None = None,
        k: int = TOP,
        domain: str | None = None,
        *,
        allow: RawIds | None = None,
        block: RawIds | None = None,
    ) -> pd.DataFrame:
        """For one user, several, or everyone. A stranger gets popular items."""
        return _joined(self._request(self._by_id(users), k, domain, allow, block))

    def recommend_from_history(
        self,
        frame: History,
        k: int = TOP,
        domain: str | None = None,
        *,
        allow: RawIds | None = None,
        block: RawIds | None = None,
    ) -> pd.DataFrame:
        """For the users in a table of `user`, `item` and perhaps `rating`, `time` and `domain`."""
        audience = by_history(frame, self._served, self._ids)
        return _joined(self._request(audience, k, domain, allow, block))

    def write(
        self,
        path: str | Path,
        users: RawIds | None = None,
        k: int = TOP,
        domain: str | None = None,
        *,
        history: History | None = None,
        allow: RawIds | None = None,
        block: RawIds | None = None,
    ) -> Counter[str]:
        """Stream lists to a CSV or Parquet file. Returns the number of lists of each basis."""
        if history is None:
            audience = self._by_id(users)
        elif users is None:
            audience = by_history(history, self._served, self._ids)
        else:
            raise ConfigError("Give users or a history, not both.")
        return write_lists(Path(path), self._request(audience, k, domain, allow, block).tables())

    def explain(self, user: str | int, k: int = TOP, domain: str | None = None) -> Reasons:
        """The figures behind the list that `recommend` gives this user."""
        return self._explainer.reasons(self._request(self._by_id([user]), k, domain, None, None))

    def _by_id(self, users: RawIds | None) -> Audience:
        return by_id(users, self._served.split, self._ids)

    def _request(
        self,
        audience: Audience,
        k: int,
        name: str | None,
        allow: RawIds | None,
        block: RawIds | None,
    ) -> Request:
        if not isinstance(k, Integral) or not 1 <= k <= MAX_TOP:
            raise ConfigError(f"Cannot make lists of {k!r} items. Ask for 1 to {MAX_TOP:,}.")
        domain, barred = self._served.split.catalogue.domain_named(name), None
        if allow is not None or block is not None:
            barred = torch.full((domain.size,), allow is not None)
            for purpose, items in {"allow": allow, "block": block}.items():
                if items is not None:
                    columns = self._ids.listed(items, domain, purpose) - domain.start
                    barred[columns] = purpose == "block"
            if barred.all():
                raise DataError(
                    f'The allow and block lists leave no item of "{domain.name}". '
                    "Check their ids, and the domain."
                )
        return Request(self._served, audience, domain, int(k), barred)


def _joined(request: Request) -> pd.DataFrame:
    tables = list(request.tables())
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
