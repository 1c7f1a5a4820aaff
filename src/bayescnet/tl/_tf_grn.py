from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

from .._checks import Seed, examples, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._data.features import genome_builds
from .._data.groups import group_cells, groups_of
from .._data.links import pair_positions, read_links
from .._data.networks import KIND, write_networks
from .._embedding.preprocess import normalised
from .._files.tables import FilePath
from .._genome.intervals import genomic_order
from .._genome.sequence import genome_path, read_sequences
from .._genome.symbols import find_genes
from .._links.metacells import indicator
from .._links.table import Links
from .._log import log_done, logger
from .._motifs import factors, library, scan, sites
from .._motifs.networks import MAX_ROWS, Networks

_GENES_PER_BLOCK = 32


def tf_grn(
    data: slots.Data,
    genome: FilePath,
    *,
    key: str = slots.LINKS,
    motifs: FilePath | pd.DataFrame = library.DEFAULT_RELEASE,
    max_fdr: float | None = None,
    top: float | None = None,
    max_p: float = 0.05,
    n_backgrounds: int = 1_000,
    min_expressed: float = 0.05,
    varp: bool = True,
    key_added: str = slots.TF_GRN,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> slots.Data | None:
    """Build each cell type's network of transcription factors (TFs) and their target genes.

    A TF targets a gene if the cell type expresses the TF, and a peak linked to the gene holds a better site for it
    than peaks of like GC content and length do. See :doc:`/tf-networks`.

    Parameters
    ----------
    data
        An object with links. Its modalities, layers and cell types are those that the links came from.
    genome
        A FASTA file (plain, gzip or bgzip) or a 2bit file, of the assembly that the reads were aligned to.
    key
        Which method's links.
    motifs
        A JASPAR release, whose core vertebrate motifs are used (the BayesCNet paper's is ``"JASPAR2020"``); a JASPAR
        or MEME file; or a table from :func:`~bayescnet.io.read_motifs`.
    max_fdr, top
        Use the links within this FDR, and in this top fraction of each cell type's positive scores. With neither,
        an FDR of 0.1 if the method gives one, and otherwise the top 0.1.
    max_p
        A site's empirical p-value must be below this.
    n_backgrounds
        The background peaks for each peak. Data with under ten times as many peaks get fewer.
    min_expressed
        A cell type expresses a TF if at least this share of its cells has a count of each subunit.
    varp
        Whether to also store each cell type's TF-by-target matrix in the RNA modality's ``varp``.
    key_added
        The key in ``uns``, and the prefix in ``varp``.
    n_jobs
        The number of threads; all cores by default.
    rng
        The seed that breaks ties among equally well matched backgrounds.
    copy
        Whether to return a changed copy instead.

    Returns
    -------
    The copy if ``copy``. Read the result with :func:`~bayescnet.get.tf_hubs`, :func:`~bayescnet.get.tf_edges`,
    :func:`~bayescnet.get.tf_triplets` and :func:`~bayescnet.get.tf_graph`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata)
    >>> bcn.tl.link_peaks(mdata, "distance", groupby="cell_type")
    >>> bcn.tl.tf_grn(mdata, genome, key="distance")
    >>> mdata["rna"].varp["tf_grn_NK"].shape
    (20, 20)
    """
    started = perf_counter()
    require_range("max_p", max_p, 0.001, 1)
    require_range("n_backgrounds", n_backgrounds, 1, whole=True)
    require_range("min_expressed", min_expressed, 0, 1)
    genome = genome_path(genome)
    data = data.copy() if copy else data
    links, dataset = read_links(data, key, n_jobs)
    slots.require_free_key(data, key_added, KIND)
    thresholds = links.thresholds(max_fdr, top)
    group, pair = _choose_links(links, **thresholds)

    table = library.load_motifs(motifs)
    motifs_of = factors.match_factors(table["tf"], partial(find_genes, genes=dataset.gene_table))
    tfs, expression = _expressed(list(motifs_of), links, dataset, min_expressed)
    gene, peak = pair_positions(links, dataset)
    tested = np.unique(gene[links.called().any(axis=1)])
    if len(tfs) * min(len(pair) * max_p, len(tested) * len(links.groups)) > MAX_ROWS:
        raise ValueError(f"The networks would exceed {MAX_ROWS:,} edges. Use a smaller `top`, `max_fdr` or `max_p`.")

    # Peaks are numbered along the genome, so that their order in the data does not matter.
    order = genomic_order(dataset.peaks)
    linked_peak = pd.Index(order).get_indexer(peak[pair])
    is_linked = np.zeros((len(order), len(links.groups)), bool)
    is_linked[linked_peak, group] = True
    sequences = read_sequences(genome, dataset.peaks.iloc[order], genome_builds(dataset.atac))
    strata = sites.matched_strata(sequences, n_backgrounds, rng)
    n_backgrounds = min(map(len, strata)) - 1
    if max_p <= 1 / (1 + n_backgrounds):
        raise ValueError(f"With {n_backgrounds} backgrounds, no p-value can be below {max_p}. Raise `max_p`.")
    owners, rows = zip(*((tf, row) for tf, genes in enumerate(tfs) for row in motifs_of[genes]), strict=True)
    weights = [scan.log_odds(counts) for counts in table["counts"].iloc[list(rows)]]
    scanner = scan.Scanner(weights, [scan.hit_threshold(matrix) for matrix in weights], owners)
    survey = sites.survey(scanner, sequences, strata, is_linked, max_p=max_p, n_jobs=n_jobs)

    gene_names, used = dataset.gene_table.index.rename(None), np.unique(linked_peak)
    as_tf = partial(pd.Categorical.from_codes, categories=[factors.DIMER.join(gene_names[list(tf)]) for tf in tfs])

    def as_peak(numbers: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(np.searchsorted(used, numbers), dataset.peaks.index[order[used]].rename(None))

    found = survey.sites.sort_values("peak", kind="stable", ignore_index=True)
    host, tf = np.nonzero(expression)
    regulators = pd.DataFrame({"group": host, "tf": as_tf(tf), "expression": expression[host, tf]})
    chosen = {
        "group": group.astype(np.int32),
        "peak": as_peak(linked_peak),
        "gene": pd.Categorical.from_codes(np.searchsorted(tested, gene[pair]), gene_names[tested]),
        "score": np.nan_to_num(links.values["score"][pair, group]),
    }
    subunits = {
        "tf": as_tf(np.repeat(np.arange(len(tfs)), [len(genes) for genes in tfs])),
        "gene": pd.Categorical(gene_names[np.concatenate(tfs)]),
    }
    networks = Networks(
        links.groups.copy(),
        regulators.join(survey.enrichment(host, tf)),
        found.assign(tf=as_tf(found["tf"]), peak=as_peak(found["peak"].to_numpy())),
        pd.DataFrame(chosen),
        pd.DataFrame(subunits),
    )
    params = {"key": key, "genome": genome, "motifs": "table" if isinstance(motifs, pd.DataFrame) else motifs}
    params |= thresholds | {"max_p": max_p, "min_expressed": min_expressed, "rng": rng}
    params |= {"n_backgrounds": n_backgrounds, "n_skipped_peaks": int((sequences.n_known == 0).sum())}
    write_networks(dataset, key_added, networks, params | dataset.source, varp=varp)
    outcome = f"{len(tfs)} expressed TFs ({len(rows)} of {len(table)} motifs) and {len(used):,} linked peaks"
    log_done("tl.tf_grn", started, f"{outcome} in uns[{key_added!r}]")
    return data if copy else None


def _choose_links(links: Links, max_fdr: float | None, top: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The group and the pair of each positive link that passes."""
    chosen = links.called(max_fdr=max_fdr, top=top) & (links.values["score"] > 0)
    if not chosen.any():
        raise ValueError(f"No link passes max_fdr={max_fdr}, top={top}. Raise them, or give only `top`, such as 0.1.")
    empty = np.array(links.labels)[~chosen.any(axis=0)]
    if len(empty):
        logger.warning("No link passes in %s, which get empty networks.", examples(empty))
    group, pair = np.nonzero(chosen.T)
    return group, pair


def _expressed(
    tfs: list[tuple[int, ...]], links: Links, dataset: Dataset, min_expressed: float
) -> tuple[list[tuple[int, ...]], np.ndarray]:
    """The TFs that some group expresses, and groups by those TFs: the scarcest subunit's mean, 0 where it is off."""
    members = group_cells(dataset, groups_of(links.groups, links.params))
    n_cells = np.array([len(own) for own in members])
    if not n_cells.all():
        gone = np.array(links.labels)[n_cells == 0]
        raise ValueError(f"No cell is labelled {examples(gone)} any more. Compute the links again.")
    cells, genes = np.concatenate(members), np.unique(np.concatenate(tfs))
    membership = indicator(np.repeat(np.arange(len(members)), n_cells), len(members)).astype(float)
    counts, depth = dataset.expression.feature_rows(genes, cells), dataset.expression.depth[cells]
    means = np.empty((len(genes), len(members)))
    for rows in np.array_split(np.arange(len(genes)), 1 + len(genes) // _GENES_PER_BLOCK):
        values = normalised(counts[rows].astype(float), depth)
        is_on = ((values > 0) @ membership).toarray() / n_cells >= min_expressed
        means[rows] = (values @ membership).toarray() / n_cells * is_on
    levels = np.array([means[np.searchsorted(genes, subunits)].min(axis=0) for subunits in tfs], np.float32)
    kept = np.flatnonzero(levels.any(axis=1))
    if not len(kept):
        raise ValueError(
            f"None of the {len(tfs)} TFs among the genes has counts in {min_expressed:.0%} of any cell type's cells. "
            "Lower `min_expressed`, or keep more genes in the data."
        )
    return [tfs[tf] for tf in kept], levels[kept].T
