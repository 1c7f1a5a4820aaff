"""Signac's links: Pearson correlation over cells, as a z-score among similar peaks of other chromosomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._parallel import csr_arrays, vector_kernel
from ..loci import Locus
from .cells import Cells, peak_sums

MIN_BACKGROUND = 10
MAX_BACKGROUND = 1_500
"""The places of a group's pools are numbered in 16 bits."""
_POOL_SURPLUS = 1.25
"""A pool has peaks to spare, since those on the gene's own chromosome are passed over."""
_BINS = {1: (24,), 2: (12, 2), 3: (8, 2, 2)}


def strata(traits: np.ndarray, min_size: int) -> list[np.ndarray]:
    """Equal sets of similar rows: quantile bins of the first trait, split by each further one. Ties keep order."""
    parts = [np.arange(len(traits))]
    for trait, n_bins in zip(traits.T, _BINS[traits.shape[1]], strict=True):
        parts = [
            piece
            for part in parts
            for piece in np.array_split(
                part[np.argsort(trait[part], kind="stable")], np.clip(len(part) // min_size, 1, n_bins)
            )
        ]
    return parts


@dataclass(frozen=True)
class Background:
    """In each group of cells, a random pool of peaks for each stratum of similar peaks."""

    size: int
    chromosome: np.ndarray
    """A code for each peak."""
    stratum: np.ndarray
    """Groups by peaks; -1 where the peak is closed."""
    pool: np.ndarray
    """Groups by strata by places: a peak, or -1."""
    counts: tuple[np.ndarray, np.ndarray, np.ndarray]
    """CSR arrays of cells by the places of the cell's own group. Small types keep the hot loop in the cache."""
    mean: np.ndarray
    length: np.ndarray
    """Per place, of the centred counts."""

    @classmethod
    def draw(
        cls,
        size: int,
        totals: np.ndarray,
        traits: np.ndarray,
        chromosome: np.ndarray,
        shuffled: np.ndarray,
        counts_in: Callable[[int, np.ndarray], sparse.csr_array],
    ) -> Self:
        """Match peaks on their groups-by-peaks ``totals`` and on further peaks-by-``traits``.

        ``shuffled`` lists the peaks in random order. ``counts_in(group, peaks)`` gives peaks by cells.
        """
        width = int(size * _POOL_SURPLUS) + 1
        stratum = np.full(totals.shape, -1, np.int8)
        pool = np.full((len(totals), np.prod(_BINS[1 + traits.shape[1]]), width), -1)
        mean, length, blocks = np.zeros(pool.shape), np.zeros(pool.shape), []
        for group, total in enumerate(totals):
            peaks = shuffled[total[shuffled] > 0]
            for number, members in enumerate(strata(np.column_stack([total[peaks], traits[peaks]]), width)):
                stratum[group, peaks[members]] = number
                pool[group, number, : len(members)] = peaks[np.sort(members)[:width]]
            filled = pool[group] >= 0
            counts = counts_in(group, pool[group][filled])
            n_cells, exact = counts.shape[1], counts.astype(float)
            mean[group][filled] = exact.sum(axis=1) / n_cells
            squares = exact.power(2).sum(axis=1) - n_cells * mean[group][filled] ** 2
            length[group][filled] = np.sqrt(np.maximum(squares, 0))
            by_cell = counts.T.tocsr()
            places = np.flatnonzero(filled).astype(np.int32)[by_cell.indices]
            blocks.append(sparse.csr_array((by_cell.data, places, by_cell.indptr), shape=(n_cells, filled.size)))
        indptr, places, values = csr_arrays(sparse.vstack(blocks, format="csr"))
        return cls(size, chromosome, stratum, pool, (indptr, places.astype(np.uint16), values), mean, length)


@dataclass(frozen=True)
class Signac:
    cells: Cells
    background: Background | None
    """Without one, the score is the correlation itself."""

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        expression, bounds, peaks = self.cells.log_normalised(locus.expression), self.cells.bounds, locus.window.peak
        sums = peak_sums(*csr_arrays(locus.accessibility), expression, self.cells.group)
        scores, mean, length = _correlate(sums, expression, bounds)
        if (null := self.background) is not None:
            pools = (*null.counts, null.pool, null.mean, null.length, null.chromosome)
            stratum = np.ascontiguousarray(null.stratum[:, peaks])
            _standardise(
                scores, stratum, expression, bounds, mean, length, *pools, null.chromosome[peaks[0]], null.size
            )
        return {"score": scores}


@vector_kernel
def _correlate(sums: np.ndarray, y: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pearson's r, peaks by groups; and each group's mean and centred length of ``y``."""
    n_groups = len(bounds) - 1
    mean, length = np.zeros(n_groups), np.zeros(n_groups)
    for group in range(n_groups):
        values, total, squares = y[bounds[group] : bounds[group + 1]], 0.0, 0.0
        for index in range(len(values)):
            total += values[index]
            squares += values[index] ** 2
        mean[group] = total / len(values)
        centred = squares - total * mean[group]
        length[group] = np.sqrt(centred) if centred > 1e-12 * squares else np.nan
    scores = np.empty((len(sums), n_groups))
    for peak in range(len(scores)):
        for group in range(n_groups):
            total, squares, product = sums[peak, group, 0], sums[peak, group, 1], sums[peak, group, 2]
            centred = squares - total**2 / (bounds[group + 1] - bounds[group])
            spread = np.sqrt(centred) * length[group] if centred > 1e-12 * squares else np.nan
            scores[peak, group] = (product - total * mean[group]) / spread
    return scores, mean, length


@vector_kernel
def _standardise(
    scores: np.ndarray,
    stratum: np.ndarray,
    y: np.ndarray,
    bounds: np.ndarray,
    y_mean: np.ndarray,
    y_length: np.ndarray,
    indptr: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    pool: np.ndarray,
    pool_mean: np.ndarray,
    pool_length: np.ndarray,
    chromosome: np.ndarray,
    own_chromosome: int,
    size: int,
) -> None:
    """Turn correlations into z-scores. Only the cells that express the gene are visited."""
    n_groups, n_strata, width = pool.shape
    for group in range(n_groups):
        if np.isnan(y_length[group]):
            continue
        products = np.zeros(n_strata * width, np.float32)
        for cell in range(bounds[group], bounds[group + 1]):
            if y[cell] != 0:
                value = np.float32(y[cell])
                # Unsigned positions spare the test for negative ones.
                for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
                    products[places[entry]] += value * counts[entry]
        y_total = y_mean[group] * (bounds[group + 1] - bounds[group])
        centre, spread = np.full(n_strata, np.nan), np.zeros(n_strata)
        for peak in range(len(scores)):
            own = stratum[group, peak]
            if own < 0:
                continue
            if spread[own] == 0:
                n, total, squares = 0, 0.0, 0.0
                for place in range(width):
                    length = pool_length[group, own, place]
                    if n < size and length > 0 and chromosome[pool[group, own, place]] != own_chromosome:
                        r = (products[own * width + place] - y_total * pool_mean[group, own, place]) / length
                        n, total, squares = n + 1, total + r, squares + r * r
                centred = squares - total**2 / max(n, 1)
                is_usable = n >= MIN_BACKGROUND and centred > 1e-12 * squares
                centre[own] = total / max(n, 1) / y_length[group]
                spread[own] = np.sqrt(centred / (n - 1)) / y_length[group] if is_usable else np.nan
            scores[peak, group] = (scores[peak, group] - centre[own]) / spread[own]
