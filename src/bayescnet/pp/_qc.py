from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import as_names, require_range
from .._data import slots
from .._data.assay import Assay, read_assay
from .._data.dataset import Dataset
from .._data.features import other_gene_names, peak_coordinates
from .._data.reshaping import distinct_symbols, remove
from .._files.regions import read_regions
from .._files.tables import FilePath
from .._genome.chromosomes import is_on, is_standard, require_shared_chromosome
from .._genome.intervals import overlaps
from .._log import log_done, logger

KIND = "QC results"
Bounds = tuple[float | None, float | None]

_OUTLIER_SDS = 4
_OUTLIER_FOLD = 5
_SD_PER_MAD = 1.4826


def qc(
    data: slots.Data,
    *,
    rna_counts: Bounds | None = None,
    atac_counts: Bounds | None = None,
    max_mito: float = 0.2,
    drop_chromosomes: str | Iterable[str] = "M",
    drop_scaffolds: bool = True,
    drop_unannotated: bool = False,
    blacklist: FilePath | pd.DataFrame | None = None,
    min_cells_per_gene: float = 5,
    min_cells_per_peak: float = 5,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> slots.Data | None:
    """Remove poor cells, and features that cannot be linked, with the filters of the scPOEM paper.

    ``uns["qc"]["report"]`` says what each filter removed. Each modality's depth before the features were filtered
    is kept in its ``obs["total_counts"]``. Filters on the place of genes need ``pp.annotate`` first.

    The defaults keep X, Y, unannotated genes and the markers of rare types. The paper's own choices are
    ``drop_chromosomes=["X", "Y", "M"], drop_unannotated=True, min_cells_per_gene=0.01`` and a ``blacklist``.

    Parameters
    ----------
    data
        A MuData with RNA and ATAC, or an ATAC AnnData.
    rna_counts, atac_counts
        The least and the most counts that a cell may have; ``None`` for no bound on that side. By default, only
        cells that are both four robust standard deviations of log depth and fivefold from the median are removed.
        Cells without counts always are.
    max_mito
        The largest share of a cell's RNA that may be mitochondrial.
    drop_chromosomes
        Remove the genes and peaks on these.
    drop_scaffolds
        Remove the peaks on scaffolds, patches and alternative haplotypes.
    drop_unannotated
        Remove the genes that ``pp.annotate`` did not find.
    blacklist
        A BED file or table of regions. Peaks that touch one, and genes whose TSS is in one, are removed.
    min_cells_per_gene, min_cells_per_peak
        In how many of the remaining cells a feature must be detected; below 1, in what share of them.
    rna_mod, atac_mod, rna_layer, atac_layer, n_jobs, copy
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.qc(mdata, rna_counts=(2_000, None))
    >>> mdata.uns["qc"]["report"].columns.tolist()
    ['of', 'filter', 'rule', 'n_failed', 'n_removed', 'n_left']
    >>> bool(mdata["rna"].obs["total_counts"].min() >= 2_000)
    True
    """
    started = perf_counter()
    require_range("max_mito", max_mito, 0, 1)
    require_range("min_cells_per_gene", min_cells_per_gene, 0)
    require_range("min_cells_per_peak", min_cells_per_peak, 0)
    chromosomes = as_names(drop_chromosomes)
    if getattr(data, "isbacked", False):
        raise ValueError("Cells and features cannot be removed from a backed object. Load it into memory first.")
    data = data.copy() if copy else data
    with distinct_symbols(data, rna_mod):
        dataset = Dataset(
            data, rna_mod=rna_mod, atac_mod=atac_mod, rna_layer=rna_layer, atac_layer=atac_layer, n_jobs=n_jobs
        )
        slots.require_free_key(data, slots.QC, KIND)
        places = peak_coordinates(dataset.atac.var)
        regions = None if blacklist is None else read_regions(blacklist)
        if regions is not None:
            require_shared_chromosome(places["chrom"], regions["chrom"], "the peaks", "the blacklist")

        atac = _Modality.read(dataset.atac, atac_layer, "atac", n_jobs)
        rna = None if dataset.rna is None else _Modality.read(dataset.rna, rna_layer, "rna", n_jobs)
        cells = _Sieve("cells", atac.cells if rna is None else atac.cells.union(rna.cells, sort=False))
        if rna is not None:
            cells.apply("RNA depth", *rna.odd_depth(rna_counts))
            cells.apply("mitochondria", f"over {100 * max_mito:g}% of RNA", rna.cells[rna.mito_share() > max_mito])
        cells.apply("ATAC depth", *atac.odd_depth(atac_counts))

        peaks = _Sieve("peaks", places.index)
        if drop_scaffolds:
            peaks.apply("scaffolds", "not on a standard chromosome", places.index[~is_standard(places["chrom"])])
        _filter_by_place(peaks, places, chromosomes, regions)
        peaks.apply("rare", *atac.rare_features(cells.removed, min_cells_per_peak))
        features = {atac_mod: peaks}
        if rna is not None:
            features[rna_mod] = genes = _Sieve("genes", rna.assay.names)
            by_place = drop_unannotated or regions is not None or not is_on(pd.Series(chromosomes), "M").all()
            sites = _gene_sites(dataset, required=by_place)
            if drop_unannotated:
                genes.apply("unannotated", "no TSS", sites.index[sites["start"].isna()])
            _filter_by_place(genes, sites, chromosomes, regions)
            genes.apply("rare", *rna.rare_features(cells.removed, min_cells_per_gene))

    remove(data, cells.removed, {name: sieve.removed for name, sieve in features.items()})
    dataset = Dataset(data, rna_mod=rna_mod, atac_mod=atac_mod)
    for modality, adata in ((rna, dataset.rna), (atac, dataset.atac)):
        if modality is not None and adata is not None:
            adata.obs[slots.DEPTH] = modality.assay.depth[modality.cells.get_indexer(adata.obs_names)]
    sieves = [cells, *features.values()]
    report = pd.DataFrame([row for sieve in sieves for row in sieve.report])
    removed = {sieve.what: sieve.removed.to_numpy(object) for sieve in sieves if len(sieve.removed)}
    slots.write_record(data, slots.QC, KIND, dataset.source, report=report, removed=removed)
    logger.info("%s", report.to_string(index=False))
    log_done("pp.qc", started, "removed " + ", ".join(f"{len(sieve.removed):,} {sieve.what}" for sieve in sieves))
    return data if copy else None


@dataclass
class _Sieve:
    """The cells, genes or peaks that pass one filter after another."""

    what: str
    names: pd.Index
    removed: pd.Index = field(default_factory=lambda: pd.Index([], object))
    report: list[dict] = field(default_factory=list)

    def apply(self, name: str, rule: str, failed: pd.Index) -> None:
        new = failed[~failed.isin(self.removed)]
        self.removed = pd.Index([*self.removed, *new], object)
        n_left = len(self.names) - len(self.removed)
        if n_left == 0:
            raise ValueError(f"The filter {name!r} ({rule}) would leave no {self.what}. Loosen it or turn it off.")
        counts = {"n_failed": len(failed), "n_removed": len(new), "n_left": n_left}
        self.report.append({"of": self.what, "filter": name, "rule": rule} | counts)


@dataclass(frozen=True)
class _Modality:
    """All of a modality's cells, whether or not the other has them."""

    kind: str
    adata: AnnData
    cells: pd.Index
    assay: Assay

    @classmethod
    def read(cls, adata: AnnData, layer: str | None, kind: str, n_jobs: int | None) -> "_Modality":
        return cls(kind, adata, adata.obs_names, read_assay(adata, adata.obs_names, layer, kind, n_jobs))

    def odd_depth(self, bounds: Bounds | None) -> tuple[str, pd.Index]:
        depth, argument = self.assay.depth, f"{self.kind}_counts"
        if bounds is None:
            low, high = _usual_range(depth, argument)
        elif isinstance(bounds, Sized) and len(bounds) == 2:
            low, high = bounds[0] or 0, np.inf if bounds[1] is None else bounds[1]
            require_range(f"{argument}[0]", low, 0)
            require_range(f"{argument}[1]", high, low)
        else:
            raise ValueError(f"`{argument}` must be a pair such as (1000, 25000), not {bounds!r}.")
        low = max(low, 1)
        rule = f"under {low:,.0f}" + (f" or over {high:,.0f}" if high < np.inf else "") + " counts"
        return rule, self.cells[(depth < low) | (depth > high)]

    def mito_share(self) -> np.ndarray:
        is_mito = _is_mitochondrial(self.adata.var)
        weights = sparse.csr_array(is_mito[:, None].astype(np.float32))
        share = self.assay.counts.combine_features(weights).toarray().ravel() / np.maximum(self.assay.depth, 1)
        # scanpy's record still counts the genes that have been filtered out since.
        recorded = self.adata.obs.get("pct_counts_mt")
        return share if recorded is None else np.fmax(share, recorded.to_numpy(float, na_value=np.nan) / 100)

    def rare_features(self, removed_cells: pd.Index, least: float) -> tuple[str, pd.Index]:
        rows = np.flatnonzero(~self.cells.isin(removed_cells))
        n_cells = int(np.ceil(round(least * len(rows), 6) if least < 1 else least))
        return f"in under {n_cells:,} cells", self.assay.names[
            self.assay.counts.summarise(rows).feature_cells < n_cells
        ]


def _usual_range(depth: np.ndarray, argument: str) -> tuple[float, float]:
    if not depth.any():
        return 1, np.inf
    logs = np.log(depth[depth > 0])
    centre = np.median(logs)
    reach = max(_OUTLIER_SDS * _SD_PER_MAD * np.median(np.abs(logs - centre)), np.log(_OUTLIER_FOLD))
    low, high = np.floor(np.exp(centre - reach)), np.ceil(np.exp(centre + reach))
    deep = depth[depth > high]
    if len(deep) >= 50 and deep.sum() > depth.sum() / 3:
        raise ValueError(
            f"{len(deep):,} of {len(depth):,} barcodes are far deeper than the median of {np.exp(centre):,.0f} counts "
            "and hold much of the data, as when empty droplets are included or samples differ in depth. "
            f"Choose the bounds with `{argument}=(least, most)`."
        )
    return low, high


def _is_mitochondrial(var: pd.DataFrame) -> np.ndarray:
    """Cell Ranger gives these genes no interval, so their names count too."""
    is_mito = np.zeros(len(var), bool) | (is_on(var["chrom"], "M") if "chrom" in var else False)
    for names in (var.index, other_gene_names(var)[1]):
        if names is not None:
            is_mito |= np.array([str(name).lower().startswith(("mt-", "mt:")) for name in names], bool)
    return is_mito


def _gene_sites(dataset: Dataset, *, required: bool) -> pd.DataFrame:
    """Each TSS as an interval. Before ``pp.annotate`` only the mitochondrial genes have a chromosome."""
    var = dataset.gene_table
    genes = dataset.genes if required or "tss" in var else var.reindex(columns=["chrom", "tss"])
    chrom = genes["chrom"].astype(object).mask(_is_mitochondrial(var), "M")
    return pd.DataFrame({"chrom": chrom, "start": genes["tss"], "end": genes["tss"] + 1})


def _filter_by_place(sieve: _Sieve, places: pd.DataFrame, chromosomes: list[str], regions: pd.DataFrame | None) -> None:
    if chromosomes:
        sieve.apply("chromosomes", f"on {', '.join(chromosomes)}", places.index[is_on(places["chrom"], chromosomes)])
    if regions is not None:
        sieve.apply("blacklist", "in a listed region", places.index[np.unique(overlaps(places, regions)[0])])
