"""The learnt correction to recent popularity: a linear term plus one hidden layer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recbole_cdr_curio.signals.examples import Examples

HIDDEN = 64
LISTS_PER_STEP = 128
LEARNING_RATE = 0.01
PRIOR = 15.0  # the penalty on squared weights, against the loss summed over all lists
AVERAGING = 0.02
HALF_TRUSTED = 100  # a network that learnt from this many lists counts half


@dataclass(frozen=True, eq=False)
class Network:
    """f(x) = w·z + v·relu(Az + b), where z is x standardised."""

    mean: Tensor
    spread: Tensor
    linear: Tensor  # w
    inner: Tensor  # A
    bias: Tensor  # b
    outer: Tensor  # v

    def __call__(self, signals: Tensor) -> Tensor:
        z = (signals - self.mean).div_(self.spread)
        return z @ self.linear + (z @ self.inner).add_(self.bias).relu_() @ self.outer

    def shares(self, signals: Tensor) -> Tensor:
        """f(x) - f(mean), divided among the signals by their exact integrated gradients."""
        z = (signals - self.mean) / self.spread
        rise = z @ self.inner
        slope = ((rise + self.bias).relu() - self.bias.relu()) / rise
        return z * (self.linear + (slope.nan_to_num(0, 0, 0) * self.outer) @ self.inner.T)


@torch.inference_mode(False)
@torch.enable_grad()
def train(examples: Examples, steps: int, seed: int) -> Network:
    """Minimise the cross-entropy of softmax(first signal + f) over each list's domain."""
    generator = torch.Generator().manual_seed(seed)
    stride = 1 + len(examples) // 2000
    sample = examples.signals[::stride][examples.stands_for[::stride] > 0].float()
    mean, spread = sample.mean(0), sample.std(0, correction=0).clamp(min=0.02)
    n = len(mean)
    inner = torch.randn(n, HIDDEN, generator=generator) / (2 * n**0.5)
    weights = [torch.zeros(n), inner, torch.zeros(HIDDEN), torch.zeros(HIDDEN)]
    averages = [weight.clone() for weight in weights]
    network = Network(mean, spread, *(weight.requires_grad_() for weight in weights))
    optimiser = torch.optim.Adam(weights, LEARNING_RATE, weight_decay=2 * PRIOR / len(examples))
    targets = examples.worth / examples.worth.sum(1).mean()
    offsets = examples.stands_for.log().clamp(min=-1e4)
    for step in range(min(steps, len(examples))):
        lists = torch.randint(len(examples), (LISTS_PER_STEP,), generator=generator)
        signals = examples.signals[lists].float()
        logits = signals[..., 0] + network(signals) + offsets[lists]
        loss = -(targets[lists] * logits.log_softmax(1)).sum(1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        for average, weight in zip(averages, weights, strict=True):
            average.lerp_(weight.detach(), max(AVERAGING, 1 / (step + 1)))
    linear, inner, bias, outer = averages
    evidence = len(examples) / (len(examples) + HALF_TRUSTED)
    return Network(mean, spread, evidence * linear, inner, bias, evidence * outer)
