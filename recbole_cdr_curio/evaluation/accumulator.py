"""Gathers, for one domain, what RecBole's metrics need from each batch's ranking."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.evaluator import Collector, Evaluator, Register
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct
from recbole.evaluator.metrics import Hit
from torch import Tensor

from recbole_cdr_curio.evaluation.metric_inputs import MetricInputs
from recbole_cdr_curio.pipeline.ranking import Leaders, Ranking
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch


def needs_every_score(config: Config) -> bool:
    """Whether a metric looks past the first places."""
    return any(map(Register(config).need, ("rec.first_rank", "rec.meanrank")))


class _Lines:
    """A table that doubles its room.

    A small tensor for each batch would be cut from the memory that the batch's scores have just
    freed, which the next batch then could not use: gigabytes, over a large test.
    """

    def __init__(self) -> None:
        self._table, self._count = torch.zeros(0), 0

    def append(self, lines: Tensor) -> None:
        stop = self._count + len(lines)
        if stop > len(self._table):
            larger = lines.new_empty(2 * stop, *lines.shape[1:])
            if self._count:
                larger[: self._count] = self.all()
            self._table = larger
        self._table[self._count : stop], self._count = lines, stop

    def all(self) -> Tensor:
        return self._table[: self._count]


class _AlikeLists:
    """RecBole's metrics loop over the lists in Python, so they get one of each pattern of hits."""

    def __init__(self, topk: np.ndarray) -> None:
        hits, n_relevant = topk[:, :-1], topk[:, -1:].copy()
        keys = np.column_stack([np.packbits(hits, axis=1), n_relevant.view(np.uint8)])
        self.pattern, distinct = pd.factorize(keys.view(f"S{keys.shape[1]}")[:, 0].astype(object))
        examples = np.zeros(len(distinct), dtype=np.int64)
        examples[self.pattern] = np.arange(len(topk))
        self.examples = {"rec.topk": torch.from_numpy(topk[examples])}

    def values_of(self, metric: TopkMetric) -> np.ndarray:
        return _values(metric, self.examples)[self.pattern]


def _values(metric: TopkMetric, struct: Any) -> np.ndarray:
    """Lists x k."""
    n_arguments = metric.metric_info.__code__.co_argcount - 1
    return metric.metric_info(*metric.used_info(struct)[:n_arguments])


def _is_recboles_topk(metric: Any) -> bool:
    """Another's may set lists against each other, or sum them up in its own way."""
    return isinstance(metric, TopkMetric) and type(metric).__module__ == Hit.__module__


class MetricAccumulator:
    def __init__(self, config: Config, inputs: MetricInputs) -> None:
        self.config, self.inputs = config, inputs
        self.evaluator = Evaluator(config)
        self.needs = Register(config).need
        self.batches: dict[str, _Lines] = defaultdict(_Lines)
        self._per_list: pd.DataFrame | None = None

    def add(self, batch: RankingBatch, ranking: Ranking | Leaders) -> None:
        k, collected = max(self.config["topk"]), {"rec.users": torch.from_numpy(batch.query.users)}
        if self.needs("rec.items"):
            collected["rec.items"], hits = batch.lists(ranking, k)
        else:
            hits = batch.hits(ranking, k)
        collected["rec.topk"] = torch.column_stack([hits.int(), batch.n_relevant().int()])
        if isinstance(ranking, Ranking) and self.needs("rec.first_rank"):
            collected["rec.first_rank"] = ranking.first_place(batch.relevant)
        if isinstance(ranking, Ranking) and self.needs("rec.meanrank"):
            collected["rec.meanrank"] = self._mean_ranks(batch, ranking.all_scores())
        for name, values in collected.items():
            self.batches[name].append(values)
        self._per_list = None

    def collected(self, name: str) -> Tensor:
        return self.batches[name].all().cpu()

    def figures(self) -> dict[str, float]:
        struct = self._struct()
        alike = _AlikeLists(struct["rec.topk"].numpy())
        figures: dict[str, float] = {}
        for name, metric in self.evaluator.metric_class.items():
            if _is_recboles_topk(metric):
                figures |= metric.topk_result(name, alike.values_of(metric))
            else:
                figures |= metric.calculate_metric(struct)
        return {key: float(value) for key, value in figures.items()}

    def per_list(self) -> pd.DataFrame:
        """Each list's own figures, for the metrics that are means over lists."""
        if self._per_list is None:
            self._per_list = self._figures_of_each()
        return self._per_list.copy()

    def _figures_of_each(self) -> pd.DataFrame:
        struct = self._struct()
        alike = _AlikeLists(struct["rec.topk"].numpy())
        users = self.inputs.split.raw_users[struct["rec.users"].numpy()].astype(object)
        columns: dict[str, Any] = {"user": users, "domain": self.inputs.domain.label}
        for name, metric in self.evaluator.metric_class.items():
            if isinstance(metric, TopkMetric):
                is_stock = _is_recboles_topk(metric)
                by_k = alike.values_of(metric) if is_stock else _values(metric, struct)
                columns |= {f"{name}@{k}": by_k[:, k - 1] for k in self.config["topk"]}
            elif hasattr(metric, "per_list"):
                columns |= metric.per_list(struct)
        return pd.DataFrame(columns)

    def _struct(self) -> DataStruct:
        struct = DataStruct()
        for name in self.batches:
            struct[name] = self.collected(name)
        for name in vars(MetricInputs):
            if self.needs(f"data.{name}"):
                struct[f"data.{name}"] = getattr(self.inputs, name)(struct)
        return struct

    def _mean_ranks(self, batch: RankingBatch, scores: Tensor) -> Tensor:
        collector = Collector(self.config)
        collector.register = Register({"metrics": ["GAUC"]})
        padded = F.pad(scores, (0, 1), value=-torch.inf)  # it finds a line's end by its first -inf
        last = torch.finfo(scores.dtype).min  # where a held-out item that cannot be scored goes
        padded[batch.relevant] = padded[batch.relevant].clamp(min=last)
        collector.eval_batch_collect(padded, None, *batch.relevant)
        return collector.data_struct["rec.meanrank"]
