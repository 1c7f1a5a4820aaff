from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from mudata import MuData

from .._checks import require_range
from .._data import slots
from .._data.type_prior import read_type_prior
from .._links.hierarchy import ROOT
from .._links.hierarchy_sources import load_hierarchy, wanted_nodes
from .._links.type_prior import (
    DECAY_RANGE,
    TypePrior,
    checked_covariance,
    is_covariance,
    prior_from_covariance,
    prior_from_graph,
)
from ._groups import tree_order
from ._style import INK, MUTED, get_axes
from ._text import plain_text, short, text_inches

_FONT = 8
_NODE_FONT = 6.5


def hierarchy(
    data: object,
    key: str = slots.LINKS,
    *,
    cell_types: Iterable[object] | None = None,
    decay: float = 0.5,
    ax: Axes | None = None,
) -> Axes:
    """The hierarchy of cell types, beside the prior correlation between their effects (the paper's Sigma2).

    Parameters
    ----------
    data
        An object with links from ``tl.bayescnet``. Or a hierarchy or covariance, to preview it before fitting.
    key
        Which result.
    cell_types, decay
        For a preview: your labels, by default the hierarchy's leaves; and ``tl.bayescnet``'s ``decay``.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> ax = bcn.pl.hierarchy("((CD4 T,CD8 T)T,B)Lymphoid;")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['CD4 T', 'CD8 T', 'B']
    """
    prior = read_type_prior(data, key) if isinstance(data, MuData | AnnData) else _preview(data, cell_types, decay)
    order = tree_order(prior)
    covariance = pd.DataFrame(prior.covariance, prior.labels, prior.labels).loc[order, order].to_numpy()
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    names = [short(label) for label in order]
    # Names that merely list a clade's members add nothing to its picture.
    inner = {node: short(node, 20) for node in prior.graph if node not in order and " + " not in node and node != ROOT}

    cell = float(np.clip(3 / len(order), 0.16, 0.4))
    depth = {node: level for level, nodes in enumerate(nx.topological_generations(prior.graph)) for node in nodes}
    levels = [
        [inner.get(node, "") for node in depth if depth[node] == level] for level in range(max(depth.values()) + 1)
    ]
    reach = np.cumsum([max(text_inches(level, _NODE_FONT) + 0.1, 0.14) for level in levels])
    side, margin = cell * len(order), text_inches(names, _FONT)
    ax = get_axes(ax, reach[-1] + side + margin + 0.7, side + margin + 0.9)
    x = {node: (reach[level] - reach[-1] - 0.1) / cell - 0.5 for node, level in depth.items()}
    left = -(reach[-1] + 0.15) / cell - 0.5
    _draw_tree(ax, prior.graph, order, x, inner)

    # The diagonal is left blank, so that the colours spread over the correlations between types.
    between = np.ma.masked_array(correlation, np.eye(len(order), dtype=bool))
    low, high = (between.min(), between.max()) if len(order) > 1 else (0, 1)
    low, high = (low, high) if high - low > 0.01 else (min(low, 0), 1)
    image = ax.imshow(between, cmap=plt.get_cmap("Blues").with_extremes(bad="#dddddd"), vmin=low, vmax=high)
    ax.set(xlim=(left, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5))
    ax.set_xticks(range(len(order)), list(map(plain_text, names)), rotation=90)
    ax.set_yticks(range(len(order)), list(map(plain_text, names)))
    ax.yaxis.tick_right()
    ax.tick_params(length=0, labelsize=_FONT)
    ax.spines[:].set_visible(False)
    width = min(1.5 / cell, len(order))
    bar_axes = ax.inset_axes((len(order) - 0.5 - width, -0.5 - 0.16 / cell, width, 0.08 / cell), transform=ax.transData)
    bar = ax.figure.colorbar(image, cax=bar_axes, location="top", ticks=[low, high], format="%.2f")
    bar.set_label("Prior correlation", fontsize=_FONT)
    bar.ax.tick_params(labelsize=_NODE_FONT, length=2)
    return ax


def _preview(source: object, cell_types: Iterable[object] | None, decay: float) -> TypePrior:
    require_range("decay", decay, *DECAY_RANGE)
    labels = list(wanted_nodes(cell_types, None))
    graph = load_hierarchy(source, labels or None)
    groups = pd.DataFrame({"cell_type": labels or [node for node in graph if not graph[node]]})
    if is_covariance(source):
        return prior_from_covariance(checked_covariance(source, list(groups["cell_type"])), None, groups, decay)
    return prior_from_graph(graph, groups, decay)


def _draw_tree(ax: Axes, graph: nx.DiGraph, order: list[str], x: dict[str, float], inner: dict[str, str]) -> None:
    """Cell types sit on their rows, and other nodes between their children. A second parent's edge is dashed."""
    roots = [node for node, n_parents in graph.in_degree if n_parents == 0]
    first_parent: dict[str, str] = {}
    for root in roots:
        first_parent = nx.dfs_predecessors(graph, root) | first_parent
    y = {label: float(row) for row, label in enumerate(order)}
    for node in reversed(list(nx.topological_sort(graph))):
        if node not in y:
            own = [y[child] for child in graph[node] if first_parent[child] == node]
            y[node] = (min(own) + max(own)) / 2 if own else np.mean([y[child] for child in graph[node]]) - 0.45
    for parent, child in graph.edges:
        if first_parent[child] == parent:
            ax.plot([x[parent], x[parent], x[child]], [y[parent], y[child], y[child]], color=INK, linewidth=0.8)
        else:
            ax.plot([x[parent], x[child]], [y[parent], y[child]], color=MUTED, linewidth=0.6, linestyle="--")
    ax.hlines(range(len(order)), [x[label] for label in order], -0.5, color=MUTED, linewidth=0.5, linestyle=":")
    ax.scatter([x[label] for label in order], range(len(order)), s=10, color=INK, zorder=3)
    for node, name in inner.items():
        style: dict[str, Any] = {
            "fontsize": _NODE_FONT,
            "color": "#555555",
            "ha": "right",
            "va": "center" if node in roots else "bottom",
        }
        ax.annotate(plain_text(name), (x[node], y[node]), (-2, 0.5), textcoords="offset points", **style)
