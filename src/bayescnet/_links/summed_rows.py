"""Features summed over metacells when they are asked for, for sums too many to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._parallel import csr_arrays, kernel
from .loci import Rows

Finish = Callable[[np.ndarray], np.ndarray]
"""Transforms features by metacells, each feature by itself, and may overwrite them."""


@dataclass(frozen=True)
class SummedRows:
    counts: Rows
    """Features by cells."""
    membership: sparse.csr_array
    """Cells by metacells."""
    finish: Finish

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape[0], self.membership.shape[1]

    @cached_property
    def _metacells_of_cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.membership.indptr.astype(np.uint64), self.membership.indices.astype(np.uint32)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), self.shape[1]), np.float32)
        _add(*csr_arrays(self.counts[rows]), *self._metacells_of_cells, sums)
        return self.finish(sums)


@kernel
def _add(
    indptr: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    metacells: np.ndarray,
    sums: np.ndarray,
) -> None:
    for feature in range(len(sums)):
        row = sums[feature]
        for entry in range(indptr[feature], indptr[feature + 1]):
            cell, count = cells[entry], counts[entry]
            for place in range(starts[cell], starts[cell + 1]):
                row[metacells[place]] += count
