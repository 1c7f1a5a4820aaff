"""Link tables in and out of ``uns``, and as matrices in ``varp``."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks import examples
from .._genome.intervals import overlaps
from .._genome.windows import describe_pairs, promoters
from .._links.table import Links
from . import slots
from .dataset import Dataset

KIND = "links"
_RIVALS = ("archr", "cicero", "directnet", "scarlink", "snapatac", "signac", "distance")
_MADE_BY = {slots.SCPOEM: "tl.scpoem"} | dict.fromkeys(_RIVALS, "tl.link_peaks")


def write_links(data: slots.Data, key: str, links: Links, *, varp: bool = False) -> None:
    """Store ``links``, perhaps also in ``varp``, and drop any matrices of the result that it replaces."""
    matrices = _varp_matrices(key, links, Dataset.from_params(data, links.params)) if varp else {}
    outdated = list(data.uns.get(key, {}).get("varp_keys", []))
    slots.write_record(
        data,
        key,
        KIND,
        links.params,
        pairs=links.pairs,
        groups=links.groups,
        values=dict(links.values),
        gene_status=links.gene_status,
        details=dict(links.details),
    )
    for name in outdated:
        data.varp.pop(name, None)
    if varp:
        data.varp.update(matrices)
        data.uns[key]["varp_keys"] = list(matrices)


def read_links(data: slots.Data, key: str, n_jobs: int | None = None) -> tuple[Links, Dataset]:
    """The stored links whose gene and peak are still there, and the view of the data that they came from."""
    record = slots.read_record(data, key, KIND, _MADE_BY.get(key, "tl.bayescnet"))
    links = Links(*(record[name] for name in ("pairs", "groups", "values", "gene_status", "params", "details")))
    dataset = Dataset.from_params(data, links.params, n_jobs)
    gene, peak = pair_positions(links, dataset)
    present = (gene >= 0) & (peak >= 0)
    if len(present) and not present.any():
        raise ValueError(
            f"No gene-peak pair of `uns[{key!r}]` is left in the data: they were renamed or filtered out. "
            "Compute the links again."
        )
    return links.take_pairs(present), dataset


def pair_positions(links: Links, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's row in ``dataset.genes`` and in ``dataset.peaks``."""

    def positions(column: pd.Series, names: pd.Index) -> np.ndarray:
        return names.get_indexer(column.cat.categories)[column.cat.codes]

    return (
        positions(links.pairs["gene"], dataset.gene_table.index),
        positions(links.pairs["peak"], dataset.atac.var_names),
    )


def require_same_coordinates(links: Links, dataset: Dataset) -> None:
    """For calls that show the stored distances beside the object's coordinates."""
    now = describe_pairs(dataset.genes, dataset.peaks, *pair_positions(links, dataset))
    moved = links.pairs["gene"][now.distance != links.pairs["distance"].to_numpy()].unique()
    if len(moved):
        raise ValueError(
            f"The coordinates of {examples(moved)}, or of their peaks, have changed since the links were computed. "
            "Compute the links again, or run `pp.annotate` as before."
        )


def gene_by_peak(links: Links, dataset: Dataset, values: np.ndarray) -> sparse.csr_matrix:
    """One value per pair as a matrix over all genes and peaks. NaN and zero are left out."""
    gene, peak = pair_positions(links, dataset)
    kept = np.nan_to_num(values) != 0
    shape = (len(dataset.gene_table), dataset.atac.n_vars)
    return sparse.csr_matrix((values[kept], (gene[kept], peak[kept])), shape=shape)


def _varp_matrices(key: str, links: Links, dataset: Dataset) -> dict[str, sparse.csr_matrix]:
    """Each group's scores over the object's own features: gene by peak, or for ATAC alone promoter by peak."""
    features = dataset.data.var_names

    def placement(feature: np.ndarray, item: np.ndarray, n_items: int) -> sparse.csr_matrix:
        ones = np.ones(len(item), np.float32)
        return sparse.csr_matrix((ones, (feature, item)), shape=(len(features), n_items))

    def place_by_name(names: pd.Index) -> sparse.csr_matrix:
        if not features.is_unique or not names.isin(features).all():
            raise ValueError("`varp=True` needs the MuData to list every feature once. Run `data.update()` first.")
        return placement(features.get_indexer(names), np.arange(len(names)), len(names))

    if dataset.rna is None:
        gene, promoter_peak = overlaps(promoters(dataset.genes), dataset.peaks)
        rows = placement(promoter_peak, gene, len(dataset.genes))
    else:
        rows = place_by_name(dataset.rna.var_names)
    columns = place_by_name(dataset.atac.var_names).T
    return {
        f"{key}_{slug}": rows @ gene_by_peak(links, dataset, scores) @ columns
        for slug, scores in zip(slots.slugs(links.labels), links.values["score"].T, strict=True)
    }
