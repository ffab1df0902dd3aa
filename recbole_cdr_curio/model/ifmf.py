"""IF-MF: Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", 2008.

    min Σ_ui c_ui (p_ui - x_u · y_i)² + λ (Σ |x_u|² + Σ |y_i|²)      c = 1 + a log(1 + r / ε)

All domains are factorised as one matrix, with one column for a product that they share.
"""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.config import Config
from threadpoolctl import threadpool_limits
from torch import Tensor

from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.curiosity.ratings import rated
from recbole_cdr_curio.model.base import SolvedModel, VectorModel, Vectors
from recbole_cdr_curio.pipeline.scorers.fold_in import LeastSquaresFoldIn


class IFMFSettings(Settings):
    embedding_size: PositiveInt
    regularization: PositiveFloat
    confidence_scale: NonNegativeFloat
    confidence_epsilon: PositiveFloat
    iterations: PositiveInt


class IFMF(VectorModel, SolvedModel):
    settings_class = IFMFSettings
    serves_newcomers = True
    settings: IFMFSettings
    user_factors: Tensor
    item_factors: Tensor

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.show_progress = config["show_progress"] and sys.stderr.isatty()
        self.register_buffer(
            "user_factors", torch.zeros(self.n_users, self.settings.embedding_size)
        )
        self.register_buffer(
            "item_factors", torch.zeros(self.n_items, self.settings.embedding_size)
        )

    def solve(self) -> None:
        from implicit.cpu.als import AlternatingLeastSquares  # slow to import

        confidence = self.fold_in().confidence(self.split.train, self.n_users)
        users, items = (
            np.flatnonzero(np.diff(confidence.indptr)),
            np.unique(confidence.indices),
        )
        with threadpool_limits(1, "blas"):  # the solver has threads of its own
            solver = AlternatingLeastSquares(
                factors=self.settings.embedding_size,
                regularization=self.settings.regularization,
                iterations=self.settings.iterations,
                num_threads=torch.get_num_threads(),
                random_state=self.seed,
            )
            solver.fit(sp.csr_matrix(confidence[users][:, items]), show_progress=self.show_progress)
        self.user_factors[users] = torch.from_numpy(solver.user_factors).to(self.device)
        self.item_factors[items] = torch.from_numpy(solver.item_factors).to(self.device)

    def embed(self) -> Vectors:
        items = self.item_factors[self.split.catalogue.products(np.arange(self.n_items))]
        return {d: (self.user_factors, items[d.items]) for d in self.split.domains}

    def fold_in(self) -> LeastSquaresFoldIn:
        ratings, settings = rated(self.split.train).rating, self.settings
        return LeastSquaresFoldIn(
            self.item_factors.clone(),
            settings.regularization,
            settings.confidence_scale,
            settings.confidence_epsilon,
            usual_rating=float(ratings.mean()) if ratings is not None and len(ratings) else 1.0,
            product=self.split.catalogue.product,
        )
