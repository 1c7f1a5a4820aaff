"""From every form in which users have a hierarchy to a graph that names their cell types."""

import csv
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

import networkx as nx
import numpy as np
import pandas as pd

from .._checks import examples
from .._files.tables import FilePath, read_table, reading_text
from .blood import TREES, blood_graph, built_in_name
from .hierarchy import (
    as_graph,
    linkage_tree,
    node_name,
    place_labels,
    require_cell_types,
    similarity_tree,
    spanning_part,
)
from .newick import is_newick, parse_newick
from .ontology import is_ontology, ontology_graph, read_obo
from .type_prior import checked_covariance, is_covariance

_COLUMNS = {
    "parent": (
        "parents",
        "parent type",
        "parent cell type",
        "parent name",
        "parent node",
        "from",
        "source",
        "ancestor",
    ),
    "child": (
        *("children", "child type", "child cell type", "child name", "child node", "to", "target", "descendant"),
        *("cell type", "node", "name", "label"),
    ),
}
_NO_NODE = ("na", "n/a", "#n/a", "nan", "none", "null", "-", ".")


def load_hierarchy(
    source: object, cell_types: Iterable[object] | None = None, mapping: Mapping[Any, Any] | None = None
) -> nx.DiGraph:
    """The part of a hierarchy above ``cell_types``, or all of it. ``mapping`` gives the nodes of some labels."""
    node_of = wanted_nodes(cell_types, mapping)
    if isinstance(source, str) and (name := built_in_name(source)):
        graph = blood_graph(name, node_of)
    else:
        if isinstance(source, str | PathLike):
            source = _read_text(source)
        if is_ontology(source):
            if not node_of:
                raise ValueError("An ontology is too large to use whole. Pass `cell_types`, your labels.")
            graph = ontology_graph(source, node_of)
        else:
            graph = _with_labels(_from_object(source), node_of)
    if not graph:
        raise ValueError("The hierarchy is empty. List its (parent, child) pairs, or pass `None` to learn one.")
    return spanning_part(graph, list(node_of or graph))


def wanted_nodes(cell_types: Iterable[object] | None, mapping: Mapping[Any, Any] | None) -> dict[str, str]:
    """For each distinct label, the name to look for in a hierarchy."""
    if isinstance(cell_types, Mapping):
        return wanted_nodes(None, {**cell_types, **(mapping or {})})
    renamed = {node_name(label): node_name(node) for label, node in dict({} if mapping is None else mapping).items()}
    if cell_types is None:
        return renamed
    labels = pd.Series([cell_types] if isinstance(cell_types, str) else list(cell_types), dtype=object)
    return {
        label: renamed.get(label, label) for label in sorted(map(node_name, labels.dropna().unique())) if label.strip()
    }


def _with_labels(graph: nx.DiGraph, node_of: Mapping[str, str]) -> nx.DiGraph:
    """Newick writes spaces as underscores, and table readers strip them, so such differences are overlooked."""

    def spaced(name: str) -> str:
        return " ".join(normalize("NFC", name).replace("_", " ").split())

    spare = {spaced(name): name for name in graph if name not in node_of.values()}
    found = {label: node if node in graph else spare.get(spaced(node), node) for label, node in node_of.items()}
    require_cell_types(graph, list(dict.fromkeys(found.values())))
    return place_labels(graph, found)


def _from_object(source: object) -> nx.DiGraph:
    if is_covariance(source):
        return similarity_tree(checked_covariance(source, [node_name(name) for name in source.index]))
    if isinstance(source, pd.DataFrame):
        return _from_table(source)
    if isinstance(source, Mapping) and {"linkage", "categories_ordered"} <= set(source):
        labels = np.asarray(source["categories_ordered"], object)[np.argsort(source["categories_idx_ordered"])]
        return linkage_tree(np.asarray(source["linkage"]), [node_name(label) for label in labels])
    return as_graph(source)


def _read_text(source: FilePath) -> object:
    """Newick text, or a file of any format."""
    if isinstance(source, str) and is_newick(source):
        return parse_newick(source)
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"The hierarchy {str(source)!r} is not a file, a Newick tree, or one of the built-in {examples(TREES)}."
        )
    if path.name.lower().removesuffix(".gz").endswith(".obo"):
        return read_obo(path)
    with reading_text(path) as stream:
        text = stream.read()
    return parse_newick(text) if is_newick(text) else _from_table(path)


def _from_table(source: FilePath | pd.DataFrame) -> nx.DiGraph:
    try:
        table = read_table(source, _COLUMNS, required=list(_COLUMNS))
    except ValueError:
        table = _bare_pairs(source)
        if table is None:
            raise
    table = table.astype(object).map(lambda name: normalize("NFC", name) if isinstance(name, str) else name)
    parent, child = (table.iloc[:, column].astype(object) for column in (0, 1))
    # A root's parent is often written as NA, or as the root itself.
    is_placeholder = parent.map(str).str.casefold().isin(_NO_NODE) & ~parent.isin(child)
    return as_graph(zip(parent.mask(is_placeholder | (parent.map(str) == child.map(str))), child, strict=True))


def _bare_pairs(source: FilePath | pd.DataFrame) -> pd.DataFrame | None:
    """Two columns without known headers. A file's first row must be an edge: one that joins the others."""
    if isinstance(source, pd.DataFrame):
        return source if source.shape[1] == 2 else None
    with reading_text(source) as stream:
        lines = [line for line in stream if line.strip(" \t\n,;") and not line.startswith("#")]
    for separator in "\t,; ":
        rows = [[cell.strip() or None for cell in row] for row in csv.reader(lines, delimiter=separator)]
        if rows and all(len(row) == 2 for row in rows):
            joined = any(name in row for name in rows[0] if name for row in rows[1:])
            return pd.DataFrame(rows) if joined else None
    return None
