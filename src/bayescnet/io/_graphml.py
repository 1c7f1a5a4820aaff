from collections.abc import Iterable

from .._data import slots
from .._data.networks import read_networks
from .._files.atomic import atomic_path
from .._files.graphml import graphml
from .._files.tables import FilePath


def write_graphml(
    data: slots.Data,
    path: FilePath,
    *,
    cell_type: str | None = None,
    key: str = slots.TF_GRN,
    tf: str | Iterable[str] | None = None,
) -> None:
    """Write one cell type's TF network as GraphML, the format that Cytoscape and Gephi import.

    Parameters
    ----------
    data
        An object with TF networks.
    path
        The file to write.
    cell_type, key, tf
        As in :func:`~bayescnet.get.tf_graph`, whose graph is written.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> bcn.io.write_graphml(mdata, genome.with_name("B.graphml"), cell_type="B")
    """
    networks, _ = read_networks(data, key)
    text = graphml(*networks.graph(cell_type, tf))
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(text)
