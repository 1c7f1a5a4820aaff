from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._checks import require_choice
from .._data import slots
from .._links.table import group_labels
from ._style import HIGHLIGHT, INK, MUTED, get_axes, palette
from ._text import plain_text, text_inches

_LABELS = {
    "auprc": "AUPRC",
    "auroc": "AUROC",
    "gene_auprc": "Median AUPRC per gene",
    "gene_auroc": "Median AUROC per gene",
    "enrichment": "Enrichment over pairs at the same distance",
}
_MARKERS = "osD^vP<>Xh"
_BAND = 0.8
"""The share of a cell type's row that its methods take."""


def evaluation(table: pd.DataFrame, metric: str = "auprc", *, ax: Axes | None = None) -> Axes:
    """Compare methods in each cell type. A dashed line marks what a random ranking would reach.

    Parameters
    ----------
    table
        A result of :func:`bayescnet.tl.evaluate_links`. The summary is drawn as points with 95% intervals, and
        the table per gene as boxes.
    metric
        ``"auprc"`` or ``"auroc"``; for the summary also ``"gene_auprc"``, ``"gene_auroc"`` or ``"enrichment"``.
    ax
        Axes to draw on.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.tl.link_peaks(mdata, "snapatac")
    >>> planted = mdata.uns["truth"]["links"].join(mdata["atac"].var, on="peak")
    >>> ax = bcn.pl.evaluation(bcn.tl.evaluate_links(mdata, super_enhancers=planted, min_supported=1))
    """
    if not isinstance(table, pd.DataFrame) or not {"cell_type", "method", "n_pairs", "auprc"} <= set(table):
        raise TypeError("`table` must be a result of `tl.evaluate_links`.")
    if table.empty:
        raise ValueError("The table has no rows to draw.")
    require_choice("metric", metric, [name for name in _LABELS if name in table])
    row, groups = pd.factorize(np.array(group_labels(table), object))
    slot, methods = pd.factorize(table["method"].to_numpy(object))
    colours, step = _colours(list(methods)), _BAND / len(methods)
    text_width = text_inches(groups) + text_inches(methods)
    height = 0.8 + max(len(groups) * max(0.1 * len(methods) + 0.1, 0.35), 0.22 * len(methods))
    ax = get_axes(ax, 4.6 + text_width, height)

    per_gene, handles = "gene" in table, []
    for number, method in enumerate(methods):
        own, offset = slot == number, (number + 0.5) * step - _BAND / 2
        style: dict[str, Any] = {
            "color": colours[number],
            "marker": "s" if per_gene else _MARKERS[number % len(_MARKERS)],
        }
        if per_gene:
            _boxes(ax, table[metric][own].groupby(row[own] + offset), 0.75 * step, colours[number])
        else:
            low, high = (table[f"{metric}_{end}"][own] for end in ("low", "high"))
            ax.hlines(row[own] + offset, low, high, color=colours[number], linewidth=1)
            ax.plot(table[metric][own], row[own] + offset, linestyle="", markersize=4, clip_on=False, **style)
        handles.append(Line2D([], [], linestyle="", markersize=5, label=plain_text(method), **style))

    chance = _chance(table, metric).groupby(row).median()
    ax.vlines(chance, chance.index - 0.5, chance.index + 0.5, color=MUTED, linestyle="--", linewidth=0.8, zorder=1)
    for band in range(1, len(groups), 2):
        ax.axhspan(band - 0.5, band + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    ax.set_yticks(range(len(groups)), map(plain_text, groups))
    ax.tick_params(axis="y", length=0)
    ax.set(ylim=(len(groups) - 0.5, -0.5), xlabel=_LABELS[metric] + (" per gene" if per_gene else ""))
    ax.set_xlim(0, None if metric == "enrichment" else min(ax.get_xlim()[1], 1.01))
    names = [plain_text(method) for method in methods]
    if chance.notna().any():
        handles, names = [*handles, Line2D([], [], color=MUTED, linestyle="--", linewidth=0.8)], [*names, "chance"]
    ax.legend(handles, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.3, fontsize=9)
    return ax


def _colours(methods: list[str]) -> list[str]:
    fixed = {slots.LINKS: HIGHLIGHT, "distance": INK}
    # The palette's own red would pass for the highlight.
    others = iter([colour for colour in palette(max(len(methods) + 1, 10)) if colour != "#d62728"])
    return [fixed.get(method) or next(others) for method in methods]


def _boxes(ax: Axes, by_position: "pd.api.typing.SeriesGroupBy", width: float, colour: str) -> None:
    """Quartiles, with whiskers from the 5th to the 95th percentile."""
    levels = by_position.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()
    low, lower, median, upper, high = levels.to_numpy().T
    ax.hlines(levels.index, low, high, color=colour, linewidth=0.8)
    ax.barh(levels.index, upper - lower, width, lower, color=colour, alpha=0.45, linewidth=0, zorder=2)
    ax.vlines(median, levels.index - width / 2, levels.index + width / 2, color=colour, linewidth=2, zorder=3)


def _chance(table: pd.DataFrame, metric: str) -> pd.Series:
    """NaN for the summary's median AUPRC, whose chance level differs from gene to gene."""
    if metric == "auprc":
        return table["n_supported"] / table["n_pairs"]
    return pd.Series({"enrichment": 1, "gene_auprc": np.nan}.get(metric, 0.5), table.index)
