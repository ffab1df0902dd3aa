"""Training in phases. Each early phase ends when its training loss levels off."""

import math

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from recbole_cdr_curio.core.settings import Settings, Share


class PhaseSettings(Settings):
    epochs: NonNegativeInt
    plateau_tolerance: Share
    plateau_patience: PositiveInt


class Progress(nn.Module):
    """Where training stands, in buffers so that a checkpoint resumes there.

    For a model that has one as `progress`, the plugin runs the early phases at the start of
    `Trainer.fit`, and RecBole runs the last.
    """

    phase: Tensor
    epochs_run: Tensor
    lowest_loss: Tensor
    flat_epochs: Tensor

    def __init__(self, names: tuple[str, ...], limits: list[int], settings: PhaseSettings) -> None:
        """`limits` are the most epochs that each early phase may take."""
        super().__init__()
        self.names, self.limits, self.settings = names, limits, settings
        self.register_buffer("phase", torch.tensor(0))
        self.register_buffer("epochs_run", torch.zeros(len(limits), dtype=torch.int64))
        self.register_buffer("lowest_loss", torch.tensor(math.inf))
        self.register_buffer("flat_epochs", torch.tensor(0))

    @property
    def name(self) -> str:
        return self.names[int(self.phase)]

    def is_early(self) -> bool:
        return int(self.phase) < len(self.limits)

    def end_epoch(self, loss: float) -> None:
        phase = int(self.phase)
        self.epochs_run[phase] += 1
        self.flat_epochs += 1
        if loss < self.lowest_loss * (1 - self.settings.plateau_tolerance):
            self._count_from(loss)
        is_flat = self.flat_epochs >= self.settings.plateau_patience
        if is_flat or self.epochs_run[phase] >= self.limits[phase]:
            self.phase += 1
            self._count_from(math.inf)

    def _count_from(self, loss: float) -> None:
        self.lowest_loss.fill_(loss)
        self.flat_epochs.zero_()
