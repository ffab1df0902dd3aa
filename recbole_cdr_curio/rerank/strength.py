"""The greatest strength that keeps enough precision on validation rows.

Counting hits in the top k is noisy: with 1,000 users, a change of 1% is four hits, and chance moves
fifteen. So precision is read from a choice model fitted to the many more hits of the best
candidates. The model's own error is then measured on real hits, under a cut-off that fades out by
2k instead of falling at k, and added back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.rerank.choice import expected_hits, fit_choice
from recbole_cdr_curio.rerank.exposure import priced, with_shares
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.base import Method

GREATEST = {"beta": 1.0, "exposure": 1024.0}
HALVINGS = 7
HEAD = 12  # the model is fitted on this many times k candidates a line
FIRMNESS = 1.0


@dataclass(frozen=True)
class Estimate:
    change: float  # 0.1 is a tenth more precise than the base order
    error: float


class PrecisionEstimator:
    """Estimates a tuning's precision@k on validation lines, relative to the base order's."""

    def __init__(
        self, method: Method, features: CandidateFeatures, relevant: Tensor, tuning: Tuning, k: int
    ) -> None:
        self._method, self._slate, self._k = method, features, k
        rank = features.positions.log1p()
        popularity = features.standardised(
            method.statistics.popularity.take(features.items).log1p()
        )
        general = torch.stack([features.relevance, rank, rank**2 / 5, (-rank).exp()], dim=2)
        # A trait may count for more, or less, at the head of the base order than further down.
        own = torch.cat([popularity[..., None], method.traits(features, tuning)], dim=2)
        traits = torch.cat([general, own, own * (rank[..., None] / 2 - 2)], dim=2)
        prior = traits.new_zeros(traits.shape[2])
        head = np.s_[:, : HEAD * k]
        weights = fit_choice(traits[head], features.filled[head], relevant[head], prior, FIRMNESS)
        self._expected = expected_hits(traits, features.filled, relevant, weights)
        self._unexplained = relevant.float() - self._expected
        self._utility: tuple[float, Tensor] | None = None
        self._estimates: dict[tuple[float, float], Estimate] = {}

    def estimate(self, tuning: Tuning) -> Estimate:
        strength = tuning.beta, tuning.exposure
        if strength not in self._estimates:
            self._estimates[strength] = self._compare(self._lists(tuning))
        return self._estimates[strength]

    def within_loss(self, tuning: Tuning, loss: float) -> Tuning:
        """Raise the method's first knob for as long as no more than `loss` is lost.

        Where the method gains precision that the knob then spends, a standard error of that gain
        is held back: it was learnt on these very rows, and later ones tend to show less.
        """
        knob = self._method.knobs[0]
        gain = max(self.estimate(_turned(tuning, knob, 0.0)).change, 0)
        return self._strongest(
            tuning, GREATEST[knob], lambda found: found.change >= min(found.error, gain) - loss
        )

    def capped(self, tuning: Tuning, loss: float) -> Tuning:
        """Lower `beta`, if need be, until no more than `loss` is lost."""
        return search(tuning, "beta", tuning.beta, lambda x: self.estimate(x).change >= -loss)

    def keeping_gain(self, tuning: Tuning, share: float) -> Tuning:
        """Lower the first knob, if need be, to keep `share` of what is gained with it at 0."""
        knob = self._method.knobs[0]
        gain = max(self.estimate(_turned(tuning, knob, 0.0)).change, 0)
        return self._strongest(tuning, getattr(tuning, knob), lambda x: x.change >= share * gain)

    def _strongest(
        self, tuning: Tuning, greatest: float, enough: Callable[[Estimate], bool]
    ) -> Tuning:
        """Where even 0 is not enough, the other knob comes down too; both at 0 lose nothing."""
        knob, fallback = self._method.knobs
        if not enough(self.estimate(weakest := _turned(tuning, knob, 0.0))):
            tuning, knob, greatest = weakest, fallback, getattr(tuning, fallback)
        return search(tuning, knob, greatest, lambda trying: enough(self.estimate(trying)))

    def _lists(self, tuning: Tuning) -> Tensor:
        method, features, k = self._method, self._slate, self._k
        if self._utility is None or self._utility[0] != tuning.beta:
            self._utility = tuning.beta, method.utility(features, tuning)
        # These lines get prices of their own: the final ones belong to later histories.
        tuning = with_shares(method, features, self._utility[1], tuning, k)
        return method.pick(features, priced(features, self._utility[1], tuning), tuning, 2 * k)

    def _compare(self, lists: Tensor) -> Estimate:
        places, k = self._slate.positions[:1, : lists.shape[1]], self._k

        def moved(hits: Tensor, counts_for: Tensor) -> float:
            """How many more of `hits` the lists hold than the base order, as a share of its own."""
            gained = (hits.gather(1, lists) - hits[:, : lists.shape[1]]) * counts_for
            usual = self._expected[:, : lists.shape[1]] * counts_for
            return float(gained.double().sum() / usual.double().sum())

        change = moved(self._expected, places < k) + moved(self._unexplained, 1 - places / (2 * k))
        # Hits on the items that came in or dropped out vary as Poisson counts do.
        listed = torch.zeros_like(self._slate.filled).scatter_(1, lists[:, :k], True)
        swapped = self._expected[listed != (self._slate.positions < k)].double().sum()
        return Estimate(change, float(swapped.sqrt() / self._expected[:, :k].double().sum()))


def search(tuning: Tuning, knob: str, greatest: float, fine: Callable[[Tuning], bool]) -> Tuning:
    """`tuning` with `knob` as high as is fine, up to `greatest`, by halving."""

    def at(point: float) -> Tuning:
        return _turned(tuning, knob, greatest * point**3)  # finer where strengths are small

    if fine(at(1)):
        return at(1)
    low = 0.0
    for halving in range(1, HALVINGS + 1):
        if fine(at(low + 0.5**halving)):
            low += 0.5**halving
    return at(low)


def _turned(tuning: Tuning, knob: str, value: float) -> Tuning:
    return replace(tuning, beta=value) if knob == "beta" else replace(tuning, exposure=value)
