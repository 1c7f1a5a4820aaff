"""The embeddings in which cells are compared: the user's own, or computed."""

import numpy as np

from .._checks import Seed, require_choice
from .._links.cell_embedding import atac_lsi, join, rna_pca, without_depth
from .._log import logger
from .dataset import Dataset

TYPE_COMPONENTS = 10
"""Cell types are compared on this many leading components of each modality, as in the BayesCNet paper."""
_FEATURES_PER_COMPONENT = 20
"""More components would hold single features, and cells grouped by a gene's own count show none of its links."""
_WNN_WEIGHT = "mod_weight"


def stored_embeddings(dataset: Dataset) -> dict[str, np.ndarray]:
    """The object's PCA (as "rna") and LSI (as "atac"), where it has them."""
    found = {}
    if dataset.has_embedding("X_pca"):
        found["rna"] = dataset.embedding("X_pca")
    if dataset.has_embedding("X_lsi"):
        found["atac"] = without_depth(dataset.embedding("X_lsi"), dataset.accessibility.depth)
    return found


def computed_embedding(dataset: Dataset, modality: str, rng: Seed, cells: np.ndarray | None = None) -> np.ndarray:
    """PCA of "rna" or LSI of "atac", from raw counts, for all cells or these. The object is left alone."""
    generator = np.random.default_rng(rng)
    chosen = np.arange(len(dataset.cells)) if cells is None else cells
    # Sampling cells by name makes the result independent of their order.
    order = dataset.cells[chosen].argsort()
    assay = dataset.expression if modality == "rna" else dataset.accessibility
    rows, depth = assay.rows[chosen[order]], assay.depth[chosen[order]]
    if modality == "rna":
        points = rna_pca(assay.counts, rows, depth, generator)
    else:
        open_share = assay.feature_cells / len(assay.rows)
        points = without_depth(atac_lsi(assay.counts, rows, depth, open_share, dataset.peak_order, generator), depth)
    return points[np.argsort(order)]


def cell_embedding(dataset: Dataset, use_rep: str | None, rng: Seed) -> np.ndarray:
    """``obsm[use_rep]``; else the PCA and LSI that the object has, joined; else both computed."""
    if use_rep is not None:
        return dataset.embedding(use_rep)
    if stored := stored_embeddings(dataset):
        return join(list(stored.values()))
    n_genes = 0 if dataset.rna is None else dataset.rna.n_vars
    widths = {"rna": n_genes // _FEATURES_PER_COMPONENT, "atac": max(dataset.atac.n_vars // _FEATURES_PER_COMPONENT, 1)}
    if n_genes and not widths["rna"]:
        logger.warning(
            "With only %d genes, cell state is estimated from their own peaks, which hides many of their links. "
            "Put a PCA or LSI of the whole experiment in `obsm`, and name it with `use_rep`.",
            n_genes,
        )
    return join([computed_embedding(dataset, modality, rng)[:, :width] for modality, width in widths.items() if width])


def type_embedding(dataset: Dataset, cells: np.ndarray, modality: str, use_rep: str | None, rng: Seed) -> np.ndarray:
    """The space in which cell types are compared, for these cells: stored embeddings, or else computed ones."""
    if use_rep is not None:
        if modality != "both":
            raise ValueError("`use_rep` already says where to compare cells. Pass it or `modality`, not both.")
        points = dataset.embedding(use_rep)[cells]
        points -= points.mean(axis=0)
        # Latent dimensions, unlike PCs, come in no order.
        return points @ np.linalg.eigh(points.T @ points)[1][:, -TYPE_COMPONENTS:]

    stored = stored_embeddings(dataset)
    if dataset.rna is not None and "X_pca" not in dataset.rna.obsm and "X_pca" not in dataset.data.obsm:
        stored.pop("rna", None)  # it is the ATAC modality's PCA
    available = ["rna", "atac"] if dataset.rna is not None or "rna" in stored else ["atac"]
    require_choice("modality", modality, [*available, "both"])
    wanted = available if modality == "both" else [modality]
    parts = [
        stored[name][cells] if name in stored else computed_embedding(dataset, name, rng, cells) for name in wanted
    ]
    weights = _wnn_weights(dataset, cells) if len(parts) == 2 else None
    return join([points[:, :TYPE_COMPONENTS] for points in parts], weights)


def _wnn_weights(dataset: Dataset, cells: np.ndarray) -> list[float] | None:
    """The mean weights that ``muon.pp.neighbors`` gave to RNA and to ATAC, if it ran."""
    try:
        columns = [dataset.column(f"{name}:{_WNN_WEIGHT}") for name in (dataset.rna_mod, dataset.atac_mod)]
    except KeyError:
        return None
    weights = [float(column.iloc[cells].mean()) for column in columns]
    return weights if sum(weights) > 0 else None
