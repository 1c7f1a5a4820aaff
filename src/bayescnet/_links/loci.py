"""The counts behind genes' windows, as link methods see them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._genome.windows import Windows

FeatureMatrix: TypeAlias = np.ndarray | sparse.csr_array
"""Features by cells, or by metacells."""
Rows: TypeAlias = Any
"""A :data:`FeatureMatrix`, or a stand-in, such as ``SpilledRows``, with a ``shape`` and rows to index."""


@dataclass(frozen=True)
class Locus:
    """All that a method sees of one gene."""

    expression: np.ndarray
    """Dense, one value per cell or metacell."""
    accessibility: Any
    """The window's peaks by cells or metacells, dense or CSR as it was given."""
    window: Windows


@dataclass(frozen=True)
class Loci:
    """Windows with the matrices behind them, which hold just the genes and peaks that the windows use."""

    windows: Windows
    expression: Rows
    accessibility: Rows
    genes: np.ndarray
    """Sorted gene positions: the rows of ``expression``."""
    peaks: np.ndarray
    """Sorted peak positions: the rows of ``accessibility``."""

    @classmethod
    def load(
        cls,
        windows: Windows,
        expression: Callable[[np.ndarray], Rows],
        accessibility: Callable[[np.ndarray], Rows],
    ) -> "Loci":
        """Read what the windows need, given functions from feature positions to matrices."""
        genes, peaks = (np.flatnonzero(np.bincount(used)) for used in (windows.gene, windows.peak))
        return cls(windows, expression(genes), accessibility(peaks), genes, peaks)

    def with_windows(self, windows: Windows) -> "Loci":
        """Other windows over the same genes and peaks."""
        return Loci(windows, self.expression, self.accessibility, self.genes, self.peaks)

    def expression_of(self, genes: np.ndarray) -> Any:
        """The rows of these genes, given as positions in the gene table."""
        return self.expression[np.searchsorted(self.genes, genes)]

    def accessibility_of(self, peaks: np.ndarray) -> Any:
        """The rows of these peaks, given as positions in the peak table."""
        return self.accessibility[np.searchsorted(self.peaks, peaks)]

    def region(self) -> "Loci":
        """Just what the windows use, in memory. A peak is read once, however many of them hold it."""
        return Loci.load(self.windows, self.expression_of, self.accessibility_of)

    def __iter__(self) -> Iterator[Locus]:
        expression = self.expression_of(self.windows.genes)
        expression = expression.toarray() if isinstance(expression, sparse.csr_array) else expression
        for values, (start, stop) in zip(expression, pairwise(self.windows.bounds), strict=True):
            yield Locus(values, self.accessibility_of(self.windows.peak[start:stop]), self.windows[start:stop])
