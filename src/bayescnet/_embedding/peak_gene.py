"""The peak-gene networks: each gene's expression regressed on the peaks around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from .._links.boosting import boosting_gain
from .._links.graphical_lasso import solve_lasso
from .._links.loci import Locus
from .._parallel import kernel
from .forest import forest_importance

NETWORKS = ("lasso", "forest", "xgboost")
MIN_LASSO_PEAKS = 5
_PATH = np.geomspace(1, 1e-4, 100)
_KEPT_IMPORTANCE = 0.9
_ALWAYS_KEPT = 0.05
_RIDGE = 0.1


@dataclass(frozen=True)
class PeakGeneNetworks:
    """A link method that gives each chosen network's weights, before pruning, and the peaks' ``t``."""

    names: Sequence[str]
    seed: int
    covariates: np.ndarray
    """Orthonormal columns, for ``t``."""

    @classmethod
    def adjusted_for(cls, covariates: np.ndarray, names: Sequence[str], seed: int) -> "PeakGeneNetworks":
        return cls(names, seed, orth(np.column_stack([np.ones(len(covariates)), covariates])))

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        peaks, gene = locus.accessibility, locus.expression
        fits = {
            "lasso": lambda: lasso_weights(peaks, gene),
            "forest": lambda: forest_importance(peaks, gene, self.seed),
            "xgboost": lambda: boosting_gain(peaks, gene, per_split=True),
        }
        return {name: fits[name]() for name in self.names} | {"t": partial_t(locus, self.covariates)}


def lasso_weights(accessibility: sparse.csr_array, expression: np.ndarray) -> np.ndarray:
    """Slopes of the lasso on standardised peaks, at the best BIC among penalties that keep five peaks or more."""
    peaks, n_cells = accessibility.astype(float), len(expression)
    response = expression - np.mean(expression, dtype=float)
    mean = peaks.sum(axis=1) / n_cells
    covariance = (peaks @ peaks.T).toarray() / n_cells - np.outer(mean, mean)
    varies = np.flatnonzero(covariance.diagonal() > 1e-10 * mean**2)
    weights = np.zeros(len(mean))
    if len(varies) and response.any():
        spread = np.sqrt(covariance.diagonal()[varies])
        gram = covariance[np.ix_(varies, varies)] / np.outer(spread, spread)
        correlation = (peaks @ response)[varies] / (n_cells * spread * response.std())
        slopes = _best_on_path(gram, correlation, np.abs(correlation).max() * _PATH, n_cells)
        weights[varies] = slopes * response.std() / spread
    return weights


@kernel
def _best_on_path(gram: np.ndarray, correlation: np.ndarray, path: np.ndarray, n_cells: int) -> np.ndarray:
    size = len(gram)
    slopes, fitted, penalty = np.zeros(size), np.zeros(size), np.zeros(size)
    best, best_bic = slopes, np.inf
    for strength in path:
        penalty[:] = strength
        solve_lasso(gram, correlation, penalty, slopes, fitted, -1, 1e-6)
        unexplained, n_kept = 1.0, 0
        for peak in range(size):
            unexplained += slopes[peak] * (fitted[peak] - 2 * correlation[peak])
            n_kept += slopes[peak] != 0
        # With nearly as many peaks as cells the fit is exact, and the BIC falls without bound.
        if n_kept > n_cells // 2 and best_bic < np.inf:
            break
        bic = n_cells * np.log(max(unexplained, 1e-12)) + n_kept * np.log(n_cells)
        if n_kept >= min(MIN_LASSO_PEAKS, size) and bic < best_bic:
            best, best_bic = slopes.copy(), bic
    return best


def pruned(importance: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Keep each gene's top peaks that reach 90% of its importance, and any with 5% or more."""
    gene = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    order = np.lexsort((-importance, gene))
    before = np.cumsum(importance[order], dtype=float) - importance[order]
    kept = importance >= _ALWAYS_KEPT
    kept[order] |= before - before[bounds[gene]] < _KEPT_IMPORTANCE
    return importance * kept


def partial_t(locus: Locus, covariates: np.ndarray) -> np.ndarray:
    """Each peak's t statistic in a ridge regression on the whole window. ``covariates`` has orthonormal columns."""
    peaks = locus.accessibility.astype(float)
    response = locus.expression - covariates @ (covariates.T @ locus.expression)
    explained, products = peaks @ covariates, (peaks @ peaks.T).toarray()
    gram = products - explained @ explained.T
    inverse = np.linalg.inv(gram + np.diag(_RIDGE * products.diagonal() + 1e-12))
    slopes = inverse @ (peaks @ response)
    # The gene's whole variance stands in for the residual one, which a window of many peaks would use up.
    variance = np.einsum("ij,ij->i", inverse @ gram, inverse) * np.mean(response**2)
    return slopes / np.sqrt(np.maximum(variance, 1e-24))
