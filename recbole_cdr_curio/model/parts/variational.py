"""What CDRIB and DisenCDR share: a step's graph, the reconstruction term, folding users in."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.core.rows import Domain
from recbole_cdr_curio.graph.bipartite import Side
from recbole_cdr_curio.graph.encoder import Encoder, EncoderSettings, Encoding
from recbole_cdr_curio.model.base import VectorModel
from recbole_cdr_curio.model.parts.pairwise import (
    HiddenShare,
    Latents,
    PairwiseModel,
    PairwiseSettings,
    Triples,
)
from recbole_cdr_curio.model.parts.softmax import shared_logsumexp
from recbole_cdr_curio.model.scoring import Query


class VariationalSettings(EncoderSettings, PairwiseSettings):
    loss_type: Literal["softmax", "BCE"]
    hidden_edges: HiddenShare
    kl_degree: PositiveFloat | None
    layer_learning_rate: NonNegativeFloat


@dataclass(frozen=True, eq=False)
class Step(Triples):
    """One domain's share of a batch, and the graph that the step may look at."""

    user_side: Side


class VariationalModel(PairwiseModel, VectorModel):
    serves_newcomers = True
    encoders_per_user: ClassVar[int] = 1  # in each of their domains; for the memory estimate
    settings: VariationalSettings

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
        self, users: Latents, items: Latents, step: Step, rows: Tensor | slice = slice(None)
    ) -> Tensor:
        """-log p(A | Z) for each of the step's `rows`."""
        ids = step.users[rows], step.items[rows], step.negatives[rows]
        user, positive, negative = users[ids[0]], items[ids[1]], items[ids[2]]
        positive_bias, negative_bias = self.training_bias[ids[1]], self.training_bias[ids[2]]
        right = torch.linalg.vecdot(user, positive) + positive_bias
        if self.settings.loss_type == "BCE":
            wrong = torch.linalg.vecdot(user, negative) + negative_bias
            return -F.logsigmoid(right) - F.logsigmoid(-wrong)
        wrong = shared_logsumexp(user, negative, negative_bias, self.settings.shared_negatives)
        return F.softplus(wrong - right)

    def fold_in(self, encoder: Encoder, own: Tensor, domain: Domain, query: Query) -> Encoding:
        """Encode the query's users from their rows in `domain`, as `encoder` would have."""
        graph = self.graphs[domain]
        if encoder not in self.cache:
            self.cache[encoder] = encoder.messages(own, graph.user_side)
        return encoder.fold_in(self.cache[encoder], graph.means_over(query.histories))
