"""GraphBridge's filter on a large graph, at a cost for each user that does not grow with it.

With T = NᵀN, the filter is Σ_h (gT)^(h-1) s_1. Two approximations take the place of the walk:

    s_1 ≈ s_0^q T_q,  T_q = (N^q)ᵀ N       as if each row of the history were flattened alone
    T   ≈ V Λ Vᵀ + ρ (I - V Vᵀ)            its leading eigenvectors, and one value for the rest

So, with f(λ) = Σ_h (gλ)^(h-1), and S the largest entries in each row of T_q:

    score ≈ d_i^b s_0^q [f(ρ) S + T_q V (f(Λ) - f(ρ)) Vᵀ]
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from sparse_dot_topn import sp_matmul_topn
from torch import Tensor

from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.graph.bridge import Mix
from recbole_cdr_curio.graph.sparse import Sparse

RANK = 64
ROUNDS = 5  # of two products with T each
STARTING_QUANTILE = 0.9
N_PROBES = 16
N_NEAREST = 200  # in each row of S
USUAL_POPULARITY_POWER = 0.4  # entries are kept by what they will weigh in a score


@dataclass(frozen=True, eq=False)
class Spectrum:
    vectors: Floats  # V
    values: Floats  # Λ
    rest: float  # ρ
    reach: Floats  # T_q V

    @staticmethod
    def of(n: sp.csr_array, flattened: sp.csr_array) -> "Spectrum":
        """`flattened` is N^q. By subspace iteration, from a fixed seed."""
        generator, matrix = torch.Generator().manual_seed(0), Sparse.of(n, "cpu")

        def walked(signal: Tensor) -> Tensor:
            return matrix.T @ (matrix @ signal)

        # Each island of a few rare items has the eigenvalue 1 too, and must get no share at all.
        degree = torch.from_numpy(np.bincount(n.indices, minlength=n.shape[1])).float()
        weights = degree.sqrt() * (degree >= np.quantile(degree, STARTING_QUANTILE))
        basis = torch.randn(len(degree), RANK, generator=generator) * weights[:, None]
        basis[:, 0] = weights
        for _ in range(ROUNDS):
            basis = torch.linalg.qr(walked(walked(basis))).Q
        values, axes = torch.linalg.eigh(basis.T @ walked(basis))
        vectors = basis @ axes

        # Walked twice, as the later hops that ρ stands in for lean to the larger eigenvalues.
        probes = walked(walked(torch.randn(len(degree), N_PROBES, generator=generator)))
        probes -= vectors @ (vectors.T @ probes)
        rest = (matrix @ probes).square().sum() / probes.square().sum().clamp(min=1e-12)
        reach = flattened.T @ (matrix @ vectors).numpy()
        return Spectrum(vectors.numpy(), values.numpy(), float(rest.clamp(max=values[0])), reach)

    def gains(self, mix: Mix) -> tuple[float, Floats]:
        """f(ρ), and f(Λ) - f(ρ)."""
        values = mix.hop_gain * np.append(self.values, self.rest)
        f = np.polyval(np.ones(mix.hops), values).astype(np.float32)
        return float(f[-1]), f[:-1] - f[-1]


def nearest_items(flattened: sp.csr_array, n: sp.csr_array, degree: Floats) -> sp.csr_array:
    """S, for those columns of N that are given, whose items have this `degree`."""
    boost = degree**USUAL_POPULARITY_POWER
    factors = sp.csr_matrix(flattened.T), sp.csr_matrix(n @ sp.diags_array(boost))
    table = sp_matmul_topn(*factors, N_NEAREST, 0, n_threads=torch.get_num_threads())
    table.data /= boost[table.indices]
    return sp.csr_array(table)
