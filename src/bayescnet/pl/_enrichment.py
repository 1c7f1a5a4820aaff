from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._checks import require_known, require_range
from ._dots import LARGEST_DOT, add_keys
from ._style import INK, get_axes, say_empty
from ._text import plain_text, rule_text, text_inches

_LIST_COLUMNS = ["module", "tf", "cell_type", "condition", "kind"]
_MAX_LISTS = 30


def enrichment(
    table: pd.DataFrame, *, n_top: int = 10, max_fdr: float = 1, cmap: str = "viridis", ax: Axes | None = None
) -> Axes:
    """The most significant gene sets, as dots coloured by their FDR and sized by their overlap.

    One list's sets are placed by their fold enrichment. Several lists, such as modules, get a column each.

    Parameters
    ----------
    table
        From :func:`~bayescnet.tl.enrichment`, or some of its rows. Of over 30 lists, the most significant are shown.
    n_top
        The number of gene sets. Every list's best comes before any list's second best.
    max_fdr
        Show only the results within this FDR.
    cmap
        The colour map.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> sets = {"first": [f"GENE{n}" for n in range(1, 6)], "last": [f"GENE{n}" for n in range(16, 21)]}
    >>> ax = bcn.pl.enrichment(bcn.tl.enrichment(mdata, sets, genes=["GENE1", "GENE2", "GENE16"]))
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"`table` must be the result of `tl.enrichment`, not {type(table).__name__}.")
    require_known(["gene_set", "n_overlap", "enrichment", "p_value", "fdr"], table.columns, "column of `tl.enrichment`")
    require_range("n_top", n_top, 1, whole=True)
    require_range("max_fdr", max_fdr, 0, 1)
    if not (table["fdr"] <= max_fdr).any():
        return say_empty(ax, "The table has no rows" if table.empty else f"No gene set at {rule_text(max_fdr, None)}")
    table = table[table["fdr"] <= max_fdr].reset_index(drop=True)
    about = table.filter(_LIST_COLUMNS).astype(str)
    if "module" in about:
        about["module"] = "module " + about["module"].str.removeprefix("module ")
    if "tf" in about:
        about = about.assign(tf="Targets of " + about["tf"]).drop(columns="kind", errors="ignore")
    if "kind" in about:
        about["kind"] += "s"
    varies = about.nunique() > 1
    table = table.assign(column=[", ".join(row) for row in about.loc[:, varies].to_numpy()])
    ranked = table.sort_values("p_value", kind="stable")
    ranked = ranked[ranked["column"].isin(ranked["column"].unique()[:_MAX_LISTS])]
    sets = pd.Index(ranked["gene_set"].iloc[np.argsort(ranked.groupby("column").cumcount().to_numpy(), kind="stable")])
    sets = sets.unique()[:n_top]
    shown = ranked[ranked["gene_set"].isin(sets)].sort_index()
    columns, labels = pd.Index(shown["column"].unique()), [plain_text(fill(str(name), 45)) for name in sets]

    n_lines = max(label.count("\n") for label in labels) + 1
    height = max((0.1 + 0.14 * n_lines) * len(sets) + 1, 3) + (text_inches(columns) if varies.any() else 0)
    ax = get_axes(ax, text_inches(labels) + max(0.25 * len(columns), 2.2) + 1.4, height)
    x = columns.get_indexer(shown["column"]) if varies.any() else shown["enrichment"]
    strength, per_area = -np.log10(shown["fdr"].clip(lower=1e-300)), shown["n_overlap"].max() / LARGEST_DOT
    # The scale always reaches an FDR of 0.01, so that weak results look weak.
    colours = {"cmap": cmap, "vmin": 0, "vmax": max(strength.max(), 2), "ec": INK, "lw": 0.3}
    dots = ax.scatter(x, sets.get_indexer(shown["gene_set"]), shown["n_overlap"] / per_area, strength, **colours)
    if varies.any():
        ax.set_xticks(range(len(columns)), map(plain_text, columns), rotation=90, size=8)
        ax.set_xlim(-0.6, len(columns) - 0.4)
    else:
        ax.set(xlabel="Fold enrichment", xlim=(0, 1.1 * x.max()))
    ax.set_yticks(range(len(sets)), labels, size=8)
    ax.set_ylim(len(sets) - 0.4, -0.6)
    ax.set_title(plain_text(fill(", ".join(about.loc[0, ~varies]), 45)), size=10)
    add_keys(ax, dots, "\N{MINUS SIGN}log10 FDR", "Overlap", per_area, whole=True)
    return ax
