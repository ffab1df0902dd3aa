"""Reads the features of batches of candidates, in blocks of bounded size."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.features import CandidateFeatures, widened
from recbole_cdr_curio.rerank.methods.base import Method
from recbole_cdr_curio.rerank.stimuli import spread_sample

BLOCK_SLOTS = 50_000  # candidates read at a time
SAMPLE_SLOTS = 2_000_000  # 10,000 lines of 200


def feature_blocks(method: Method, candidates: Candidates) -> Iterator[CandidateFeatures]:
    size = max(BLOCK_SLOTS // candidates.items.shape[1], 1)
    blocks, count = candidates.blocks(size), -(-len(candidates) // size)
    if count > 10:
        blocks = iter(tqdm(blocks, "Re-ranking", count, leave=False, delay=2, disable=None))
    return (method.read(*method.statistics.admit(block)) for block in blocks)


def sample(
    method: Method, batches: Sequence[Candidates], labels: Sequence[Tensor] = ()
) -> tuple[CandidateFeatures | None, Tensor]:
    """The features of evenly spaced lines, if there are any, and their labels."""
    width = max((batch.items.shape[1] for batch in batches), default=0)
    ends = np.cumsum([0, *map(len, batches)])
    wanted = spread_sample(np.arange(ends[-1]), SAMPLE_SLOTS // max(width, 1))
    parts: list[CandidateFeatures] = []
    relevant: list[Tensor] = []
    for n, batch in enumerate(batches):
        lines = wanted[slice(*wanted.searchsorted(ends[n : n + 2]))] - ends[n]
        if len(lines) and batch.items.shape[1]:
            parts += feature_blocks(method, batch.take(lines))
            relevant += [labels[n][lines].to(method.statistics.device)] if labels else []
    if not parts:
        return None, torch.zeros(0)
    features = CandidateFeatures.concat(parts)
    return features, widened(relevant).bool() & features.filled if labels else torch.zeros(0)
