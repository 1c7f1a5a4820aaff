from collections.abc import Iterable
from textwrap import fill
from typing import Literal

import pandas as pd
from matplotlib.axes import Axes

from .._data import slots
from .._links.table import group_labels
from ..get import _tf
from ._dots import LARGEST_DOT, add_keys
from ._style import INK, get_axes, say_empty
from ._text import plain_text, text_inches


def top_tfs(
    data: slots.Data, key: str, cell_type: _tf.Names, by: Literal["degree", "enrichment"], n_top: int
) -> pd.DataFrame:
    hubs = _tf.tf_hubs(data, key, cell_type=cell_type, by=by, n_top=n_top)
    return hubs.assign(group=group_labels(hubs), tf=hubs["tf"].astype(str))


def tf_hubs(
    data: slots.Data,
    cell_type: str | Iterable[str] | None = None,
    *,
    key: str = slots.TF_GRN,
    by: Literal["degree", "enrichment"] = "degree",
    n_top: int | None = None,
    cmap: str = "viridis",
    ax: Axes | None = None,
) -> Axes:
    """The top TFs of each cell type in order, coloured by their expression and sized by their degree centrality.

    Parameters
    ----------
    data
        An object with TF networks.
    cell_type
        The cell types to show; all that have a network by default.
    key, by
        As in :func:`~bayescnet.get.tf_hubs`.
    n_top
        TFs per cell type: by default 20 for up to four types, and 8 for more.
    cmap
        The colour map of expression.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> ax = bcn.pl.tf_hubs(mdata, ["B", "NK"])
    """
    hubs = top_tfs(data, key, cell_type, by, 20 if n_top is None else n_top)
    if hubs.empty:
        return say_empty(ax, "No TF has a target")
    groups = pd.Index(hubs["group"].unique())
    types_across = len(groups) <= 4
    if n_top is None and not types_across:
        hubs = hubs.groupby("group").head(8)
    rank, group = hubs.groupby("group").cumcount().to_numpy(), groups.get_indexer(hubs["group"])
    rank_axis = (f"Rank by {by}", [str(number + 1) for number in range(rank.max() + 1)])
    type_axis = ("", [plain_text(fill(name, 16) if types_across else name) for name in groups])
    x, y = (group, rank) if types_across else (rank, group)
    (x_title, x_labels), (y_title, y_labels) = (type_axis, rank_axis) if types_across else (rank_axis, type_axis)

    column_width = max(text_inches(hubs["tf"]) + 0.3, text_inches(x_labels))
    ax = get_axes(ax, len(x_labels) * column_width + text_inches(y_labels) + 2, max(0.24 * len(y_labels) + 0.9, 3))
    per_dot = hubs["centrality"].max() / LARGEST_DOT
    dots = ax.scatter(x, y, hubs["centrality"] / per_dot, hubs["expression"], cmap=cmap, vmin=0, ec=INK, lw=0.3)
    for name, *place in zip(hubs["tf"], x, y, strict=True):
        ax.annotate(plain_text(name), tuple(place), (8, 0), textcoords="offset points", va="center", size=8)
    ax.set_xticks(range(len(x_labels)), x_labels, size=9, ha="left" if types_across else "center")
    ax.set_yticks(range(len(y_labels)), y_labels, size=9)
    ax.set(xlabel=x_title, ylabel=y_title, xlim=(-0.2, len(x_labels)), ylim=(len(y_labels) - 0.4, -0.6))
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    add_keys(ax, dots, "Mean expression", "Degree\ncentrality", per_dot)
    return ax
