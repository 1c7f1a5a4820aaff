from collections.abc import Iterable, Mapping

import networkx as nx
import numpy as np
import pandas as pd

from .._checks import Seed, examples, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._files.evidence import CHICAGO_CUTOFF, crispr_table, loop_table, region_table
from .._files.regions import Source
from .._files.tables import FilePath
from .._genome.chromosomes import require_shared_chromosome
from .._genome.liftover import Chain
from .._genome.symbols import find_genes
from .._links.evaluation.cell_types import match_cell_types
from .._links.evaluation.comparison import Trial
from .._links.evaluation.support import find_support, interval_columns, lifted, warn_of_other_build
from .._links.hierarchy_sources import load_hierarchy
from .._links.table import ALL_CELLS
from .._log import logger
from ._shared_pairs import SharedPairs

MIN_SUPPORTED = 5
_MAX_SLOP = 100_000
_MAX_BOOTSTRAP = 10_000


def evaluate_links(
    data: slots.Data,
    key: str | Iterable[str] | None = None,
    *,
    loops: Source | None = None,
    super_enhancers: Source | None = None,
    crispr: Source | None = None,
    chain: FilePath | None = None,
    mapping: Mapping[object, object] | None = None,
    hierarchy: object = None,
    genes: str | Iterable[str] | None = None,
    slop: int | None = None,
    min_supported: int | None = None,
    per_gene: bool = False,
    top: float = 0.1,
    n_bootstrap: int = 200,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Judge methods' links against loops, super-enhancers or a CRISPR screen, all on the same pairs.

    The pairs are those that any method tested, among the genes that all were asked for and within the smallest
    window. Promoter peaks are left out. A pair that a method did not score ranks last for it.
    :doc:`/evaluation` has the details.

    Parameters
    ----------
    data
        An object with links.
    key
        The methods to compare. By default, all that the object holds. Distance to the TSS is always added.
    loops, super_enhancers, crispr
        One kind of evidence: a path or table for :func:`bayescnet.io.read_loops`,
        :func:`bayescnet.io.read_super_enhancers` or :func:`bayescnet.io.read_crispr`.
    chain
        A liftOver chain from the evidence's genome build to the data's, such as ``hg19ToHg38.over.chain.gz``.
    mapping
        For a cell type, or any node of the hierarchy, its name or names in the evidence. Equal names need none.
    hierarchy
        A type without evidence of its own takes that of its descendants, or else of its nearest ancestor. By
        default, the hierarchy that :func:`bayescnet.tl.bayescnet` used.
    genes
        Judge only these.
    slop
        How near a peak or promoter must be to the evidence, in bases: by default 1,000 for loops, else 0.
    min_supported
        Judge the genes with at least this many supported pairs: by default 5, or 0 for a screen.
    per_gene
        Return a row per gene, for :func:`compare_methods`, instead of the summary.
    top
        The share of pairs in which enrichment is measured.
    n_bootstrap, rng
        The number of resamplings of genes behind the intervals, and their seed.

    Returns
    -------
    A row per ``cell_type`` and ``method``: ``auprc`` and ``auroc`` of all pairs together, their medians over
    genes ``gene_auprc`` and ``gene_auroc``, and the distance-matched ``enrichment``, each with a 95% interval
    (``_low``, ``_high``); and the numbers of genes and pairs. With ``per_gene``, each ``gene``'s ``auprc`` and
    ``auroc``.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.tl.link_peaks(mdata, "snapatac", groupby="cell_type")
    >>> planted = mdata.uns["truth"]["links"].join(mdata["atac"].var, on="peak")
    >>> table = bcn.tl.evaluate_links(mdata, super_enhancers=planted, min_supported=1)
    >>> table.query("cell_type == 'B'")["method"].tolist()
    ['snapatac', 'distance']
    """
    slop = (1_000 if loops is not None else 0) if slop is None else slop
    min_supported = (MIN_SUPPORTED if crispr is None else 0) if min_supported is None else min_supported
    require_range("slop", slop, 0, _MAX_SLOP, whole=True)
    require_range("min_supported", min_supported, 0, whole=True)
    require_range("top", top, 1e-6, 1)
    require_range("n_bootstrap", n_bootstrap, 0, _MAX_BOOTSTRAP, whole=True)
    if mapping is not None and not isinstance(mapping, Mapping):
        raise TypeError("`mapping` must be a dict from your cell types to their names in the evidence.")
    shared = SharedPairs.read(data, key, genes)
    dataset, pairs = shared.dataset, shared.pairs
    evidence = _read_evidence(loops, super_enhancers, crispr, chain, dataset)
    support = find_support(evidence, _targets(evidence, dataset), pairs, dataset.genes, dataset.peaks, slop)
    cell_types = list(shared.groups["cell_type"].unique())
    graph = shared.hierarchy() if hierarchy is None else load_hierarchy(hierarchy, cell_types)
    rows_of = _evidence_rows(evidence, cell_types, graph, mapping or {})

    generator, tables, most = np.random.default_rng(rng), {}, 0
    for group, cell_type in enumerate(shared.groups["cell_type"]):
        if cell_type not in rows_of:
            continue
        judged, supported = support.labels(rows_of[cell_type])
        n_supported = np.bincount(pairs.gene, supported)[pairs.gene]
        most = max(most, int(n_supported.max()))
        kept = judged & (n_supported >= min_supported)
        if 0 < supported[kept].sum() < kept.sum():
            scores = {method: score[kept] for method, score in shared.scores(group).items()}
            trial = Trial(pairs.gene[kept], pairs.distance[kept], supported[kept], scores)
            tables[group] = (
                trial.per_gene(dataset.genes.index) if per_gene else trial.summary(top, n_bootstrap, generator)
            )
    if not tables:
        raise ValueError(
            f"No gene has both unsupported pairs and at least {max(min_supported, 1)} supported ones; the most "
            f"supported pairs of any gene is {most}. If the evidence is of another genome build, pass `chain=`. "
            "Otherwise lower `min_supported`."
        )
    lacking = [name for group, name in enumerate(shared.groups["cell_type"]) if name in rows_of and group not in tables]
    if lacking:
        logger.warning("No gene has enough supported pairs in %s.", examples(lacking, 20))
    labels = shared.groups.iloc[np.repeat(list(tables), [len(table) for table in tables.values()])]
    table = pd.concat([labels.reset_index(drop=True), pd.concat(tables.values(), ignore_index=True)], axis=1)
    return table.astype({name: pd.CategoricalDtype(table[name].unique()) for name in [*labels, "method"]})


def _read_evidence(
    loops: Source | None,
    super_enhancers: Source | None,
    crispr: Source | None,
    chain: FilePath | None,
    dataset: Dataset,
) -> pd.DataFrame:
    if sum(source is not None for source in (loops, super_enhancers, crispr)) != 1:
        raise ValueError("Pass exactly one of `loops=`, `super_enhancers=` and `crispr=`.")
    if loops is not None:
        evidence = loop_table(loops, CHICAGO_CUTOFF)
    else:
        evidence = region_table(super_enhancers) if crispr is None else crispr_table(crispr)
    if chain is not None:
        evidence = lifted(evidence, Chain.read(chain))
    chromosomes = evidence[interval_columns(evidence)[0][0]]
    require_shared_chromosome(chromosomes, dataset.peaks["chrom"], "the evidence", "the peaks")
    warn_of_other_build(evidence, dataset.peaks)
    return evidence


def _targets(evidence: pd.DataFrame, dataset: Dataset) -> np.ndarray | None:
    """The gene that each row of evidence names, as a position among the data's, or -1."""
    if "gene" not in evidence:
        return None
    target = find_genes(evidence["gene"].tolist(), dataset.gene_table)
    if (target < 0).all():
        raise ValueError(
            f"None of the evidence's genes ({examples(evidence['gene'].unique(), 3)}) is among the data's "
            f"({examples(dataset.genes.index, 3)}). Give both the same kind of name."
        )
    logger.info("%d of %d rows of evidence name a gene of the data.", np.sum(target >= 0), len(target))
    return target


def _evidence_rows(
    evidence: pd.DataFrame, cell_types: list[str], graph: nx.DiGraph, mapping: Mapping[object, object]
) -> dict[str, np.ndarray]:
    """For each cell type that has evidence, which rows they are."""
    if "cell_type" not in evidence and mapping:
        raise ValueError("The evidence names no cell types, so it applies to all. Leave out `mapping`.")
    offered = list(evidence["cell_type"].cat.categories) if "cell_type" in evidence else []
    if not offered or (cell_types == [ALL_CELLS] and not mapping):
        if len(offered) > 1:
            logger.warning(
                "The links are of all cells pooled, so the evidence of every type counts (%s). "
                "To choose some, pass `mapping={%r: [...]}`.",
                *(examples(offered, 20), ALL_CELLS),
            )
        return {cell_type: np.ones(len(evidence), bool) for cell_type in cell_types}
    matched = {ours: theirs for ours, theirs in match_cell_types(cell_types, offered, graph, mapping).items() if theirs}
    if not matched:
        raise ValueError(
            f"None of the cell types ({examples(cell_types, 20)}) is in the evidence ({examples(offered, 20)}). "
            "Say which correspond, as in `mapping={'your type': 'their type'}`."
        )
    logger.info("Cell types and their evidence: %s", matched)
    if len(matched) < len(cell_types):
        left = [name for name in cell_types if name not in matched]
        logger.warning("Left out %s, which have no evidence. `mapping=` can assign some.", examples(left, 20))
    return {ours: evidence["cell_type"].isin(theirs).to_numpy() for ours, theirs in matched.items()}
