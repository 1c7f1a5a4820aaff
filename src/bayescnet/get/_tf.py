from collections.abc import Iterable
from typing import Literal

import networkx as nx
import pandas as pd

from .._checks import require_choice, require_range
from .._data import slots
from .._data.networks import read_networks

Names = str | Iterable[str] | None


def tf_hubs(
    data: slots.Data,
    key: str = slots.TF_GRN,
    *,
    cell_type: Names = None,
    by: Literal["degree", "enrichment"] = "degree",
    n_top: int | None = None,
) -> pd.DataFrame:
    """The TFs of each cell type's network, best first.

    Parameters
    ----------
    data
        An object with TF networks.
    key
        Where they are stored.
    cell_type
        Keep only these.
    by
        Rank by the number of targets, as the BayesCNet paper does, or by the significance of the motif's enrichment.
    n_top
        Keep this many TFs of each cell type.

    Returns
    -------
    A row per ``cell_type`` and ``tf`` that has targets. ``degree`` is their number, ``centrality`` their share of
    the network's other nodes and ``weight`` the sum of their edges. ``expression`` is the TF's mean. ``n_peaks``
    linked peaks have a hit of its motif, ``enrichment`` times as many as matched peaks; ``p_value`` and ``fdr``
    test that.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> bcn.get.tf_hubs(mdata, n_top=3).columns[:3].tolist()
    ['cell_type', 'tf', 'degree']
    """
    require_choice("by", by, ["degree", "enrichment"])
    if n_top is not None:
        require_range("n_top", n_top, 1, whole=True)
    networks, _ = read_networks(data, key)
    return networks.hubs(networks.find_groups(cell_type), by, n_top)


def tf_edges(
    data: slots.Data, key: str = slots.TF_GRN, *, cell_type: Names = None, tf: Names = None, gene: Names = None
) -> pd.DataFrame:
    """The edges from TFs to their target genes. One cell type's table is a network for decoupler.

    Parameters
    ----------
    data
        An object with TF networks.
    key
        Where they are stored.
    cell_type, tf, gene
        Keep only these cell types, TFs and targets.

    Returns
    -------
    ``cell_type``, the TF as ``source``, the gene as ``target``, and ``weight``, the sum of their triplets' scores.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> bcn.get.tf_edges(mdata, cell_type="B").columns.tolist()
    ['cell_type', 'source', 'target', 'weight']
    """
    networks, _ = read_networks(data, key)
    return networks.select(tf, gene).edges(networks.find_groups(cell_type))


def tf_triplets(
    data: slots.Data, key: str = slots.TF_GRN, *, cell_type: Names = None, tf: Names = None, gene: Names = None
) -> pd.DataFrame:
    """The TF-enhancer-gene triplets behind the edges.

    Parameters
    ----------
    data
        An object with TF networks.
    key
        Where they are stored.
    cell_type, tf, gene
        Keep only these cell types, TFs and targets.

    Returns
    -------
    A row per ``cell_type``, ``tf``, ``peak`` and ``gene``. ``score`` is the geometric mean of ``-log10(motif_p)``,
    ``link_score`` and the TF's ``expression``. ``motif_score`` is the log2 odds of the peak's best site.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> bcn.get.tf_triplets(mdata, cell_type="B", tf="EBF1").columns[:5].tolist()
    ['cell_type', 'tf', 'peak', 'gene', 'score']
    """
    networks, _ = read_networks(data, key)
    return networks.select(tf, gene).triplets(networks.find_groups(cell_type))


def tf_graph(
    data: slots.Data, cell_type: str | None = None, *, key: str = slots.TF_GRN, tf: Names = None
) -> nx.DiGraph:
    """One cell type's TF network as a networkx graph.

    Parameters
    ----------
    data
        An object with TF networks.
    cell_type
        Needed if there are several; with conditions, a label such as ``"B (treated)"``.
    key
        Where the networks are stored.
    tf
        Keep only the edges from these TFs.

    Returns
    -------
    Edges run from TFs to targets and have a ``weight``. Nodes have ``is_tf``, true for every TF that the cell type
    expresses; those also have their ``expression``.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> bcn.get.tf_graph(mdata, "B").number_of_edges() == len(bcn.get.tf_edges(mdata, cell_type="B"))
    True
    """
    networks, _ = read_networks(data, key)
    name, nodes, edges = networks.graph(cell_type, tf)
    graph = nx.DiGraph(name=name)
    graph.add_nodes_from(nodes.items())
    graph.add_weighted_edges_from(zip(*(edges[end].tolist() for end in ("source", "target", "weight")), strict=True))
    return graph
