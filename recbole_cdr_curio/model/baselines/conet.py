"""CoNet: Hu, Zhang and Yang, "CoNet: Collaborative Cross Networks for Cross-Domain
Recommendation", CIKM 2018.

    a_d^0 = [u; v_d]                                       one user vector for both towers
    a_d^(l+1) = ReLU(W_d^l a_d^l + H^l a_other^l + b_d^l)    one H for both directions
    L = L_source + L_target + reg Σ_l |H^l|_1

While one tower scores an item, the other is given the mean of the user's items in its domain.
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.model.baselines.base import Batch, Encoded, l2
from recbole_cdr_curio.model.baselines.perceptron import (
    Perceptron,
    PerceptronBaseline,
    PerceptronSettings,
)
from recbole_cdr_curio.model.parts.sampled import Latents
from recbole_cdr_curio.pipeline.scorers.perceptron import Layers


class CoNetSettings(PerceptronSettings):
    reg_weight: NonNegativeFloat
    embedding_reg_weight: NonNegativeFloat


class CoNet(PerceptronBaseline):
    settings_class = CoNetSettings
    settings: CoNetSettings

    def build(self) -> None:
        size, widths = self.settings.embedding_size, self.settings.mlp_hidden_size
        self.users = self.table(self.everyone())
        self.items = self.per_domain(lambda d: self.table(self.graphs[d].items))
        self.towers = self.per_domain(lambda d: Perceptron(size, widths))
        shapes = zip((2 * size, *widths), widths, strict=False)
        self.cross = nn.ParameterList(torch.zeros(n_out, n_in) for n_in, n_out in shapes)

    def encode(self, batch: Batch | None) -> Encoded:
        users = self.dropped(self.users.weight)
        items = {d: self.dropped(self.items[d.key].weight) for d in self.graphs}
        cross_user, cross_item = self.cross[0].chunk(2, dim=1)
        encoded = {}
        for domain, graph in self.graphs.items():
            other = self.other(domain)
            own, partner = self.towers[domain.key], self.towers[other.key]
            taste = self._mean_item(other, items[other])
            shared = users @ cross_user.T
            of_users = [
                own.of_user(users) + shared + taste @ cross_item.T,
                partner.of_user(users) + partner.of_item(taste) + shared,
            ]
            of_items = [own.of_item(items[domain]), items[domain] @ cross_item.T]
            encoded[domain] = (
                Latents(self.users.nodes, torch.cat(of_users, dim=1)),
                Latents(graph.items, torch.cat(of_items, dim=1)),
            )
        return encoded

    def head(self, domain: Domain) -> Layers:
        """Each layer holds this domain's tower, then the other's."""
        own, partner = self.towers[domain.key], self.towers[self.other(domain).key]
        layers, crosses = [], list(self.cross)[1:]
        for mine, theirs, cross in zip(own.layers, partner.layers, crosses, strict=True):
            top = torch.cat([mine.weight, cross], dim=1)
            bottom = torch.cat([cross, theirs.weight], dim=1)
            layers.append((torch.cat([top, bottom]), torch.cat([mine.bias, theirs.bias])))
        output = nn.functional.pad(own.output.weight, (0, own.output.in_features))
        return [*layers, (output, own.output.bias)]

    def penalties(self, batch: Batch) -> dict[str, Tensor]:
        sparsity = torch.stack([cross.abs().mean() for cross in self.cross]).sum()
        norms = [l2(self.users, self.items[d.key], rows) for d, rows in batch.items()]
        return {
            "sparsity": self.settings.reg_weight * sparsity,
            "l2": self.settings.embedding_reg_weight * torch.stack(norms).sum(),
        }

    def _mean_item(self, domain: Domain, items: Tensor) -> Tensor:
        """For every user; zero for those with no row in `domain`."""
        graph = self.graphs[domain]
        means = graph.users.spread(graph.user_side.inward @ items)
        return means.index_select(0, self.users.nodes.ids)
