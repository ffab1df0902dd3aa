"""What a product's text or vector says of it: its features, and the sold items that it is like."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sparse_dot_topn import sp_matmul_topn

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Flags, Floats, Ints
from recbole_cdr_curio.core.topk import batches, top_k
from recbole_cdr_curio.signals.matrices import unit_vectors
from recbole_cdr_curio.signals.text import TextEncoder, unit_rows


@dataclass(frozen=True, eq=False)
class View:
    """What one kind of content, text or vectors, says of some products."""

    present: Flags
    features: Any  # unit or zero rows: sparse for text, dense for vectors
    neighbours: sp.csr_array  # products x sold items
    crowding: Floats  # 1 or more; grows with the number and the likeness of the neighbours
    factors: Floats  # the collaborative factors that the content predicts

    @staticmethod
    def of(present: Flags, features: Any, cosines: sp.csr_array, factors: Floats) -> "View":
        """Close neighbours count most, and a product with only distant ones borrows little."""
        closeness = cosines.power(2)
        crowding = 1 + 2 * closeness.sum(axis=1)
        return View(present, features, rescaled(closeness, rows=1 / crowding), crowding, factors)

    def at_neighbours(self, profiles: sp.csr_array) -> Floats:
        """Products x profiles: each profile of sold items, summed over a product's neighbours."""
        used, neighbours = self._neighbours_in_use
        return neighbours @ np.ascontiguousarray(profiles[:, used].toarray().T)

    @cached_property
    def _neighbours_in_use(self) -> tuple[Ints, sp.csr_array]:
        used = np.flatnonzero(np.bincount(self.neighbours.indices))
        return used, self.neighbours[:, used]


@dataclass(frozen=True, eq=False)
class Content:
    """Encoded products."""

    present: Flags  # whether each has any content
    views: dict[str, View]

    def __len__(self) -> int:
        return len(self.present)

    def take(self, index: Ints | slice) -> "Content":
        views = {
            kind: View(**{each.name: getattr(view, each.name)[index] for each in fields(view)})
            for kind, view in self.views.items()
        }
        return Content(self.present[index], views)


@dataclass(frozen=True, eq=False)
class TextIndex:
    encoder: TextEncoder
    term_weights: Floats
    postings: sp.csr_array  # terms x sold items
    common_terms: Ints
    coefficients: Floats  # common terms x factors
    n_neighbours: int

    def view(self, texts: Sequence[str]) -> View:
        tf_idf = self.encoder.encode(texts)
        features = unit_rows(rescaled(tf_idf, columns=self.term_weights))
        operands = sp.csr_matrix(features), sp.csr_matrix(self.postings)
        cosines = sp.csr_array(sp_matmul_topn(*operands, self.n_neighbours))
        factors = tf_idf[:, self.common_terms] @ self.coefficients
        return View.of(np.diff(features.indptr) > 0, features, cosines, factors)


@dataclass(frozen=True, eq=False)
class VectorIndex:
    centre: Floats
    anchors: Floats  # the features of some sold items
    places: sp.csr_array  # anchors x sold items
    coefficients: Floats  # features x factors
    n_neighbours: int

    def view(self, vectors: Floats) -> View:
        if vectors.shape[1] != len(self.centre):
            raise DataError(
                f"These products' vectors have {vectors.shape[1]} numbers, and the model was "
                f"fitted on {len(self.centre)}. Make them with the same encoder."
            )
        features = centred(vectors, self.centre)
        cosines = nearest(features, self.anchors, self.n_neighbours) @ self.places
        return View.of(is_given(features), features, cosines, features @ self.coefficients)


def encode_content(
    text_index: TextIndex | None,
    vector_index: VectorIndex | None,
    texts: Sequence[str] | None,
    vectors: Floats | None,
) -> Content:
    n = len(texts) if texts is not None else 0 if vectors is None else len(vectors)
    views = {}
    if text_index:
        views["text"] = text_index.view([""] * n if texts is None else texts)
    if vector_index:
        blank = np.zeros((n, len(vector_index.centre)), dtype=np.float32)
        views["vectors"] = vector_index.view(blank if vectors is None else vectors)
    return Content(np.logical_or.reduce([view.present for view in views.values()]), views)


def centred(vectors: Floats, centre: Floats) -> Floats:
    """Many encoders put all vectors in a narrow cone, where every cosine is near 1."""
    if not np.isfinite(vectors).all():
        raise DataError("A product's vector holds NaN or infinity. Mend it, or leave it empty.")
    return unit_vectors(unit_vectors(vectors) - np.outer(is_given(vectors), centre))


def nearest(features: Floats, anchors: Floats, k: int) -> sp.csr_array:
    """Each row's `k` largest cosines with the anchors, where they are positive."""
    k = min(k, len(anchors))
    cosines = np.zeros((len(features), k), dtype=np.float32)
    places = np.zeros(cosines.shape, dtype=np.int32)
    for batch in batches(len(features) if k else 0, len(anchors)):
        best = top_k(torch.from_numpy(features[batch] @ anchors.T), k)
        cosines[batch], places[batch] = best[0].numpy(), best[1].numpy()
    row, place = np.nonzero(cosines > 0)
    entries = cosines[row, place], (row.astype(np.int32), places[row, place])
    return sp.csr_array(entries, shape=(len(features), len(anchors)))


def profile_cosines(features: Any, profiles: Any) -> Floats:
    if sp.issparse(features):  # dense over the terms in use, which is far quicker in a batch
        terms = np.unique(profiles.indices)
        return features[:, terms] @ unit_rows(profiles)[:, terms].T.toarray(order="C")
    return features @ unit_vectors(profiles).T


def rescaled(
    matrix: sp.csr_array, rows: Floats | None = None, columns: Floats | None = None
) -> sp.csr_array:
    matrix = matrix.copy()
    if rows is not None:
        matrix.data *= np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        matrix.data *= columns[matrix.indices]
    return matrix


def is_given(vectors: Floats) -> Flags:
    return np.asarray(vectors.any(axis=1))
