"""TextMatch as a scorer. `signals/textmatch.py` has its signals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.signals.content import Content
from recbole_cdr_curio.signals.textmatch import Matcher, TextMatchSettings, fit_textmatch


@dataclass(frozen=True, eq=False)
class TextScorer(Scorer):
    matcher: Matcher
    _by_domain: dict[Domain, Content] = field(default_factory=dict, init=False)

    serves_newcomers = True

    @staticmethod
    def fit(split: Split, written: Mapping[str, Any], seed: int) -> "TextScorer":
        """`written` may have settings of TextMatch, among others."""
        usual, products = defaults("model/TextMatch"), split.products
        settings = TextMatchSettings.parse({key: written.get(key, usual[key]) for key in usual})
        assert products is not None
        texts, vectors = products.content(split.n_items)
        described = (texts.tolist() if any(texts) else None, vectors)
        return TextScorer(fit_textmatch(split.train, split.domains, *described, settings, seed))

    def encode(self, products: Products) -> Content:
        return self.matcher.encode(products.text.tolist(), products.vector)

    def score(self, query: Query) -> Tensor:
        domain = query.domain
        if domain not in self._by_domain:
            self._by_domain[domain] = self.matcher.content.take(domain.items)
        return self.matcher.score(query.histories, domain, self._by_domain[domain])
