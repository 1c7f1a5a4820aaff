"""A cells-by-features count matrix, read a block of cells at a time wherever it is kept."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ._parallel import kernel, n_threads, thread_map
from ._spill import SpilledRows, interleave

BLOCK_ENTRIES = 4_000_000
RUN_ENTRIES = 32_000_000
"""A matrix on disk is sorted by feature in runs of about this many entries."""

Span = tuple[int, int]
Block = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Summary:
    """What one pass over the chosen cells finds."""

    cell_totals: np.ndarray
    feature_cells: np.ndarray
    """Per feature, the number of cells in which it is not zero."""
    has_invalid: bool
    """Whether any value is negative, NaN or infinite."""
    has_fractions: bool


class Counts:
    """Wraps CSR, CSC, dense, backed or Dask matrices. ``cells`` and ``features`` are positions in the matrix."""

    def __init__(self, matrix: Any, n_jobs: int | None = None) -> None:
        if sparse.issparse(matrix):
            matrix = matrix.tocsr()
        elif _is_stored_by_feature(matrix):
            transposed = Counts(_Transposed(matrix), n_jobs)
            matrix = transposed.spill(np.arange(matrix.shape[1]), np.arange(matrix.shape[0]))
        self.matrix = matrix
        self.n_cells, self.n_features = matrix.shape
        self.n_jobs = n_jobs
        self.in_memory = sparse.issparse(matrix) or isinstance(matrix, np.ndarray)
        self._spans = _spans(matrix)
        self._canonical_spans: set[Span] = set()

    def _block(self, span: Span) -> Block:
        """CSR arrays of fixed types, so that each kernel compiles once. Views where possible."""
        start, stop = span
        if sparse.issparse(self.matrix):
            source, indptr = self.matrix, self.matrix.indptr[start : stop + 1]
        else:
            rows = self.matrix[start:stop]
            rows = rows.compute() if hasattr(rows, "compute") else rows
            source = sparse.csr_array(rows.astype(np.float32, copy=False))
            indptr = source.indptr
        indices = np.require(source.indices[indptr[0] : indptr[-1]], np.int32, ("C", "W"))
        values = np.require(source.data[indptr[0] : indptr[-1]], np.float32, ("C", "W"))
        indptr = (indptr - indptr[0]).astype(np.int32)
        if span in self._canonical_spans or not _repeats_entries(indptr, indices, self.n_features):
            self._canonical_spans.add(span)
            return indptr, indices, values
        merged = sparse.csr_array((values, indices, indptr), shape=(stop - start, self.n_features), copy=True)
        merged.sum_duplicates()
        return merged.indptr, merged.indices, merged.data

    def blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Consecutive blocks of cells as float32 CSR. They may share memory with the matrix: do not write."""
        for start, stop in self._spans:
            indptr, indices, values = self._block((start, stop))
            shape = (stop - start, self.n_features)
            yield slice(start, stop), sparse.csr_array((values, indices, indptr), shape=shape)

    def summarise(self, cells: np.ndarray) -> Summary:
        chosen = _positions(cells, self.n_cells) >= 0
        totals = np.zeros(self.n_cells)

        def scan(span: Span) -> tuple[np.ndarray, bool, bool]:
            rows = slice(*span)
            return _scan(*self._block(span), chosen[rows], totals[rows], self.n_features)

        feature_cells, has_invalid, has_fractions = np.zeros(self.n_features, np.int64), False, False
        for block_cells, invalid, fractions in thread_map(scan, self._spans, self.n_jobs):
            feature_cells += block_cells
            has_invalid, has_fractions = has_invalid or invalid, has_fractions or fractions
        return Summary(totals[cells], feature_cells, has_invalid, has_fractions)

    def by_feature(self, cells: np.ndarray, features: np.ndarray, *, binary: bool = False) -> sparse.csr_array:
        """The features-by-cells matrix in the order given: float32, or boolean if ``binary``."""
        if self.in_memory:
            return self._sort(self._spans, self._block, cells, features, binary)
        runs = list(self._runs(cells, features, binary))
        return interleave(sparse.vstack(runs, format="csr"), len(runs), np.arange(len(features)))

    def spill(self, cells: np.ndarray, features: np.ndarray, *, binary: bool = False) -> SpilledRows:
        """:meth:`by_feature` in a scratch file."""
        return SpilledRows(self._runs(cells, features, binary))

    def _runs(self, cells: np.ndarray, features: np.ndarray, binary: bool) -> Iterator[sparse.csr_array]:
        """The features-by-cells matrix as the sum of one or more parts, reading each block once."""
        held: dict[Span, Block] = {}
        for span in self._spans_with(cells):
            if sum(len(indices) for _, indices, _ in held.values()) >= RUN_ENTRIES:
                yield self._sort(list(held), held.__getitem__, cells, features, binary)
                held.clear()
            held[span] = self._block(span)
        yield self._sort(list(held), held.__getitem__, cells, features, binary)

    def _spans_with(self, cells: np.ndarray) -> list[Span]:
        chosen = _positions(cells, self.n_cells) >= 0
        return [span for span in self._spans if chosen[slice(*span)].any()]

    def _sort(
        self, spans: list[Span], block: Callable[[Span], Block], cells: np.ndarray, features: np.ndarray, binary: bool
    ) -> sparse.csr_array:
        """A counting sort by feature of these blocks' entries."""
        cell_at, feature_at = _positions(cells, self.n_cells), _positions(features, self.n_features)
        stripes = np.array_split(np.arange(len(spans)), n_threads(self.n_jobs))
        cursors = np.zeros((len(stripes), len(features)), np.int64)

        def sweep(indices: np.ndarray, values: np.ndarray) -> None:
            def sweep_stripe(stripe: int) -> None:
                for span in (spans[index] for index in stripes[stripe]):
                    rows = cell_at[slice(*span)]
                    _scatter(*block(span), rows, feature_at, cursors[stripe], indices, values)

            list(thread_map(sweep_stripe, range(len(stripes)), self.n_jobs))

        sweep(np.empty(0, np.int32), np.empty(0, np.float32))
        indptr = np.concatenate([[0], np.cumsum(cursors.sum(axis=0))])
        cursors[:] = indptr[:-1] + np.cumsum(cursors, axis=0) - cursors
        n_entries = int(indptr[-1])
        indices, values = np.empty(n_entries, np.int32), np.empty(0 if binary else n_entries, np.float32)
        sweep(indices, values)
        indptr = indptr.astype(sparse.get_index_dtype(maxval=n_entries))
        data = np.ones(n_entries, bool) if binary else values
        return sparse.csr_array((data, indices, indptr), shape=(len(features), len(cells)))

    def group_sums(
        self, cells: np.ndarray, membership: sparse.csr_array, features: np.ndarray, *, binary: bool = False
    ) -> np.ndarray:
        """Dense groups-by-features sums. ``membership`` is ``cells`` by groups, which may overlap."""
        cell_at, feature_at = _positions(cells, self.n_cells), _positions(features, self.n_features)
        largest_group = int(np.bincount(membership.indices).max(initial=0))
        dtype = np.min_scalar_type(largest_group) if binary else np.dtype(np.float32)
        sums = np.zeros((membership.shape[1], len(features)), dtype)
        groups = (membership.indptr.astype(np.int64), membership.indices.astype(np.int64))
        n_parts = n_threads(self.n_jobs)

        # Each thread owns every n-th group, so that no two write to one row.
        for span in self._spans_with(cells):
            rows = cell_at[slice(*span)]
            add = partial(_add_to_groups, *self._block(span), rows, feature_at, *groups, binary, sums, n_parts)
            list(thread_map(add, range(n_parts), self.n_jobs))
        return sums

    def combine_features(self, weights: sparse.csr_array) -> sparse.csr_array:
        """``matrix @ weights`` for all cells, such as peaks summed into genes."""
        narrow = (weights.data.astype(np.float32), weights.indices.astype(np.int32), weights.indptr.astype(np.int32))
        weights = sparse.csr_array(narrow, weights.shape)  # or the product would have 64-bit indices
        return stack_rows(thread_map(lambda block: block[1] @ weights, self.blocks(), self.n_jobs))


def stack_rows(blocks: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """``sparse.vstack``, which frees each block once it is copied, and so needs half the memory."""
    parts = list(blocks)
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    indptr, n_columns, stop = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1])), parts[0].shape[1], indptr[-1]
    values, indices = np.empty(stop, parts[0].dtype), np.empty(stop, indptr.dtype)
    while parts:
        part = parts.pop()
        values[stop - part.nnz : stop], indices[stop - part.nnz : stop] = part.data, part.indices
        stop -= part.nnz
    return sparse.csr_array((values, indices, indptr), shape=(len(indptr) - 1, n_columns))


class _Transposed:
    """A matrix on disk with its columns as rows."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.nnz = matrix, matrix.shape[::-1], _n_entries(matrix)
        if hasattr(matrix, "compute"):
            self.chunks = matrix.chunks[::-1]

    def __getitem__(self, rows: slice) -> Any:
        columns = self.matrix[:, rows]
        return (columns.compute() if hasattr(columns, "compute") else columns).T


def _is_stored_by_feature(matrix: Any) -> bool:
    """Whether reading a few cells from disk would mean reading them all."""
    if hasattr(matrix, "compute"):
        return matrix.numblocks[0] == 1 < matrix.numblocks[1]
    return getattr(matrix, "format", None) == "csc"


def _n_entries(matrix: Any) -> int:
    if hasattr(matrix, "group"):  # anndata's sparse matrices on disk
        return matrix.group["data"].shape[0]
    return getattr(matrix, "nnz", matrix.shape[0] * matrix.shape[1])


def _spans(matrix: Any) -> list[Span]:
    """Blocks of cells with about :data:`BLOCK_ENTRIES`. A Dask chunk is read whole, so it is never split."""
    n_cells = matrix.shape[0]
    step = max(1, int(BLOCK_ENTRIES / max(_n_entries(matrix) / max(n_cells, 1), 1)))
    starts = np.arange(0, n_cells, step)
    if isinstance(getattr(matrix, "chunks", None), tuple) and isinstance(matrix.chunks[0], tuple):
        chunk_starts = np.cumsum([0, *matrix.chunks[0]])
        starts = np.unique(chunk_starts[np.searchsorted(chunk_starts, starts, "right") - 1])
    return list(pairwise([*starts.tolist(), n_cells]))


def _positions(chosen: np.ndarray, size: int) -> np.ndarray:
    """For each of ``size`` items, its position in ``chosen``, or -1."""
    positions = np.full(size, -1, np.int32)
    positions[chosen] = np.arange(len(chosen))
    return positions


@kernel
def _repeats_entries(indptr: np.ndarray, indices: np.ndarray, n_features: int) -> bool:
    last_row = np.full(n_features, -1, np.int32)
    for row in range(len(indptr) - 1):
        for feature in indices[indptr[row] : indptr[row + 1]]:
            if last_row[feature] == row:
                return True
            last_row[feature] = row
    return False


@kernel
def _scan(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
    totals: np.ndarray,
    n_features: int,
) -> tuple[np.ndarray, bool, bool]:
    feature_cells = np.zeros(n_features, np.int32)
    invalid = fractions = False
    for row in range(len(chosen)):
        if chosen[row]:
            total = 0.0
            for entry in range(indptr[row], indptr[row + 1]):
                value = values[entry]
                total += value
                feature_cells[indices[entry]] += value != 0
                invalid |= value < 0
                fractions |= value != np.floor(value)
            totals[row] = total
            invalid |= not np.isfinite(total)
    return feature_cells, invalid, fractions


@kernel
def _scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    cell_at: np.ndarray,
    feature_at: np.ndarray,
    cursors: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """One sweep of a counting sort by feature. With empty outputs it only counts."""
    for row, cell in enumerate(cell_at):
        if cell < 0:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            feature = feature_at[indices[entry]]
            if feature >= 0 and values[entry] != 0:
                if len(out_indices):
                    out_indices[cursors[feature]] = cell
                if len(out_values):
                    out_values[cursors[feature]] = values[entry]
                cursors[feature] += 1


@kernel
def _add_to_groups(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    cell_at: np.ndarray,
    feature_at: np.ndarray,
    group_indptr: np.ndarray,
    groups: np.ndarray,
    binary: bool,
    sums: np.ndarray,
    n_parts: int,
    part: int,
) -> None:
    for row, cell in enumerate(cell_at):
        if cell < 0:
            continue
        for group in groups[group_indptr[cell] : group_indptr[cell + 1]]:
            if group % n_parts != part:
                continue
            out = sums[group]
            for entry in range(indptr[row], indptr[row + 1]):
                feature = feature_at[indices[entry]]
                if feature >= 0 and values[entry] != 0:
                    out[feature] += 1 if binary else values[entry]
