"""CDRIB: Cao et al., "Cross-Domain Recommendation to Cold-Start Users via Variational
Information Bottleneck", ICDE 2022.

    L = Σ_d β_d (KL(Z_u^d) + KL(Z_v^d))                  minimality
        - Σ_d log p(A^d | Z_u^other, Z_v^d)              cross-domain, for users of both domains
        - Σ_d log p(A^d | Z_u^d, Z_v^d)                  in-domain, for the other users
        - log D(z_u^X, z_u^Y) - log(1 - D(z_u^X, z_ũ^Y))   contrastive

Z_u^other = Σ_(e≠d) λ_e Z_u^e, where λ_e is domain e's share of the user's rows outside d. For a
pair, that is the other domain's encoding.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.graph import noise
from recbole_cdr_curio.graph.bipartite import Nodes, NormalisedAdjacency
from recbole_cdr_curio.graph.encoder import Encoder
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.parts.sampled import Latents, mean_of
from recbole_cdr_curio.model.parts.variational import Step, VariationalModel, VariationalSettings
from recbole_cdr_curio.pipeline.scorers.fold_in import EncoderFoldIn


class CDRIBSettings(VariationalSettings):
    beta1: NonNegativeFloat
    beta2: NonNegativeFloat
    cross_domain_weight: NonNegativeFloat
    in_domain_weight: NonNegativeFloat
    overlap_in_domain: NonNegativeFloat
    contrastive_weight: NonNegativeFloat


class Tower(nn.Module):
    """The users, or the items, of one domain: their embeddings and their encoder."""

    def __init__(self, nodes: Nodes, n_rows: int, model: VariationalModel) -> None:
        super().__init__()
        self.nodes = nodes
        self.kl_scale = model.kl_scale(len(nodes), n_rows)
        self.embeddings = model.embeddings(len(nodes))
        self.encoder = Encoder(model.settings)

    def sample(self, side: NormalisedAdjacency, ids: Tensor) -> tuple[Latents, Tensor]:
        """Z for those of `ids` that the domain has, and its divergence from the prior."""
        wanted = self.nodes.among(ids)
        encoding = self.encoder(self.embeddings, side, self.nodes.place[wanted.ids])
        latents = torch.cat([*encoding.hidden, encoding.posterior.sample()], dim=1)
        return Latents(wanted, latents), self.kl_scale * encoding.posterior.kl_to_prior()

    def expected(self, side: NormalisedAdjacency) -> Tensor:
        """The mean of Z for each node."""
        return self.encoder(self.embeddings, side, self.nodes.place[self.nodes.ids]).expected()


class CDRIB(VariationalModel):
    settings_class = CDRIBSettings
    settings: CDRIBSettings

    def build(self) -> None:
        self.user_towers: dict[Domain, Tower] = {}
        self.item_towers: dict[Domain, Tower] = {}
        for domain, graph in self.graphs.items():
            self.user_towers[domain] = Tower(graph.users, graph.n_edges, self)
            self.item_towers[domain] = Tower(graph.items, graph.n_edges, self)
            self.add_module(f"{domain.key}_users", self.user_towers[domain])
            self.add_module(f"{domain.key}_items", self.item_towers[domain])
        self.counts = torch.from_numpy(self.split.domain_counts).to(self.device)
        size = self.settings.embedding_size
        self.discriminator = nn.Sequential(
            nn.Linear(2 * size * self.settings.n_layers, size), nn.ReLU(), nn.Linear(size, 1)
        )

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        steps = self.steps(batch)
        users, items, terms = {}, {}, {}
        betas = self.last_apart(self.settings.beta1, self.settings.beta2)
        for (domain, step), beta in zip(steps.items(), betas, strict=True):
            users[domain], user_kl = self.user_towers[domain].sample(
                step.user_side, batch[self.USER_ID]
            )
            items[domain], item_kl = self.item_towers[domain].sample(
                step.user_side.opposite, torch.cat([step.items, step.negatives])
            )
            terms[f"{domain.label}_minimality"] = beta * (user_kl + item_kl)

        others = dict(self._others(users))
        cross = [self._cross_domain(d, others[d], items[d], steps[d]) for d in steps]
        within = [self._in_domain(d, users[d], items[d], steps[d], others[d]) for d in steps]
        contrasts = [self._contrastive(others[d], users[d]) for d in self.split.domains[1:]]
        return terms | {
            "cross_domain": self.settings.cross_domain_weight * torch.stack(cross).sum(),
            "in_domain": self.settings.in_domain_weight * torch.stack(within).sum(),
            "contrastive": self.settings.contrastive_weight * torch.stack(contrasts).mean(),
        }

    def embed(self) -> Vectors:
        # A cold user has only the others' encoding; anyone else has their own added to it.
        sides, towers = {d: graph.user_side for d, graph in self.graphs.items()}, self.user_towers
        own = {d: Latents(towers[d].nodes, towers[d].expected(sides[d])) for d in sides}
        users = {d: own[d].spread() + others.spread() for d, others in self._others(own)}
        if len(users) == 2:  # the two sums are equal
            users = dict.fromkeys(users, users[self.split.domains[0]])
        items = {
            d: t.nodes.spread(t.expected(sides[d].opposite)) for d, t in self.item_towers.items()
        }
        return {d: (users[d], items[d][d.items]) for d in sides}

    def fold_in(self) -> EncoderFoldIn:
        towers = self.user_towers.items()
        return EncoderFoldIn(
            tuple(self.frozen_encoder(t.encoder, t.embeddings, d) for d, t in towers)
        )

    def _others(self, users: dict[Domain, Latents]) -> Iterator[tuple[Domain, Latents]]:
        """For each domain, Z^other of those users who have rows outside it."""
        ids = torch.cat([z.nodes.ids for z in users.values()])
        origin = torch.cat([torch.full_like(z.nodes.ids, d.index) for d, z in users.items()])
        table = torch.cat([z.table for z in users.values()])
        count, total = self.counts[ids, origin], self.counts[ids].sum(dim=1)
        for d in users:
            lines = (origin != d.index).nonzero()[:, 0]
            theirs = ids[lines]
            share = count[lines] / (total[lines] - self.counts[theirs, d.index])  # λ
            nodes = Nodes.where(torch.bincount(theirs, minlength=self.n_users) > 0)
            mixed = table.new_zeros(len(nodes), table.shape[1])
            parts = share[:, None] * table.index_select(0, lines)
            yield d, Latents(nodes, mixed.index_add_(0, nodes.place[theirs], parts))

    def _cross_domain(self, d: Domain, visitors: Latents, items: Latents, step: Step) -> Tensor:
        overlapping = visitors.nodes.has(step.users).nonzero()[:, 0]
        return mean_of(self.reconstruction(d, visitors, items, step.take(overlapping)))

    def _in_domain(
        self, d: Domain, users: Latents, items: Latents, step: Step, others: Latents
    ) -> Tensor:
        weights = torch.where(others.nodes.has(step.users), self.settings.overlap_in_domain, 1.0)
        losses = self.reconstruction(d, users, items, step)
        return (weights * losses).sum() / weights.sum().clamp(min=1e-9)

    def _contrastive(self, in_x: Latents, in_y: Latents) -> Tensor:
        overlapping = in_x.nodes.ids[in_y.nodes.has(in_x.nodes.ids)]
        if len(overlapping) < 2:
            return in_x.table.new_zeros(())
        z_x, z_y = in_x[overlapping], in_y[overlapping]
        same = self.discriminator(torch.cat([z_x, z_y], dim=1))
        different = self.discriminator(torch.cat([z_x, noise.mismatched(z_y)], dim=1))
        return -(F.logsigmoid(same) + F.logsigmoid(-different)).mean()
