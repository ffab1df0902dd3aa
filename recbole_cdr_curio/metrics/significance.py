"""Paired tests over users, and the correction for making many of them."""

import numpy as np
from scipy.special import stdtr

from recbole_cdr_curio.core.rows import Floats


def paired_p(differences: Floats) -> float:
    """The two-sided p-value of a t-test that the mean difference is 0; NaN below two users."""
    differences = differences[~np.isnan(differences)].astype(np.float64)
    if (n := len(differences)) < 2:
        return np.nan
    mean, error = differences.mean(), differences.std(ddof=1) / np.sqrt(n)
    if error == 0:
        return float(mean == 0)
    return float(2 * stdtr(n - 1, -abs(mean) / error))


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values: 0.01, 0.04, 0.03 give 0.03, 0.06, 0.06. A NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
