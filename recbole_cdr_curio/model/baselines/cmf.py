"""CMF: Singh and Gordon, "Relational Learning via Collective Matrix Factorization", KDD 2008.

L = α (L_source(U, V_source) + λ |·|²) + (1 - α) (L_target(U, V_target) + γ |·|²)

A product that the domains share has one vector in both.
"""

from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt, create_model
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.core.settings import Share
from recbole_cdr_curio.graph.bipartite import Nodes
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.baselines.base import (
    Baseline,
    BaselineSettings,
    Batch,
    Encoded,
    l2,
)

# RecBole-CDR's names. A class statement cannot have a field called "lambda".
FIELDS: dict[str, Any] = {
    "embedding_size": (PositiveInt, ...),
    "alpha": (Share, ...),
    "lambda": (NonNegativeFloat, ...),
    "gamma": (NonNegativeFloat, ...),
}


class CMF(Baseline):
    settings_class = create_model("CMFSettings", __base__=BaselineSettings, **FIELDS)

    def build(self) -> None:
        self.users = self.table(self.everyone())
        if (product := self.split.catalogue.product) is None:
            self.items = self.per_domain(lambda d: self.table(self.graphs[d].items))
            return
        is_sold = np.bincount(self.split.product_rows.item, minlength=self.n_items) > 0
        sold = Nodes.where(torch.from_numpy(is_sold).to(self.device))
        shared = self.table(Nodes(sold.ids, sold.place[product]))  # each listing finds its product
        self.items = self.per_domain(lambda d: shared)

    def encode(self, batch: Batch | None) -> Encoded:
        return {d: (self.users(), self.items[d.key]()) for d in self.graphs}

    def embed(self) -> Vectors:
        users, products = self.users().spread(), self.split.catalogue.products
        items = {d: products(np.arange(d.start, d.stop)) for d in self.graphs}
        return {d: (users, self.items[d.key]().spread()[items[d]]) for d in self.graphs}

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        shares = (self.settings.alpha, 1 - self.settings.alpha)
        decays = (getattr(self.settings, "lambda"), self.settings.gamma)
        terms = {}
        for (d, rows), share, decay in zip(
            self.triples(batch).items(), shares, decays, strict=True
        ):
            items = self.items[d.key]
            terms[d.label] = share * self.fit_loss(d, self.users(), items(), rows)
            terms[f"{d.label}_l2"] = share * decay * l2(self.users, items, rows)
        return terms
