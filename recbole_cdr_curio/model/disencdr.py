"""DisenCDR: Cao et al., "DisenCDR: Learning Disentangled Representations for Cross-Domain
Recommendation", SIGIR 2022.

    q(Z^S) = N(Σ_d λ_d μ̄_d, (Σ_d λ_d σ̄_d)²)          λ_d is the share of a user's rows in d

    L = KL(Z^S) + Σ_d (KL(Z_u^d) + KL(Z_v^d))          priors
        - Σ_d log p(A^d | Z^S + Z_u^d, Z_v^d)          reconstructions
        + β Σ_d KL(q(Z^S) || q(Z^S | d))               single-domain views
"""

import pandas as pd
import torch
from pydantic import NonNegativeFloat
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.graph.bipartite import BipartiteGraph, Nodes, NormalisedAdjacency
from recbole_cdr_curio.graph.encoder import Encoder
from recbole_cdr_curio.graph.gaussian import Gaussian
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.parts.sampled import Latents, mean_of
from recbole_cdr_curio.model.parts.variational import VariationalModel, VariationalSettings
from recbole_cdr_curio.pipeline.scorers.fold_in import EncoderFoldIn


class DisenCDRSettings(VariationalSettings):
    beta: NonNegativeFloat
    prior_weight: NonNegativeFloat
    source_weight: NonNegativeFloat
    target_weight: NonNegativeFloat


class Branch(nn.Module):
    """One domain's embeddings and its four encoders."""

    def __init__(self, graph: BipartiteGraph, model: VariationalModel) -> None:
        super().__init__()
        self.graph = graph
        self.user_kl_scale = model.kl_scale(len(graph.users), graph.n_edges)
        self.item_kl_scale = model.kl_scale(len(graph.items), graph.n_edges)
        self.user_embeddings = model.embeddings(len(graph.users))
        self.item_embeddings = model.embeddings(len(graph.items))
        self.user_encoder = Encoder(model.settings)
        self.item_encoder = Encoder(model.settings)
        self.shared_encoder = Encoder(model.settings)  # μ̄_d and σ̄_d
        self.view_encoder = Encoder(model.settings)  # q(Z^S | d)

    def users(self, side: NormalisedAdjacency, ids: Tensor) -> Gaussian:
        return self.user_encoder(self.user_embeddings, side, self.graph.users.place[ids]).posterior

    def items(self, side: NormalisedAdjacency, ids: Tensor) -> Gaussian:
        places = self.graph.items.place[ids]
        return self.item_encoder(self.item_embeddings, side.opposite, places).posterior


class DisenCDR(VariationalModel):
    settings_class = DisenCDRSettings
    encoders_per_user = 3
    settings: DisenCDRSettings

    def build(self) -> None:
        counts = {d: graph.users.spread(graph.user_degree) for d, graph in self.graphs.items()}
        total = torch.stack(list(counts.values())).sum(dim=0)
        self.share = {d: counts[d] / total.clamp(min=1) for d in counts}  # λ
        self.users = Nodes.where(total > 0)
        self.shared_kl_scale = self.kl_scale(len(self.users), int(total.sum()))
        self.shared_embeddings = self.embeddings(len(self.users))
        self.branches = {domain: Branch(graph, self) for domain, graph in self.graphs.items()}
        for domain, branch in self.branches.items():
            self.add_module(domain.key, branch)

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        steps = self.steps(batch)
        everyone = self.users.among(batch[self.USER_ID])
        shared = self._shared(everyone, {domain: step.user_side for domain, step in steps.items()})
        z_shared = Latents(everyone, shared.sample())
        priors, views, terms = [self.shared_kl_scale * shared.kl_to_prior()], [], {}

        weights = self.last_apart(self.settings.source_weight, self.settings.target_weight)
        for (domain, step), weight in zip(steps.items(), weights, strict=True):
            branch, graph = self.branches[domain], self.graphs[domain]
            users = graph.users.among(step.users)
            items = graph.items.among(torch.cat([step.items, step.negatives]))
            q_users = branch.users(step.user_side, users.ids)
            q_items = branch.items(step.user_side, items.ids)
            priors.append(branch.user_kl_scale * q_users.kl_to_prior())
            priors.append(branch.item_kl_scale * q_items.kl_to_prior())

            z_users = Latents(users, z_shared[users.ids] + q_users.sample())
            losses = self.reconstruction(domain, z_users, Latents(items, q_items.sample()), step)
            terms[f"{domain.label}_reconstruction"] = weight * mean_of(losses)

            view = self._from_shared(branch.view_encoder, domain, step.user_side, users.ids)
            views.append(branch.user_kl_scale * shared[everyone.place[users.ids]].kl_to(view))

        return terms | {
            "priors": self.settings.prior_weight * torch.stack(priors).sum(),
            "views": self.settings.beta * torch.stack(views).sum(),
        }

    def embed(self) -> Vectors:
        latents, vectors = self._user_means(), {}
        for domain, graph in self.graphs.items():
            items = self.branches[domain].items(graph.user_side, graph.items.ids).mean
            users = latents[None] + latents[domain]
            vectors[domain] = users, graph.items.spread(items)[domain.items]
        return vectors

    def fold_in(self) -> EncoderFoldIn:
        branches, frozen = self.branches.items(), self.frozen_encoder
        return EncoderFoldIn(
            shared=tuple(frozen(b.shared_encoder, self._shared_in(d), d) for d, b in branches),
            specific=tuple(frozen(b.user_encoder, b.user_embeddings, d) for d, b in branches),
        )

    def user_latents(self) -> pd.DataFrame:
        """Each user's mean vectors by raw id, under `shared` and each domain's label.

        A user's specific vector is zero in a domain where they have no training row.
        """
        with self.scoring():
            latents = self._user_means()
        ids = self.users.ids.cpu().numpy()
        index = pd.Index(self.split.raw_users[ids], name="user", dtype=object)
        frames = [pd.DataFrame(z.cpu().numpy()[ids], index) for z in latents.values()]
        return pd.concat(frames, axis=1, keys=[d.label if d else "shared" for d in latents])

    def _user_means(self) -> dict[Domain | None, Tensor]:
        """Those specific to each domain, and under None the shared ones."""
        sides = {domain: graph.user_side for domain, graph in self.graphs.items()}
        means: dict[Domain | None, Tensor] = {
            None: self.users.spread(self._shared(self.users, sides).mean)
        }
        for domain, graph in self.graphs.items():
            specific = self.branches[domain].users(sides[domain], graph.users.ids)
            means[domain] = graph.users.spread(specific.mean)
        return means

    def _shared(self, users: Nodes, sides: dict[Domain, NormalisedAdjacency]) -> Gaussian:
        """q(Z^S): the domains' encodings of the shared embedding, mixed by each user's λ."""
        mean = std = self.shared_embeddings.new_zeros(len(users), self.settings.embedding_size)
        for domain, branch in self.branches.items():
            ids = users.ids[self.graphs[domain].users.has(users.ids)]
            q = self._from_shared(branch.shared_encoder, domain, sides[domain], ids)
            share = self.share[domain][ids, None]
            mean = mean.index_add(0, users.place[ids], share * q.mean)
            std = std.index_add(0, users.place[ids], share * q.std)
        return Gaussian(mean, std)

    def _from_shared(
        self, encoder: Encoder, domain: Domain, side: NormalisedAdjacency, ids: Tensor
    ) -> Gaussian:
        places = self.graphs[domain].users.place[ids]
        return encoder(self._shared_in(domain), side, places).posterior

    def _shared_in(self, domain: Domain) -> Tensor:
        """The shared embeddings of the domain's users."""
        places = self.users.place[self.graphs[domain].users.ids]
        return self.shared_embeddings.index_select(0, places)
