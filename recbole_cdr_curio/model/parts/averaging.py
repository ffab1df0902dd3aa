"""A running average of a model's weights, which predicts better than any one noisy step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage(nn.Module):
    """An exponential average, kept in buffers so that checkpoints hold it. Decay 0 turns it off."""

    steps: Tensor

    def __init__(self, weights: Iterable[nn.Parameter], decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.weights = list(weights) if decay else []
        for number, weight in enumerate(self.weights):
            self.register_buffer(f"average{number}", weight.detach().clone())
        self.register_buffer("steps", torch.tensor(0.0))

    @torch.no_grad()
    def update(self) -> None:
        self.steps += 1
        share = (1 - self.decay) / (1 - self.decay**self.steps)  # unbiased from the first step
        for average, weight in self._pairs():
            average.lerp_(weight, share.to(weight.dtype))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Within the block, the model's weights are the averages."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for average, weight in self._pairs():
            average.data, weight.data = weight.data, average.data

    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        return [(self.get_buffer(f"average{n}"), weight) for n, weight in enumerate(self.weights)]
