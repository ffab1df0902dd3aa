"""DDTCDR: Li and Tuzhilin, "DDTCDR: Deep Dual Transfer Cross Domain Recommendation", WSDM 2020.

    r_source = (1 - α) RS_source(u_source, v) + α RS_target(X u_source, v)
    r_target = (1 - α) RS_target(u_target, v) + α RS_source(Xᵀ u_target, v)      XᵀX = I

The paper's vectors come from features. These are learned, so |X u_source - u_target|² ties them.
"""

import math

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.settings import Share
from recbole_cdr_curio.model.baselines.base import Batch, Encoded, l2
from recbole_cdr_curio.model.baselines.perceptron import (
    Perceptron,
    PerceptronBaseline,
    PerceptronSettings,
)
from recbole_cdr_curio.model.parts.sampled import Latents, mean_of
from recbole_cdr_curio.pipeline.scorers.perceptron import Layers


class DDTCDRSettings(PerceptronSettings):
    alpha: Share
    alignment_weight: NonNegativeFloat
    reg_weight: NonNegativeFloat


class DDTCDR(PerceptronBaseline):
    settings_class = DDTCDRSettings
    settings: DDTCDRSettings

    def build(self) -> None:
        size, widths = self.settings.embedding_size, self.settings.mlp_hidden_size
        self.users = self.per_domain(lambda d: self.table(self.graphs[d].users))
        self.items = self.per_domain(lambda d: self.table(self.graphs[d].items))
        self.scorers = self.per_domain(lambda d: Perceptron(size, widths))
        self.rotation = nn.Parameter(torch.zeros(size, size))
        self.known, self.overlapping = self.everyone(), self.overlap()

    def maps_out_of(self) -> dict[Domain, Tensor]:
        """X and its transpose. The exponential of a skew-symmetric matrix is orthogonal."""
        x = torch.matrix_exp((self.rotation - self.rotation.T) / math.sqrt(len(self.rotation)))
        return dict(zip(self.graphs, (x, x.T), strict=True))

    def encode(self, batch: Batch | None) -> Encoded:
        maps, encoded = self.maps_out_of(), {}
        for domain, graph in self.graphs.items():
            own, dual = self.scorers[domain.key], self.scorers[self.other(domain).key]
            users = self.users[domain.key]() if batch else self._with_cold_users(domain, maps)
            u, v = self.dropped(users.table), self.dropped(self.items[domain.key].weight)
            of_users = torch.cat([own.of_user(u), dual.of_user(u @ maps[domain].T)], dim=1)
            of_items = torch.cat([own.of_item(v), dual.of_item(v)], dim=1)
            encoded[domain] = Latents(users.nodes, of_users), Latents(graph.items, of_items)
        return encoded

    def head(self, domain: Domain) -> Layers:
        """Both scorers side by side, mixed by α in the last layer."""
        own, dual = self.scorers[domain.key], self.scorers[self.other(domain).key]
        *hidden, last = zip(own.later_layers(), dual.later_layers(), strict=True)
        layers = [(torch.block_diag(w, v), torch.cat([b, c])) for (w, b), (v, c) in hidden]
        ((w, b), (v, c)), alpha = last, self.settings.alpha
        return [*layers, (torch.cat([(1 - alpha) * w, alpha * v], dim=1), b.lerp(c, alpha))]

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        source, target = self.split.domains
        ids = self.overlapping.among(torch.cat([rows.users for rows in batch.values()])).ids
        mapped = self.users[source.key]()[ids] @ self.maps_out_of()[source].T
        distances = (mapped - self.users[target.key]()[ids]).square().sum(dim=1)
        norms = [l2(self.users[d.key], self.items[d.key], rows) for d, rows in batch.items()]
        return {
            "alignment": self.settings.alignment_weight * mean_of(distances),
            "l2": self.settings.reg_weight * torch.stack(norms).sum(),
        }

    def _with_cold_users(self, domain: Domain, maps: dict[Domain, Tensor]) -> Latents:
        """A user with no row in `domain` has their other vector, mapped."""
        own, other = self.users[domain.key](), self.other(domain)
        mapped = self.users[other.key]().spread() @ maps[other].T
        vectors = mapped.index_copy(0, own.nodes.ids, own.table.to(mapped.dtype))
        return Latents(self.known, vectors[self.known.ids])
