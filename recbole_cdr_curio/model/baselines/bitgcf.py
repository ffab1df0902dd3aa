"""BiTGCF: Liu et al., "Cross Domain Recommendation via Bi-directional Transfer Graph
Collaborative Filtering Networks", CIKM 2020. A layer, in each domain d:

    e_u <- e_u + Σ_v (e_v + e_v ⊙ e_u) / sqrt(n_u n_v)                   and the same for items
    e_u <- ½ (λ_d e_u^d + (1 - λ_d) e_u^other) + ½ Σ_d' n_u^d' e_u^d' / Σ_d' n_u^d'

The second line is for the users of both domains; n counts a node's edges in the domain.
"""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from recbole_cdr_curio.core.catalogue import ROLES, Domain
from recbole_cdr_curio.core.settings import DropRate, Share
from recbole_cdr_curio.graph import noise
from recbole_cdr_curio.graph.bipartite import NormalisedAdjacency
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.baselines.base import (
    Baseline,
    BaselineSettings,
    Batch,
    Encoded,
    l2,
)
from recbole_cdr_curio.model.parts.sampled import HiddenShare, Latents


class BiTGCFSettings(BaselineSettings):
    embedding_size: PositiveInt
    n_layers: PositiveInt
    lambda_source: Share
    lambda_target: Share
    connect_way: Literal["concat", "mean"]
    drop_rate: DropRate
    hidden_edges: HiddenShare
    reg_weight: NonNegativeFloat


class BiTGCF(Baseline):
    settings_class = BiTGCFSettings
    settings: BiTGCFSettings

    def build(self) -> None:
        self.users = self.per_domain(lambda d: self.table(self.graphs[d].users))
        self.items = self.per_domain(lambda d: self.table(self.graphs[d].items))
        overlapping = self.overlap().ids
        self.places = {d: graph.users.place[overlapping] for d, graph in self.graphs.items()}
        n = {d: graph.user_degree[self.places[d], None] for d, graph in self.graphs.items()}
        self.kept = {
            d: (
                getattr(self.settings, f"lambda_{ROLES[d.index]}")
                + n[d] / (n[d] + n[self.other(d)])
            )
            / 2
            for d in self.graphs
        }

    def propagate(
        self, d: Domain, side: NormalisedAdjacency, u: Tensor, v: Tensor
    ) -> tuple[Tensor, Tensor]:
        # `side` takes means, and D_u^-½ A D_v^-½ = D_u^½ (D_u⁻¹ A) D_v^-½.
        graph = self.graphs[d]
        root_u, root_v = graph.user_degree.sqrt()[:, None], graph.item_degree.sqrt()[:, None]
        to_u, to_v = root_u * (side.inward @ (v / root_v)), root_v * (side.outward @ (u / root_u))
        u, v = (u + to_u).addcmul(u, to_u), (v + to_v).addcmul(v, to_v)
        rate = self.settings.drop_rate if self.training else 0
        return noise.dropout(u, rate), noise.dropout(v, rate)

    def transfer(self, users: dict[Domain, Tensor]) -> dict[Domain, Tensor]:
        shared = {d: users[d].index_select(0, self.places[d]) for d in users}
        mixed = {d: shared[self.other(d)].lerp(shared[d], self.kept[d]) for d in users}
        return {d: users[d].index_copy(0, self.places[d], mixed[d]) for d in users}

    def encode(self, batch: Batch | None) -> Encoded:
        graphs, share = self.graphs, self.settings.hidden_edges
        sides = {
            d: graph.hiding(batch[d].users, batch[d].items, share) if batch else graph.user_side
            for d, graph in graphs.items()
        }
        users = [{d: self.users[d.key].weight for d in graphs}]
        items = [{d: self.items[d.key].weight for d in graphs}]
        for _ in range(self.settings.n_layers):
            layer = {d: self.propagate(d, sides[d], users[-1][d], items[-1][d]) for d in graphs}
            users.append(self.transfer({d: u for d, (u, _) in layer.items()}))
            items.append({d: v for d, (_, v) in layer.items()})
        return {
            d: (
                Latents(graph.users, self._connect([each[d] for each in users])),
                Latents(graph.items, self._connect([each[d] for each in items])),
            )
            for d, graph in graphs.items()
        }

    def embed(self) -> Vectors:
        """A user with no row in a domain takes their vector from the other."""
        own, embedded = super().embed(), {}
        for d, (users, items) in own.items():
            is_warm = self.graphs[d].users.place[:, None] >= 0
            embedded[d] = torch.where(is_warm, users, own[self.other(d)][0]), items
        return embedded

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        norms = [l2(self.users[d.key], self.items[d.key], rows) for d, rows in batch.items()]
        return {"l2": self.settings.reg_weight * torch.stack(norms).sum()}

    def _connect(self, layers: list[Tensor]) -> Tensor:
        if self.settings.connect_way == "concat":
            return torch.cat(layers, dim=1)
        return sum(layers[1:], layers[0]) / len(layers)
