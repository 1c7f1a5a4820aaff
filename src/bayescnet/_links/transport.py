"""The similarity of cell types, learned by optimal transport between their cells: the paper's BayesCNet_E."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from .._parallel import thread_map
from .metacells import disjoint_metacells

MAX_TYPES = 500
N_SUPPORT = 64
"""A type with more cells is summarised by this many centroids."""
_MIN_EIGENVALUE = 0.01


def require_few_types(n_types: int) -> None:
    if n_types > MAX_TYPES:
        raise ValueError(
            f"A hierarchy can be learned for at most {MAX_TYPES} cell types, not {n_types:,}. "
            "Use coarser labels, or pass `hierarchy=`."
        )


def transport_distances(points: np.ndarray, labels: ArrayLike, n_jobs: int | None = None) -> pd.DataFrame:
    """The earth mover's distance, with Euclidean cost, between the cells of every two labels."""
    names, codes = np.unique(np.asarray(labels, str), return_inverse=True)
    require_few_types(len(names))
    distances = np.zeros((len(names), len(names)))
    if len(names) > 1:
        # Slow to import, and a docstring of POT 0.9.7 warns when it is first compiled.
        with warnings.catch_warnings(action="ignore"):
            from ot import emd2

        clouds = [_summarise(np.asarray(points[codes == code], float)) for code in range(len(names))]

        def distance(pair: tuple[int, int]) -> float:
            (ours, our_mass), (theirs, their_mass) = (clouds[code] for code in pair)
            return emd2(our_mass, their_mass, cdist(ours, theirs))

        pairs = combinations(range(len(names)), 2)
        distances[np.triu_indices(len(names), 1)] = list(thread_map(distance, pairs, n_jobs))
    return pd.DataFrame(distances + distances.T, index=names.tolist(), columns=names.tolist())


def exponential_kernel(distances: pd.DataFrame) -> pd.DataFrame:
    """``exp(-distance / median distance)``, with small eigenvalues raised so that it is positive definite."""
    matrix = distances.to_numpy()
    apart = matrix[matrix > 0]
    kernel = np.exp(-matrix / (np.median(apart) if len(apart) else 1))
    eigenvalues, vectors = np.linalg.eigh(kernel)
    if eigenvalues[0] < _MIN_EIGENVALUE:
        factor = vectors * np.sqrt(np.maximum(eigenvalues, _MIN_EIGENVALUE))
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        kernel = factor @ factor.T
    return pd.DataFrame(kernel, index=distances.index, columns=distances.columns)


def _summarise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centroids of compact sets of cells, and their shares of the cells."""
    points = points[np.lexsort(points.T)]  # so that ties are broken alike for any order of cells
    parts = disjoint_metacells(points, max(len(points) / N_SUPPORT, 1))  # type: ignore[arg-type]
    sizes = np.array([len(part) for part in parts])
    return np.array([points[part].mean(axis=0) for part in parts]), sizes / sizes.sum()
