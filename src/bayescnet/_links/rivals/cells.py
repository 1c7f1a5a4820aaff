"""What the methods on single cells share. Their cells come in order of group, so one pass serves all groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._parallel import kernel

PER_CELL_TOTAL = 10_000


@dataclass(frozen=True)
class Cells:
    bounds: np.ndarray
    """Where each group's cells begin, and where the last one's end."""
    rna_scale: np.ndarray
    """Each cell's factor from counts to counts per 10,000."""

    @cached_property
    def group(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.bounds) - 1, dtype=np.uint32), np.diff(self.bounds))

    def log_normalised(self, counts: np.ndarray) -> np.ndarray:
        values = np.zeros(len(counts))
        expressing = np.flatnonzero(counts)
        values[expressing] = np.log1p(counts[expressing] * self.rna_scale[expressing])
        return values


@kernel
def peak_sums(
    indptr: np.ndarray, cells: np.ndarray, counts: np.ndarray, y: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Peaks by groups by three sums: of the counts, their squares, and their products with ``y``."""
    sums = np.zeros((len(indptr) - 1, group[-1] + 1, 3))
    for peak in range(len(sums)):
        # Unsigned positions spare the test for negative ones.
        for entry in range(np.uint64(indptr[peak]), np.uint64(indptr[peak + 1])):
            cell, count = np.uint32(cells[entry]), np.float64(counts[entry])
            sums[peak, group[cell], 0] += count
            sums[peak, group[cell], 1] += count * count
            sums[peak, group[cell], 2] += count * y[cell]
    return sums
