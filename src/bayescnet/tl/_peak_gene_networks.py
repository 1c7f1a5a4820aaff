"""scPOEM's peak-gene networks: regressions on each gene's window, and stored links."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks import as_names, import_extra, require_known
from .._data import slots
from .._data.links import KIND, read_links
from .._embedding.peak_gene import NETWORKS, PeakGeneNetworks
from .._genome.intervals import overlaps
from .._genome.windows import Windows, describe_pairs
from .._links.loci import Loci
from .._links.runner import Runner
from .._links.table import ALL_CELLS
from ._candidates import MAX_PEAKS_PER_GENE
from ._population import Population

_RANK_POWER = 10
"""Turns ranks into strengths with a mean near a tenth, for links that come without a probability."""


def check_networks(data: slots.Data, networks: str | Iterable[str], key_added: str | None) -> list[str]:
    stored = slots.record_keys(data, KIND)
    names = as_names(networks)
    if not names:
        raise ValueError("`networks` is empty. Name at least one of 'lasso', 'forest', 'xgboost' or a key of links.")
    require_known(names, [*NETWORKS, *(key for key in stored if key != key_added)], "network or key of links")
    if "xgboost" in names:
        try:
            import_extra("xgboost", "xgboost")
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"{error} Or do without it: pass networks=['lasso', 'forest'].") from error
    return sorted(names)


def gene_spans(genes: pd.DataFrame, window: int) -> pd.DataFrame:
    return genes.assign(start=genes["start"] - window, end=genes["end"] + window)


def peak_gene_networks(
    population: Population,
    genes: np.ndarray,
    peaks: np.ndarray,
    expression: sparse.csr_array,
    names: list[str],
    *,
    window: int,
    seed: int,
    runner: Runner,
) -> tuple[Windows, pd.DataFrame]:
    """The pairs that any network tests, as positions in ``genes`` and ``peaks``; each one's weights, and ``t``."""
    dataset = population.dataset
    gene_table, peak_table = dataset.genes.iloc[genes], dataset.peaks.iloc[peaks]
    tables = [_stored(population, name, gene_table.index, peak_table.index) for name in names if name not in NETWORKS]
    if regressions := [name for name in names if name in NETWORKS]:
        windows = describe_pairs(gene_table, peak_table, *overlaps(gene_spans(gene_table, window), peak_table))
        if dataset.rna is None:  # promoter peaks are the response
            windows = windows[~windows.promoter]
        _require_workable(windows, gene_table.index)
        depths = [assay.depth[population.cells] for assay in (dataset.expression, dataset.accessibility)]
        method = PeakGeneNetworks.adjusted_for(np.log(depths).T, regressions, seed)
        loci = Loci.load(windows, lambda rows: expression[rows], lambda rows: population.accessibility(peaks[rows]))
        values = runner.fit_pairs(method, loci, "Peak-gene networks")
        tables.append(pd.DataFrame(values, index=windows.gene * len(peaks) + windows.peak))
    weights = pd.concat(tables, axis=1).sort_index().reindex(columns=[*names, "t"]).astype(np.float32)
    return describe_pairs(gene_table, peak_table, *np.divmod(weights.index.to_numpy(np.int64), len(peaks))), weights


def _require_workable(windows: Windows, genes: pd.Index) -> None:
    n_peaks = np.bincount(windows.gene, minlength=1)
    if n_peaks.max() > MAX_PEAKS_PER_GENE:
        raise ValueError(
            f"{genes[n_peaks.argmax()]} has {n_peaks.max():,} peaks in its window; the limit is "
            f"{MAX_PEAKS_PER_GENE:,}. Use a smaller `window`, or leave the gene out."
        )


def _stored(population: Population, key: str, genes: pd.Index, peaks: pd.Index) -> pd.DataFrame:
    """Each pair's strength from 0 to 1, in the cell type where it is strongest."""
    links, _ = read_links(population.dataset.data, key)
    if population.cell_types is not None and links.labels != [ALL_CELLS]:
        links = links.for_cell_types(population.cell_types)
    strength = pd.DataFrame(links.values.get("prob", links.values["score"])).max(axis=1)
    if "prob" not in links.values:
        strength = strength.rank(pct=True) ** _RANK_POWER * (strength > 0)
    gene, peak = genes.get_indexer(links.pairs["gene"]), peaks.get_indexer(links.pairs["peak"])
    table = pd.DataFrame({key: strength.to_numpy()}, index=gene * len(peaks) + peak)
    return table[(gene >= 0) & (peak >= 0)].dropna()
