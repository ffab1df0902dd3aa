"""Vectors for users whom training never met, from their histories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Floats, Ints, Rows
from recbole_cdr_curio.graph.encoder import Encoder, EncoderSettings
from recbole_cdr_curio.graph.sparse import Sparse, scaled
from recbole_cdr_curio.pipeline.scorer import FoldIn


@dataclass(frozen=True, eq=False)
class LeastSquaresFoldIn(FoldIn):
    """IF-MF's step for one user: x = (YᵀY + Yᵀ(C - I)Y + λI)⁻¹ YᵀCp."""

    factors: Tensor  # Y
    regularization: float
    confidence_scale: float
    confidence_epsilon: float
    usual_rating: float  # stands in for a missing one
    product: Ints | None = None  # the line of Y for each item, where domains share products

    @cached_property
    def gram(self) -> Tensor:
        y = self.factors
        return y.T @ y + self.regularization * torch.eye(y.shape[1], device=y.device)

    def confidence(self, rows: Rows, n_users: int) -> sp.csr_matrix:
        """c = 1 + a log(1 + r / ε). The ratings of a repeated pair add up, as counts would."""
        ratings = np.full(len(rows), np.nan) if rows.rating is None else rows.rating
        ratings = np.nan_to_num(ratings, nan=self.usual_rating).clip(min=0).astype(np.float32)
        items = rows.item if self.product is None else self.product[rows.item]
        ids = (rows.user.astype(np.int32), items.astype(np.int32))
        matrix = sp.csr_matrix((ratings, ids), shape=(n_users, len(self.factors)))
        matrix.data = 1 + self.confidence_scale * np.log1p(matrix.data / self.confidence_epsilon)
        return matrix

    def __call__(self, query: Query) -> Tensor:
        confidence = self.confidence(query.histories.rows, len(query))
        lengths = np.diff(confidence.indptr).tolist()
        factors = self.factors[confidence.indices].split(lengths)
        weights = self.factors.new_tensor(confidence.data).split(lengths)
        return torch.stack(
            [
                torch.linalg.solve(self.gram + (y.T * (c - 1)) @ y, y.T @ c)
                for y, c in zip(factors, weights, strict=True)
            ]
        )


@dataclass(frozen=True, eq=False)
class FrozenEncoder:
    """One of a variational model's user encoders, with the message that each item holds."""

    domain: Domain
    item_ids: Ints  # those that have messages
    messages: tuple[Tensor, ...]
    settings: EncoderSettings
    weights: dict[str, Tensor]

    @cached_property
    def encoder(self) -> Encoder:
        encoder = Encoder(self.settings).requires_grad_(False)
        encoder.load_state_dict(self.weights, assign=True)
        return encoder.eval()

    def __call__(self, query: Query, every_layer: bool) -> Tensor:
        """The mean encoding of each user's rows in the domain; zero where there are none."""
        matrix = query.histories.rows.within(self.domain).matrix(len(query), self.domain.stop)
        means = Sparse.of(scaled(matrix[:, self.item_ids], -1.0), self.messages[0].device)
        encoding = self.encoder.fold_in(self.messages, means)
        return encoding.expected() if every_layer else encoding.posterior.mean


@dataclass(frozen=True, eq=False)
class EncoderFoldIn(FoldIn):
    """The sum of a user's encodings, with no embedding of their own."""

    summed: tuple[FrozenEncoder, ...] = ()  # CDRIB's: the domain's own, and the others' by share
    shared: tuple[FrozenEncoder, ...] = ()  # each adds by its domain's share of the rows
    specific: tuple[FrozenEncoder, ...] = ()  # each adds in its own domain alone

    def __call__(self, query: Query) -> Tensor:
        rows, lengths = query.histories.rows, query.histories.lengths

        def count(domain: Domain) -> Ints:
            return np.bincount(rows.within(domain).user, minlength=len(query))

        def weighted(encode: FrozenEncoder, every_layer: bool, share: Floats) -> Tensor:
            mean = encode(query, every_layer)
            return mean * mean.new_tensor(share)[:, None]

        def matters(encode: FrozenEncoder) -> bool:
            return encode.domain == query.domain or encode.domain.holds(rows.item).any()

        outside = (lengths - count(query.domain)).clip(1)
        parts = [e(query, every_layer=False) for e in self.specific if e.domain == query.domain]
        for e in filter(matters, self.summed):
            share = np.ones(len(query)) if e.domain == query.domain else count(e.domain) / outside
            parts.append(weighted(e, True, share))
        for e in filter(matters, self.shared):
            parts.append(weighted(e, False, count(e.domain) / lengths.clip(1)))
        return F.pad(torch.stack(parts).sum(dim=0), (0, 1), value=1.0)  # the 1 takes an item's bias
