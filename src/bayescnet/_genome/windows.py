"""The candidate peaks of each gene."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._checks import require_range
from .intervals import concatenated_ranges, overlaps

PROMOTER_LENGTH = 500
MAX_WINDOW = 5_000_000


@dataclass(frozen=True)
class Windows:
    """Gene-peak pairs, as row positions in a gene and a peak table. A gene's pairs are consecutive."""

    gene: np.ndarray
    peak: np.ndarray
    distance: np.ndarray
    """From the TSS to the peak's nearest base, negative upstream."""
    promoter: np.ndarray

    def __len__(self) -> int:
        return len(self.gene)

    def __getitem__(self, pairs: np.ndarray | slice) -> Self:
        return type(self)(self.gene[pairs], self.peak[pairs], self.distance[pairs], self.promoter[pairs])

    @classmethod
    def joined(cls, *parts: "Windows") -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def pairs_of(self, positions: np.ndarray) -> np.ndarray:
        """Which pairs belong to the genes at these positions in :attr:`genes`, in that order."""
        return concatenated_ranges(self.bounds[positions], self.sizes[positions])

    def of_genes(self, positions: np.ndarray) -> Self:
        return self[self.pairs_of(positions)]

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each gene's pairs begin, and where the last one's end."""
        return np.append(np.flatnonzero(np.diff(self.gene, prepend=-1)), len(self))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each gene's number of pairs."""
        return np.diff(self.bounds)

    @property
    def genes(self) -> np.ndarray:
        """Each gene once, in the order of the pairs."""
        return self.gene[self.bounds[:-1]]


def promoters(genes: pd.DataFrame, length: int = PROMOTER_LENGTH) -> pd.DataFrame:
    """The ``length`` bases upstream of each TSS; on both sides where the strand is unknown."""
    plus, minus = (genes["strand"].isin([strand]).to_numpy() for strand in "+-")
    start = genes["tss"] + np.where(minus, 1, -length)
    end = genes["tss"] + np.where(plus, 0, length + 1)
    return pd.DataFrame({"chrom": genes["chrom"], "start": start, "end": end})


def describe_pairs(genes: pd.DataFrame, peaks: pd.DataFrame, gene: np.ndarray, peak: np.ndarray) -> Windows:
    """Add the distance and the promoter flag to pairs that lie on one chromosome."""

    def pick(table: pd.DataFrame, column: str, rows: np.ndarray) -> np.ndarray:
        return table[column].to_numpy(np.int64, na_value=0)[rows]

    start, end, tss = pick(peaks, "start", peak), pick(peaks, "end", peak), pick(genes, "tss", gene)
    direction = np.where(genes["strand"].isin(["-"]), -1, 1)[gene]
    distance = direction * (np.clip(tss, start, end - 1) - tss)
    promoter = promoters(genes)
    is_promoter = (start < pick(promoter, "end", gene)) & (end > pick(promoter, "start", gene))
    return Windows(gene, peak, distance.astype(np.int32), is_promoter)


def tss_windows(genes: pd.DataFrame, peaks: pd.DataFrame, window: int) -> Windows:
    """Every peak that has a base within ``window`` of a gene's TSS."""
    require_range("window", window, 1, MAX_WINDOW)
    reach = int(window)
    spans = pd.DataFrame({"chrom": genes["chrom"], "start": genes["tss"] - reach, "end": genes["tss"] + reach + 1})
    return describe_pairs(genes, peaks, *overlaps(spans, peaks))
