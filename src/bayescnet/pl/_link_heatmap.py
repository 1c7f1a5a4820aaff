from collections.abc import Iterable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._checks import require_range
from .._data import slots
from .._data.groups import groups_of
from .._data.links import read_links
from .._links.table import DEFAULT_FDR, Links
from ._groups import in_plot_order
from ._style import INK, MUTED, get_axes
from ._text import distance_text, plain_text, rule_text, short, text_inches

_MAX_LABELLED = 80
_MAX_LINKS = 100_000
_FONT = 7.5


def link_heatmap(
    data: slots.Data,
    genes: str | Iterable[str] | None = None,
    *,
    key: str = slots.LINKS,
    cell_type: str | Iterable[str] | None = None,
    value: str | None = None,
    max_fdr: float | None = None,
    top: float | None = None,
    n_top: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """The strongest links by cell type, to show which are shared and which are specific.

    Each type in turn adds its best link that is not yet shown. Rows are labelled with the gene and the peak's
    distance from the TSS. Dots mark the types in which a link passes ``max_fdr`` and ``top``; grey is untested.

    Parameters
    ----------
    data
        An object with links.
    genes
        Choose among these genes' links only.
    key
        Which method's links.
    cell_type
        Show only these, in this order.
    value
        The column of the link table that gives the colours. By default ``effect`` for a method with an FDR, else
        ``score``.
    max_fdr, top
        Which links may be shown, as in ``get.links``. By default those at an FDR of 0.1, or for a method without
        FDR those with a positive score.
    n_top
        The most rows. Above 80 they have no labels.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, "pbmc", model="published")
    >>> bcn.pl.link_heatmap(mdata, n_top=14).images[0].get_array().shape
    (14, 7)
    """
    require_range("n_top", n_top, 1, _MAX_LINKS, whole=True)
    result = in_plot_order(read_links(data, key)[0], cell_type)
    value = value or ("effect" if "fdr" in result.values and "effect" in result.values else "score")
    if max_fdr is None and top is None and "fdr" in result.values:
        max_fdr = DEFAULT_FDR
    is_filtered = max_fdr is not None or top is not None
    called = result.called(max_fdr=max_fdr, top=top) if is_filtered else result.values["score"] > 0
    if genes is not None:
        called &= result.is_of_genes(genes)[:, None]
    values = result.require_values(value)
    rows = _best_rows(result, called, n_top)
    centre = called[rows] @ np.arange(called.shape[1]) / called[rows].sum(axis=1)
    rows = rows[np.argsort(centre if is_filtered else np.nanargmax(result.values["score"][rows], axis=1), stable=True)]

    columns = [short(group.label) for group in groups_of(result.groups, result.params)]
    pairs = result.pairs.iloc[rows if len(rows) <= _MAX_LABELLED else []]
    names = [
        f"{short(gene, 20)} {distance_text(far)}" for gene, far in zip(pairs["gene"], pairs["distance"], strict=True)
    ]
    width = max(0.22 * len(columns), 1) + text_inches(names, _FONT) + 1.2
    ax = get_axes(
        ax, width, float(np.clip(0.14 * len(rows), 1.2, 11.2 if names else 6)) + text_inches(columns, _FONT) + 0.5
    )
    ax.set_xticks(range(len(columns)), list(map(plain_text, columns)), rotation=90)
    ax.set_yticks(range(len(names)), list(map(plain_text, names)))
    ax.tick_params(length=0, labelsize=_FONT)
    ax.spines[:].set_visible(False)
    if not len(rows):
        ax.set_xlim(-0.5, len(columns) - 0.5)
        ax.text(0.5, 0.5, "No links pass", transform=ax.transAxes, ha="center", color=MUTED, fontsize=9)
        return ax
    _draw(ax, values[rows], called[rows] & is_filtered & bool(names), value)
    if is_filtered and names:
        ax.set_title("• " + rule_text(max_fdr, top), loc="right", fontsize=_FONT)
    return ax


def _best_rows(result: Links, called: np.ndarray, n_top: int) -> np.ndarray:
    """Pairs in the order of their best rank within any group."""
    candidates = np.flatnonzero(called.any(axis=1))
    rank = np.full(len(candidates), len(candidates))
    for score, own in zip(result.values["score"].T, called.T, strict=True):
        members = np.flatnonzero(own[candidates])
        best = members[np.argsort(-score[candidates[members]], stable=True)]
        rank[best] = np.minimum(rank[best], np.arange(len(best)))
    return candidates[np.argsort(rank, stable=True)[:n_top]]


def _draw(ax: Axes, values: np.ndarray, dots: np.ndarray, name: str) -> None:
    finite = values[np.isfinite(values)]
    is_share = name in ("prob", "fdr")
    # A few extreme links would wash out the rest.
    limit = 1 if is_share or not finite.any() else np.quantile(np.abs(finite[finite != 0]), 0.98, method="higher")
    is_signed = finite.min(initial=0) < -0.05 * limit
    colours = plt.get_cmap("RdBu_r" if is_signed else "Reds_r" if name == "fdr" else "Reds").with_extremes(
        bad="#dddddd"
    )
    image = ax.imshow(values, colours, vmin=-limit * is_signed, vmax=limit, aspect="auto", interpolation="nearest")
    row, column = np.nonzero(dots)
    ax.scatter(column, row, s=7, c=INK, edgecolors="white", linewidths=0.4)
    extend = "max" if finite.max(initial=0) > limit else "neither"
    shrink = min(1, 10 / min(len(values), 40))
    bar = ax.figure.colorbar(image, ax=ax, shrink=shrink, aspect=12, anchor=(0, 1), extend=extend)
    bar.set_label(name, fontsize=_FONT)
    bar.ax.tick_params(labelsize=_FONT, length=2)
