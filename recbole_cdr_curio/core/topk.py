"""The best columns of each row, with ties going to the earlier column."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

BLOCKS = 32, 8  # the first of which a row has over four for each place
MAX_TOP = 10_000  # the longest list
SCORES_PER_BATCH = 2**22


def lines_per_batch(width: int) -> int:
    """How many rows of scores to hold at once, whatever the size of the catalogue."""
    return max(1, SCORES_PER_BATCH // width)


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Scores and columns of each row's `k` best entries (fewer in a narrow matrix), best first.

    `torch.topk` breaks ties differently for each `k` and device; this order is always the same.
    """
    scores = scores.float()
    n_rows, width = scores.shape
    if n_rows == 1 and width > k and scores.is_cpu:  # the fewest calls win, if there is no tie
        best, columns = scores.topk(k + 1)
        if all(first > second for first, second in pairwise(best.tolist()[0])):
            return best[:, :k], columns[:, :k]
    block = next((size for size in BLOCKS if width > 4 * size * k), None)
    if block is None:
        columns = _lowest(_order_keys(scores), min(k, width)) & 0xFFFFFFFF
        return scores.gather(1, columns), columns

    # The k best entries lie in the k blocks with the best maxima, and maxima are far cheaper.
    blocks = top_k(_block_maxima(scores, block), k)[1].sort().values
    within = torch.arange(block, device=scores.device)
    columns = (blocks[:, :, None] * block + within).view(n_rows, k * block)
    shortlist = scores.gather(1, columns.clamp(max=width - 1))
    best, places = top_k(shortlist.masked_fill_(columns >= width, -torch.inf), k)
    return best, columns.gather(1, places)


def _block_maxima(scores: Tensor, block: int) -> Tensor:
    """The last block may be short. This takes half the time of `max_pool1d` on a CPU."""
    whole = (scores.shape[1] - 1) // block
    peaks = scores[:, : whole * block].unflatten(1, (whole, block)).amax(dim=2)
    return torch.cat([peaks, scores[:, whole * block :].amax(dim=1, keepdim=True)], dim=1)


def _order_keys(scores: Tensor) -> Tensor:
    """Integers that are lowest for the best score, with the column in their low 32 bits."""
    bits = (scores + 0.0).view(torch.int32)  # adding zero turns -0.0 into 0.0
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return ((~ordered).long() << 32).add_(torch.arange(scores.shape[1], device=scores.device))


def _lowest(keys: Tensor, k: int) -> Tensor:
    """In order. On a CPU numpy's selection is vectorised, and torch's is not."""
    if not keys.is_cpu:
        return keys.topk(k, largest=False).values
    keys.numpy().partition(k - 1)
    return torch.from_numpy(np.sort(keys.numpy()[:, :k]))


def batches(n_lines: int, width: int) -> list[slice]:
    """Consecutive lines, as many at a time as `lines_per_batch` allows."""
    size = lines_per_batch(max(width, 1))
    return [slice(start, start + size) for start in range(0, n_lines, size)]
