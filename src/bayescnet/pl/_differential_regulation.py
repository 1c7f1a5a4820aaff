import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._checks import require_range
from ._gene_labels import label_points
from ._style import HIGHLIGHT, MUTED, get_axes

_COLUMNS = ["gene", "fold_change", "fdr"]


def differential_regulation(
    table: pd.DataFrame, *, n_top: int = 10, max_fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Genes ranked by how much their regulation differs, with the top ones named.

    Parameters
    ----------
    table
        The result of ``tl.differential_regulation``.
    n_top
        How many genes to name.
    max_fdr
        Genes within this FDR are coloured.
    ax
        The Axes to draw on.

    Examples
    --------
    >>> import pandas as pd
    >>> import bayescnet as bcn
    >>> table = pd.DataFrame({"gene": ["A", "B"], "fold_change": [14.0, 0.5], "fdr": [0.01, 0.9]})
    >>> bcn.pl.differential_regulation(table).get_xlabel()
    'Rank of gene'
    """
    if not isinstance(table, pd.DataFrame) or not set(_COLUMNS) <= set(table.columns):
        raise TypeError("`table` must be the DataFrame that `tl.differential_regulation` returns.")
    require_range("n_top", n_top, 0, whole=True)
    require_range("max_fdr", max_fdr, 0, 1)
    ranked = table.sort_values("fold_change", ascending=False, kind="stable")
    points = np.column_stack([np.arange(1, len(ranked) + 1), ranked["fold_change"]])
    rank, change = points.T
    called = (ranked["fdr"] <= max_fdr).to_numpy()
    ax = get_axes(ax, 5, 3.6)
    ax.scatter(
        rank[~called], change[~called], s=8, color=MUTED, linewidths=0, label=f"Other genes ({(~called).sum():,})"
    )
    ax.scatter(
        rank[called], change[called], s=18, color=HIGHLIGHT, linewidths=0, label=f"FDR ≤ {max_fdr:g} ({called.sum():,})"
    )
    ax.set(xlabel="Rank of gene", ylabel="Squared distance / mean of all genes")
    ax.set_ylim(bottom=0)
    label_points(ax, points[:n_top], list(ranked["gene"][:n_top]), x=0.25, span=(0.35, 0.97))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.12), frameon=False, fontsize="small")
    return ax
