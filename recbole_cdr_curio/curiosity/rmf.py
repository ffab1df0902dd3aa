"""R-MF: a rating is the mean, plus two biases, plus the dot product of two rows of factors."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from tqdm import trange

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.curiosity.ratings import rated, rating_matrix

BLOCK_CELLS = 4_000_000


class RMFSettings(Settings):
    embedding_size: PositiveInt
    regularization: PositiveFloat
    iterations: PositiveInt

    @classmethod
    def default(cls) -> "RMFSettings":
        values = defaults("model/RMF")
        return cls.parse({key: values[key] for key in cls.model_fields})


@dataclass(frozen=True)
class RatingModel:
    mean: Tensor
    user_bias: Tensor
    item_bias: Tensor
    user_factors: Tensor
    item_factors: Tensor

    def predict(self, users: Tensor, items: Tensor) -> Tensor:
        """The two indices broadcast."""
        match = (self.user_factors[users].double() * self.item_factors[items]).sum(-1).float()
        return self.mean + self.user_bias[users] + self.item_bias[items] + match


def fit_rmf(
    rows: Rows, n_users: int, n_items: int, settings: RMFSettings | None = None, seed: int = 0
) -> RatingModel:
    """Alternating least squares on the rows that have a rating, with a ridge on all but the mean.

    The ridge is in units of the ratings' spread, so one setting suits any scale.
    """
    settings = settings or RMFSettings.default()
    by_user = rating_matrix(rated(rows), (n_users, n_items))
    if not by_user.nnz:
        raise DataError("R-MF predicts ratings, but no training row has one. Add a rating column.")
    mean, spread = float(by_user.data.mean(dtype=float)), float(by_user.data.std(dtype=float)) or 1
    by_user.data = (by_user.data - mean) / spread
    by_item = by_user.T.tocsr()

    generator = torch.Generator().manual_seed(seed)
    factors, has_rows = torch.zeros(n_items, settings.embedding_size), np.diff(by_item.indptr) > 0
    factors[has_rows] = 0.1 * torch.randn(factors[has_rows].shape, generator=generator)
    items = torch.zeros(n_items), factors
    for _ in trange(settings.iterations, desc="R-MF", leave=False, delay=2, disable=None):
        users = solve_side(by_user, *items, settings.regularization)
        items = solve_side(by_item, *users, settings.regularization)
    root = spread**0.5
    return RatingModel(
        torch.tensor(mean), users[0] * spread, items[0] * spread, users[1] * root, items[1] * root
    )


def solve_side(
    targets: sp.csr_array, bias: Tensor, factors: Tensor, ridge: float
) -> tuple[Tensor, Tensor]:
    """Each row's best bias and factors, given the columns'.

    Rows of like length are padded to one width and solved together.
    """
    design = torch.cat([torch.ones(len(bias), 1), factors], dim=1)
    size = design.shape[1]
    columns, starts = torch.from_numpy(targets.indices).long(), torch.from_numpy(targets.indptr)
    residuals = torch.from_numpy(targets.data) - bias[columns]
    lengths = np.diff(targets.indptr)
    widths = np.ceil(1.5 ** np.ceil(np.log(lengths.clip(min=1)) / np.log(1.5))) * (lengths > 0)

    solved = torch.zeros(len(lengths), size)
    for width in np.unique(widths[widths > 0]).astype(int).tolist():
        alike = torch.from_numpy(np.flatnonzero(widths == width))
        for block in alike.split(max(BLOCK_CELLS // (size * max(width, size)), 1)):
            entries = starts[block, None] + torch.arange(width)
            real = entries < starts[block + 1, None]
            entries = entries * real
            x = torch.embedding(design, columns[entries]).mul_(real[..., None])
            y = residuals[entries][..., None]
            if width < size:  # the same solution from the smaller of the two systems
                best = x.mT @ torch.linalg.solve(x @ x.mT + ridge * torch.eye(width), y)
            else:
                best = torch.linalg.solve(x.mT @ x + ridge * torch.eye(size), x.mT @ y)
            solved[block] = best[..., 0]
    return solved[:, 0], solved[:, 1:]
