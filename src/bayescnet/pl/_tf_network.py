from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch

from .._checks import as_names, require_range
from .._data import slots
from .._data.networks import read_networks
from ._style import ACCENT, HIGHLIGHT, INK, MUTED, get_axes, say_empty
from ._text import plain_text, text_inches

_SHARED = "#7b4ea3"
_HUB_OFFSET = 1.15


def tf_network(
    data: slots.Data,
    tf: str | Sequence[str],
    *,
    cell_type: str | None = None,
    key: str = slots.TF_GRN,
    n_top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One TF among its strongest targets, or two TFs with their own targets and the shared ones between them.

    Thicker lines are heavier edges. Targets that are TFs themselves are in bold, and an arrow joins two hubs where
    one targets the other.

    Parameters
    ----------
    data
        An object with TF networks.
    tf
        One TF or two.
    cell_type
        Whose network; needed if there are several.
    key
        Where the networks are stored.
    n_top
        The targets to draw: by default 40 for one TF, and for two 20 of each one's own and 20 shared.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> ax = bcn.pl.tf_network(mdata, "EBF1", cell_type="B")
    """
    hubs = as_names(tf)
    if len(hubs) not in (1, 2):
        raise ValueError(
            f"Give one TF or two, not {len(hubs)}. For more, draw `get.tf_graph` or use `io.write_graphml`."
        )
    n_top = 40 // len(hubs) if n_top is None else n_top
    require_range("n_top", n_top, 1, 500, whole=True)
    networks, _ = read_networks(data, key)
    group = networks.find_group(cell_type)
    matrix = networks.select(hubs).weights(group)[networks.tfs.get_indexer(hubs)].toarray()
    weights = pd.DataFrame(matrix.T, index=networks.genes, columns=hubs)
    if not matrix.any():
        return say_empty(ax, plain_text(f"No targets of {' or '.join(hubs)} in {networks.labels[group]}"))

    has_edge = weights > 0
    shared = has_edge.all(axis=1)
    if len(hubs) == 1:
        centres = np.zeros((1, 2))
        parts = [_fan(weights[shared], hubs, n_top, centres[0], 90, -270, HIGHLIGHT)]
        summary = f"{shared.sum():,} targets"
    else:
        centres = np.array([(-_HUB_OFFSET, 0), (_HUB_OFFSET, 0)])
        parts = [
            _fan(weights[has_edge[hubs[0]] & ~shared], hubs, n_top, centres[0], 95, 265, HIGHLIGHT),
            _fan(weights[has_edge[hubs[1]] & ~shared], hubs, n_top, centres[1], 85, -85, ACCENT),
            _column(weights[shared], hubs, n_top),
        ]
        summary = " and ".join(f"{count:,}" for count in has_edge.sum()) + f" targets, {shared.sum():,} shared"
    targets = pd.concat([part for part in parts if len(part)] or parts[:1])

    radius = max(1.5, max(map(len, parts)) / (32 if len(hubs) == 1 else 11))
    margin = text_inches([*targets.index, " "]) / radius + 0.1
    reach = np.array([centres[:, 0].max() + 1 + margin, 1 + margin])
    ax = get_axes(ax, 2 * radius * reach[0], 2 * radius * reach[1] + 0.5)
    ax.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]), aspect="equal")
    ax.set_axis_off()
    ax.set_title(plain_text(f"{networks.labels[group]}\n{summary}"), size=10)
    widths = 0.3 + 2 * weights / matrix.max()
    for hub, centre, colour in zip(hubs, centres, (HIGHLIGHT, ACCENT), strict=False):
        own = targets[has_edge.loc[targets.index, hub].to_numpy()]
        lines = [(centre, place) for place in own[["x", "y"]].to_numpy()]
        ax.add_collection(
            LineCollection(lines, linewidths=widths.loc[own.index, hub].tolist(), color=colour, alpha=0.3)
        )
        box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "white"}
        ax.text(
            centre[0],
            centre[1],
            plain_text(hub),
            ha="center",
            va="center",
            color="white",
            weight="bold",
            bbox=box,
            zorder=5,
        )
        for other, end in zip(hubs, centres, strict=True):
            if other != hub and other in weights.index and has_edge.at[other, hub]:
                style: dict[str, Any] = {
                    "arrowstyle": "-|>",
                    "mutation_scale": 14,
                    "shrinkA": 25,
                    "shrinkB": 28,
                    "color": colour,
                }
                ax.add_patch(
                    FancyArrowPatch(tuple(centre), tuple(end), connectionstyle="arc3,rad=0.06", zorder=4, **style)
                )
    _draw_targets(ax, targets, networks.tfs)
    return ax


def _strongest(weights: pd.DataFrame, hubs: list[str], n_top: int) -> pd.Index:
    return weights.drop(index=hubs, errors="ignore").sum(axis=1).nlargest(n_top).index


def _fan(
    weights: pd.DataFrame, hubs: list[str], n_top: int, centre: np.ndarray, first: float, last: float, colour: str
) -> pd.DataFrame:
    """Places on a circle around a hub, between two angles in degrees."""
    genes = _strongest(weights, hubs, n_top)
    angle = first + (last - first) * (np.arange(len(genes)) + 0.5) / max(len(genes), 1)
    x, y = centre[0] + np.cos(np.radians(angle)), centre[1] + np.sin(np.radians(angle))
    return pd.DataFrame({"x": x, "y": y, "angle": angle, "colour": colour}, index=genes)


def _column(weights: pd.DataFrame, hubs: list[str], n_top: int) -> pd.DataFrame:
    """Places between two hubs, leaving the middle free for arrows."""
    genes = _strongest(weights, hubs, n_top)
    rank = np.arange(len(genes))
    y = (0.16 + rank // 2 * min(0.15, 2.1 / max(len(genes), 1))) * np.where(rank % 2, -1, 1)
    return pd.DataFrame({"x": 0.0, "y": y, "angle": np.nan, "colour": _SHARED}, index=genes)


def _draw_targets(ax: Axes, targets: pd.DataFrame, tfs: pd.Index) -> None:
    around = targets.dropna()
    ax.scatter(around["x"], around["y"], 22, list(around["colour"]) or MUTED, ec="white", lw=0.5, zorder=3)
    for gene, x, y, angle, colour in targets.itertuples():
        font: dict[str, Any] = {
            "size": 7.5,
            "va": "center",
            "weight": "bold" if gene in tfs else "normal",
            "color": INK,
        }
        if np.isnan(angle):
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colour, "linewidth": 0.6}
            ax.text(x, y, plain_text(gene), ha="center", bbox=box, zorder=3, **font)
        else:
            right, up = np.cos(np.radians(angle)), np.sin(np.radians(angle))
            turn: dict[str, Any] = {
                "rotation": angle + 180 * (right < 0),
                "rotation_mode": "anchor",
                "ha": "right" if right < 0 else "left",
            }
            ax.text(x + 0.05 * right, y + 0.05 * up, plain_text(gene), **turn, **font)
