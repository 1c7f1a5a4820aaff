"""Tables of independent evidence for links: chromatin loops, super-enhancers and CRISPR screens."""

import numpy as np
import pandas as pd

from .._checks import examples
from .._genome.intervals import COORDINATES
from .regions import COORDINATE_ALIASES, Source, headers_of, read_bed_like, with_positions
from .tables import find_columns, plain_header, read_table
from .values import TRUE, folded, parse_flags, parse_numbers, refuse

CHICAGO_CUTOFF = 5
ANCHORS = (["chrom1", "start1", "end1"], ["chrom2", "start2", "end2"])
LOOP_COLUMNS = [*ANCHORS[0], *ANCHORS[1]]

_CELL_TYPE = {"cell_type": ["cell_name", "ExperimentCellType", "cell_line", "biosample"], "cell_types": []}
_GENE = {"gene": ["measuredGeneSymbol", "gene_symbol", "gene_name", "target_gene", "measuredEnsemblID", "gene_id"]}
_BEDPE = {
    "chrom1": ["chr1", "chromosome1", "seqnames1", "chromA", "chrA"],
    "start1": ["x1", "s1", "startA"],
    "end1": ["x2", "e1", "stop1", "endA"],
    "chrom2": ["chr2", "chromosome2", "seqnames2", "chromB", "chrB"],
    "start2": ["y1", "s2", "startB"],
    "end2": ["y2", "e2", "stop2", "endB"],
}
_CHICAGO = {
    "chrom1": ["baitChr"],
    "start1": ["baitStart"],
    "end1": ["baitEnd"],
    "chrom2": ["oeChr", "otherEnd_chr"],
    "start2": ["oeStart", "otherEnd_start"],
    "end2": ["oeEnd", "otherEnd_end"],
}
_CHICAGO_NOT_SCORES = [
    *("baitID", "baitName", "oeID", "oeName", "otherEnd_name", "N_reads", "dist", "clusterID", "clusterPostProb"),
    *(alias for aliases in _CHICAGO.values() for alias in aliases),
]
_OUTCOME = {"regulated": [], "significant": [], "effect": ["EffectSize"], "valid": ["ValidConnection"]}


def loop_table(source: Source, min_score: float) -> pd.DataFrame:
    headers = headers_of(source, {name: [*_BEDPE[name], *_CHICAGO[name]] for name in LOOP_COLUMNS})
    if "baitchr" in map(plain_header, headers):
        return _chicago_loops(source, headers, min_score)
    table = read_bed_like(source, _BEDPE | _CELL_TYPE, LOOP_COLUMNS)
    return _finish(with_positions(table, ANCHORS), source)


def region_table(source: Source) -> pd.DataFrame:
    table = read_bed_like(source, COORDINATE_ALIASES | _GENE | _CELL_TYPE, COORDINATES)
    return _finish(with_positions(table, [COORDINATES]), source)


def crispr_table(source: Source) -> pd.DataFrame:
    table = read_table(source, COORDINATE_ALIASES | _GENE | _OUTCOME | _CELL_TYPE, required=[*COORDINATES, "gene"])
    if "valid" in table:
        # The column holds TRUE, or the reason why the pair is no test of an enhancer.
        table = table[folded(table["valid"]).isin(TRUE)]
    if "regulated" in table:
        regulated = parse_flags(table["regulated"])
    elif "significant" in table:
        regulated = parse_flags(table["significant"])
        if "effect" in table:
            regulated = regulated.mask(regulated.fillna(False) & ~(parse_numbers(table["effect"]) < 0), False)
    else:
        raise ValueError("The CRISPR table has no outcome. Add a column 'regulated' or 'significant' (TRUE or FALSE).")
    table = table.drop(columns=list(_OUTCOME), errors="ignore").assign(regulated=regulated.array)
    table = table.dropna(subset=["gene", "regulated"]).astype({"regulated": bool})
    return _finish(with_positions(table, [COORDINATES]), source)


def _chicago_loops(source: Source, headers: list[str], min_score: float) -> pd.DataFrame:
    """A peak matrix has a column of scores per cell type; an ibed file has just ``score``."""
    described = {"", *map(plain_header, _CHICAGO_NOT_SCORES)}
    first = find_columns(headers, _CHICAGO)["chrom1"]
    samples = [str(header).strip() for header in headers[first:] if plain_header(header) not in described]
    alike = pd.Index(samples)[pd.Index(map(plain_header, samples)).duplicated(keep=False)]
    if len(alike):
        raise ValueError(f"The columns {examples(alike)} differ only in case or signs. Rename them, as in 'CD25pos'.")
    table = read_table(source, _CHICAGO | {name: [] for name in samples}, required=LOOP_COLUMNS)
    table = with_positions(table, ANCHORS)
    loops = table[LOOP_COLUMNS].copy()
    # CHiCAGO counts restriction fragments from 1.
    loops[["start1", "start2"]] = (loops[["start1", "start2"]] - 1).clip(lower=0)
    if not samples:
        return _finish(loops, source)
    scores = np.column_stack([parse_numbers(table[name]) for name in samples])
    row, sample = np.nonzero(scores >= min_score)
    if len(scores) and not len(row):
        raise ValueError(f"No contact has a score of at least {min_score} in {examples(samples)}. Lower `min_score`.")
    loops = loops.iloc[row]
    if list(map(plain_header, samples)) != ["score"]:
        loops = loops.assign(cell_type=np.array(samples, object)[sample])
    return _finish(loops, source)


def _finish(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A row per cell type. Only the plural column holds lists, as one type's name may have a comma."""
    if table.empty:
        raise ValueError(f"{'The table' if isinstance(source, pd.DataFrame) else source} has no usable rows.")
    if "cell_types" in table:
        if "cell_type" not in table:
            table = table.assign(cell_type=table["cell_types"].astype("string").str.split(r"\s*[,;|]\s*"))
        table = table.drop(columns="cell_types").explode("cell_type")
    if "cell_type" in table and table["cell_type"].isna().all():
        table = table.drop(columns="cell_type")
    if "cell_type" in table:
        refuse(table["cell_type"], table["cell_type"].isna(), "a cell type")
        table = table.assign(cell_type=table["cell_type"].astype(str).astype("category"))
    return table.reset_index(drop=True)
