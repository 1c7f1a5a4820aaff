"""Stochastic gradient descent on the walks' pairs, with negative sampling."""

from dataclasses import dataclass

import numpy as np

from .._parallel import thread_map, vector_kernel
from .._progress import progress_bar
from .walks import N_PAIRS, PAIR_WEIGHTS, REFUSED, STOPPED, Walker

_NEGLIGIBLE_LOGIT = -12
_LOSS_EVERY = 8


@dataclass(frozen=True)
class Objective:
    """A pair's log odds: ``offset + u.v`` at a ``curvature`` of 0, and ``offset - |u - v|^2 / 2`` at 1."""

    offset: float
    curvature: float
    rate: float
    tether: float
    """How strongly a gene is held to its start, in pairs per epoch."""


INNER_PRODUCT = Objective(offset=0, curvature=0, rate=0.025, tether=0)
DISTANCE = Objective(offset=8, curvature=1, rate=0.1, tether=1)


def train(
    start: np.ndarray, walker: Walker, objective: Objective, *, n_epochs: int, seed: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The vectors, NaN for nodes without an edge, and each epoch's mean loss per walk. The rate falls to zero.

    Threads draw the coming epochs' walks. The updates stay in one order, so that threads do not alter the result.
    """
    vectors = np.array(start, np.float32, order="C")
    genes, anchors = vectors[walker.n_peaks :], start[walker.n_peaks :]
    losses = np.empty(n_epochs)
    epochs = thread_map(walker.epoch, range(seed, seed + n_epochs), n_jobs)
    for epoch, walks in enumerate(progress_bar(epochs, "Embedding", n_epochs, unit="epoch")):
        rate = objective.rate * (1 - epoch / n_epochs)
        losses[epoch] = descend(vectors, walks, *np.array([rate, objective.offset, objective.curvature], np.float32))
        genes += rate * objective.tether * (anchors - genes)
    vectors[np.setdiff1d(np.arange(len(vectors)), walker.starts)] = np.nan
    return vectors, losses


@vector_kernel
def descend(
    vectors: np.ndarray, walks: np.ndarray, rate: np.float32, offset: np.float32, curvature: np.float32
) -> float:
    """One update per walk. Its pairs share its negatives, and a refused step is a negative too."""
    n_dims, one = vectors.shape[1], np.float32(1)
    own, change = np.empty(n_dims, np.float32), np.empty(n_dims, np.float32)
    logits, bend = np.empty(walks.shape[1], np.float32), curvature / np.float32(2)
    nodes, loss = np.empty(walks.shape[1], np.uint32), 0.0
    for walk in range(len(walks)):
        start = np.uint32(walks[walk, 0])
        for dim in range(n_dims):
            own[dim], change[dim] = vectors[start, dim], 0
        # All products come first, so that the vectors are fetched from memory together.
        has_pairs = False
        for column in range(1, walks.shape[1]):
            code = walks[walk, column]
            node = nodes[column] = np.uint32(code if code >= 0 else REFUSED - code)
            if code == STOPPED or node == start or (column > N_PAIRS and not has_pairs):
                nodes[column] = start
                continue
            has_pairs |= code >= 0
            logit = offset
            for dim in range(n_dims):
                gap = own[dim] - vectors[node, dim]
                logit += (one - curvature) * own[dim] * vectors[node, dim] - bend * gap * gap
            logits[column] = logit
        pairs_weight = np.float32(0)
        for column in range(1, walks.shape[1]):
            node = nodes[column]
            if node == start:
                continue
            if column > N_PAIRS:
                weight, sign = pairs_weight, -one
            elif walks[walk, column] < 0:
                weight, sign = one, -one
            else:
                weight, sign = PAIR_WEIGHTS[column - 1], one
                pairs_weight += weight
            error = -sign * logits[column]
            if error < _NEGLIGIBLE_LOGIT:
                continue
            odds = np.exp(-error)
            if walk % _LOSS_EVERY == 0:
                loss += weight * (error + np.log1p(odds))
            step = sign * rate * weight / (one + odds)
            for dim in range(n_dims):
                other = vectors[node, dim]
                change[dim] += step * (other - curvature * own[dim])
                vectors[node, dim] = other + step * (own[dim] - curvature * other)
        for dim in range(n_dims):
            vectors[start, dim] += change[dim]
    return loss / np.ceil(len(walks) / _LOSS_EVERY)
