"""The directions of an embedding along which both modalities vary, and which could therefore feign a link."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..loci import Loci
from ..metacells import indicator

MAX_DIRECTIONS = 12
_MAX_FEATURES = 1_500
_BLOCK_VALUES = 50_000_000


def shared_directions(embedding: np.ndarray, stratum: np.ndarray, adjusted: np.ndarray, sample: Loci) -> np.ndarray:
    """Cells by directions, with unit variance within strata and uncorrelated with the ``adjusted`` covariates.

    An embedding of few features partly repeats their noise, and adjusting for that would remove real links. So a
    direction is kept only if it predicts many of the sample's peaks, and also some of its genes.
    """
    genes, peaks = (pd.unique(used) for used in (sample.windows.gene, sample.windows.peak))
    strata, stratum = np.unique(stratum, return_inverse=True)
    members = indicator(stratum, len(strata)).astype(float)

    def within_strata(values: np.ndarray) -> np.ndarray:
        return values - members @ (members.T @ values / members.sum(axis=0)[:, None])

    points, adjusted = within_strata(embedding), within_strata(adjusted)
    points -= adjusted @ np.linalg.lstsq(adjusted, points)[0]
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    varies = variances > 1e-8 * embedding.var(axis=0).sum()
    points = points @ (axes[:, varies] / np.sqrt(variances[varies]))
    for features, read, cap in ((peaks, sample.accessibility_of, 2.0), (genes, sample.expression_of, 20.0)):
        chosen = features[:_MAX_FEATURES]
        blocks = np.array_split(chosen, min(1 + len(chosen) * len(points) // _BLOCK_VALUES, len(chosen)))
        points = _predictive(points, np.vstack([_z_scores(points, read(block), members) for block in blocks]), cap)
    return points[:, :MAX_DIRECTIONS]


def _z_scores(points: np.ndarray, features: sparse.csr_array, members: sparse.csr_array) -> np.ndarray:
    """The features that vary within strata, by directions."""
    # Square roots even out the variance of counts. scipy's own methods would first sort every row.
    totals = features @ np.ones(features.shape[1])
    features = sparse.csr_array(
        (np.sqrt(features.data, dtype=float), features.indices, features.indptr), features.shape
    )
    squares = totals - (features @ members).toarray() ** 2 @ (1 / members.sum(axis=0))
    varies = squares > 1e-9 * (totals + 1)
    return (features @ points)[varies] / np.sqrt(squares[varies])[:, None]


def _predictive(points: np.ndarray, z: np.ndarray, cap: float) -> np.ndarray:
    """Rotate to the directions that predict features beyond chance. No feature counts more than ``cap`` times."""
    if z.size == 0:
        return points[:, :0]
    z /= np.sqrt(np.maximum((z**2).mean(axis=1, keepdims=True) / cap, 1))
    strengths, axes = np.linalg.eigh(z.T @ z / len(z))
    chance = (1 + np.sqrt(z.shape[1] / len(z))) ** 2  # the largest eigenvalue of noise
    return points @ axes[:, strengths > chance][:, ::-1]
