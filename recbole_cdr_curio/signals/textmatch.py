"""Scores products from their text or vectors, whether or not they have ever sold.

A product suits a history if it is like the history's items, or like those that their buyers also
bought. docs/textmatch.md describes the signals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Flags, Floats, Histories, Ints, Rows
from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.core.threads import side_by_side
from recbole_cdr_curio.core.topk import batches
from recbole_cdr_curio.signals.content import (
    Content,
    TextIndex,
    VectorIndex,
    View,
    centred,
    encode_content,
    is_given,
    profile_cosines,
    rescaled,
)
from recbole_cdr_curio.signals.matrices import unit_vectors
from recbole_cdr_curio.signals.text import TextEncoder, unit_rows

# Samples of these sizes keep the cost in step with the rows and the items.
ROWS_PER_USER = 200
BUYERS_PER_ITEM = 200
ITEMS_PER_TERM = 500
TERM_OCCURRENCES = 20_000_000
REGRESSION_TERMS = 20_000
ANCHORS = 20_000
CANDIDATES = 1500

MIN_LISTS = 50  # fewer say too little about the weights
WEIGHT_GRID = (0.03, 0.12, 0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)


class TextMatchSettings(Settings):
    content_neighbours: Annotated[int, Field(ge=1, le=500)]
    content_factors: Annotated[int, Field(ge=1, le=512)]
    content_holdout: Annotated[float, Field(gt=0, le=0.5)]
    content_lists: Annotated[int, Field(ge=0, le=20_000)]


@dataclass(frozen=True, eq=False)
class Matcher:
    """A fitted TextMatch. "Sold items" have content and training rows; their order is random."""

    content: Content  # of every item id
    text_index: TextIndex | None
    vector_index: VectorIndex | None
    buyers: sp.csr_array  # item ids x users
    purchases: sp.csr_array  # users x sold items
    factors: Floats  # item ids x factors
    weights: Floats  # of the signals: a row for users with a history in the domain, one for others

    def encode(self, texts: Sequence[str] | None, vectors: Floats | None) -> Content:
        """Products that are newer than the fit. Content of a kind that it lacked is not used."""
        return encode_content(self.text_index, self.vector_index, texts, vectors)

    def score(self, histories: Histories, domain: Domain, content: Content) -> Tensor:
        """Histories x products of `domain`; positive, or 0 where there is no evidence."""
        rows = histories.rows[self.content.present[histories.rows.item]]
        history = _matrix(rows, len(histories), len(self.content))
        is_newcomer = history[:, domain.items].sum(axis=1) == 0
        weights = self.weights[is_newcomer.astype(int)]
        total = np.zeros((len(histories), len(content)), dtype=np.float32)

        def fill(batch: slice) -> None:
            part = history[batch]
            signals = self._signals(part, part @ self.buyers, content)
            total[batch] = np.einsum("spu,us->pu", signals, weights[batch]).T

        side_by_side(fill, batches(len(histories), max(len(self.content), len(content))))
        evidence = total != 0
        if self.vector_index:  # between two vectors, a cosine of 0 is evidence too
            has_vector = history @ self.content.views["vectors"].present > 0
            evidence |= np.outer(has_vector, content.views["vectors"].present)
        scores = F.softplus(torch.from_numpy(total).clamp_(min=-80))  # lower would round to 0
        return scores.mul_(torch.from_numpy(evidence))

    def _signals(self, history: sp.csr_array, peers: sp.csr_array, content: Content) -> Floats:
        """Signals x products x histories. Each kind of content gives three."""
        also_bought = peers @ self.purchases
        also_bought.data **= 0.6  # `power` would first sort every row
        also_bought = unit_rows(also_bought)
        taste = unit_vectors(history @ self.factors).T
        signals = []
        for kind, view in content.views.items():
            known = self.content.views[kind]
            profile = rescaled(history, columns=known.crowding**-0.25) @ known.features
            signals += [
                profile_cosines(view.features, profile) * view.crowding[:, None] ** -0.25,
                view.at_neighbours(also_bought),
                view.factors @ taste,
            ]
        return np.stack(signals)


STORED = (Content, Matcher, TextEncoder, TextIndex, VectorIndex, View)


def fit_textmatch(
    rows: Rows,
    domains: Sequence[Domain],
    texts: Sequence[str] | None,
    vectors: Floats | None,
    settings: TextMatchSettings,
    seed: int,
) -> Matcher:
    """`texts` and `vectors` have an entry for each item id. Only items with rows shape the fit."""
    rng = np.random.default_rng(seed)
    n_items = max(domain.stop for domain in domains)
    described = np.zeros(n_items, dtype=bool)
    if texts is not None:
        described |= [bool(text.strip()) for text in texts]
    if vectors is not None:
        described |= is_given(vectors)
    if not described.any():
        raise DataError("No product has text or a vector. Import a table of products with --items.")
    rows = rows[described[rows.item]]
    users, user = np.unique(rows.user, return_inverse=True)
    bought = _sample(_matrix(Rows(user, rows.item), len(users), n_items), ROWS_PER_USER, rng)

    def fit(items: Ints, bought: sp.csr_array) -> Matcher:
        return _fit(items, bought, texts, vectors, settings, rng)

    items = rng.permutation(np.unique(rows.item))
    held_out, kept = np.split(items, [int(settings.content_holdout * len(items))])
    with tqdm(total=3, desc="TextMatch", disable=None, leave=False) as progress:
        trial = fit(kept, _only(bought, np.isin(bought.indices, kept)))
        progress.update()
        regulars, newcomers = (
            _best_weights(_lists(trial, bought, held_out, domains, hide, settings, rng))
            for hide in (False, True)
        )
        progress.update()
        if regulars is None:
            return fit(items, bought[:0])  # with no purchases, only the plain cosine is left
        weights = np.stack([regulars, regulars if newcomers is None else newcomers])
        return replace(fit(items, bought), weights=weights)


def _fit(
    items: Ints,
    bought: sp.csr_array,
    texts: Sequence[str] | None,
    vectors: Floats | None,
    settings: TextMatchSettings,
    rng: np.random.Generator,
) -> Matcher:
    """All but the weights. `items` is shuffled, so that no sample or tie rests on ids."""
    sold = items[np.isin(items, bought.indices)]
    degree = np.maximum(bought.sum(axis=0), 1)
    edges = rescaled(bought, np.maximum(bought.sum(axis=1), 1) ** -0.5, degree**-0.5)
    buyers = _sample(edges.T.tocsr(), BUYERS_PER_ITEM, rng)
    buyers = rescaled(buyers, rows=np.maximum(degree / BUYERS_PER_ITEM, 1))
    purchases = edges[:, sold].sorted_indices()
    sold_factors = _singular_vectors(purchases, settings.content_factors, rng)
    factors = np.zeros((bought.shape[1], sold_factors.shape[1]), dtype=np.float32)
    factors[sold] = sold_factors

    text_index = vector_index = None
    if texts is not None:
        encoder = TextEncoder.fit([texts[item] for item in items])
        tf_idf = encoder.encode([texts[item] for item in sold])
        lift = _log_lift(bought[:, sold], tf_idf, rng)
        postings = _sample(unit_rows(rescaled(tf_idf, columns=lift)).T.tocsr(), ITEMS_PER_TERM, rng)
        common = np.argsort(encoder.idf, kind="stable")[:REGRESSION_TERMS]
        common = common[np.diff(postings.indptr)[common] > 1]
        ridge = _ridge(tf_idf[:, common], sold_factors)
        text_index = TextIndex(encoder, lift, postings, common, ridge, settings.content_neighbours)
    if vectors is not None:
        chosen = np.flatnonzero(is_given(vectors)[sold])[:ANCHORS]
        centre = unit_vectors(vectors[sold[chosen]]).sum(axis=0) / (len(chosen) + 10)
        anchors = centred(vectors[sold[chosen]], centre)
        places = _matrix(Rows(np.arange(len(chosen)), chosen), len(chosen), len(sold))
        ridge = _ridge(anchors, sold_factors[chosen])
        vector_index = VectorIndex(centre, anchors, places, ridge, settings.content_neighbours)

    content = encode_content(text_index, vector_index, texts, vectors)
    weights = np.ones((2, 3 * len(content.views)), dtype=np.float32)
    return Matcher(content, text_index, vector_index, buyers, purchases, factors, weights)


def _singular_vectors(matrix: sp.csr_array, n: int, rng: np.random.Generator) -> Floats:
    """A row of unit length for each column."""
    from sklearn.utils.extmath import randomized_svd

    if matrix.nnz == 0:
        return np.zeros((matrix.shape[1], 0), dtype=np.float32)
    return unit_vectors(randomized_svd(matrix, n, n_iter=4, random_state=rng.integers(2**31))[2].T)


def _ridge(features: Any, targets: Floats) -> Floats:
    from sklearn.linear_model import ridge_regression

    shape = features.shape[1], targets.shape[1]
    if 0 in features.shape:
        return np.zeros(shape, dtype=np.float32)
    fitted = ridge_regression(features, targets - targets.mean(axis=0), alpha=2.0, tol=0.01)
    return np.ascontiguousarray(fitted.T.reshape(shape), dtype=np.float32)


def _log_lift(bought: sp.csr_array, tf_idf: sp.csr_array, rng: np.random.Generator) -> Floats:
    """How much more often than by chance one user's items share each term; brands stand out."""
    holds = tf_idf.sign()
    occurrences = (bought @ holds.sum(axis=1)).sum(dtype=float)
    bought = bought[rng.random(bought.shape[0]) * occurrences < TERM_OCCURRENCES]
    counts = bought @ holds
    observed = (1 / np.maximum(bought.sum(axis=1) - 1, 1)) @ (counts.power(2) - counts)
    expected = counts.sum(axis=0) ** 2 / max(bought.nnz, 1)
    return np.log1p((observed + 0.2) / (expected + 0.02)).astype(np.float32)


def _lists(
    matcher: Matcher,
    bought: sp.csr_array,
    held_out: Ints,
    domains: Sequence[Domain],
    hide_own_domain: bool,
    settings: TextMatchSettings,
    rng: np.random.Generator,
) -> list[tuple[Floats, Ints]]:
    """Batches of signals for held-out items, with the place of one that each user bought."""
    history = _only(bought, ~np.isin(bought.indices, held_out))
    tasks = []
    for domain in domains:
        candidates = held_out[domain.holds(held_out)][:CANDIDATES]
        answers = _sample(bought[:, candidates], 1, rng).tocoo()
        visible = history[answers.row]
        visible = _only(visible, ~(domain.holds(visible.indices) & hide_own_domain))
        usable = (np.diff(visible.indptr) > 0) & (len(candidates) > 1)
        tasks.append((candidates, answers.row[usable], visible[usable], answers.col[usable]))
    share = settings.content_lists / max(1, sum(len(answers) for *_, answers in tasks))
    lists = []
    for candidates, users, visible, answers in tasks:
        chosen = rng.permutation(len(answers))[: round(share * len(answers))]
        content = matcher.content.take(candidates)
        for batch in batches(len(chosen), matcher.purchases.shape[1]):
            part = chosen[batch]
            peers = visible[part] @ matcher.buyers
            if hide_own_domain:  # as their own peer, a user would bring the hidden rows back
                peers = _only(peers, peers.indices != users[part].repeat(np.diff(peers.indptr)))
            lists.append((matcher._signals(visible[part], peers, content), answers[part]))
    return lists


def _best_weights(lists: list[tuple[Floats, Ints]]) -> Floats | None:
    """Coordinate ascent on NDCG. A softmax loss would serve the bulk of a list, not its head."""
    n_lists = sum(len(answers) for _, answers in lists)
    if n_lists < MIN_LISTS:
        return None
    spread = np.sqrt(sum(signals.var(axis=1).sum(axis=1) for signals, _ in lists) / n_lists)
    unit = 1 / np.where(spread > 1e-4, spread, 1)

    def ndcg(weights: Floats) -> float:
        total = 0.0
        for signals, answers in lists:
            scores = np.tensordot((weights * unit).astype(np.float32), signals, axes=1)
            ranks = (scores >= scores[answers, np.arange(len(answers))]).sum(axis=0)
            total += (1 / np.log2(1 + ranks)).sum()
        return total

    weights = np.ones(len(unit))
    for signal in np.tile(np.arange(len(weights)), 2):
        trials = [np.where(np.arange(len(weights)) == signal, w, weights) for w in WEIGHT_GRID]
        weights = max([weights, *trials], key=ndcg)
    return (weights * unit).astype(np.float32)


def _matrix(rows: Rows, n_users: int, n_items: int) -> sp.csr_array:
    """With 32-bit indices: scipy would copy every stored table to multiply it by wider ones."""
    narrow: Any = rows.user.astype(np.int32), rows.item.astype(np.int32)
    return Rows(*narrow).matrix(n_users, n_items)


def _only(matrix: sp.csr_array, keep: Flags) -> sp.csr_array:
    matrix = matrix.copy()
    matrix.data *= keep
    matrix.eliminate_zeros()
    return matrix


def _sample(matrix: sp.csr_array, limit: int, rng: np.random.Generator) -> sp.csr_array:
    """At most `limit` entries of each row, at random."""
    owner = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    place = np.empty(matrix.nnz, dtype=np.int64)
    place[np.argsort(owner + rng.random(matrix.nnz))] = np.arange(matrix.nnz)
    return _only(matrix, place - matrix.indptr[owner] < limit)
