"""The variational bipartite graph encoder (VBGE) of CDRIB and DisenCDR.

For users with embeddings U, and likewise for items with A transposed:

    Û = δ(Norm(Aᵀ) U W)                        the message that each neighbour holds
    μ = δ([δ(Norm(A) Û Ŵ_μ) ⊕ U] W_μ)
    σ = φ([δ(Norm(A) Û Ŵ_σ) ⊕ U] W_σ + b)      δ is LeakyReLU, φ is softplus

Users never depend on the items' embeddings, so each side has an encoder to itself. A layer before
the last is the μ line alone, and its output is the next layer's U.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from recbole_cdr_curio.core.settings import DropRate, Settings, Share
from recbole_cdr_curio.graph import noise
from recbole_cdr_curio.graph.bipartite import NormalisedAdjacency
from recbole_cdr_curio.graph.gaussian import Gaussian
from recbole_cdr_curio.graph.sparse import Sparse

MIN_STD = 1e-6  # softplus underflows to zero, whose logarithm the divergences would take


class EncoderSettings(Settings):
    embedding_size: PositiveInt
    n_layers: PositiveInt
    dropout: DropRate
    self_dropout: Share
    leaky_slope: NonNegativeFloat
    initial_std: PositiveFloat


@dataclass(frozen=True, eq=False)
class Encoding:
    hidden: list[Tensor]  # the outputs of the layers before the last
    posterior: Gaussian

    def expected(self) -> Tensor:
        """Every layer's output, side by side."""
        return torch.cat([*self.hidden, self.posterior.mean], dim=1)


class Encoder(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        size, n_layers = settings.embedding_size, settings.n_layers
        self.send = nn.ParameterList(_weight(size) for _ in range(n_layers))  # W
        self.hidden: Any = nn.ModuleList(Head(settings) for _ in range(n_layers - 1))
        self.mean, self.std = Head(settings), Head(settings, gain=0)
        # With no bias σ would start near 0.7, and its noise would drown the first steps.
        self.std_bias = nn.Parameter(torch.full((size,), settings.initial_std).expm1().log())

    def forward(self, own: Tensor, side: NormalisedAdjacency, nodes: Tensor) -> Encoding:
        """Encode the graph's `nodes`, given the embeddings `own` of all nodes on its side."""
        if torch.is_autocast_enabled(own.device.type):  # for the graph's products and dropout too
            own = own.to(torch.get_autocast_dtype(own.device.type))
        outputs = []
        for send, head in zip(self.send, self.hidden, strict=False):
            own = self._dropout(own)
            message = self._delta(_product(side.outward, own, send))
            received = _product(side.inward, message, head.receive)
            own = self._delta(head(received, self._self_dropout(own)))
            outputs.append(own.index_select(0, nodes).to(self.std_bias.dtype))

        # Nothing is built on the last layer, so only the wanted nodes go through its heads.
        own = self._dropout(own)
        message = self._delta(_product(side.outward, own, self.send[-1]))
        around = (side.inward @ message).index_select(0, nodes)
        return Encoding(outputs, self._posterior(around, own.index_select(0, nodes)))

    def messages(self, own: Tensor, side: NormalisedAdjacency) -> tuple[Tensor, ...]:
        """Each layer's Û, from which `fold_in` encodes nodes that the graph does not have."""
        every_node = torch.arange(len(own), device=own.device)
        inputs = [own, *(self(own, side, every_node).hidden if self.hidden else [])]
        pairs = zip(inputs, self.send, strict=True)
        return tuple(self._delta(_product(side.outward, own, send)) for own, send in pairs)

    def fold_in(self, messages: Sequence[Tensor], inward: Sparse) -> Encoding:
        """Encode newcomers from their neighbours alone, with a zero embedding of their own."""
        outputs = []
        own = messages[0].new_zeros(inward.shape[0], self.settings.embedding_size)
        for message, head in zip(messages, self.hidden, strict=False):
            received = _product(inward, message, head.receive)
            own = self._delta(head(received, self._self_dropout(own)))
            outputs.append(own)
        return Encoding(outputs, self._posterior(inward @ messages[-1], own))

    def _posterior(self, around: Tensor, own: Tensor) -> Gaussian:
        own = self._self_dropout(own)
        outputs = (head(around @ head.receive, own) for head in (self.mean, self.std))
        mean, std = (each.to(self.std_bias.dtype) for each in outputs)  # never in bfloat16
        return Gaussian(self._delta(mean), F.softplus(std.add_(self.std_bias)) + MIN_STD)

    def _delta(self, values: Tensor) -> Tensor:
        return F.leaky_relu_(values, self.settings.leaky_slope)

    def _dropout(self, values: Tensor) -> Tensor:
        return noise.dropout(values, self.settings.dropout) if self.training else values

    def _self_dropout(self, own: Tensor) -> Tensor:
        """Leave U out of ⊕ for some nodes, so that the neighbours alone must describe them."""
        rate = self.settings.self_dropout
        if rate == 0:
            return own
        return noise.drop_rows(own, rate) if self.training else own * (1 - rate)


class Head(nn.Module):
    """[δ(received) ⊕ U] W, with W kept as its two halves so that nothing is concatenated."""

    def __init__(self, settings: EncoderSettings, gain: float = 1) -> None:
        super().__init__()
        self.settings = settings
        size = settings.embedding_size
        self.receive = _weight(size)  # Ŵ
        self.from_neighbours = _weight(size, gain)
        self.from_self = _weight(size, gain)

    def forward(self, received: Tensor, own: Tensor) -> Tensor:
        received = F.leaky_relu_(received, self.settings.leaky_slope)
        return (received @ self.from_neighbours).addmm_(own, self.from_self.to(received.dtype))


def _weight(size: int, gain: float = 1) -> nn.Parameter:
    """From the identity, training starts as plain graph smoothing; random maps often collapse."""
    return nn.Parameter(gain * torch.eye(size))


def _product(matrix: Sparse, values: Tensor, weight: Tensor) -> Tensor:
    """matrix @ values @ weight, with the dense product on the smaller side of the graph."""
    n_rows, n_columns = matrix.shape
    return (matrix @ values) @ weight if n_rows < n_columns else matrix @ (values @ weight)
