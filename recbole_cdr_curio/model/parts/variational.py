"""What CDRIB and DisenCDR share: a step's graph, the reconstruction term, folding users in."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveFloat
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.graph.bipartite import NormalisedAdjacency
from recbole_cdr_curio.graph.encoder import Encoder, EncoderSettings
from recbole_cdr_curio.model.parts.sampled import (
    HiddenShare,
    Latents,
    SampledModel,
    SampledSettings,
    Triples,
)
from recbole_cdr_curio.pipeline.scorers.fold_in import FrozenEncoder


class VariationalSettings(EncoderSettings, SampledSettings):
    loss_type: Literal["softmax", "BCE"]
    hidden_edges: HiddenShare
    kl_degree: PositiveFloat | None
    layer_learning_rate: NonNegativeFloat


@dataclass(frozen=True, eq=False)
class Step(Triples):
    """One domain's share of a batch, and the graph that the step may look at."""

    user_side: NormalisedAdjacency


class VariationalModel(SampledModel):
    serves_newcomers = True
    encoders_per_user: ClassVar[int] = 1  # in each of their domains; for the memory estimate
    settings: VariationalSettings

    def __init__(self, config: Config, dataset: Any) -> None:
        split = dataset.split
        if split.catalogue.product is not None and (split.domain_counts > 0).sum(axis=1).max() < 2:
            raise DataError(
                f'{config["model"]} needs users whom the domains share, and "{config["dataset"]}" '
                "has none. For shared items, use GraphBridge, TrendRank, IFMF or CMF."
            )
        super().__init__(config, dataset)

    def last_apart(self, others: float, last: float) -> list[float]:
        """A value for each domain. A pair's source stands for all but the last."""
        return [others] * (len(self.graphs) - 1) + [last]

    def parameter_groups(self) -> list[dict[str, Any]]:
        """A layer's weights act on every node at every step, so they take smaller steps."""
        weights = dict(self.named_parameters())
        quick = [weights.pop(n) for n in list(weights) if n.endswith(("embeddings", "std_bias"))]
        slow = {"params": list(weights.values()), "lr": self.settings.layer_learning_rate}
        return [{"params": quick}, slow]

    def kl_scale(self, n_nodes: int, n_rows: int) -> float:
        """As in the ELBO, a node's divergence is spread over its rows.

        At one weight for all data, the latents of dense data collapse to the prior.
        """
        degree = self.settings.kl_degree
        return 1.0 if degree is None else degree * n_nodes / max(n_rows, 1)

    def steps(self, batch: Interaction) -> dict[Domain, Step]:
        steps = {}
        for domain, rows in self.triples(batch).items():
            side = self.graphs[domain].hiding(rows.users, rows.items, self.settings.hidden_edges)
            steps[domain] = Step(rows.users, rows.items, rows.negatives, side)
        return steps

    def reconstruction(
        self, domain: Domain, users: Latents, items: Latents, rows: Triples
    ) -> Tensor:
        """-log p(A | Z) for each of the rows."""
        return self.row_losses(domain, users, items, rows, self.training_bias)

    def frozen_encoder(self, encoder: Encoder, own: Tensor, domain: Domain) -> FrozenEncoder:
        """What encodes a newcomer from their rows in `domain`, as `encoder` would have."""
        graph = self.graphs[domain]
        settings = EncoderSettings.parse(
            self.settings.model_dump(include={*EncoderSettings.model_fields})
        )
        weights = {name: weight.clone() for name, weight in encoder.state_dict().items()}
        messages = encoder.messages(own, graph.user_side)
        return FrozenEncoder(domain, graph.item_ids, messages, settings, weights)
