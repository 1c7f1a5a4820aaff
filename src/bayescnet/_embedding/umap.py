"""UMAP (McInnes, Healy and Melville 2018). umap-learn would compile for most of a minute in every process."""

import numpy as np
from scipy import sparse

from .._parallel import vector_kernel
from .neighbours import neighbour_graph
from .random_bits import draw_seed, new_state, uniform

N_NEIGHBOURS = 60
"""More than most windows hold, or each window would drift off as an island."""
_N_EPOCHS, _N_NEGATIVES = 200, 5
_STEEPNESS = 0.44
"""Points attract as ``1 / (1 + 0.44 * distance**3)``: the curve of a ``min_dist`` near 0.65, which needs no power."""
_MAX_STEP = 4.0
_START_WIDTH = 10


def umap(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two coordinates for each vector, started from the first two principal components."""
    graph = fuzzy_graph(vectors, min(N_NEIGHBOURS, len(vectors) - 1)).tocoo()
    centred = vectors - vectors.mean(axis=0, dtype=float)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    points = points * _START_WIDTH / (np.ptp(points) or 1) + rng.normal(0, 1e-4, points.shape)
    _arrange(points, graph.row.astype(np.uint32), graph.col.astype(np.uint32), graph.data, new_state(draw_seed(rng)))
    return points


def fuzzy_graph(vectors: np.ndarray, n_neighbours: int) -> sparse.csr_array:
    """The chance that either of two points counts the other as a neighbour. A point is one of its own neighbours."""
    one_way = neighbour_graph(vectors, n_neighbours - 1, _memberships)
    return one_way + one_way.T - one_way * one_way.T


def _memberships(distances: np.ndarray) -> np.ndarray:
    excess, total = distances - distances[:, :1], np.log2(1 + distances.shape[1])
    # Each point's scale makes its weights reach the total; it is found by bisecting the logarithm.
    scale = excess.mean(axis=1, keepdims=True) + 1e-12
    for step in 8 / 2.0 ** np.arange(20):
        scale *= np.exp(np.where(np.exp(-excess / scale).sum(axis=1, keepdims=True) > total, -step, step))
    return np.exp(-excess / scale)


@vector_kernel
def _arrange(points: np.ndarray, heads: np.ndarray, tails: np.ndarray, weights: np.ndarray, state: np.ndarray) -> None:
    """An edge pulls in the share of the epochs that its weight gives, and random points then push its head away."""
    for epoch in range(_N_EPOCHS):
        rate = 1 - epoch / _N_EPOCHS
        for edge in range(len(weights)):
            if int((epoch + 1) * weights[edge]) == int(epoch * weights[edge]):
                continue
            head = heads[edge]
            x, y = points[head, 0], points[head, 1]
            for turn in range(1 + _N_NEGATIVES):
                other = tails[edge] if turn == 0 else np.uint32(uniform(state) * len(points))
                dx, dy = x - points[other, 0], y - points[other, 1]
                square = dx * dx + dy * dy
                distance = np.sqrt(square)
                nearness = 3 / (1 + _STEEPNESS * square * distance)
                force = -_STEEPNESS * distance * nearness if turn == 0 else (other != head) * nearness / (square + 1e-3)
                dx = rate * min(max(force * dx, -_MAX_STEP), _MAX_STEP)
                dy = rate * min(max(force * dy, -_MAX_STEP), _MAX_STEP)
                x, y = x + dx, y + dy
                if turn == 0:
                    points[other, 0] -= dx
                    points[other, 1] -= dy
            points[head, 0], points[head, 1] = x, y
