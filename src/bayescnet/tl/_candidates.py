"""Which gene-peak pairs a link method tests, and why any gene is left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._checks import examples, require_known
from .._data import slots
from .._data.dataset import Dataset
from .._genome.chromosomes import shared_codes
from .._genome.intervals import overlaps
from .._genome.windows import Windows, tss_windows
from .._links.markers import is_marker
from .._links.pairing import activity_regions
from .._log import logger

GeneChoice = str | Iterable[str] | None

TESTED = "tested"
NOT_REQUESTED = "not requested"
NO_PEAKS = "too few peaks in its window"
_NO_CHROMOSOME = "no peaks on its chromosome"
MAX_PEAKS_PER_GENE = 2_000
MAX_LINKS = 500_000_000


@dataclass(frozen=True)
class Candidates:
    eligible: Windows
    """The pairs of every gene that can be tested, requested or not."""
    windows: Windows
    """The pairs of the requested genes."""
    gene_status: pd.DataFrame


def find_candidates(
    dataset: Dataset,
    cell_group: np.ndarray,
    *,
    genes: GeneChoice,
    window: int,
    min_peaks: int = 1,
    keep_promoters: bool = True,
    keep_closed_peaks: bool = False,
) -> Candidates:
    """Peaks within ``window`` of each TSS. ``cell_group`` gives each cell's group, or -1.

    For ATAC alone, promoter peaks are the response and so are never candidates. Nor are the peaks by which
    unpaired cells were matched to a gene's expression, which the matching itself correlates with it.
    """
    windows = tss_windows(dataset.genes, dataset.peaks, window)
    requested = _requested(dataset, genes, cell_group)
    if not keep_promoters or dataset.rna is None:
        windows = windows[~windows.promoter]
    if dataset.is_matched:
        windows = windows[~_used_for_matching(dataset, windows)]
    is_open = dataset.accessibility.feature_cells > 0
    n_closed = np.bincount(windows.gene[~is_open[windows.peak]], minlength=len(requested))
    if not keep_closed_peaks:
        windows = windows[is_open[windows.peak]]
    n_peaks = np.bincount(windows.gene, minlength=len(requested))

    gene_codes, peak_codes = shared_codes(dataset.genes["chrom"], dataset.peaks["chrom"])
    silent = "no open promoter peak" if dataset.rna is None else "not expressed"
    obstacles = {
        "not annotated": dataset.genes["tss"].isna().to_numpy(),
        _NO_CHROMOSOME: ~np.isin(gene_codes, peak_codes),
        silent: dataset.expression.feature_cells == 0,
        "constant expression": _is_constant(dataset),
        NO_PEAKS: n_peaks < min_peaks,
    }
    status = np.select([~requested, *obstacles.values()], [NOT_REQUESTED, *obstacles], TESTED)
    gene_status = status_table(dataset.genes.index, status, n_peaks, n_closed)
    eligible = windows[~np.any(list(obstacles.values()), axis=0)[windows.gene]]
    candidates = Candidates(eligible, eligible[requested[eligible.gene]], gene_status)
    _require_workable(candidates, cell_group.max() + 1)
    without_peaks = np.isin(status, [_NO_CHROMOSOME, NO_PEAKS])
    if dataset.rna is not None and without_peaks.sum() > np.sum(status == TESTED):
        logger.warning(
            "Most genes (%s) have too few peaks in their window. Unless the peaks are a subset, check that the genes "
            "and the peaks are of one genome build.",
            examples(dataset.genes.index[without_peaks], 3),
        )
    return candidates


def status_table(genes: pd.Index, status: np.ndarray, n_peaks: np.ndarray, n_closed_peaks: np.ndarray) -> pd.DataFrame:
    names = pd.Categorical.from_codes(np.arange(len(genes)), genes.rename(None))
    return pd.DataFrame(
        {"gene": names, "status": pd.Categorical(status), "n_peaks": n_peaks, "n_closed_peaks": n_closed_peaks}
    )


def _used_for_matching(dataset: Dataset, windows: Windows) -> np.ndarray:
    params = dataset.data.uns[slots.PAIRING]["params"]
    gene, peak = overlaps(activity_regions(dataset.genes, params["upstream"], params["gene_body"]), dataset.peaks)
    return np.isin(windows.gene * len(dataset.peaks) + windows.peak, gene * len(dataset.peaks) + peak)


def _requested(dataset: Dataset, genes: GeneChoice, cell_group: np.ndarray) -> np.ndarray:
    names = dataset.genes.index
    if genes is None:
        return np.ones(len(names), bool)
    if not isinstance(genes, str) or genes != "markers":
        return names.isin(require_known(genes, names, "gene"))
    cells = np.flatnonzero(cell_group >= 0)
    if cell_group.max() == 0:
        raise ValueError("Markers need at least two cell types. Pass `genes=None` or a list of genes.")
    rna = dataset.expression
    markers = is_marker(rna.feature_rows(cells=cells), rna.depth[cells], cell_group[cells], dataset.n_jobs)
    if "biotype" in dataset.gene_table and dataset.gene_table["biotype"].isin(["protein_coding"]).any():
        markers &= dataset.gene_table["biotype"].isin(["protein_coding"]).to_numpy()
    return markers


def _is_constant(dataset: Dataset) -> np.ndarray:
    """Genes with one and the same non-zero count in every cell."""
    rna, cells = dataset.expression, np.flatnonzero(dataset.has_counts)
    constant = np.zeros(len(rna.names), bool)
    everywhere = np.flatnonzero(rna.feature_cells >= len(cells))
    if len(everywhere):
        values = rna.by_feature(everywhere, cells)
        constant[everywhere] = (values.max(axis=1) - values.min(axis=1)).toarray().ravel() == 0
    return constant


def _require_workable(candidates: Candidates, n_groups: int) -> None:
    status = candidates.gene_status
    if len(candidates.windows) == 0:
        reasons = ", ".join(f"{count} {reason}" for reason, count in status["status"].value_counts().items())
        raise ValueError(f"No gene can be tested ({reasons}). Check `genes`, `window` and the annotation.")
    densest = status.iloc[np.bincount(candidates.eligible.gene).argmax()]
    if densest["n_peaks"] > MAX_PEAKS_PER_GENE:
        raise ValueError(
            f"{densest['gene']} has {densest['n_peaks']:,} peaks in its window; the limit is "
            f"{MAX_PEAKS_PER_GENE:,}. Use a smaller `window`, or fewer peaks."
        )
    if len(candidates.windows) * int(n_groups) > MAX_LINKS:
        raise ValueError(
            f"{len(candidates.windows):,} pairs in {n_groups} cell types exceed the limit of {MAX_LINKS:,} links. "
            "Use a smaller `window`, or fewer `genes` at a time."
        )
