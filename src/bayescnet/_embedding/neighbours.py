"""Distances in the embedding, and groups of genes that lie close together."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

_BLOCK_ENTRIES = 8_000_000


def pair_distances(first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The distance from each ``first[rows]`` to its ``second[columns]``."""
    blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) * first.shape[1] // _BLOCK_ENTRIES)
    return np.concatenate([np.linalg.norm(first[rows[block]] - second[columns[block]], axis=1) for block in blocks])


def nearest(queries: np.ndarray, points: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the distances and rows of its ``n`` nearest points, nearest first."""
    from sklearn.neighbors import NearestNeighbors  # slow to import

    search = NearestNeighbors(n_neighbors=min(n, len(points)), algorithm="brute").fit(points.astype(float))
    return search.kneighbors(queries.astype(float))


def neighbour_graph(points: np.ndarray, n: int, weigh: Callable[[np.ndarray], np.ndarray]) -> sparse.csr_array:
    """Edges from each point to the ``n`` nearest others. ``weigh`` takes their distances, points by ``n``."""
    distances, neighbours = (found[:, 1:] for found in nearest(points, points, 1 + n))
    indptr = n * np.arange(len(points) + 1)
    return sparse.csr_array((weigh(distances).ravel(), neighbours.ravel(), indptr), (len(points),) * 2)


def bounded_clusters(points: np.ndarray, min_size: int, max_size: int) -> Iterator[np.ndarray]:
    """Rows of each cluster, by two-means within each part until none is larger than ``max_size``."""
    pending = [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if len(rows) <= max_size:
            yield rows
        else:
            pending += [rows[part] for part in _two_means(points[rows], min_size)]


def _two_means(points: np.ndarray, min_size: int) -> list[np.ndarray]:
    """Started along the main axis. Each round takes the best cut that leaves ``min_size`` on both sides."""
    centred = points - points.mean(axis=0, dtype=float)
    direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    sizes = np.arange(min_size, len(points) - min_size + 1)
    for _ in range(10):
        order = np.argsort(centred @ direction, kind="stable")
        sums = np.cumsum(centred[order], axis=0)[sizes - 1]
        best = np.argmax((sums**2).sum(axis=1) / (sizes * (len(points) - sizes)))
        direction = -sums[best]
    return sorted(np.split(order, [sizes[best]]), key=np.min, reverse=True)
