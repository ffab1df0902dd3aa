"""EMCDR: Man et al., "Cross-Domain Recommendation: An Embedding and Mapping Approach", IJCAI 2017.

SOURCE, TARGET   factorise each domain on its own:  L_d(U_d, V_d) + reg |·|²
OVERLAP          with the factors fixed:            Σ_d |f_d(u_other) - u_d|²
"""

from itertools import pairwise
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt, model_validator
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_cdr_curio.core.catalogue import ROLES, Domain
from recbole_cdr_curio.core.settings import Share
from recbole_cdr_curio.model.base import Vectors
from recbole_cdr_curio.model.baselines.base import Baseline, BaselineSettings, l2
from recbole_cdr_curio.model.parts.phases import PhaseSettings, Progress
from recbole_cdr_curio.model.parts.sampled import mean_of

PHASE_NAMES = ("SOURCE", "TARGET", "OVERLAP")
LOSS_OF_FACTOR_MODEL = {"MF": "MSE", "BPR": "BPR"}


class EMCDRSettings(BaselineSettings, PhaseSettings):
    latent_factor_model: Literal["MF", "BPR"] | None
    source_embedding_size: PositiveInt
    target_embedding_size: PositiveInt
    reg_weight: NonNegativeFloat
    mapping_function: Literal["linear", "non_linear"]
    mlp_hidden_size: tuple[PositiveInt, ...]
    mapped_share: Share
    source_epochs: PositiveInt | None
    target_epochs: PositiveInt | None

    @model_validator(mode="before")
    @classmethod
    def _factor_model_sets_the_loss(cls, values: dict[str, Any]) -> dict[str, Any]:
        loss = LOSS_OF_FACTOR_MODEL.get(str(values.get("latent_factor_model")))
        return values | {"loss_type": loss} if loss else values


class EMCDR(Baseline):
    settings_class = EMCDRSettings
    settings: EMCDRSettings

    def build(self) -> None:
        settings, graphs = self.settings, self.graphs
        size = {d: getattr(settings, f"{ROLES[d.index]}_embedding_size") for d in graphs}
        self.users = self.per_domain(lambda d: self.table(graphs[d].users, size[d]))
        self.items = self.per_domain(lambda d: self.table(graphs[d].items, size[d]))
        self.maps_into = self.per_domain(lambda d: self._mapping(size[self.other(d)], size[d]))
        self.overlapping = self.overlap()
        limits = [settings.source_epochs, settings.target_epochs]
        self.progress = Progress(
            PHASE_NAMES, [limit or settings.epochs for limit in limits], settings
        )

    def choices(self) -> list[int]:
        return self.progress.epochs_run.tolist()

    def inherit(self, choices: list[int]) -> None:
        self.progress.limits = choices

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        if self.progress.name == "OVERLAP":
            ids = self.overlapping.among(batch[self.USER_ID]).ids
            return {f"into_{d.label}": self._mapping_loss(d, ids) for d in self.graphs}
        domain = self.split.domains[int(self.progress.phase)]
        users, items = self.users[domain.key], self.items[domain.key]
        rows = self.triples(batch)[domain]
        return {
            domain.label: self.fit_loss(domain, users(), items(), rows),
            "l2": self.settings.reg_weight * l2(users, items, rows),
        }

    def embed(self) -> Vectors:
        return {d: (self._users(d), self.items[d.key]().spread()[d.items]) for d in self.graphs}

    def _users(self, domain: Domain) -> Tensor:
        """A cold user has the mapped vector; a user of both domains, a mix with their own."""
        own, visitors = self.users[domain.key](), self.users[self.other(domain).key]()
        if self.progress.name != "OVERLAP":
            return own.spread()
        mapped = visitors.nodes.spread(self.maps_into[domain.key](visitors.table))
        both = (self.overlapping.place >= 0)[:, None]
        mix = own.spread().lerp(mapped, self.settings.mapped_share)
        return torch.where(both, mix, own.spread() + mapped)

    def _mapping_loss(self, domain: Domain, ids: Tensor) -> Tensor:
        there, here = (self.users[d.key]()[ids].detach() for d in (self.other(domain), domain))
        return mean_of((self.maps_into[domain.key](there) - here).square().sum(dim=1))

    def _mapping(self, size_in: int, size_out: int) -> nn.Module:
        if self.settings.mapping_function == "linear":
            return nn.Linear(size_in, size_out, bias=False)
        shapes = pairwise([size_in, *self.settings.mlp_hidden_size, size_out])
        layers = [layer for shape in shapes for layer in (nn.Linear(*shape), nn.Tanh())]
        return nn.Sequential(*layers[:-1])
