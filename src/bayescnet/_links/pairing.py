"""Matching ATAC cells to RNA cells from another experiment, as in the BayesCNet paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from .._counts import Counts
from .._genome.windows import promoters
from .._parallel import thread_map
from .cell_embedding import FIT_CELLS, cell_blocks, column_variance, log_normalised, principal_axes

MIN_GENES = 3
MAX_COMPARISONS = 10**12
_MIN_CELLS_TO_CENTRE = 10
_TILE = (256, 2_048)
"""ATAC by RNA cells correlated at once: 2 MB."""


def activity_regions(genes: pd.DataFrame, upstream: int, gene_body: bool) -> pd.DataFrame:
    """The ``upstream`` bases before each TSS, perhaps with the gene's body."""
    regions = promoters(genes, upstream)
    if not gene_body:
        return regions
    start, end = (genes[column].fillna(genes["tss"]) for column in ("start", "end"))
    return regions.assign(start=np.minimum(regions["start"], start), end=np.maximum(regions["end"], end))


@dataclass(frozen=True)
class GeneProfiles:
    """One modality's cells, seen as log-normalised counts per gene."""

    counts: Counts
    cells: np.ndarray
    depth: np.ndarray
    to_genes: sparse.csr_array
    """Features by genes."""

    def sample(self, rng: np.random.Generator) -> sparse.csr_array:
        chosen = rng.permutation(np.flatnonzero(self.depth > 0))[:FIT_CELLS]
        blocks = cell_blocks(self.counts, self.cells[chosen])
        positions, values = zip(*((chosen[at], block @ self.to_genes) for at, block in blocks), strict=True)
        order = np.concatenate(positions)
        return log_normalised(sparse.vstack(values, format="csr"), self.depth[order])[np.argsort(order)]

    def project(self, genes: np.ndarray, axes: np.ndarray) -> np.ndarray:
        to_genes, scores = self.to_genes[:, genes], np.empty((len(self.cells), axes.shape[1]), np.float32)
        for positions, block in cell_blocks(self.counts, self.cells):
            scores[positions] = log_normalised(block @ to_genes, self.depth[positions]) @ axes
        return scores


def joint_components(
    rna: GeneProfiles, atac: GeneProfiles, n_genes: int, n_components: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The RNA and the ATAC cells in one PCA, and the genes that it uses: those that vary most in both."""
    samples = [side.sample(rng) for side in (rna, atac)]
    variance = np.array([column_variance(values) for values in samples])
    shared = np.flatnonzero((variance > 1e-6).all(axis=0))
    if len(shared) < MIN_GENES:
        raise ValueError(
            f"Only {len(shared)} genes vary in both expression and accessibility; pairing needs at least {MIN_GENES}. "
            "Check that the genes and the peaks are of one genome assembly, and that neither was filtered too far."
        )
    worse_rank = rankdata(-variance[:, shared], axis=1).max(axis=0)
    genes = np.sort(shared[np.argsort(worse_rank, kind="stable")[:n_genes]])
    # Each modality is standardised alone, or the first component would only tell them apart.
    means, scales = [values[:, genes].mean(axis=0) for values in samples], np.sqrt(variance[:, genes])
    standardised = [
        (values[:, genes].toarray() - mean) / sd for values, mean, sd in zip(samples, means, scales, strict=True)
    ]
    axes = principal_axes(np.vstack(standardised), rng, n_components)
    rna_points, atac_points = (
        side.project(genes, axes / sd[:, None]) - (mean / sd) @ axes
        for side, mean, sd in zip((rna, atac), means, scales, strict=True)
    )
    return rna_points, atac_points, genes


def best_matches(queries: np.ndarray, targets: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row of ``queries``, the row of ``targets`` with the highest Pearson correlation, and that value."""
    queries, columns = _unit_rows(queries), np.ascontiguousarray(_unit_rows(targets).T)
    match, best = np.zeros(len(queries), np.int64), np.full(len(queries), -np.inf, np.float32)

    def search(start: int) -> None:
        rows = slice(start, start + _TILE[0])
        for first in range(0, len(targets), _TILE[1]):
            correlation = queries[rows] @ columns[:, first : first + _TILE[1]]
            column = correlation.argmax(axis=1)
            value = correlation[np.arange(len(column)), column]
            better = value > best[rows]
            match[rows][better], best[rows][better] = first + column[better], value[better]

    with threadpool_limits(1):
        list(thread_map(search, range(0, len(queries), _TILE[0]), n_jobs))
    return match, best


def match_within(
    atac_points: np.ndarray, rna_points: np.ndarray, atac_group: np.ndarray, rna_group: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`best_matches` within groups. ATAC cells of the group -1 may take any RNA cell."""
    match, correlation = np.zeros(len(atac_points), np.int64), np.zeros(len(atac_points), np.float32)
    for group in np.unique(atac_group):
        ours, theirs = atac_group == group, np.flatnonzero((rna_group == group) | (group < 0))
        queries, targets = atac_points[ours], rna_points[theirs]
        # What a group's cells share cannot tell them apart, and would send most of them to a few typical partners.
        if group >= 0 and min(len(queries), len(targets)) >= _MIN_CELLS_TO_CENTRE:
            queries, targets = queries - queries.mean(axis=0), targets - targets.mean(axis=0)
        found, correlation[ours] = best_matches(queries, targets, n_jobs)
        match[ours] = theirs[found]
    return match, correlation


def _unit_rows(points: np.ndarray) -> np.ndarray:
    centred = (points - points.mean(axis=1, keepdims=True)).astype(np.float32)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
