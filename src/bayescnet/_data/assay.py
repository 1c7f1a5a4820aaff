"""One modality's raw counts, checked, for the cells in use."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import require_known
from .._counts import Counts, Summary
from .._links.summed_rows import Finish, SummedRows
from .._log import logger
from .._spill import SpilledRows
from . import slots

MAX_ENTRIES_FROM_DISK = 32_000_000
MAX_ENTRIES_FROM_MEMORY = 500_000_000
"""A features-by-cells copy of more counts than these goes to a scratch file."""
MAX_STORED_SUMS = 100_000_000
"""Beyond this many, sums over metacells are added up from the cells whenever a gene needs them."""


class Assay:
    """Counts whose cells are in the order of ``Dataset.cells``. Features are positions in ``names``."""

    def __init__(self, counts: Counts, rows: np.ndarray, names: pd.Index, summary: Summary, depth: np.ndarray):
        self.counts = counts
        self.rows = rows
        self.names = names
        self.feature_cells = summary.feature_cells
        self.depth = depth

    def by_feature(
        self, features: np.ndarray | None = None, cells: np.ndarray | None = None, *, binary: bool = False
    ) -> sparse.csr_array:
        """A features-by-cells matrix; all of either by default."""
        rows = self.rows if cells is None else self.rows[cells]
        return self.counts.by_feature(rows, self._all_if_none(features), binary=binary)

    def feature_rows(
        self, features: np.ndarray | None = None, cells: np.ndarray | None = None, *, binary: bool = False
    ) -> sparse.csr_array | SpilledRows:
        """:meth:`by_feature` for reading a few rows at a time, so that a large result can stay on disk."""
        rows, features = self.rows if cells is None else self.rows[cells], self._all_if_none(features)
        n_entries = self.feature_cells[features].sum() * (len(rows) / len(self.rows))
        fits = n_entries <= (MAX_ENTRIES_FROM_MEMORY if self.counts.in_memory else MAX_ENTRIES_FROM_DISK)
        return (self.counts.by_feature if fits else self.counts.spill)(rows, features, binary=binary)

    def group_sums(
        self, membership: sparse.csr_array, features: np.ndarray | None = None, *, binary: bool = False
    ) -> np.ndarray:
        """Dense groups-by-features sums, given a cells-by-groups membership."""
        return self.counts.group_sums(self.rows, membership, self._all_if_none(features), binary=binary)

    def summed_rows(
        self, membership: sparse.csr_array, features: np.ndarray, finish: Finish = np.asarray, *, binary: bool = False
    ) -> np.ndarray | SummedRows:
        """:meth:`group_sums` as features by groups, for reading a few rows at a time."""
        if membership.shape[1] * len(features) <= MAX_STORED_SUMS:
            return finish(self.group_sums(membership, features, binary=binary).T)
        cells = np.flatnonzero(np.diff(membership.indptr))
        return SummedRows(self.feature_rows(features, cells, binary=binary), membership[cells], finish)

    def _all_if_none(self, features: np.ndarray | None) -> np.ndarray:
        return np.arange(len(self.names)) if features is None else features


def read_assay(adata: AnnData, cells: pd.Index, layer: str | None, kind: str, n_jobs: int | None) -> Assay:
    """Find and check the raw counts of ``kind`` "rna" or "atac"."""
    if layer is None and slots.COUNTS_LAYER in adata.layers:
        layer = slots.COUNTS_LAYER
    if layer is not None:
        require_known(layer, filter(None, adata.layers), f"{kind.upper()} layer")
    matrix = adata.X if layer is None else adata.layers[layer]
    where = f"The {kind.upper()} modality's " + ("`X`" if layer is None else f"`layers[{layer!r}]`")
    cure = f"Put raw counts in `layers[{slots.COUNTS_LAYER!r}]`, or name their layer with `{kind}_layer=`."
    if matrix is None:
        raise ValueError(f"{where} is empty. {cure}")

    counts, rows = Counts(matrix, n_jobs), adata.obs_names.get_indexer(cells)
    summary = counts.summarise(rows)
    if summary.has_invalid:
        raise ValueError(f"{where} has negative, NaN or infinite values, so it is scaled or damaged. {cure}")
    if summary.has_fractions:
        raise ValueError(f"{where} has fractions, so it is normalised or log-transformed, not raw counts. {cure}")
    return Assay(counts, rows, adata.var_names, summary, _depth(adata, rows, summary.cell_totals))


def _depth(adata: AnnData, rows: np.ndarray, row_sums: np.ndarray) -> np.ndarray:
    """The recorded depth, which survives the filtering of features, or else the row sums."""
    if slots.DEPTH not in adata.obs:
        return row_sums
    recorded = pd.to_numeric(adata.obs[slots.DEPTH], errors="coerce").to_numpy(float, na_value=np.nan)[rows]
    plausible = np.isfinite(recorded) & (recorded >= row_sums * (1 - 1e-6))
    if plausible.all():
        return recorded
    is_depth = plausible.mean() > 0.5
    logger.warning(
        "`obs[%r]` is missing or below the row sum in %d of %d cells: using row sums for %s.",
        *(slots.DEPTH, (~plausible).sum(), len(rows), "those" if is_depth else "all"),
    )
    return np.where(plausible & is_depth, recorded, row_sums)
