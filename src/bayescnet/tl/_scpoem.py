from collections.abc import Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from .._checks import Seed, as_names, require_choice, require_range
from .._data import slots
from .._data.coembedding import Coembedding, write_coembedding
from .._data.dataset import Dataset
from .._data.links import KIND, write_links
from .._embedding.gene_network import regression_slopes, spectrum, strongest_edges
from .._embedding.model import MODELS, embed
from .._embedding.neighbours import pair_distances
from .._embedding.peak_gene import NETWORKS
from .._embedding.random_bits import draw_seed
from .._embedding.transitions import JointNetwork
from .._files.tables import FilePath
from .._genome.chromosomes import is_on, is_scaffold
from .._genome.intervals import genomic_order, overlaps
from .._genome.windows import MAX_WINDOW
from .._links.runner import Runner
from .._links.table import Links, pair_table
from .._log import log_done
from ._candidates import NO_PEAKS, TESTED, status_table
from ._coaccessibility import peak_network
from ._peak_gene_networks import check_networks, gene_spans, peak_gene_networks
from ._population import CellTypes, Population, no_genes_error

if TYPE_CHECKING:
    from distributed import Client

MIN_OPEN_CELLS = 5
MAX_DIMS = 1_000


def scpoem(
    data: slots.Data,
    *,
    cell_type: CellTypes = None,
    groupby: str | None = None,
    networks: str | Iterable[str] = NETWORKS,
    model: Literal["adaptive", "published"] = "adaptive",
    genes: str | Iterable[str] | None = None,
    n_top_genes: int = 3_000,
    window: int = 100_000,
    drop_chromosomes: str | Iterable[str] = ("X", "Y", "M"),
    n_dims: int = 100,
    n_epochs: int = 100,
    use_rep: str | None = None,
    client: "Client | None" = None,
    checkpoint: FilePath | None = None,
    key_added: str = slots.SCPOEM,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> slots.Data | None:
    """Embed peaks and genes in one space, in which a gene lies near the peaks that regulate it.

    Writes each modality's ``varm[f"X_{key_added}"]``, with NaN for unused features, and a link table whose
    ``score`` is ``exp(-distance)`` in the embedding. Each network's weights are further columns of that table.

    Parameters
    ----------
    data
        A MuData with RNA and ATAC, or an ATAC AnnData, after ``pp.annotate``.
    cell_type, groupby
        The cells to use, as in :func:`~bayescnet.tl.coaccessibility`. The method is meant for one type at a time.
    networks
        The peak-gene networks: any of "lasso", "forest" and "xgboost", and the keys of stored links, such as
        "bayescnet". XGBoost is an optional dependency, and takes most of the time.
    model
        "published" has the paper's transitions and loss. "adaptive" weighs each edge by its evidence and trains
        the distances themselves, which ranks links better and is more stable.
    genes, n_top_genes
        The genes to use: those named, or else this many of the most variable. At most 10,000.
    window
        A gene's candidate peaks lie within this many bases of its body.
    drop_chromosomes
        Chromosomes to leave out, besides unplaced scaffolds. Pass ``[]`` to keep the sex chromosomes.
    n_dims, n_epochs
        The size of a vector, and the number of rounds of five walks from every peak and gene.
    use_rep
        The ``obsm`` entry in which to find similar cells, for co-accessibility.
    client, checkpoint
        A Dask client whose workers fit the peak-gene networks, and a folder that keeps those that are finished.
        See :doc:`/large-data`.
    key_added, rna_mod, atac_mod, rna_layer, atac_layer, n_jobs, rng, copy
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.tl.scpoem(mdata, cell_type="CD4 T", networks=["lasso", "forest"])
    >>> mdata["rna"].varm["X_scpoem"].shape
    (20, 100)
    >>> bcn.get.links(mdata, "scpoem").columns[-3:].tolist()
    ['forest_weight', 'lasso_weight', 'strength']
    """
    started = perf_counter()
    require_choice("model", model, MODELS)
    require_range("window", window, 1, MAX_WINDOW, whole=True)
    require_range("n_dims", n_dims, 2, MAX_DIMS, whole=True)
    require_range("n_epochs", n_epochs, 1, whole=True)
    data = data.copy() if copy else data
    dataset = Dataset(
        data, rna_mod=rna_mod, atac_mod=atac_mod, rna_layer=rna_layer, atac_layer=atac_layer, n_jobs=n_jobs
    )
    slots.require_free_key(data, key_added, KIND)
    runner = Runner(n_jobs, client, checkpoint)
    names, excluded = check_networks(data, networks, key_added), as_names(drop_chromosomes)
    population = Population.choose(dataset, cell_type, groupby)
    generator = np.random.default_rng(rng)

    peaks = genomic_order(dataset.peaks)
    peaks = peaks[
        (_on_chromosomes(dataset.peaks["chrom"], excluded) & (population.open_cells >= MIN_OPEN_CELLS))[peaks]
    ]
    obstacles = {
        "not annotated": dataset.genes["tss"].isna().to_numpy(),
        "on an excluded chromosome": ~_on_chromosomes(dataset.genes["chrom"], excluded),
    }
    chosen, status = population.choose_genes(genes, n_top_genes, obstacles)
    expression = population.expression(chosen)
    pairs, weights = peak_gene_networks(
        population, chosen, peaks, expression, names, window=window, seed=draw_seed(generator), runner=runner
    )
    gene_status = _gene_status(population, status, chosen, chosen[pairs.gene], window)
    decomposition = spectrum(expression)
    network = JointNetwork(
        peak_network(population, peaks, use_rep=use_rep, rng=generator).matrix(),
        strongest_edges(regression_slopes(*decomposition)),
        pairs,
        {name: weights[name].to_numpy() for name in names},
    )
    strength = network.strength(weights["t"].to_numpy()) if model == "adaptive" else None
    peak_vectors, gene_vectors, losses = embed(
        network, strength, decomposition, n_dims=n_dims, n_epochs=n_epochs, n_jobs=n_jobs, rng=generator
    )

    gene_names, peak_names = dataset.genes.index[chosen], dataset.peaks.index[peaks]
    table = pair_table(pairs, gene_names, peak_names)
    table = table.assign(**{f"{name}_weight": values for name, values in network.weights.items()})
    if strength is not None:
        table["strength"] = strength.astype(np.float32)
    score = np.exp(-pair_distances(gene_vectors, peak_vectors, pairs.gene, pairs.peak))
    groups = pd.DataFrame({"cell_type": pd.Categorical([population.label]), "n_cells": len(population.cells)})
    params = {"method": slots.SCPOEM, "model": model, "networks": names, "window": window, "n_epochs": n_epochs}
    links = Links(table, groups, {"score": score[:, None]}, gene_status, params | population.params, {"loss": losses})
    write_links(data, key_added, links)
    vectors = Coembedding(pd.DataFrame(gene_vectors, gene_names), pd.DataFrame(peak_vectors, peak_names))
    write_coembedding(dataset, key_added, vectors)
    log_done("tl.scpoem", started, f"{len(chosen):,} genes and {len(peaks):,} peaks; links in uns[{key_added!r}]")
    return data if copy else None


def _gene_status(
    population: Population, status: np.ndarray, chosen: np.ndarray, pair_genes: np.ndarray, window: int
) -> pd.DataFrame:
    genes, peaks = population.dataset.genes, population.dataset.peaks
    n_peaks = np.bincount(pair_genes, minlength=len(genes))
    status[chosen[n_peaks[chosen] == 0]] = NO_PEAKS
    if not (status == TESTED).any():
        raise no_genes_error(status)
    near_closed, _ = overlaps(gene_spans(genes, window), peaks[population.open_cells == 0])
    return status_table(genes.index, status, n_peaks, np.bincount(near_closed, minlength=len(genes)))


def _on_chromosomes(chrom: pd.Series, excluded: list[str]) -> np.ndarray:
    return chrom.notna().to_numpy() & ~is_scaffold(chrom) & ~is_on(chrom, excluded)
