"""BayesCNet as published: the exact posterior, without the paper's (types x peaks)-squared inverse.

The prior is ``Sigma2 (x) Sigma1`` with ``Sigma1 = w inv(Z'Z + ridge I)``. Both solvers work on whitened peaks,
for which Sigma1 is the identity. ``docs/published-model.md`` derives them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._lapack import gram_factor, invert_lower, invert_positive
from .._parallel import kernel, vector_kernel
from .loci import Locus
from .type_prior import TypePrior

RIDGE = 1e-6
MIN_WEIGHT = 0.01
MIN_METACELLS = 2
MIN_PEAKS = 2

Solver = Literal["metacells", "tree"]


@dataclass(frozen=True)
class PublishedModel:
    prior: TypePrior
    bounds: np.ndarray
    """Where each group's metacells begin, and where the last one's end."""

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        mean, variance = self.posterior(locus.accessibility, locus.expression)
        return {"score": mean / variance, "effect": mean, "sd": np.sqrt(variance)}

    def cheapest_solver(self, n_peaks: int) -> Solver:
        """By floating-point operations; the tree's small blocks run at about half the speed."""
        if self.prior.tree is None:
            return "metacells"
        n_rows, n_groups = float(np.minimum(np.diff(self.bounds), n_peaks).sum()), len(self.bounds) - 1
        over_metacells = n_rows**3 + 4 * n_rows**2 * n_peaks + 2 * n_groups**3 * n_peaks
        over_tree = 2 * 5 * (len(self.prior.tree.parent) + n_groups) * n_peaks**3
        return "tree" if over_tree < over_metacells else "metacells"

    def posterior(
        self, accessibility: np.ndarray, expression: np.ndarray, solver: Solver | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Posterior mean and variance, peaks by groups, from peaks-by-metacells sums."""
        peaks, y = np.ascontiguousarray(accessibility, float), np.ascontiguousarray(expression, float)
        design, response, bounds, unexplained, colouring = _whiten(peaks, y, self.bounds)
        tree = self.prior.tree
        if tree is not None and (solver or self.cheapest_solver(len(peaks))) == "tree":
            chain = (tree.parent, tree.node, tree.correlation, tree.diagonal, tree.scale)
            mean, variance, quadratic = _solve_over_tree(design, response, bounds, colouring, *chain)
        else:
            covariance = np.ascontiguousarray(self.prior.covariance)
            mean, variance, quadratic = _solve_over_metacells(design, response, bounds, colouring, covariance)
        noise = (1 + unexplained + quadratic) / (len(y) - 1)
        return mean.T, noise * variance.T


@kernel
def _compress(peaks: np.ndarray, y: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Rotate each group's metacells into at most as many as there are peaks. The last row is the response."""
    n_peaks = len(peaks)
    kept = np.zeros_like(bounds)
    for group in range(len(bounds) - 1):
        kept[group + 1] = kept[group] + min(bounds[group + 1] - bounds[group], n_peaks)
    compressed = np.empty((n_peaks + 1, kept[-1]))
    unexplained = 0.0
    for group in range(len(bounds) - 1):
        start, size = bounds[group], bounds[group + 1] - bounds[group]
        block = np.empty((n_peaks + 1, size))
        for row in range(n_peaks + 1):
            source = peaks[row] if row < n_peaks else y
            for column in range(size):
                block[row, column] = source[start + column]
        if size > n_peaks:
            block = gram_factor(block)
            unexplained += block[n_peaks, n_peaks] ** 2
        for row in range(n_peaks + 1):
            for column in range(min(size, n_peaks)):
                compressed[row, kept[group] + column] = block[row, column]
    return compressed, kept, unexplained


@vector_kernel
def _whiten(
    peaks: np.ndarray, y: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]:
    """The design ``Z @ F.T``, and the factor F with ``F.T @ F == Sigma1`` that maps effects back to peaks."""
    n_peaks, n_metacells = peaks.shape
    compressed, kept, unexplained = _compress(peaks, y, bounds)
    n_rows = kept[-1]
    ridged = np.zeros((n_peaks, n_rows + n_peaks))
    for peak in range(n_peaks):
        for row in range(n_rows):
            ridged[peak, row] = compressed[peak, row]
        ridged[peak, n_rows + peak] = np.sqrt(RIDGE)
    colouring = gram_factor(ridged)
    invert_lower(colouring)
    design, response = compressed[:n_peaks].T @ colouring.T, compressed[n_peaks]

    # The design is orthonormal up to the ridge, whose trace a second projection removes.
    fit = response @ design
    fit += (response - design @ fit) @ design
    residuals = response - design @ fit
    squares = residuals @ residuals + unexplained
    coefficients = fit @ colouring
    total = y.sum()
    for peak in range(n_peaks):
        total -= peaks[peak].sum() * coefficients[peak]
    centred_squares = squares - total**2 / n_metacells
    is_exact = n_peaks >= n_metacells or centred_squares <= 1e-20 * (y @ y)
    weight = max((1.0 if is_exact else squares / centred_squares) * (n_metacells - 1) / n_peaks - 1, MIN_WEIGHT)
    design *= np.sqrt(weight)
    colouring *= np.sqrt(weight)
    return design, response, kept, unexplained, colouring


@vector_kernel
def _solve_over_metacells(
    design: np.ndarray, y: np.ndarray, bounds: np.ndarray, colouring: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Invert the marginal covariance of the metacells. Works for any Sigma2."""
    n_rows, n_peaks = design.shape
    n_groups = len(covariance)
    group_of = np.empty(n_rows, np.int64)
    for group in range(n_groups):
        group_of[bounds[group] : bounds[group + 1]] = group
    marginal = design @ design.T
    for row in range(n_rows):
        similarity = covariance[group_of[row]]
        for column in range(row + 1):
            marginal[row, column] *= similarity[group_of[column]]
        marginal[row, row] += 1
    invert_positive(marginal)
    weights = marginal @ y

    # forms[a, b, p] is gain[:, p]' inv(marginal) gain[:, p] over the rows of group a and the columns of group b.
    gain = design @ colouring
    pulls = np.zeros((n_groups, n_peaks))
    forms = np.zeros((n_groups, n_groups, n_peaks))
    for first in range(n_groups):
        rows = slice(bounds[first], bounds[first + 1])
        through = marginal[rows].T @ gain[rows]
        for row in range(n_rows):
            form = forms[first, group_of[row]]
            for peak in range(n_peaks):
                form[peak] += through[row, peak] * gain[row, peak]
        for row in range(bounds[first], bounds[first + 1]):
            for peak in range(n_peaks):
                pulls[first, peak] += gain[row, peak] * weights[row]

    mixed = covariance @ forms.reshape(n_groups, n_groups * n_peaks)
    prior_variance = np.zeros(n_peaks)
    for row in range(n_peaks):
        for peak in range(n_peaks):
            prior_variance[peak] += colouring[row, peak] ** 2
    variance = np.empty((n_groups, n_peaks))
    for group in range(n_groups):
        for peak in range(n_peaks):
            variance[group, peak] = covariance[group, group] * prior_variance[peak]
        for other in range(n_groups):
            for peak in range(n_peaks):
                variance[group, peak] -= covariance[group, other] * mixed[group, other * n_peaks + peak]
    return covariance @ pulls, variance, y @ weights


@vector_kernel
def _add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    flat_target, flat_source = target.reshape(-1), source.reshape(-1)
    for index in range(len(flat_target)):
        flat_target[index] += factor * flat_source[index]


@vector_kernel
def _solve_over_tree(
    design: np.ndarray,
    y: np.ndarray,
    bounds: np.ndarray,
    colouring: np.ndarray,
    parent: np.ndarray,
    node_of: np.ndarray,
    correlation: float,
    diagonal: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Woodbury's identity, then block elimination up the tree and a sweep back down."""
    n_peaks, n_groups, n_nodes = len(colouring), len(node_of), len(parent)
    identity = np.eye(n_peaks)
    coupling = correlation / (1 - correlation**2)
    blocks, states = np.zeros((n_nodes, n_peaks, n_peaks)), np.zeros((n_nodes, n_peaks))
    for node in range(n_nodes):
        _add_scaled(blocks[node], 1.0, identity)
        if node > 0:
            _add_scaled(blocks[node], correlation * coupling, identity)
            _add_scaled(blocks[parent[node]], correlation * coupling, identity)

    alone, evidence = np.zeros((n_groups, n_peaks, n_peaks)), np.zeros((n_groups, n_peaks))
    for group in range(n_groups):
        rows = slice(bounds[group], bounds[group + 1])
        _add_scaled(alone[group], scale[group] ** 2, design[rows].T @ design[rows])
        _add_scaled(alone[group], diagonal[group], identity)
        invert_positive(alone[group])
        _add_scaled(evidence[group], scale[group], y[rows] @ design[rows])
        _add_scaled(blocks[node_of[group]], -1.0, alone[group])
        _add_scaled(states[node_of[group]], 1.0, alone[group] @ evidence[group])

    for node in range(n_nodes - 1, -1, -1):
        invert_positive(blocks[node])
        solved = blocks[node] @ states[node]
        states[node] = solved
        if node > 0:
            _add_scaled(blocks[parent[node]], -(coupling**2), blocks[node])
            _add_scaled(states[parent[node]], coupling, solved)
    for node in range(1, n_nodes):
        _add_scaled(states[node], coupling, blocks[node] @ states[parent[node]])
        _add_scaled(blocks[node], coupling**2, blocks[node] @ blocks[parent[node]] @ blocks[node])

    mean, variance = np.zeros((n_groups, n_peaks)), np.zeros((n_groups, n_peaks))
    quadratic = y @ y
    for group in range(n_groups):
        _add_scaled(states[node_of[group]], 1.0, evidence[group])
        whitened = alone[group] @ states[node_of[group]]
        quadratic -= whitened @ evidence[group]
        _add_scaled(mean[group], scale[group], whitened @ colouring)
        half = alone[group] @ colouring
        shared = blocks[node_of[group]] @ half
        for row in range(n_peaks):
            for peak in range(n_peaks):
                variance[group, peak] += (
                    scale[group] ** 2 * half[row, peak] * (colouring[row, peak] + shared[row, peak])
                )
    return mean, variance, max(quadratic, 0.0)
