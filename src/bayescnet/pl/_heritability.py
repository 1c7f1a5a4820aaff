from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._checks import examples, require_choice, require_known, require_range
from .._links.table import group_labels
from ._style import INK, MUTED, get_axes, palette
from ._text import plain_text, text_inches

_INTERVAL = 1.96


def heritability(
    table: pd.DataFrame,
    *,
    trait: str | None = None,
    value: Literal["enrichment", "coefficient"] = "enrichment",
    max_fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Heritability enrichment by cell type and method, with 95% intervals.

    Parameters
    ----------
    table
        The table from :func:`bayescnet.tl.heritability`, or some of its rows.
    trait
        Which trait, if there are several.
    value
        The enrichment, or the coefficient: what the peaks add to the baseline model.
    max_fdr
        Points are filled if their ``enrichment_fdr`` or ``coefficient_fdr`` is at most this.
    ax
        Where to draw.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import tempfile
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"].to_numpy())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = bcn.datasets.simulate_gwas(mdata, folder, cell_type="B", n_variants=2_000)
    ...     result = bcn.tl.heritability(mdata, **study)
    >>> bcn.pl.heritability(result).get_xlabel()
    'Heritability enrichment'
    """
    require_choice("value", value, ["enrichment", "coefficient"])
    require_range("max_fdr", max_fdr, 0, 1)
    if not isinstance(table, pd.DataFrame) or not {"trait", value, f"{value}_se", f"{value}_fdr"} <= set(table):
        raise TypeError("`table` must be a result of `tl.heritability`.")
    if trait is not None:
        table = table[table["trait"].isin(require_known(trait, table["trait"], "trait"))]
    traits = table["trait"].unique()
    if len(traits) != 1:
        raise ValueError(f"A plot shows one trait. Choose `trait=` from: {examples(traits, 12) or 'none'}.")
    is_baseline = "annotation" in table
    row, names = pd.factorize(table["annotation"] if is_baseline else pd.Series(group_labels(table)))
    series, methods = pd.factorize(
        pd.Series("", table.index) if is_baseline else table["method"] + ", " + table["links"]
    )

    label_width = text_inches(names) + text_inches(methods)
    height = 1 + len(names) * (0.16 + 0.09 * len(methods))
    ax = get_axes(ax, 4.8 + label_width, max(height, 1.2 + 0.22 * len(methods), 2))
    for stripe in range(0, len(names), 2):
        ax.axhspan(stripe - 0.5, stripe + 0.5, color=MUTED, alpha=0.1, linewidth=0)
    ax.axvline(1 if value == "enrichment" else 0, color=MUTED, linewidth=0.8, linestyle="--")
    colours = palette(len(methods))
    y = row + 0.75 * (series - (len(methods) - 1) / 2) / len(methods)
    x, error = table[value].to_numpy(), _INTERVAL * table[f"{value}_se"].to_numpy()
    edges = np.array(colours)[series]
    ax.hlines(y, x - error, x + error, colors=edges, linewidth=1)
    faces = np.where(table[f"{value}_fdr"] <= max_fdr, edges, "white")
    ax.scatter(x, y, s=24, facecolors=faces, edgecolors=edges, zorder=3)
    for missing in np.flatnonzero(np.isnan(x)):
        style = {"color": edges[missing], "fontsize": "xx-small", "va": "center"}
        ax.text(0.01, y[missing], "no estimate", transform=ax.get_yaxis_transform(), **style)

    ax.set_yticks(range(len(names)), [plain_text(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("Heritability enrichment" if value == "enrichment" else "Added heritability per variant")
    ax.set_title(plain_text(traits[0]))
    keys = {
        plain_text(name): Line2D([], [], color=colour) for name, colour in zip(methods, colours, strict=True) if name
    }
    for label, face in ((f"FDR ≤ {max_fdr:g}", INK), ("Not significant", "white")):
        keys[label] = Line2D([], [], color=INK, marker="o", markersize=5, markerfacecolor=face, linestyle="")
    ax.legend(keys.values(), keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax
