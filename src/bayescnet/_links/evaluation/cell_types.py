"""Which of the evidence's cell types speak for each of the data's."""

from collections.abc import Mapping, Sequence

import networkx as nx

from ..._checks import require_known


def match_cell_types(
    cell_types: Sequence[str], offered: Sequence[str], graph: nx.DiGraph, mapping: Mapping[object, object]
) -> dict[str, list[str]]:
    """A type's own evidence; else that of its descendants; else that of its nearest ancestors that have any.

    A node has the evidence that ``mapping`` gives it, or else that of its own name in any letter case.
    """
    nodes = list(dict.fromkeys([*cell_types, *graph]))
    own = {node: [name for name in offered if _folded(name) == _folded(node)] for node in nodes}
    for node, names in mapping.items():
        require_known(node, nodes, "cell type among the keys of `mapping`")
        own[str(node)] = require_known(names, offered, "cell type of the evidence")

    def evidence_for(cell_type: str) -> list[str]:
        circles = [[cell_type]]
        if cell_type in graph and cell_type not in map(str, mapping):
            circles += [sorted(nx.descendants(graph, cell_type)), *nx.bfs_layers(graph.reverse(), cell_type)]
        found = (list(dict.fromkeys(name for node in circle for name in own[node])) for circle in circles)
        return next(filter(None, found), [])

    return {cell_type: evidence_for(cell_type) for cell_type in cell_types}


def _folded(name: str) -> str:
    # Signs stay, as they tell CD25+ from CD25-.
    return " ".join(name.casefold().replace("_", " ").split())
