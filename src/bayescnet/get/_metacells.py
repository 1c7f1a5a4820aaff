import numpy as np
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from .._counts import BLOCK_ENTRIES, stack_rows
from .._data import slots
from .._data.assay import Assay
from .._data.dataset import Dataset
from .._data.metacells import metacell_params, read_metacells
from .._parallel import thread_map


def metacells(data: slots.Data) -> MuData:
    """The raw counts of each modality, summed over each metacell's cells.

    Parameters
    ----------
    data
        An object on which :func:`bayescnet.pp.metacells` has run.

    Returns
    -------
    Metacells by features. ``obs`` has their cell type and size, and each modality's ``total_counts`` their depth.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bool(bcn.get.metacells(mdata)["rna"].X.sum() == mdata["rna"].X.sum())
    True
    """
    dataset = Dataset.from_params(data, metacell_params(data))
    grouping = read_metacells(dataset)

    def summed(assay: Assay, adata: AnnData) -> AnnData:
        obs = grouping.table.assign(**{slots.DEPTH: assay.depth @ grouping.membership})
        sums = assay.group_sums(grouping.membership)
        blocks = np.array_split(sums, 1 + sums.size // BLOCK_ENTRIES)  # SciPy converts through 64-bit coordinates
        counts = stack_rows(thread_map(sparse.csr_array, blocks, None))
        return AnnData(sparse.csr_matrix(counts), obs=obs, var=adata.var.copy())

    modalities = {} if dataset.rna is None else {dataset.rna_mod: summed(dataset.expression, dataset.rna)}
    modalities[dataset.atac_mod] = summed(dataset.accessibility, dataset.atac)
    return slots.new_mudata(modalities, grouping.table)
