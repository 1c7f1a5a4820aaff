"""ArchR's peak-to-gene links: Pearson correlation over overlapping groups of cells."""

from dataclasses import dataclass

import numpy as np

from ..._parallel import vector_kernel
from ..loci import Locus

MIN_METACELLS = 3
_MIN_RELATIVE_SPREAD = 1e-5


@dataclass(frozen=True)
class Archr:
    bounds: np.ndarray
    """Where each group's metacells begin, and where the last one's end."""

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Give each feature length 1 and mean 0 in each group, or NaN. Done once, since a peak is in many windows."""
        _to_unit_length(values, self.bounds)
        return values

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        return {"score": _products(locus.accessibility, locus.expression, self.bounds)}


@vector_kernel
def _to_unit_length(values: np.ndarray, bounds: np.ndarray) -> None:
    for feature in range(len(values)):
        for group in range(len(bounds) - 1):
            row, total, squares = values[feature, bounds[group] : bounds[group + 1]], 0.0, 0.0
            for index in range(len(row)):
                total += row[index]
            mean = total / len(row)
            for index in range(len(row)):
                squares += (row[index] - mean) ** 2
            varies = len(row) >= MIN_METACELLS and squares > (_MIN_RELATIVE_SPREAD * mean) ** 2 * len(row)
            scale = 1 / np.sqrt(squares) if varies else np.nan
            for index in range(len(row)):
                row[index] = (row[index] - mean) * scale


@vector_kernel
def _products(peaks: np.ndarray, gene: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    products = np.empty((len(peaks), len(bounds) - 1), np.float32)
    for peak in range(len(peaks)):
        for group in range(len(bounds) - 1):
            x, y = peaks[peak, bounds[group] : bounds[group + 1]], gene[bounds[group] : bounds[group + 1]]
            total = np.float32(0)
            for index in range(len(x)):
                total += x[index] * y[index]
            products[peak, group] = total
    return products
