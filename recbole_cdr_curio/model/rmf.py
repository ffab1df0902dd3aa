"""R-MF: matrix factorisation that predicts ratings, and ranks by the prediction."""

from typing import Any

import torch
import torch.nn.functional as F
from recbole.config import Config
from torch import Tensor

from recbole_cdr_curio.curiosity.rmf import RMFSettings, fit_rmf
from recbole_cdr_curio.model.base import SolvedModel, VectorModel, Vectors


class RMF(VectorModel, SolvedModel):
    settings_class = RMFSettings
    users: Tensor  # factors, the mean plus the user's bias, 1
    items: Tensor  # factors, 1, the item's bias

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.register_buffer("users", torch.zeros(self.n_users, self.settings.embedding_size + 2))
        self.register_buffer("items", torch.zeros(self.n_items, self.settings.embedding_size + 2))

    def solve(self) -> None:
        rows = self.split.rated
        fit = fit_rmf(rows, self.n_users, self.n_items, self.settings, self.seed)
        users = torch.column_stack([fit.user_factors, fit.mean + fit.user_bias])
        self.users.copy_(F.pad(users, (0, 1), value=1.0))
        items = F.pad(fit.item_factors, (0, 1), value=1.0)
        self.items.copy_(torch.column_stack([items, fit.item_bias]))

    def embed(self) -> Vectors:
        return {domain: (self.users, self.items[domain.items]) for domain in self.split.domains}
