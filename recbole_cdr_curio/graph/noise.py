"""The random parts of a training step. On a CPU they would otherwise cost more than the graph."""

import torch
from torch import Tensor


def dropout(values: Tensor, rate: float) -> Tensor:
    """`F.dropout` from one random byte a value, so `rate` is rounded to a multiple of 1/256."""
    threshold = min(round(rate * 256), 255)
    if threshold == 0:
        return values
    words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
    draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    return values * draws.to(values.dtype).ge_(threshold).mul_(256 / (256 - threshold))


def drop_rows(values: Tensor, rate: float) -> Tensor:
    """Zero whole rows, and leave the others unscaled."""
    return values * (torch.rand(len(values), 1, device=values.device) >= rate)


def standard_normal(like: Tensor) -> Tensor:
    return torch.randn_like(like)


def mismatched(values: Tensor) -> Tensor:
    """The rows, of which there must be two or more, each moved to another row's place."""
    return values.roll(int(torch.randint(1, len(values), ())), dims=0)
