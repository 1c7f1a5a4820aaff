import pandas as pd

from .._checks import examples, require_choice, require_known
from .._data import slots
from .._links.evaluation.comparison import rank_tests


def compare_methods(table: pd.DataFrame, reference: str | None = None, *, metric: str = "auprc") -> pd.DataFrame:
    """Test, in each cell type, whether one method's values per gene differ from each other method's.

    Parameters
    ----------
    table
        The result of :func:`evaluate_links` with ``per_gene=True``.
    reference
        The method to compare the others with. By default ``"bayescnet"`` if it is there, else the first.
    metric
        ``"auprc"`` or ``"auroc"``.

    Returns
    -------
    A row per ``cell_type`` and other ``method``, with both medians and two-sided p-values, not adjusted for the
    number of tests. ``p_rank_sum`` is from the unpaired Wilcoxon test of the BayesCNet paper. ``p_signed_rank``
    pairs the genes, which all methods share here, and has more power.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.tl.link_peaks(mdata, "snapatac")
    >>> planted = mdata.uns["truth"]["links"].join(mdata["atac"].var, on="peak")
    >>> genes = bcn.tl.evaluate_links(mdata, super_enhancers=planted, min_supported=1, per_gene=True)
    >>> bcn.tl.compare_methods(genes)[["cell_type", "reference", "method"]].to_numpy().tolist()
    [['all', 'snapatac', 'distance']]
    """
    require_choice("metric", metric, ["auprc", "auroc"])
    if not isinstance(table, pd.DataFrame) or not {"cell_type", "method", "gene", metric} <= set(table):
        raise ValueError("The tests need a row per gene. Pass the result of `tl.evaluate_links(..., per_gene=True)`.")
    methods = list(table["method"].unique())
    if len(methods) < 2:
        raise ValueError(f"There is nothing to compare {examples(methods)} with. Evaluate another method too.")
    reference = reference or (slots.LINKS if slots.LINKS in methods else methods[0])
    require_known(reference, methods, "method")
    grouping = [name for name in ("cell_type", "condition") if name in table]
    values = table.pivot(index=[*grouping, "gene"], columns="method", values=metric)[methods]
    tests = {group: rank_tests(rows, reference) for group, rows in values.groupby(grouping, observed=True)}
    return pd.concat(tests, names=grouping).reset_index(grouping).reset_index(drop=True)
