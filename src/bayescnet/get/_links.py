from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import examples
from .._data import slots
from .._data.link_context import with_context
from .._data.links import gene_by_peak, read_links


def links(
    data: slots.Data,
    key: str = slots.LINKS,
    *,
    cell_type: str | Iterable[str] | None = None,
    gene: str | Iterable[str] | None = None,
    max_fdr: float | None = None,
    top: float | None = None,
    context: bool = False,
) -> pd.DataFrame:
    """Every tested pair of a gene and a peak, in every cell type.

    Parameters
    ----------
    data
        An object with links.
    key
        Which method's links.
    cell_type, gene
        Keep only these.
    max_fdr
        Keep the links whose ``fdr`` is at most this. An error for a method that gives no FDR.
    top
        Keep this fraction of each cell type's positive scores, over all genes, as the BayesCNet paper does.
    context
        Add the peak's ``location``, and the shares of the type's cells in which it is open (``open_share``) and the
        gene is seen (``expressed_share``). This reads the counts.

    Returns
    -------
    A row per cell type, gene and peak, with the columns described in :ref:`link-table`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"].to_numpy())
    >>> bcn.get.links(mdata, cell_type="NK", gene="GENE3").columns[:6].tolist()
    ['cell_type', 'gene', 'peak', 'distance', 'promoter', 'score']
    """
    result, dataset = read_links(data, key)
    # The top share is taken over all genes, so only without it can the others be dropped first.
    if gene is not None and top is None:
        result = result.for_genes(gene)
    if cell_type is not None:
        result = result.for_cell_types(cell_type)
    keep = result.called(max_fdr=max_fdr, top=top)
    if gene is not None and top is not None:
        result, keep = result.for_genes(gene), keep[result.is_of_genes(gene)]
    if context:
        is_used = keep.any(axis=1)
        result, keep = with_context(result.take_pairs(is_used), dataset), keep[is_used]
    return result.to_frame(keep)


def link_matrix(
    data: slots.Data,
    cell_type: str,
    *,
    key: str = slots.LINKS,
    value: str = "score",
    max_fdr: float | None = None,
    top: float | None = None,
) -> AnnData:
    """One cell type's links as a sparse matrix of all genes by all peaks.

    Parameters
    ----------
    data
        An object with links.
    cell_type
        The cell type; with conditions, a label such as ``"B (treated)"``.
    key
        Which method's links.
    value
        The column of the link table that fills the matrix.
    max_fdr, top
        Keep only these links, as in :func:`~bayescnet.get.links`.

    Returns
    -------
    The matrix in ``X``, with genes as ``obs_names`` and peaks as ``var_names``.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"].to_numpy())
    >>> bcn.get.link_matrix(mdata, "NK").shape
    (20, 200)
    """
    result, dataset = read_links(data, key)
    result = result.for_cell_types(cell_type)
    if len(result.groups) != 1:
        raise ValueError(f"A matrix holds one group's links. Choose one of {examples(result.labels)}.")
    values = np.where(result.called(max_fdr=max_fdr, top=top), result.require_values(value), 0)[:, 0]
    return AnnData(gene_by_peak(result, dataset, values), obs=dataset.genes.copy(), var=dataset.peaks.copy())


def gene_status(data: slots.Data, key: str = slots.LINKS) -> pd.DataFrame:
    """Whether each gene was tested, and if not, why.

    Parameters
    ----------
    data
        An object with links.
    key
        Which method's links.

    Returns
    -------
    By gene: ``status``, the number of candidate peaks ``n_peaks``, and ``n_closed_peaks``, the peaks of its
    window that are open in no cell.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"].to_numpy(), genes=["GENE3"])
    >>> bcn.get.gene_status(mdata).loc[["GENE3", "GENE4"], "status"].tolist()
    ['tested', 'not requested']
    """
    result, dataset = read_links(data, key)
    status = result.gene_status.astype({"gene": str}).set_index("gene")
    return status[status.index.isin(dataset.gene_table.index)]
