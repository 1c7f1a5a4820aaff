"""Intervals as tables of ``chrom``, ``start`` and ``end``: 0-based and half-open."""

import numpy as np
import pandas as pd
from scipy import sparse

from .chromosomes import shared_codes

COORDINATES = ["chrom", "start", "end"]

# The last two numbers are the coordinates, so that contig names may hold any separator.
_REGION = r"^\s*(?P<chrom>.+?)[:_-](?P<start>\d[\d,]*)[-_:](?P<end>\d[\d,]*)\s*$"
_CHROMOSOME_STRIDE = 1 << 40


def parse_regions(names: pd.Index | pd.Series) -> pd.DataFrame:
    """Coordinates from ``chr1:1-2``, ``chr1-1-2`` or ``chr1_1_2``; missing where a name is none of these."""
    regions = pd.Series(np.asarray(names, object), dtype=object).astype(str).str.extract(_REGION)
    for column in ("start", "end"):
        regions[column] = pd.to_numeric(regions[column].str.replace(",", "")).astype("Int64")
    return regions


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """``arange(start, start + length)`` for each pair, joined."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _on_one_axis(intervals: pd.DataFrame, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows that have coordinates, with their starts and ends on an axis that holds all chromosomes."""
    rows = np.flatnonzero((codes >= 0) & intervals["start"].notna() & intervals["end"].notna())
    offset = codes[rows] * _CHROMOSOME_STRIDE
    start, end = (intervals[column].iloc[rows].to_numpy(np.int64) + offset for column in ("start", "end"))
    return rows, start, end


def genomic_order(intervals: pd.DataFrame) -> np.ndarray:
    """Row positions by chromosome, start and end. Rows without coordinates are left out."""
    rows, start, end = _on_one_axis(intervals, shared_codes(intervals["chrom"])[0])
    return rows[np.lexsort((end, start))]


def overlaps(queries: pd.DataFrame, targets: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row positions of all pairs that share a base, ordered by query and then by the target's position."""
    query_codes, target_codes = shared_codes(queries["chrom"], targets["chrom"])
    query_rows, query_start, query_end = _on_one_axis(queries, query_codes)
    target_rows, target_start, target_end = _on_one_axis(targets, target_codes)
    order = np.lexsort((target_end, target_start))
    target_rows, target_start, target_end = target_rows[order], target_start[order], target_end[order]

    first = np.searchsorted(np.maximum.accumulate(target_end), query_start, side="right")
    lengths = np.maximum(np.searchsorted(target_start, query_end) - first, 0)
    query, target = np.repeat(np.arange(len(query_rows)), lengths), concatenated_ranges(first, lengths)
    touching = target_end[target] > query_start[query]
    return query_rows[query[touching]], target_rows[target[touching]]


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """True at each pair of a row and a column, such as those from :func:`overlaps`."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def peaks_in_regions(peaks: pd.DataFrame, regions: pd.DataFrame) -> sparse.csr_array:
    """Peaks by regions: 1 where they share a base."""
    region, peak = overlaps(regions, peaks)
    return incidence(peak, region, (len(peaks), len(regions))).astype(np.float32)


def as_bases(positions: pd.DataFrame) -> pd.DataFrame:
    """A table with the interval of each ``pos``, which counts from 1."""
    return positions.assign(start=positions["pos"] - 1, end=positions["pos"])
