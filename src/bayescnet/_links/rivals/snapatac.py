"""SnapATAC's links: the slope of a logistic regression of each binarised peak on expression.

A peak enters the likelihood only through its number of open cells and their summed expression. The rest is a sum
over the gene's values, which a few quadrature nodes replace, so a fit's cost does not grow with the cells.
"""

from dataclasses import dataclass

import numpy as np

from ..._parallel import csr_arrays, kernel
from ..loci import Locus
from .cells import Cells, peak_sums

_N_BINS = 12
_MAX_LOGIT_PER_BIN = 0.6
"""A steeper fit is finished on the values themselves."""
_MAX_STEPS = 60


@dataclass(frozen=True)
class SnapAtac:
    """Needs binarised accessibility."""

    cells: Cells

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        expression, bounds = self.cells.log_normalised(locus.expression), self.cells.bounds
        ordered = expression.copy()
        for group in range(len(bounds) - 1):
            ordered[bounds[group] : bounds[group + 1]].sort()
        return {
            "score": _slopes(peak_sums(*csr_arrays(locus.accessibility), expression, self.cells.group), ordered, bounds)
        }


@kernel
def _slopes(sums: np.ndarray, ordered: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Peaks by groups; NaN where expression separates open from closed cells, so that no slope is finite."""
    slopes = np.full((len(sums), len(bounds) - 1), np.nan)
    for group in range(len(bounds) - 1):
        values = ordered[bounds[group] : bounds[group + 1]]
        n_cells, lowest = len(values), np.zeros(len(values) + 1)
        for cell in range(n_cells):
            lowest[cell + 1] = lowest[cell] + values[cell]
        exact = _distinct(values)
        nodes, bin_width = _quadrature(exact)
        margin = 1e-11 * lowest[-1]
        for peak in range(len(slopes)):
            n_open, total = int(sums[peak, group, 0]), sums[peak, group, 2]
            if lowest[n_open] + margin < total < lowest[-1] - lowest[n_cells - n_open] - margin:
                intercept = np.log(n_open / (n_cells - n_open))
                slope = _fit(nodes, n_open, total, intercept)
                if not abs(slope) * bin_width <= _MAX_LOGIT_PER_BIN:
                    slope = _fit(exact, n_open, total, intercept)
                slopes[peak, group] = slope
    return slopes


@kernel
def _distinct(values: np.ndarray) -> np.ndarray:
    """Rows of (value, number of cells), from sorted values."""
    nodes, n = np.zeros((len(values), 2)), 0
    for index in range(len(values)):
        if index == 0 or values[index] != values[index - 1]:
            nodes[n, 0] = values[index]
            n += 1
        nodes[n - 1, 1] += 1
    return nodes[:n]


@kernel
def _quadrature(exact: np.ndarray) -> tuple[np.ndarray, float]:
    """The lowest value, and for each bin of the others the two points that share its first three moments."""
    if len(exact) <= 2 * _N_BINS:
        return exact, 0.0
    width = (exact[-1, 0] - exact[1, 0]) / _N_BINS
    nodes, n, start = np.empty((2 * _N_BINS + 1, 2)), 0, 0
    while start < len(exact):
        stop = start + 1
        while start > 0 and stop < len(exact) and exact[stop, 0] - exact[start, 0] <= width * (1 + 1e-9):
            stop += 1
        weight = total = second = third = 0.0
        for row in range(start, stop):
            weight, total = weight + exact[row, 1], total + exact[row, 1] * exact[row, 0]
        for row in range(start, stop):
            offset = exact[row, 0] - total / weight
            second, third = second + exact[row, 1] * offset**2, third + exact[row, 1] * offset**3
        if second < 1e-18:
            nodes[n, 0], nodes[n, 1] = total / weight, weight
            n += 1
        else:
            middle = third / second / 2
            half = np.sqrt(middle**2 + second / weight)
            for side in (-1.0, 1.0):
                nodes[n, 0] = total / weight + middle + side * half
                nodes[n, 1] = weight * (half - side * middle) / (2 * half)
                n += 1
        start = stop
    return nodes[:n], width


@kernel
def _fit(nodes: np.ndarray, n_open: int, total: float, intercept: float) -> float:
    """Newton's method. A step is shortened where it would change some cell's log odds by much."""
    slope = 0.0
    for attempt in range(_MAX_STEPS):
        residual, moment, flat, mixed, steep = float(n_open), total, 0.0, 0.0, 0.0
        for row in range(len(nodes)):
            x = nodes[row, 0]
            chance = 1 / (1 + np.exp(-intercept - slope * x))
            expected = nodes[row, 1] * chance
            variance = expected * (1 - chance)
            residual, moment = residual - expected, moment - expected * x
            flat, mixed, steep = flat + variance, mixed + variance * x, steep + variance * x * x
        slope_step = (flat * moment - mixed * residual) / (flat * steep - mixed**2)
        intercept_step = (residual - mixed * slope_step) / flat
        change = max(abs(intercept_step + slope_step * nodes[0, 0]), abs(intercept_step + slope_step * nodes[-1, 0]))
        fraction = min(1.0, (2.0 + attempt * attempt) / change)
        intercept, slope = intercept + fraction * intercept_step, slope + fraction * slope_step
        if change < 1e-3:
            return slope
    return np.nan
