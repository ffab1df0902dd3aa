"""Settles the blend and the re-ranker around a trained model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.query import CPU
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.blend import Blend, best_mix
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.ranking_batch import TUNING_USERS, ValidationBatches
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers import fit_partner
from recbole_cdr_curio.pipeline.stages import Stages, StageSettings
from recbole_cdr_curio.rerank import Candidates, Validation

MAX_POPULATION = 10_000
EVEN_WEIGHT = 0.5  # in a domain with no validation rows


@torch.no_grad()
def calibrate(
    scorer: Scorer,
    split: Split,
    settings: StageSettings,
    validation: ValidationBatches,
    device: torch.device = CPU,
    settled: Stages | None = None,
) -> Stages:
    """After a refit, `settled` has what validation chose: only what needs no labels is redone."""
    blend = None
    if settings.blend is not None:
        blend = _blend(
            scorer, split, settings, validation, device, settled.blend if settled else None
        )
    stages = Stages(blend, settings.rerank, settled.rerank_state if settled else {}, settings.seed)
    return calibrate_reranker(stages, scorer, split, settings.k, validation, device)


@torch.no_grad()
def calibrate_reranker(
    stages: Stages,
    scorer: Scorer,
    split: Split,
    k: int,
    validation: ValidationBatches,
    device: torch.device = CPU,
) -> Stages:
    """Fit it on `split`. Strengths that `stages` has already are kept."""
    settled, stages = stages.rerank_state, replace(stages, rerank_state={})
    pipeline = stages.around(scorer, split, device)
    if (reranker := pipeline.reranker) is None:
        return stages

    # Where only held-out rows make queries, those of validation stand for everyone.
    by_rows = split.settings.sequential or split.settings.sampled_candidates is not None
    labelled, everyone = [], []
    chooses = (reranker.alternatives or reranker.settings.caps_beta) and not settled
    if chooses or reranker.needs_validation or (reranker.needs_population and by_rows):
        for batch in (batch for batches in validation(None).values() for batch in batches):
            candidates, columns = pipeline.candidates(pipeline.leaders(batch.query, k), k)
            labelled.append(Validation(candidates, batch.is_relevant(columns)))
    if reranker.needs_population and by_rows:
        everyone = [batch.candidates for batch in labelled]
    elif reranker.needs_population:
        everyone = list(_population(pipeline, split, split.evaluated_domains, k, device))
    reranker.calibrate(everyone, labelled, k, settled)
    return replace(stages, rerank_state=reranker.state())


def _blend(
    scorer: Scorer,
    split: Split,
    settings: StageSettings,
    validation: ValidationBatches,
    device: torch.device,
    settled: Blend | None,
) -> Blend:
    earlier = settled.partner if settled else None
    partner = fit_partner(split, settings.partner, settings.seed, validation, device, earlier)
    if settled:
        return replace(settled, partner=partner)
    weight = [EVEN_WEIGHT if settings.blend == "auto" else settings.blend] * len(split.domains)
    sharpness = [1.0] * len(split.domains)
    if settings.blend == "auto":
        if not (by_domain := validation(TUNING_USERS)):
            raise ConfigError("cross_domain.blend: auto needs validation rows. Give it a weight.")
        for domain, batches in by_domain.items():
            found = best_mix(scorer, partner, Fallback.of(split), batches)
            sharpness[domain.index], weight[domain.index] = found
    return Blend(partner, tuple(weight), tuple(sharpness))  # type: ignore[arg-type]


def _population(
    pipeline: Pipeline, split: Split, domains: Sequence[Domain], k: int, device: torch.device
) -> Iterator[Candidates]:
    users = np.flatnonzero(pipeline.fallback.is_trained)
    users = np.sort(np.random.default_rng(0).permutation(users)[:MAX_POPULATION])
    for domain in domains:
        for lines in pipeline.batches(len(users), domain, k):
            query = split.query("test", domain, users[lines], device=device)
            yield pipeline.candidates(pipeline.leaders(query, k), k)[0]
