"""From whatever a user passes as ``hierarchy`` to the prior over cell types."""

import numpy as np
import pandas as pd

from .._checks import Seed
from .._data.dataset import Dataset
from .._data.embedding import type_embedding
from .._data.metacells import metacell_setting
from .._links.hierarchy_sources import load_hierarchy
from .._links.metacells import Metacells
from .._links.transport import exponential_kernel, require_few_types, transport_distances
from .._links.type_prior import TypePrior, checked_covariance, is_covariance, prior_from_covariance, prior_from_graph

CELLS_PER_TYPE = 1_000
"""Types are compared on a sample of at most this many cells each."""


def resolve_prior(hierarchy: object, dataset: Dataset, metacells: Metacells, decay: float, rng: Seed) -> TypePrior:
    groups = metacells.groups
    cell_types = list(groups["cell_type"].unique())
    if hierarchy is None:
        distances = type_distances(dataset, cell_labels(metacells), "both", custom_rep(dataset), rng)
        return prior_from_covariance(exponential_kernel(distances), None, groups, decay)
    if is_covariance(hierarchy):
        return prior_from_covariance(checked_covariance(hierarchy, cell_types), None, groups, decay)
    source = hierarchy_source(hierarchy, dataset, metacell_setting(dataset.data, "groupby") or "")
    return prior_from_graph(load_hierarchy(source, cell_types), groups, decay)


def cell_labels(metacells: Metacells) -> pd.Categorical:
    """Each cell's type; missing if it is in no metacell."""
    return metacells.groups["cell_type"].array.take(metacells.cell_group, allow_fill=True)


def custom_rep(dataset: Dataset) -> str | None:
    """The metacells' ``use_rep``, such as a batch-corrected space. A plain PCA or LSI is in use anyway."""
    use_rep = metacell_setting(dataset.data, "use_rep")
    return None if use_rep is None or use_rep.split(":")[-1] in ("X_pca", "X_lsi") else use_rep


def type_distances(
    dataset: Dataset, labels: pd.Categorical, modality: str, use_rep: str | None, rng: Seed
) -> pd.DataFrame:
    """Optimal transport distances between the labelled cells of every two types."""
    require_few_types(len(labels.unique().dropna()))
    generator = np.random.default_rng(rng)
    shuffled = generator.permutation(dataset.cells_by_name(labels.codes >= 0))
    cells = pd.Series(shuffled).groupby(labels.codes[shuffled]).head(CELLS_PER_TYPE).to_numpy()
    points = type_embedding(dataset, cells, modality, use_rep, generator)
    return transport_distances(points, labels[cells], dataset.n_jobs)


def hierarchy_source(name: object, dataset: Dataset, groupby: str) -> object:
    """What ``scanpy.tl.dendrogram`` left in the object or a modality, if that is named; else the argument itself."""
    if not isinstance(name, str) or not (name == "dendrogram" or name.startswith("dendrogram_")):
        return name
    keys = [f"dendrogram_{groupby}", f"dendrogram_{groupby.split(':')[-1]}"] if name == "dendrogram" else [name]
    for holder in (dataset.data, dataset.rna, dataset.atac):
        for key in keys:
            if holder is not None and key in holder.uns:
                return holder.uns[key]
    if "." in name:
        return name  # a file
    raise KeyError(f"There is no `uns[{keys[-1]!r}]`. Run `scanpy.tl.dendrogram` first.")
