"""Cell types placed on the ``is_a`` graph of an OBO ontology, such as the Cell Ontology."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TextIO, cast

import networkx as nx

from .._checks import examples, suggestion
from .._files.tables import FilePath, reading_text
from .hierarchy import place_labels


def read_obo(path: FilePath) -> nx.MultiDiGraph:
    import obonet

    with reading_text(path) as stream:
        return obonet.read_obo(cast("TextIO", stream))


def is_ontology(hierarchy: object) -> bool:
    """Whether it is a graph that obonet read."""
    return isinstance(hierarchy, nx.MultiDiGraph) and "typedefs" in hierarchy.graph


def ontology_graph(ontology: nx.MultiDiGraph, term_of: Mapping[str, str]) -> nx.DiGraph:
    """The terms by name, with each label in the place of the term that it names, by ID, name or exact synonym."""
    uses = Counter(name for _, name in ontology.nodes(data="name"))
    name_of = {
        term: term if name is None else name if uses[name] == 1 else f"{name} ({term})"
        for term, name in ontology.nodes(data="name")
    }
    graph = nx.DiGraph()
    graph.add_nodes_from(name_of.values())
    graph.add_edges_from((name_of[parent], name_of[child]) for child, parent, kind in ontology.edges if kind == "is_a")

    matches: dict[str, list[tuple[int, str]]] = {}
    for rank, spelling, term in _spellings(ontology):
        matches.setdefault(_plain(spelling), []).append((rank, name_of[term]))
    unknown = [wanted for wanted in term_of.values() if _plain(wanted) not in matches]
    if unknown:
        raise KeyError(
            f"The ontology has no current term for {examples(unknown, 20)}. Give each its term's name or ID with "
            f"`io.read_hierarchy(path, cell_types, mapping={{label: term}})`. {suggestion(unknown[0], graph)}"
        )
    node_of = {}
    for label, wanted in term_of.items():
        found = matches[_plain(wanted)]
        best = sorted({name for rank, name in found if rank == min(found)[0]})
        if len(best) > 1:
            raise ValueError(f"{wanted!r} names several terms: {examples(best)}. Choose one by its ID, in `mapping`.")
        node_of[label] = best[0]
    return place_labels(graph, node_of)


def _spellings(ontology: nx.MultiDiGraph) -> Iterator[tuple[int, str, str]]:
    """Rank, spelling and term. A term's own name beats another's synonym."""
    for term, tags in ontology.nodes(data=True):
        yield from ((0, spelling, term) for spelling in (term, tags.get("name", term), *tags.get("alt_id", ())))
        exact = (re.match(r'"(.*)" EXACT\b', synonym) for synonym in tags.get("synonym", ()))
        yield from ((1, match[1], term) for match in exact if match)


def _plain(name: str) -> str:
    return re.sub(r"[\s_:]+", " ", name.casefold()).strip().replace(" cells", " cell")
