"""What the regression compares: cells within a metacell, or metacells within a cell type."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._genome.windows import Windows
from ..loci import Loci
from ..metacells import Metacells
from .evidence import Design
from .matched import MetacellDesign, sum_into_metacells

# Prior precisions of slopes per standard deviation: all but free, and near 0.3.
_FREE_SLOPE, _STATE_SLOPE = 0.1, 10.0


@dataclass(frozen=True)
class Cells:
    """Each cell of the metacells once, in order of its metacell."""

    rows: np.ndarray
    metacell: np.ndarray

    @classmethod
    def of(cls, metacells: Metacells) -> Self:
        """Where metacells overlap, a cell counts in its first."""
        membership = metacells.membership.sorted_indices()
        rows = np.flatnonzero(np.diff(membership.indptr))
        metacell = membership.indices[membership.indptr[rows]]
        order = np.argsort(metacell, kind="stable")
        return cls(rows[order], metacell[order])


def design(stratum: np.ndarray, group: np.ndarray, depth: np.ndarray, free: np.ndarray, state: np.ndarray) -> Design:
    """From each unit's stratum and group, both ascending; its depth; and its covariates of either kind."""
    strata = np.append(np.flatnonzero(np.diff(stratum, prepend=-1)), len(stratum))
    return Design(
        strata=strata,
        groups=np.searchsorted(group[strata[:-1]], np.arange(group[-1] + 2)),
        depth=depth,
        covariates=np.hstack([free, state]),
        penalties=np.repeat([_FREE_SLOPE, _STATE_SLOPE], [free.shape[1], state.shape[1]]),
    )


def between_metacells(
    cells: Cells, stratum: np.ndarray, group: np.ndarray, loci: Loci, by_cell: Design, sample: Windows
) -> tuple[Loci, MetacellDesign, np.ndarray]:
    """The loci and design over metacells, and their numbers of cells. ``stratum`` and ``group`` are per metacell."""
    loci, average = sum_into_metacells(loci, cells.metacell)
    used, n_cells = np.unique(cells.metacell, return_counts=True)
    covariates = average.T @ by_cell.covariates
    summed = design(stratum[used], group[used], by_cell.depth @ average * n_cells, covariates, covariates[:, :0])
    return loci, MetacellDesign.adjusting(summed, loci.with_windows(sample)), n_cells.astype(float)
