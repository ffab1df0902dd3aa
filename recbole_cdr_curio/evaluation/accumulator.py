"""Gathers, for one domain, what RecBole's metrics need from each batch's ranking."""

from collections import defaultdict
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.evaluator import Collector, Evaluator, Register
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct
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
        return {key: float(value) for key, value in self.evaluator.evaluate(self._struct()).items()}

    def per_list(self) -> pd.DataFrame:
        """Each list's own figures, for the metrics that are means over lists."""
        if self._per_list is None:  # RecBole's metrics go through the lists one by one
            self._per_list = self._figures_of_each()
        return self._per_list.copy()

    def _figures_of_each(self) -> pd.DataFrame:
        struct = self._struct()
        users = self.inputs.split.raw_users[struct["rec.users"].numpy()].astype(object)
        columns: dict[str, Any] = {"user": users, "domain": self.inputs.domain.label}
        for name, metric in self.evaluator.metric_class.items():
            if isinstance(metric, TopkMetric):
                hits, n_relevant = metric.used_info(struct)
                arguments = (hits, n_relevant)[: metric.metric_info.__code__.co_argcount - 1]
                by_k = metric.metric_info(*arguments)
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
