"""PPGN: Zhao, Li and Fu, "Cross-Domain Recommendation via Preference Propagation GraphNet",
CIKM 2019.

    E^(l+1) = LeakyReLU(D⁻¹ (A + I) E^l W^l + b^l)      A joins the users to both domains' items
    r_d = MLP_d([e_u^0 … e_u^L; e_v^0 … e_v^L])
"""

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.graph.bipartite import BipartiteGraph, NormalisedAdjacency
from recbole_cdr_curio.model.baselines.base import Batch, Encoded, l2
from recbole_cdr_curio.model.baselines.perceptron import (
    Perceptron,
    PerceptronBaseline,
    PerceptronSettings,
)
from recbole_cdr_curio.model.parts.sampled import HiddenShare, Latents
from recbole_cdr_curio.pipeline.scorers.perceptron import Layers

LEAKY_SLOPE = 0.2  # as in the authors' code


class PPGNSettings(PerceptronSettings):
    n_layers: PositiveInt
    hidden_edges: HiddenShare
    reg_weight: NonNegativeFloat


class PPGN(PerceptronBaseline):
    settings_class = PPGNSettings
    settings: PPGNSettings

    def build(self) -> None:
        size, depth = self.settings.embedding_size, self.settings.n_layers
        both = Domain("both", 0, 1, self.n_items)
        self.joined = BipartiteGraph(self.split.train_matrix, both, self.device)
        self.users, self.items = self.table(self.joined.users), self.table(self.joined.items)
        self.convolutions = nn.ModuleList(nn.Linear(size, size) for _ in range(depth))
        widths = self.settings.mlp_hidden_size
        self.heads = self.per_domain(lambda d: Perceptron(size * (depth + 1), widths))
        self._start_as_plain_averaging()

    @torch.no_grad()
    def _start_as_plain_averaging(self) -> None:
        """Heads that start alike read a user's node alike, whichever domain shaped it."""
        size, depth = self.settings.embedding_size, self.settings.n_layers
        for weight in self.convolutions.parameters():
            weight.copy_(torch.eye(size) if weight.dim() == 2 else torch.zeros(size))
        projection = nn.init.orthogonal_(torch.empty(self.settings.mlp_hidden_size[0], size))
        for head in self.heads.values():
            head.of_user.weight.copy_(projection.repeat(1, depth + 1))
            head.of_item.weight.copy_(-head.of_user.weight)

    def propagate(self, side: NormalisedAdjacency) -> tuple[Tensor, Tensor]:
        """The users' layers side by side, and the items'."""
        graph, users, items = self.joined, [self.users().table], [self.items().table]
        for convolution in self.convolutions:
            u, v = users[-1], items[-1]
            for layers, neighbours, own, degree in (
                (users, side.inward @ v, u, graph.user_degree),
                (items, side.outward @ u, v, graph.item_degree),
            ):
                mean = neighbours + (own - neighbours) / (degree[:, None] + 1)
                layers.append(F.leaky_relu(convolution(mean), LEAKY_SLOPE))
        return torch.cat(users, dim=1), torch.cat(items, dim=1)

    def encode(self, batch: Batch | None) -> Encoded:
        users, items = map(self.dropped, self.propagate(self._side(batch)))
        encoded = {}
        for domain, graph in self.graphs.items():
            head, own = self.heads[domain.key], Latents(self.joined.items, items)[graph.items.ids]
            encoded[domain] = (
                Latents(self.joined.users, head.of_user(users)),
                Latents(graph.items, head.of_item(own)),
            )
        return encoded

    def head(self, domain: Domain) -> Layers:
        return self.heads[domain.key].later_layers()

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        norms = [l2(self.users, self.items, rows) for rows in batch.values()]
        return {"l2": self.settings.reg_weight * torch.stack(norms).sum()}

    def _side(self, batch: Batch | None) -> NormalisedAdjacency:
        if batch is None:
            return self.joined.user_side
        edges = [
            torch.stack([rows.users, rows.items])[:, : self._n_hidden(domain)]
            for domain, rows in batch.items()
        ]
        return self.joined.user_side_without(*torch.cat(edges, dim=1))

    def _n_hidden(self, domain: Domain) -> int:
        return int(self.settings.hidden_edges * self.graphs[domain].n_edges)
