from collections.abc import Sequence
from copy import deepcopy
from time import perf_counter
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from .._checks import Seed, as_names, examples, require_range, suggestion
from .._counts import stack_rows
from .._data import slots
from .._data.assay import Assay, read_assay
from .._data.dataset import Dataset
from .._files.tables import FilePath
from .._genome.intervals import peaks_in_regions
from .._genome.windows import MAX_WINDOW
from .._links import pairing
from .._log import log_done
from ._gene_activity import annotated_features

_USUAL_LABELS = "cell_type"


def pair_cells(
    rna: AnnData,
    atac: AnnData,
    *,
    groupby: str | Sequence[str] | Literal[False] | None = None,
    genes: FilePath | pd.DataFrame | None = None,
    n_top_genes: int = 2_000,
    n_components: int = 30,
    upstream: int = 2_000,
    gene_body: bool = False,
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> MuData:
    """Give each ATAC cell the most similar cell of a separate RNA experiment.

    Gene activity and expression of the genes that vary in both are put through one PCA. Each ATAC cell takes the RNA
    cell whose components correlate best with its own, so an RNA cell may be used several times, or never.

    Parameters
    ----------
    rna, atac
        The two experiments, with raw counts. They are left alone.
    groupby
        One or more ``obs`` columns of both, such as cell type and condition, on which a pair must agree. By default
        ``"cell_type"``, if both have it; ``False`` for none. An ATAC cell without a label may take any RNA cell.
    genes
        Gene coordinates, as for ``pp.annotate``. Not needed if either object is annotated, or ``rna`` has Cell
        Ranger's ``interval``.
    n_top_genes, n_components
        The size of the joint PCA.
    upstream, gene_body
        What counts towards a gene's activity; see :func:`gene_activity`. Matching itself correlates these peaks
        with the gene's expression, so by default the body, where enhancers may lie, is left out.
    rna_layer, atac_layer, n_jobs, rng
        See :ref:`common-arguments`.

    Returns
    -------
    Annotated raw counts with a row per ATAC cell. ``obs`` has the ATAC cell's columns, those that only the RNA cell
    has, its name in ``rna_cell``, and ``pair_correlation``. ``uns["pairing"]`` tells ``tl.bayescnet`` that a row is
    not one cell.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> simulated = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> rna, atac = simulated["rna"][:200], simulated["atac"][200:]
    >>> mdata = bcn.pp.pair_cells(rna, atac)
    >>> mdata["rna"].shape, bool(mdata.obs["rna_cell"].isin(rna.obs_names).all())
    ((300, 20), True)
    """
    started = perf_counter()
    for name, adata in (("rna", rna), ("atac", atac)):
        if not isinstance(adata, AnnData):
            raise TypeError(f"`{name}` must be an AnnData, such as `mdata[{name!r}]`, not {type(adata).__name__}.")
    require_range("n_top_genes", n_top_genes, pairing.MIN_GENES, 20_000, whole=True)
    require_range("n_components", n_components, pairing.MIN_GENES, 200, whole=True)
    require_range("upstream", upstream, 1, MAX_WINDOW, whole=True)
    if rna.n_obs * atac.n_obs > pairing.MAX_COMPARISONS:
        raise ValueError(
            f"{atac.n_obs:,} ATAC by {rna.n_obs:,} RNA cells exceed the limit of {pairing.MAX_COMPARISONS:.0e} "
            "comparisons. Use a sample of the RNA cells."
        )
    keys = _label_columns(rna, atac, groupby)
    features = annotated_features(rna, atac, genes)
    rna_labels, atac_labels = (_labels(adata, keys) for adata in (rna, atac))

    # Cells go in order of name, so that their order in the objects does not matter.
    expression = read_assay(rna, rna.obs_names, rna_layer, "rna", n_jobs)
    accessibility = read_assay(atac, atac.obs_names, atac_layer, "atac", n_jobs)
    rna_rows, atac_rows = rna.obs_names.argsort(), atac.obs_names.argsort()
    rna_rows = rna_rows[expression.depth[rna_rows] > 0]
    if not len(rna_rows) or not accessibility.depth.any():
        raise ValueError("The RNA or the ATAC object has no cell with counts. Check the filtering of cells.")
    atac_group, rna_group = _shared_groups(atac_labels.iloc[atac_rows], rna_labels.iloc[rna_rows])

    to_genes = peaks_in_regions(features.peaks, pairing.activity_regions(features.genes, upstream, gene_body))
    identity = sparse.eye_array(rna.n_vars, dtype=np.float32, format="csr")
    rna_points, atac_points, used = pairing.joint_components(
        pairing.GeneProfiles(expression.counts, rna_rows, expression.depth[rna_rows], identity),
        pairing.GeneProfiles(accessibility.counts, atac_rows, accessibility.depth[atac_rows], to_genes),
        n_top_genes,
        n_components,
        np.random.default_rng(rng),
    )
    match, correlation = pairing.match_within(atac_points, rna_points, atac_group, rna_group, n_jobs)
    unsorted = np.argsort(atac_rows)
    partner = rna_rows[match[unsorted]]

    modalities = {
        "rna": _rows(rna, expression, partner, atac.obs_names, features.gene_table),
        "atac": _rows(atac, accessibility, np.arange(atac.n_obs), atac.obs_names, features.atac.var),
    }
    obs = pd.concat([modalities[name].obs for name in ("atac", "rna")], axis=1)
    obs = obs.loc[:, ~obs.columns.duplicated()].drop(columns=slots.DEPTH)
    obs = obs.assign(rna_cell=pd.Categorical(rna.obs_names[partner]), pair_correlation=correlation[unsorted])
    mdata = slots.new_mudata(modalities, obs)
    params = {
        "groupby": keys or None,
        "n_components": atac_points.shape[1],
        "upstream": upstream,
        "gene_body": gene_body,
    }
    n_used = len(np.unique(partner))
    counted = {"n_rna_cells": rna.n_obs, "n_rna_cells_used": n_used, "n_rna_cells_skipped": rna.n_obs - len(rna_rows)}
    slots.write_record(mdata, slots.PAIRING, slots.PAIRING, params, genes=list(rna.var_names[used]), **counted)
    log_done("pp.pair_cells", started, f"{atac.n_obs:,} ATAC cells took {n_used:,} RNA cells, on {len(used)} genes")
    return mdata


def _label_columns(rna: AnnData, atac: AnnData, groupby: object) -> list[str]:
    if groupby is None:
        return [_USUAL_LABELS] if _USUAL_LABELS in rna.obs and _USUAL_LABELS in atac.obs else []
    keys = [] if groupby is False else as_names(groupby)
    for kind, adata in (("RNA", rna), ("ATAC", atac)):
        for key in keys:
            if key not in adata.obs:
                raise KeyError(
                    f"The {kind} object has no `obs[{key!r}]`. Add it, or leave out `groupby`: the result then takes "
                    f"the labels from the side that has them. {suggestion(key, adata.obs)}"
                )
    return keys


def _labels(adata: AnnData, keys: list[str]) -> pd.Series:
    """Each cell's labels, joined; missing if any is."""
    dataset = Dataset(adata)
    columns = [pd.Series(dataset.labels(key)).astype("string") for key in keys]
    if not columns:
        return pd.Series(pd.NA, index=range(adata.n_obs), dtype="string")
    return columns[0].str.cat(columns[1:], sep=" | ") if len(columns) > 1 else columns[0]


def _shared_groups(atac_labels: pd.Series, rna_labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    known = pd.Index(rna_labels.dropna().unique())
    missing = pd.Index(atac_labels.dropna().unique()).difference(known)
    if len(missing):
        raise ValueError(
            f"No RNA cell has the ATAC labels {examples(missing, 20)}. Spell them alike on both sides, drop those ATAC "
            f"cells, or ignore the labels with `groupby=False`. {suggestion(missing[0], known)}"
        )
    return known.get_indexer(atac_labels), known.get_indexer(rna_labels)


def _rows(adata: AnnData, assay: Assay, rows: np.ndarray, names: pd.Index, var: pd.DataFrame) -> AnnData:
    """A copy of these cells' raw counts, columns, embeddings and colours, under new names."""
    matrix = assay.counts.matrix
    if not sparse.issparse(matrix):
        matrix = stack_rows(block for _, block in assay.counts.blocks())
    return AnnData(
        sparse.csr_matrix(matrix[rows]),
        obs=pd.DataFrame(adata.obs.iloc[rows]).set_axis(names).assign(**{slots.DEPTH: assay.depth[rows]}),
        var=var,
        obsm={key: np.asarray(points)[rows] for key, points in adata.obsm.items() if isinstance(points, np.ndarray)},
        uns={key: deepcopy(colours) for key, colours in adata.uns.items() if key.endswith("_colors")},
    )
