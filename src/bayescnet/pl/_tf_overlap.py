from collections.abc import Iterable
from itertools import product
from textwrap import fill
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from .._data import slots
from ._style import INK, get_axes, palette, say_empty
from ._text import plain_text, text_inches
from ._tf_hubs import top_tfs

_VENN_CENTRES = {2: [(-0.55, 0), (0.55, 0)], 3: [(-0.55, 0.32), (0.55, 0.32), (0, -0.63)]}


def tf_overlap(
    data: slots.Data,
    cell_type: Iterable[str] | None = None,
    *,
    key: str = slots.TF_GRN,
    by: Literal["degree", "enrichment"] = "degree",
    n_top: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """How many top TFs cell types share: a Venn diagram for two or three types, and a matrix for more.

    Parameters
    ----------
    data
        An object with TF networks.
    cell_type
        The cell types to compare; all that have a network by default.
    key, by, n_top
        As in :func:`~bayescnet.get.tf_hubs`.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> ax = bcn.pl.tf_overlap(mdata, ["B", "NK", "DC"])
    """
    hubs = top_tfs(data, key, cell_type, by, n_top)
    if hubs.empty:
        return say_empty(ax, "No TF has a target")
    is_top = pd.crosstab(hubs["tf"], hubs["group"])[hubs["group"].unique()].to_numpy(bool)
    labels = list(hubs["group"].unique())
    ax = _venn(is_top, labels, ax) if len(labels) in _VENN_CENTRES else _shared_matrix(is_top, labels, ax)
    ax.set_title(f"Top {n_top} TFs by {by}", size=10)
    return ax


def _venn(is_top: np.ndarray, labels: list[str], ax: Axes | None) -> Axes:
    ax = get_axes(ax, 4.2, 3.8)
    centres = np.array(_VENN_CENTRES[len(labels)])
    for label, (x, y), colour in zip(labels, centres, palette(len(labels)), strict=True):
        ax.add_patch(Circle((x, y), 1, facecolor=(colour, 0.2), edgecolor=colour))
        name = plain_text(fill(label, 22))
        ax.text(
            1.6 * x, y + 1.05 if x else y - 1.08, name, color=colour, ha="center", va="bottom" if x else "top", size=9
        )
    for region in list(product([False, True], repeat=len(labels)))[1:]:
        x, y = centres[list(region)].mean(axis=0) * (1.75 if sum(region) == 1 else 2.1)
        ax.text(x, y, str((is_top == region).all(axis=1).sum()), ha="center", va="center", size=11, color=INK)
    ax.set(xlim=(-1.9, 1.9), ylim=(centres[:, 1].min() - 1.4, centres[:, 1].max() + 1.5), aspect="equal")
    ax.set_axis_off()
    return ax


def _shared_matrix(is_top: np.ndarray, labels: list[str], ax: Axes | None) -> Axes:
    side = 0.27 * len(labels) + text_inches(labels) + 1
    ax = get_axes(ax, side + 0.8, side)
    shared = is_top.T.astype(int) @ is_top
    image = ax.imshow(shared, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(shared):
        colour = "white" if count > 0.6 * shared.max() else INK
        ax.text(column, row, str(count), ha="center", va="center", size=7, color=colour)
    ax.set_xticks(range(len(labels)), map(plain_text, labels), rotation=90, size=9)
    ax.set_yticks(range(len(labels)), map(plain_text, labels), size=9)
    ax.figure.colorbar(image, ax=ax, label="Shared TFs", shrink=0.5, ticks=MaxNLocator(5, integer=True))
    return ax
