import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import require_range
from .._data import slots
from .._data.assay import read_assay
from .._data.dataset import GENE_COLUMNS, Dataset
from .._files.tables import FilePath
from .._genome.intervals import COORDINATES, peaks_in_regions
from .._genome.windows import MAX_WINDOW
from .._links.pairing import activity_regions
from ._annotate import annotate


def gene_activity(
    data: slots.Data,
    genes: FilePath | pd.DataFrame | None = None,
    *,
    upstream: int = 2_000,
    gene_body: bool = True,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    atac_layer: str | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Accessibility per gene: the summed counts of the peaks that touch it or its promoter.

    Parameters
    ----------
    data
        An ATAC AnnData, or a MuData. It is left alone.
    genes
        Gene coordinates, as for ``pp.annotate``. Not needed once that has run.
    upstream
        How many bases before the TSS count; on both sides where the strand is unknown.
    gene_body
        Whether the gene's body counts too, as in Signac.
    rna_mod, atac_mod, atac_layer, n_jobs
        See :ref:`common-arguments`.

    Returns
    -------
    Raw counts of the ATAC cells by the genes that have coordinates, with the cells' ``obs``. ``var`` has the
    coordinates and ``n_peaks``.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.gene_activity(mdata).shape
    (500, 20)
    """
    require_range("upstream", upstream, 1, MAX_WINDOW, whole=True)
    dataset = Dataset(data, rna_mod=rna_mod, atac_mod=atac_mod, n_jobs=n_jobs)
    atac, features = dataset.atac, annotated_features(dataset.rna, dataset.atac, genes)
    known = features.genes[features.genes["tss"].notna()]
    to_genes = peaks_in_regions(features.peaks, activity_regions(known, upstream, gene_body))
    assay = read_assay(atac, atac.obs_names, atac_layer, "atac", n_jobs)
    return AnnData(
        sparse.csr_matrix(assay.counts.combine_features(to_genes)),
        obs=atac.obs.assign(**{slots.DEPTH: assay.depth}),
        var=known.assign(n_peaks=to_genes.sum(axis=0).astype(int)),
    )


def annotated_features(rna: AnnData | None, atac: AnnData, genes: FilePath | pd.DataFrame | None) -> Dataset:
    """Annotated copies of the features, without their cells. Coordinates that either object has are reused."""

    def features_of(adata: AnnData) -> AnnData:
        return AnnData(sparse.csr_matrix((1, adata.n_vars)), obs=pd.DataFrame(index=["cell"]), var=adata.var.copy())

    data: slots.Data = features_of(atac)
    known = atac.uns.get(slots.GENE_ANNOTATION)
    if rna is not None:
        data = slots.new_mudata({"rna": features_of(rna), "atac": data}, data.obs)
        if set(GENE_COLUMNS) <= set(rna.var):
            if genes is None and set(COORDINATES) <= set(atac.var):
                return Dataset(data)
            known = rna.var
    if genes is None and known is not None:
        genes = known.loc[known["tss"].notna(), GENE_COLUMNS].rename_axis("gene").reset_index()
    annotate(data, genes)
    return Dataset(data)
