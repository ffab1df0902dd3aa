"""Evaluation by domain, in large batches. RecBole's own metric classes compute the figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config
from recbole.data.dataset import Dataset
from tqdm import tqdm

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.split import Phase, Split
from recbole_cdr_curio.evaluation.accumulator import MetricAccumulator, needs_every_score
from recbole_cdr_curio.evaluation.metric_inputs import MetricInputs
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.ranking import Ranking
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch


@dataclass(frozen=True)
class Evaluation:
    config: Config
    dataset: Dataset
    split: Split
    phase: Phase
    base: "Evaluation | None" = None  # before re-ranking
    by_domain: dict[Domain, MetricAccumulator] = field(default_factory=dict)

    def add(self, batch: RankingBatch, ranking: Ranking) -> None:
        domain = batch.query.domain
        if domain not in self.by_domain:
            inputs = MetricInputs(self.config, self.dataset, self.split, self.phase, domain)
            self.by_domain[domain] = MetricAccumulator(self.config, inputs)
        self.by_domain[domain].add(batch, ranking)

    def figures(self) -> dict[str, float]:
        """The plain keys are the mean of a pair's domains, or else the mean over all lists."""
        own = {domain: lists.figures() for domain, lists in self.by_domain.items()}
        weights = [1 if d.role else len(self.by_domain[d].collected("rec.users")) for d in own]
        figures = {
            key: self._rounded(fmean((each[key] for each in own.values()), weights))
            for key in next(iter(own.values()))
        }
        by_domain, is_lone = {}, self.split.domains[0].role == "target"
        if not is_lone and self.split.settings.cross_domain.evaluate == "both":
            by_domain = {f"{d.label}_{key}": value for d in own for key, value in own[d].items()}
        others: dict[str, float] = {}
        if self.split.settings.held_out in ("calendar", "items") and (cold := self.is_cold()).any():
            means = self.per_list()[cold].mean(numeric_only=True).dropna()
            others |= {f"cold_{key}": self._rounded(mean) for key, mean in means.items()}
        base = self.base.figures() if self.base else {}
        others |= {f"base_{key}": value for key, value in base.items()}
        return figures | by_domain | others | by_domain  # a domain may be called "cold"

    def per_list(self) -> pd.DataFrame:
        """A line for each ranked list: a user's, or in sampled evaluation a held-out row's."""
        return pd.concat([lists.per_list() for lists in self.by_domain.values()], ignore_index=True)

    def is_cold(self) -> np.ndarray:
        """For each list, whether its user has no training row in its domain."""
        counts = self.split.domain_counts
        users = {d: lists.collected("rec.users").numpy() for d, lists in self.by_domain.items()}
        return np.concatenate([counts[own, domain.index] == 0 for domain, own in users.items()])

    def _rounded(self, figure: float) -> float:
        return round(float(figure), self.config["metric_decimal_place"])


def evaluate(
    empty: Evaluation,
    pipeline: Pipeline,
    batches: Iterable[RankingBatch],
    show_progress: bool = False,
) -> Evaluation:
    """Fill `empty` in. With a re-ranker, it becomes the `base` of what is returned."""
    reranked = Evaluation(empty.config, empty.dataset, empty.split, empty.phase, base=empty)
    hidden = None if show_progress else True
    k, is_deep = max(empty.config["topk"]), needs_every_score(empty.config)
    for batch in tqdm(batches, "Evaluate", unit=" batches", delay=2, disable=hidden):
        is_whole = is_deep or batch.query.candidates is not None
        ranking: Any = pipeline.rank(batch.query) if is_whole else pipeline.leaders(batch.query, k)
        empty.add(batch, ranking)
        if pipeline.reranker:
            reranked.add(batch, pipeline.rerank(ranking, k))
    return reranked if pipeline.reranker else empty
