from collections.abc import Iterable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy import sparse

from .._checks import require_known
from .._data import slots
from .._data.groups import group_cells, groups_of
from .._data.links import pair_positions, read_links
from .._data.metacells import read_metacells
from .._links.table import Links
from ._groups import group_colours, in_plot_order
from ._style import INK, get_axes
from ._text import distance_text, plain_text, short

_PANEL = 1.55
_PANEL_WIDTH = 2.0
_CELL_PLACES = np.array([1.55, 2.1])
"""Of the closed and the open cells, relative to the end of the metacells' axis."""
_FONT = 7.5
_MIN_CELLS = 5
"""A mean over fewer open or closed cells is not drawn."""


def link_evidence(
    data: slots.Data,
    gene: str,
    peak: str,
    *,
    key: str = slots.LINKS,
    cell_type: str | Iterable[str] | None = None,
    ax: Axes | Iterable[Axes] | None = None,
) -> np.ndarray:
    """Accessibility against expression behind one link, with a panel per cell type.

    Dots are metacells. The black points beside them are the cells in which the peak is closed and open, with 95%
    intervals. They are compared within metacells, so their line shows what is left after cell state and sample.
    For cells joined by ``pp.pair_cells`` only the metacells are drawn.

    Parameters
    ----------
    data
        An object with links.
    gene, peak
        The link.
    key
        Which method's links.
    cell_type
        Show only these, in this order.
    ax
        Where to draw: one Axes per panel.

    Returns
    -------
    The panels' Axes, in a flat array.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, "pbmc", model="published")
    >>> best = bcn.get.links(mdata).nlargest(1, "score").iloc[0]
    >>> len(bcn.pl.link_evidence(mdata, best["gene"], best["peak"], cell_type=["B", "NK"]))
    2
    """
    result, dataset = read_links(data, key)
    result = result.for_genes(gene)
    require_known(peak, result.pairs["peak"], f"peak among those tested for {gene}")
    result = result.take_pairs((result.pairs["peak"] == peak).to_numpy())
    if len(result.pairs) != 1:
        raise ValueError("`gene` and `peak` must each be one name.")
    result = in_plot_order(result, cell_type)
    groups = groups_of(result.groups, result.params)
    cells = group_cells(dataset, groups)
    gene_row, peak_row = pair_positions(result, dataset)
    counts = dataset.expression.by_feature(gene_row).toarray()[0].astype(float)
    is_open = dataset.accessibility.by_feature(peak_row, binary=True).toarray()[0]
    exposure = dataset.expression.depth / 1e4
    has_metacells = slots.METACELLS in data.uns
    membership = read_metacells(dataset).membership if has_metacells else sparse.csr_array((len(counts), 0))

    axes = _panels(len(groups)) if ax is None else np.array(ax if isinstance(ax, Axes) else list(ax), object).ravel()
    if len(axes) != len(groups):
        raise ValueError(f"`ax` must hold {len(groups)} Axes, one per cell type, not {len(axes)}. Or use `cell_type`.")
    measure = "Promoter counts" if dataset.rna is None else "Expression"
    colours = group_colours(data, groups)
    shown = membership[:, np.flatnonzero(membership[np.concatenate(cells)].sum(axis=0))]
    widest = max(np.ceil(10 * (is_open @ shown / shown.sum(axis=0)).max(initial=0)) / 10, 0.1)
    for column, (panel, group, own) in enumerate(zip(axes, groups, cells, strict=True)):
        get_axes(panel, _PANEL_WIDTH, _PANEL)
        members = membership[own]
        members = members[:, np.flatnonzero(members.sum(axis=0))]
        rate = counts[own] @ members / (exposure[own] @ members)
        share = is_open[own] @ members / members.sum(axis=0)
        panel.scatter(share, rate, s=9, color=colours[column], alpha=0.65, linewidths=0, clip_on=False)
        ticks = {0: "0", widest: f"{widest:.0%}"} if members.shape[1] else {}
        if not dataset.is_matched:
            ticks |= dict(zip(places := widest * _CELL_PLACES, ["closed", "open"], strict=True))
            panel.axvline(1.25 * widest, color="#dddddd", linewidth=0.8, zorder=0)
            if counts[own].any():
                _draw_cells(panel, places, counts[own], exposure[own], is_open[own], members, rate)
        panel.set_xticks(list(ticks), list(ticks.values()))
        panel.set_xlim(min(ticks, default=0) - 0.15 * widest, max(ticks, default=1) + 0.15 * widest)
        panel.set_ylim(bottom=0)
        panel.set_title(f"{plain_text(short(group.label, 24))}\n{_estimates(result, column)}", fontsize=_FONT)
        panel.tick_params(labelsize=_FONT - 0.5, length=2)
        if ax is not None:
            panel.set(xlabel="Cells with the peak open", ylabel=f"{measure} per 10,000")
    if ax is None:
        figure, distance = axes[0].figure, distance_text(result.pairs["distance"].iloc[0])
        figure.suptitle(plain_text(f"{short(gene)} and {short(peak)} ({distance})"), fontsize=9)
        figure.supxlabel(
            "Metacells by their share of cells with the peak open" + ("" if dataset.is_matched else "; single cells"),
            fontsize=8,
        )
        figure.supylabel(f"{measure} per 10,000", fontsize=8)
    return axes


def _panels(n_panels: int) -> np.ndarray:
    n_rows = -(-n_panels // (4 if n_panels <= 16 else 6))
    n_columns = -(-n_panels // n_rows)
    figure = plt.figure(figsize=(max(_PANEL_WIDTH * n_columns + 0.4, 3.6), _PANEL * n_rows + 0.7), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)], object)


def _draw_cells(
    ax: Axes,
    places: np.ndarray,
    counts: np.ndarray,
    exposure: np.ndarray,
    is_open: np.ndarray,
    members: sparse.csr_array,
    rate: np.ndarray,
) -> None:
    """Closed and open cells' counts over what their metacells lead one to expect, times the type's mean."""
    overall, n_metacells = counts.sum() / exposure.sum(), members.sum(axis=1)
    expected = exposure * np.where(n_metacells > 0, members @ rate / np.maximum(n_metacells, 1), overall)
    points = []
    for state, place in zip((False, True), places, strict=True):
        own = is_open == state
        if own.sum() >= _MIN_CELLS and (total := expected[own].sum()) > 0:
            ratio = counts[own].sum() / total
            # At least one count's worth, since cells without any do not show that there are none.
            error = max(float(np.linalg.norm(counts[own] - ratio * expected[own])), 1) / total
            points.append((place, overall * ratio, 1.96 * overall * error))
    if points:
        x, y, margin = np.transpose(points)
        ax.errorbar(x, y, margin, fmt="o-", color=INK, markersize=3, linewidth=0.9)


def _estimate(name: str, value: float) -> str:
    if name == "FDR" and value < 0.001:
        return "FDR < 0.001"
    return f"{name} {value:z.2f}" if name == "effect" else f"{name} {value:.2g}"


def _estimates(result: Links, column: int) -> str:
    shown = {"effect": "effect", "fdr": "FDR"} if "fdr" in result.values else {"score": "score"}
    values = {text: result.values[name][0, column] for name, text in shown.items() if name in result.values}
    parts = [_estimate(text, value) for text, value in values.items() if np.isfinite(value)]
    return ", ".join(parts).replace(" -", " \u2212") or "not tested"
