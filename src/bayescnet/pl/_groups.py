"""The order and the colours in which plots show a result's groups."""

from collections.abc import Iterable

import networkx as nx
import numpy as np

from .._checks import as_names
from .._data import slots
from .._data.groups import Group
from .._links.table import Links
from .._links.type_prior import TypePrior
from ._style import MUTED, cell_type_colours


def group_colours(data: slots.Data, groups: list[Group]) -> list[str]:
    typed = [group for group in groups if group.groupby is not None]
    colours = cell_type_colours(data, typed[0].groupby, [group.cell_type for group in typed]) if typed else {}
    return [MUTED if group.groupby is None else colours[group.cell_type] for group in groups]


def tree_order(prior: TypePrior) -> list[str]:
    """The groups, with relatives next to each other."""
    roots = [node for node, n_parents in prior.graph.in_degree if n_parents == 0]
    nodes = dict.fromkeys(node for root in roots for node in nx.dfs_preorder_nodes(prior.graph, root))
    return [node for node in nodes if node in prior.labels]


def in_plot_order(links: Links, cell_types: str | Iterable[str] | None = None) -> Links:
    """The groups that the user names, in that order; or all, along the hierarchy if there is one."""
    labels = links.labels
    names = tree_order(TypePrior.from_record(links.details["type_prior"])) if "type_prior" in links.details else labels
    if cell_types is not None:
        names = [label for name in as_names(cell_types) for label in links.for_cell_types(name).labels]
    return links.take_groups(np.array([labels.index(name) for name in dict.fromkeys(names)], int))


def best_scores(score: np.ndarray, count: int) -> np.ndarray:
    """A mask of the ``count`` highest positive scores, and any that tie with the last."""
    positive = np.sort(score[score > 0])
    return score >= (positive[-count:][0] if len(positive) else np.inf)
