"""The denominator of a sampled softmax, with negatives that groups of rows share."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# Chances below exp(-30) change no result, and a CPU is very slow with subnormal numbers.
SMALLEST_LOGIT = -30.0


def shared_logsumexp(users: Tensor, negatives: Tensor, bias: Tensor, group_size: int) -> Tensor:
    """For each row, log Σ exp(user · negative + bias) over the negatives of its group of rows.

    Every row brings one negative, so a group's scores are one small matrix product.
    """
    return _LogSumExp.apply(*in_groups(users, negatives, bias, group_size)).view(-1)[: len(users)]


def in_groups(
    users: Tensor, negatives: Tensor, bias: Tensor, group_size: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Users and negatives as groups x rows x width, and the bias as groups x 1 x rows."""
    n_rows, width = users.shape
    size = max(1, min(group_size, n_rows))
    missing = -n_rows % size
    if missing:  # the last group borrows the first rows' negatives
        users = F.pad(users, (0, 0, 0, missing))
        negatives, bias = (torch.cat([part, part[:missing]]) for part in (negatives, bias))
    return users.view(-1, size, width), negatives.view(-1, size, width), bias.view(-1, 1, size)


class _LogSumExp(torch.autograd.Function):
    """Works in place on the one large tensor, of which autograd would make six."""

    @staticmethod
    def forward(ctx: Any, users: Tensor, negatives: Tensor, bias: Tensor) -> Tensor:
        logits = torch.bmm(users, negatives.mT).add_(bias)
        peak = logits.amax(dim=2, keepdim=True)
        weights = logits.sub_(peak).clamp_(min=SMALLEST_LOGIT).exp_()
        total = weights.sum(dim=2, keepdim=True)
        ctx.save_for_backward(users, negatives, weights, total)
        return total.log() + peak

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        users, negatives, weights, total = ctx.saved_tensors
        scale, weights = gradients[0] / total, weights.to(users.dtype)
        return torch.bmm(weights, negatives).mul_(scale), torch.bmm(weights.mT, users * scale), None
