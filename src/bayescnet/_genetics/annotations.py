"""Sets of peaks as annotations of a reference panel's variants."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._genome.chromosomes import require_shared_chromosome
from .._genome.intervals import as_bases, overlaps
from .._genome.liftover import Chain
from .._log import logger


def variants_in(variants: pd.DataFrame, regions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row positions of each variant, whose ``pos`` counts from 1, and each region that holds it."""
    return overlaps(as_bases(variants[["chrom", "pos"]]), regions)


@dataclass(frozen=True)
class PeakSets:
    regions: pd.DataFrame
    """Intervals in the reference's build."""
    membership: np.ndarray
    """Boolean, regions by annotations."""

    @classmethod
    def place(cls, peaks: pd.DataFrame, membership: np.ndarray, chain: Chain | None, chromosomes: list[int]) -> Self:
        """Move the peaks to the reference's build, base by base."""
        used = membership.any(axis=1)
        regions, membership = peaks[used], membership[used]
        if chain is not None:
            regions = chain.pieces(regions)
            if n_lost := len(membership) - regions["row"].nunique():
                logger.warning("%d of %d linked peaks have no place in the new build.", n_lost, len(membership))
            membership = membership[regions["row"]]
        require_shared_chromosome(regions["chrom"], chromosomes, "the linked peaks", "the reference")
        return cls(regions, membership)

    def annotate(self, variants: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the variants that are in any annotation, and which annotations each is in."""
        variant, region = variants_in(variants, self.regions)
        members, first = np.unique(variant, return_index=True)
        return members, np.logical_or.reduceat(self.membership[region], first, axis=0)
