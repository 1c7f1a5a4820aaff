from typing import Literal

import pandas as pd

from .._checks import Seed, require_choice
from .._data import slots
from .._data.dataset import Dataset
from .._data.metacells import current_metacells
from .._links.hierarchy import edge_table, similarity_tree
from .._links.transport import exponential_kernel
from ._type_prior import cell_labels, custom_rep, type_distances


def learn_hierarchy(
    data: slots.Data,
    groupby: str | None = None,
    *,
    output: Literal["tree", "covariance", "distance"] = "tree",
    modality: Literal["rna", "atac", "both"] = "both",
    use_rep: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Learn how cell types are related, by optimal transport between their cells.

    This is what ``tl.bayescnet`` does with ``hierarchy=None``. Call it to inspect or edit the result, and pass the
    tree or the covariance as ``hierarchy``. It writes nothing.

    Parameters
    ----------
    data
        A MuData with RNA and ATAC, or an ATAC AnnData.
    groupby
        The ``obs`` column of cell types. By default, the cells, types and ``use_rep`` of ``pp.metacells``.
    output
        ``"tree"``: a table of ``parent`` and ``child``. ``"covariance"``: the prior itself, types by types.
        ``"distance"``: the transport distances behind both.
    modality
        Compare cells on RNA (``X_pca``), ATAC (``X_lsi``) or both; a missing embedding is computed from the counts.
        The two count equally, or by their mean weights if ``muon.pp.neighbors`` has run. For ATAC alone, ``"both"``
        is its LSI, with its ``X_pca`` if it has one.
    use_rep
        Compare cells in this ``obsm`` entry instead.
    rna_mod, atac_mod, rna_layer, atac_layer, n_jobs, rng
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> tree = bcn.tl.learn_hierarchy(mdata, "cell_type")
    >>> tree.set_index("child").loc["CD14 Mono", "parent"]
    'CD14 Mono + CD16 Mono'
    """
    require_choice("output", output, ["tree", "covariance", "distance"])
    dataset = Dataset(
        data, rna_mod=rna_mod, atac_mod=atac_mod, rna_layer=rna_layer, atac_layer=atac_layer, n_jobs=n_jobs
    )
    if groupby is not None:
        labels = dataset.labels(groupby)
    elif slots.METACELLS in data.uns:
        labels = cell_labels(current_metacells(dataset))
        if modality == "both" and use_rep is None:
            use_rep = custom_rep(dataset)
    else:
        raise ValueError("Pass `groupby`, the `obs` column of cell types, or run `pp.metacells` first.")
    distances = type_distances(dataset, labels, modality, use_rep, rng)
    if output == "distance":
        return distances
    covariance = exponential_kernel(distances)
    return covariance if output == "covariance" else edge_table(similarity_tree(covariance))
