"""Products with no rows, which only their text or vectors can put in a list."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from recbole_cdr_curio.core.catalogue import Domain, listed
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Flags, Histories, Ints, Rows
from recbole_cdr_curio.core.topk import top_k
from recbole_cdr_curio.io.tables.products import ProductTable
from recbole_cdr_curio.serving.audience import Audience, names_domain
from recbole_cdr_curio.serving.ids import report
from recbole_cdr_curio.serving.places import CONTENT, Places
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.signals.content import Content

BEST_SELLERS = 50
FAINT = 1e-20  # the weight of likeness to best sellers, which only orders the equal scores


@dataclass(frozen=True, eq=False)
class NewProducts:
    """Those of one domain."""

    served: Served
    domain: Domain
    raw_ids: np.ndarray
    content: Content

    def only(self, wanted: Flags) -> "NewProducts":
        places = np.flatnonzero(wanted)
        return replace(self, raw_ids=self.raw_ids[places], content=self.content.take(places))

    def best(self, audience: Audience, lines: Ints, n: int, for_anyone: bool) -> Places:
        """`for_anyone` fills the places that a history has no evidence for."""
        query, catalogue = audience.query(self.domain, lines), self.served.split.catalogue
        scores = self._scores(query.histories)
        if for_anyone:
            scores += FAINT * (1 + self._for_best_sellers)
        owner, raw_id = audience.unknown_items
        line = pd.Index(lines).get_indexer(owner)
        if catalogue.product is not None and query.seen is not None:  # had in another domain
            line = np.concatenate([line, query.seen.rows.user])
            raw_id = np.concatenate([raw_id, catalogue.raw_ids[query.seen.rows.item]])
        column = self._index.get_indexer(raw_id)
        is_had = (line >= 0) & (column >= 0)
        scores[line[is_had], column[is_had]] = 0
        best, columns = (each.numpy() for each in top_k(scores, n))
        best[best == 0] = -np.inf
        bases, domains = (np.full(best.shape, value) for value in (CONTENT, self.domain.index))
        return Places(self.raw_ids[columns], best, bases, domains).padded(n)

    def _scores(self, histories: Histories) -> torch.Tensor:
        assert self.served.text_scorer is not None
        return self.served.text_scorer.matcher.score(histories, self.domain, self.content)

    @cached_property
    def _for_best_sellers(self) -> torch.Tensor:
        order = self.served.pipeline.fallback.orders[self.domain.index]
        items = order[:BEST_SELLERS].numpy() + self.domain.start
        return self._scores(Histories.of(Rows(np.zeros_like(items), items), 1))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.raw_ids)


def new_products(served: Served, table: ProductTable | None = None) -> dict[Domain, NewProducts]:
    """Those of the export's own product table, or else of a later `table`."""
    split, scorer = served.split, served.text_scorer
    if scorer is None or split.products is None:
        raise ConfigError(
            "This export knows no product's text, so it cannot place new ones. Import the data "
            "with --items, or set item_text, and fit again."
        )
    products = split.products if table is None else _placed(table, served)
    is_old = split.is_ranked.copy()
    is_old[split.had("test").rows.item] = True
    found = {}
    for domain in split.domains:
        own = products[products.domain == domain.index]
        old = split.catalogue.raw_ids[domain.items][is_old[domain.items]]
        own = own[~pd.Index(own.raw_id).isin(old)]
        # Equal scores must not go by the order of ids.
        own = own[np.argsort(pd.util.hash_array(own.raw_id), kind="stable")]
        if len(own) and (content := scorer.encode(own)).present.any():
            found[domain] = NewProducts(served, domain, own.raw_id, content).only(content.present)
    return found


def _placed(table: ProductTable, served: Served) -> Products:
    split, lines = served.split, table.lines
    raw_ids, domain = lines["item"].to_numpy(object), np.zeros(len(lines), dtype=np.int64)
    if len(split.domains) > 1:
        fits = names_domain(lines.get("domain", pd.Series("", lines.index)), split)
        domain = np.where(fits.any(axis=0), fits.argmax(axis=0), -1)
        strays = (domain < 0) & ~pd.Index(raw_ids).isin(split.catalogue.raw_ids)
        if strays.any() and (domain < 0).all():
            raise DataError(
                f'{table.origin}: the product "{raw_ids[strays][0]}" is in no domain. Add a '
                f'"domain" column that names one of {listed([d.name for d in split.domains])}.'
            )
        report(raw_ids[strays], "products in no known domain")
    text = lines["text"].to_numpy(object)
    products = Products(domain, raw_ids, np.zeros_like(domain), text, text, table.vector)
    for raw_id in raw_ids[pd.MultiIndex.from_arrays([domain, raw_ids]).duplicated()]:
        raise DataError(f'{table.origin} has the product "{raw_id}" twice. Keep one line.')
    return products
