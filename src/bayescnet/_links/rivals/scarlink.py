"""SCARlink's links: Poisson regression on all peaks, with a ridge penalty and weights that are not negative."""

from dataclasses import dataclass

import numpy as np

from ..._parallel import csr_arrays, kernel, vector_kernel
from ..loci import Locus
from .cells import Cells

PENALTIES = (10.0, 1.0, 0.1, 0.01, 0.001)
N_FOLDS = 5
_TOLERANCE = 1e-2
"""Newton's method converges quadratically, so what remains after a step this small is about its square."""
_MAX_STEPS = 50


@dataclass(frozen=True)
class Scarlink:
    """Within a group, cells are dealt to the folds in turn, so they should come in random order."""

    cells: Cells
    atac_depth: np.ndarray

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        indptr, peaks, counts = csr_arrays(locus.accessibility.T.tocsr())
        expression, bounds = locus.expression * self.cells.rna_scale, self.cells.bounds
        values = counts / np.repeat(self.atac_depth, np.diff(indptr))
        weights = np.full((len(locus.window), len(bounds) - 1), np.nan)
        for group in range(len(bounds) - 1):
            start, stop = bounds[group : group + 2]
            y = expression[start:stop]
            if len(y) >= 2 * N_FOLDS and y.max() > y.min():
                weights[:, group] = _select_and_fit(indptr[start : stop + 1], peaks, values, y, len(weights))
        return {"score": weights}


def _select_and_fit(
    indptr: np.ndarray, peaks: np.ndarray, values: np.ndarray, y: np.ndarray, n_peaks: int
) -> np.ndarray:
    """The weights under the penalty whose predictions of held-out cells have the best mean Spearman correlation."""
    entries = slice(indptr[0], indptr[-1])
    indptr, peaks, values = indptr - indptr[0], peaks[entries], values[entries]
    largest = np.zeros(n_peaks)
    np.maximum.at(largest, peaks, values)
    design = (indptr, peaks, values / largest[peaks])
    penalties = np.array(PENALTIES)
    held_out, fitted = _cross_validate(*design, y, n_peaks, penalties)
    # Sorting is left to NumPy, which does it several times faster than compiled code and needs no compiling.
    agreement = np.zeros(len(penalties))
    for fold in range(N_FOLDS):
        table = np.vstack([y[fold::N_FOLDS], held_out[:, fold::N_FOLDS]])
        agreement += _spearman_with_first(table, np.argsort(table, axis=1))
    best = np.argmax(agreement.round(9))
    coefficients = fitted[best]
    _fit(*design, y, -1, penalties[best], coefficients, _TOLERANCE / 100)
    return np.where(largest > 0, coefficients[:-1], np.nan)


@kernel
def _cross_validate(
    indptr: np.ndarray, peaks: np.ndarray, values: np.ndarray, y: np.ndarray, n_peaks: int, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per penalty: each cell's log prediction, less the intercept, while held out; and the folds' mean fit."""
    held_out, fitted = np.zeros((len(penalties), len(y))), np.zeros((len(penalties), n_peaks + 1))
    for fold in range(N_FOLDS):
        coefficients, total, n = np.zeros(n_peaks + 1), 0.0, 0
        for cell in range(len(y)):
            if cell % N_FOLDS != fold:
                total, n = total + y[cell], n + 1
        coefficients[-1] = np.log(max(total, 1e-3) / n)
        for level in range(len(penalties)):
            if total > 0:
                _fit(indptr, peaks, values, y, fold, penalties[level], coefficients, _TOLERANCE)
            for index in range(n_peaks + 1):
                fitted[level, index] += coefficients[index] / N_FOLDS
            for cell in range(fold, len(y), N_FOLDS):
                for entry in range(indptr[cell], indptr[cell + 1]):
                    held_out[level, cell] += values[entry] * coefficients[peaks[entry]]
    return held_out, fitted


@kernel
def _fit(
    indptr: np.ndarray,
    peaks: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    left_out: int,
    penalty: float,
    coefficients: np.ndarray,
    tolerance: float,
) -> None:
    """Minimise ``mean(mu - y log mu) + penalty * sum(weights ** 2)`` in place. The intercept comes last."""
    n_peaks = len(coefficients) - 1
    for _ in range(_MAX_STEPS):
        gradient, hessian, n = np.zeros(n_peaks + 1), np.zeros((n_peaks + 1, n_peaks + 1)), 0
        baseline, with_intercept = np.exp(coefficients[-1]), hessian[n_peaks]
        for cell in range(len(y)):
            if cell % N_FOLDS == left_out:
                continue
            # Unsigned positions spare the test for negative ones.
            start, stop, linear = np.uint64(indptr[cell]), np.uint64(indptr[cell + 1]), 0.0
            for entry in range(start, stop):
                linear += values[entry] * coefficients[np.uint32(peaks[entry])]
            mean = baseline if linear == 0 else baseline * np.exp(linear)
            n += 1
            gradient[n_peaks] += mean - y[cell]
            with_intercept[n_peaks] += mean
            for entry in range(start, stop):
                peak, weighted = np.uint32(peaks[entry]), mean * values[entry]
                gradient[peak] += weighted - y[cell] * values[entry]
                with_intercept[peak] += weighted
                hessian[peak, peak] += weighted * values[entry]
                for other in range(start, entry):
                    hessian[peak, np.uint32(peaks[other])] += weighted * values[other]
        for index in range(n_peaks):
            gradient[index] += 2 * n * penalty * coefficients[index]
            hessian[index, index] += 2 * n * penalty
        step = _bounded_step(gradient, hessian, coefficients, tolerance)
        largest = 0.0
        for index in range(n_peaks + 1):
            largest = max(largest, abs(step[index]))
        # Features are at most 1, so this keeps the means from overshooting by orders of magnitude.
        for index in range(n_peaks + 1):
            coefficients[index] += step[index] / max(largest, 1.0)
        if largest < tolerance:
            return


@vector_kernel
def _bounded_step(gradient: np.ndarray, lower: np.ndarray, coefficients: np.ndarray, tolerance: float) -> np.ndarray:
    """Coordinate descent on the quadratic model, from which the intercept is eliminated first."""
    n_peaks = len(gradient) - 1
    hessian, step, with_intercept = np.empty((n_peaks, n_peaks)), np.zeros(n_peaks + 1), lower[n_peaks]
    for row in range(n_peaks):
        share = with_intercept[row] / with_intercept[n_peaks]
        gradient[row] -= share * gradient[n_peaks]
        for column in range(row + 1):
            hessian[row, column] = hessian[column, row] = lower[row, column] - share * with_intercept[column]
    for _ in range(200):
        largest = 0.0
        for row in range(n_peaks):
            moved = max(step[row] - gradient[row] / hessian[row, row], -coefficients[row])
            change, step[row] = moved - step[row], moved
            if change != 0:
                largest = max(largest, abs(change))
                for column in range(n_peaks):
                    gradient[column] += change * hessian[row, column]
        if largest < tolerance / 1_000:
            break
    pull = gradient[n_peaks]
    for row in range(n_peaks):
        pull += with_intercept[row] * step[row]
    step[n_peaks] = -pull / with_intercept[n_peaks]
    return step


@kernel
def _spearman_with_first(table: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Of every later row with the first; 0 where either is constant."""
    n_rows, n = table.shape
    first, correlations, first_squares = np.empty(n), np.zeros(n_rows - 1), 0.0
    for row in range(n_rows):
        start, squares, product = 0, 0.0, 0.0
        while start < n:
            stop = start + 1
            while stop < n and table[row, order[row, stop]] == table[row, order[row, start]]:
                stop += 1
            rank = (start + stop - n) / 2
            for position in range(start, stop):
                if row == 0:
                    first[order[row, position]] = rank
                squares, product = squares + rank * rank, product + rank * first[order[row, position]]
            start = stop
        if row == 0:
            first_squares = squares
        elif squares * first_squares > 0:
            correlations[row - 1] = product / np.sqrt(squares * first_squares)
    return correlations
