"""The blend and the re-ranker: their settings, and what calibration settles of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from recbole_cdr_curio.core.packing import pack, unpack
from recbole_cdr_curio.core.query import CPU
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.blend import Blend
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers import STORED_CLASSES
from recbole_cdr_curio.rerank import Reranker, RerankSettings


@dataclass(frozen=True)
class StageSettings:
    blend: Literal["auto"] | float | None
    rerank: RerankSettings
    k: int  # the length of the lists that calibration aims at
    seed: int
    partner: Mapping[str, Any] = field(default_factory=dict)  # the user's settings of the blend's

    def __bool__(self) -> bool:
        return self.blend is not None or self.rerank.method != "none"


@dataclass(frozen=True, eq=False)
class Stages:
    """All that a checkpoint or an export keeps of them."""

    blend: Blend | None
    rerank: RerankSettings
    rerank_state: dict[str, Tensor]
    seed: int

    def packed(self) -> tuple[Any, dict[str, Tensor]]:
        return pack(self)

    @staticmethod
    def unpacked(tree: Any, tensors: Mapping[str, Tensor]) -> "Stages":
        return unpack(tree, tensors, (Stages, Blend, RerankSettings, *STORED_CLASSES))

    def around(self, scorer: Scorer, split: Split, device: torch.device = CPU) -> Pipeline:
        reranker = None if self.rerank.method == "none" else self.reranker(split, device)
        return Pipeline(scorer, Fallback.of(split), self.blend, reranker)

    def reranker(self, split: Split, device: torch.device = CPU) -> Reranker:
        """Whatever its state lacks is fitted on the training rows."""
        rows = split.rated if self.rerank.reads_dislikes else split.train
        data = (rows, len(split.raw_users), split.n_items, split.domains, split.links)
        return Reranker.restore(self.rerank, self.rerank_state, *data, self.seed, device)
