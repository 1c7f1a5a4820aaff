from time import perf_counter

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from .._checks import examples
from .._data import slots
from .._data.dataset import GENE_COLUMNS, Dataset
from .._data.features import genome_builds, other_gene_names, peak_coordinates
from .._data.reshaping import distinct_symbols
from .._files.genes import read_annotation
from .._files.regions import COORDINATE_ALIASES
from .._files.tables import FilePath, find_columns
from .._genome.builds import check_builds, recorded_builds
from .._genome.chromosomes import require_shared_chromosome, shared_codes
from .._genome.genes import choose_open_ends, count_matches_ignoring_case, distinct_loci, match_genes
from .._genome.intervals import COORDINATES
from .._log import log_done, logger


def annotate(
    data: slots.Data,
    genes: FilePath | pd.DataFrame | None = None,
    *,
    one_based: bool | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    copy: bool = False,
) -> slots.Data | None:
    """Give peaks and genes their coordinates, 0-based and half-open.

    Writes ``chrom``, ``start`` and ``end`` to each ``var``, and for genes also ``strand``, ``tss`` and, where it
    is known, ``biotype``. Genes that the annotation lacks get missing values. For an ATAC AnnData, the genes go to
    ``uns["gene_annotation"]``. Peaks are placed by their names (``chr1:100-200``, ``chr1-100-200``,
    ``chr1_100_200``) or by columns of ``var``. Genes are matched by Ensembl ID, else by symbol.

    Parameters
    ----------
    data
        A MuData with RNA and ATAC, or an ATAC AnnData.
    genes
        A file or table that :func:`~bayescnet.io.read_genes` reads. By default, the coordinates that the genes'
        ``var`` has, or else Cell Ranger's ``interval``, which has no strand: a GTF is more exact.
    one_based
        Whether ``genes`` counts bases from 1. By default, this follows from its format and headers.
    rna_mod, atac_mod, copy
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> import pandas as pd
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genes = pd.DataFrame({"gene": [f"GENE{i}" for i in range(2, 21)], "chrom": "1", "tss": 120_000})
    >>> bcn.pp.annotate(mdata, genes)
    >>> mdata["rna"].var["tss"].head(2).tolist()
    [<NA>, 120000]
    """
    started = perf_counter()
    data = data.copy() if copy else data
    with distinct_symbols(data, rna_mod):
        dataset = Dataset(data, rna_mod=rna_mod, atac_mod=atac_mod)
        peaks = peak_coordinates(dataset.atac.var)
        table = None
        if genes is not None or dataset.rna is not None:
            table, builds = _gene_table(dataset, genes, one_based)
            require_shared_chromosome(peaks["chrom"], table["chrom"], "the peaks", "the genes")
            table["tss"] = choose_open_ends(table, peaks)
            check_builds(peaks, table, genome_builds(dataset.atac), builds)

        slots.make_writable(data)
        dataset = Dataset(data, rna_mod=rna_mod, atac_mod=atac_mod)
        dataset.atac.var[COORDINATES] = peaks
        if table is not None:
            _write_genes(dataset, table)
    log_done("pp.annotate", started, f"{len(peaks):,} peaks" + ("" if table is None else _summary(peaks, table)))
    return data if copy else None


def _gene_table(
    dataset: Dataset, source: FilePath | pd.DataFrame | None, one_based: bool | None
) -> tuple[pd.DataFrame, set[str]]:
    """The annotation by the object's gene names, and the genome builds that it records."""
    rna = dataset.rna
    genes = read_annotation(_own_annotation(dataset.gene_table) if source is None else source, one_based)
    builds = recorded_builds(genes.get("genome", []))
    if rna is None:
        genes = distinct_loci(genes)
        return genes.set_axis(make_index_unique(pd.Index(genes["gene"].tolist()))), builds
    if source is None:
        return genes.set_index("gene").reindex(rna.var_names), builds
    rows = match_genes(genes, rna.var_names, *other_gene_names(rna.var))
    _check_matches(rows >= 0, rna.var_names, genes)
    return genes.reindex(rows).set_axis(rna.var_names), builds


def _own_annotation(var: pd.DataFrame) -> pd.DataFrame:
    """The columns of ``var`` that place genes. Other names are left out, so that each row stays a gene."""
    found = find_columns(var.columns, {**COORDINATE_ALIASES, "strand": (), "tss": ()})
    if "chrom" in found and ("tss" in found or {"start", "end", "strand"} <= set(found)):
        columns = list(var.columns[list(found.values())])
    elif "interval" in var:
        columns = ["interval"]
    else:
        raise ValueError(
            "The genes' `var` has neither coordinates nor Cell Ranger's `interval`. Pass `genes=` a GTF or a table; "
            "after `read_10x_mtx`, the folder's features.tsv.gz will do."
        )
    return var[[*columns, *var.columns.intersection(["gene_type", "gene_biotype", "genome"])]].assign(gene=var.index)


def _check_matches(matched: np.ndarray, names: pd.Index, genes: pd.DataFrame) -> None:
    unmatched = f"{examples(names[~matched])}; the annotation has {examples(genes['gene'])}"
    if count_matches_ignoring_case(genes, names[~matched]) > matched.sum():
        raise ValueError(
            f"Most gene names match the annotation only if letter case is ignored (the data has {unmatched}). "
            "Is it of another species? If not, give both the same case."
        )
    if not matched.any():
        raise ValueError(
            f"No gene is in the annotation: the data has {unmatched}. Use an annotation of this species with both "
            "symbols and Ensembl IDs, such as a GTF."
        )
    if matched.mean() < 0.5:
        logger.warning("Only %.0f%% of the genes are annotated. Not found: %s.", 100 * matched.mean(), unmatched)


def _write_genes(dataset: Dataset, table: pd.DataFrame) -> None:
    # Text with missing values can only be saved as categories.
    labels = [name for name in ("biotype", "gene_id") if table[name].notna().any()]
    table = table[[*GENE_COLUMNS, *labels]].astype(dict.fromkeys(["chrom", "strand", *labels], "category"))
    if dataset.rna is None:
        dataset.data.uns[slots.GENE_ANNOTATION] = table
    else:
        columns = list(table.columns.drop("gene_id", errors="ignore"))
        dataset.rna.var[columns] = table[columns]


def _summary(peaks: pd.DataFrame, genes: pd.DataFrame) -> str:
    matched = genes["tss"].notna().to_numpy()
    peak_codes, gene_codes = shared_codes(peaks["chrom"], genes["chrom"])
    return (
        f" and {matched.sum():,} of {len(genes):,} genes ({matched.mean():.1%}) annotated; "
        f"{np.sum(~np.isin(peak_codes, gene_codes)):,} peaks are on contigs without genes, and "
        f"{np.sum(matched & ~np.isin(gene_codes, peak_codes)):,} genes on contigs without peaks"
    )
