"""Settling one domain's tuning once the base model is trained, and keeping it."""

import logging
from collections.abc import Mapping

import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.rerank.exposure import priced, with_shares
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.adaptive import TRAITS
from recbole_cdr_curio.rerank.methods.base import Method
from recbole_cdr_curio.rerank.strength import PrecisionEstimator, search

log = logging.getLogger(__name__)

FEWEST_HITS = 20  # among all candidates; fewer say nothing about precision


def validated(
    method: Method,
    tuning: Tuning,
    domain: Domain,
    features: CandidateFeatures | None,
    relevant: Tensor,
    k: int,
) -> Tuning | None:
    """`tuning` with adaptive's weights and the strength; None if the rows are too few to say."""
    settings, hits = method.statistics.settings, int(relevant.sum())
    if features is None or hits < FEWEST_HITS:
        if settings.max_precision_loss is not None:
            raise ConfigError(
                f'"rerank.max_precision_loss" needs at least {FEWEST_HITS} validation rows among '
                f'the candidates, and "{domain.name}" has {hits}. Hold out more, or set '
                f'"rerank.{method.knobs[0]}" instead.'
            )
        return None

    tuning = method.learn(features, relevant, tuning)
    if tuning.weights is not None:
        weights = (f"{t} {w:+.2f}" for t, w in zip(TRAITS, tuning.weights.tolist(), strict=True))
        log.info('Re-ranking "%s": learnt the weights %s.', domain.name, ", ".join(weights))
    if (
        settings.max_precision_loss is None
        and settings.wrote("exposure")
        and not settings.caps_beta
    ):
        return tuning

    estimator = PrecisionEstimator(method, features, relevant, tuning, k)
    if settings.caps_beta:
        tuning = estimator.capped(tuning, settings.default_loss or 0)
    elif settings.max_precision_loss is None:
        tuning = estimator.keeping_gain(tuning, settings.gain_kept)
    else:
        tuning = estimator.within_loss(tuning, settings.max_precision_loss)
    found = estimator.estimate(tuning)
    log.info(
        f'Re-ranking "{domain.name}": chose beta {tuning.beta:.3g} and exposure '
        f"{tuning.exposure:.3g}. Validation precision@{k} moves by {found.change:+.1%}, "
        f"give or take {found.error:.1%}."
    )
    return tuning


def unvalidated(
    method: Method, tuning: Tuning, domain: Domain, everyone: CandidateFeatures, k: int
) -> Tuning:
    """With no precision to go by, the default exposure goes no further than `overlap_cut` needs.

    Where a few best sellers fill most lists, far less exposure does that, and more is costly.
    """
    settings = method.statistics.settings
    if settings.wrote("exposure"):
        return tuning
    utility = method.utility(everyone, tuning)

    def overlap(lists: Tensor) -> int:
        counts = everyone.listed(lists).bincount()
        return int((counts * (counts - 1)).sum())

    def still_alike(trying: Tuning) -> bool:
        trying = with_shares(method, everyone, utility, trying, k)
        return overlap(method.pick(everyone, priced(everyone, utility, trying), trying, k)) > goal

    goal = (1 - settings.overlap_cut) * overlap(everyone.positions[:, :k])
    tuning = search(tuning, "exposure", tuning.exposure, still_alike)
    log.info('Re-ranking "%s" without validation: exposure %.3g.', domain.name, tuning.exposure)
    return tuning


def tuning_state(tuning: Tuning, domain: Domain) -> dict[str, Tensor]:
    return {
        f"tuning.{domain.key}.{name}": (
            value.cpu().contiguous()
            if isinstance(value, Tensor)
            else torch.tensor(value, dtype=torch.float64)
        )
        for name, value in vars(tuning).items()
        if value is not None
    }


def read_tuning(
    state: Mapping[str, Tensor], domain: Domain, device: torch.device | str
) -> Tuning | None:
    prefix = f"tuning.{domain.key}."
    found = {k.removeprefix(prefix): v.to(device) for k, v in state.items() if k.startswith(prefix)}
    if not found:
        return None
    return Tuning(float(found.pop("beta")), float(found.pop("exposure")), **found)
