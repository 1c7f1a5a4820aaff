"""Gene annotations in every form that users have, as one table."""

import re
from itertools import islice

import pandas as pd

from .._checks import examples
from .._genome.genes import COLUMNS, ENSEMBL_ID, merge_transcripts
from .._genome.intervals import COORDINATES, parse_regions
from .._log import logger
from . import gff
from .regions import BIOMART, COORDINATE_ALIASES
from .tables import FilePath, find_columns, find_header, read_table, reading_text
from .values import parse_positions, refuse

_SYMBOL = ("gene_name", "gene_symbol", "gene_symbols", "external_gene_name", "hgnc_symbol", "mgi_symbol", "name2")
NAME_ALIASES = {
    "gene_id": ("gene_ids", "Gene stable ID", "ensembl_gene_id", "ensembl_id", "Gene stable ID version"),
    "symbol": (*_SYMBOL, "feature_name"),
}
_ALIASES = {
    "gene": ("genes",),
    **NAME_ALIASES,
    "name": (),
    **COORDINATE_ALIASES,
    "tss": ("tss_position", *BIOMART["tss"]),
    "strand": ("seq_strand", "gene_strand"),
    "biotype": ("gene_type", "gene_biotype"),
    "genome": ("assembly", "build"),
    "interval": (),
}
_ONE_BASED_HEADERS = {"any": ("seqnames", "seqname", "seqid", *(name for names in BIOMART.values() for name in names))}
_STRANDS = {
    **dict.fromkeys(["+", "1", "+1", "plus", "forward"], "+"),
    **dict.fromkeys(["-", "-1", "\u2212", "\u22121", "\u2013", "minus", "reverse"], "-"),
    **dict.fromkeys([".", "*", "?", "0"], "."),
}
_MISSING = {"", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "None", "<NA>"}
_MISSING_NAME = _MISSING - {"nan"}  # a gene of the fly
_BED_PREAMBLE = re.compile(r"#|track\s|browser\s|\s*$")
_BED_RECORD = re.compile(r"\S+\s+\d+\s+\d+(\s|$)")
_DATE = r"\d{1,2}-(?:Mar|Sep|Dec|Oct)(?:-\d+)?|(?:Mar|Sep|Dec|Oct)-\d\d|\d{4}-\d\d-\d\d.*|\d{1,2}/\d{1,2}/\d{2,4}"
_SNIFFED_LINES = 5_000


def read_annotation(source: FilePath | pd.DataFrame, one_based: bool | None = None) -> pd.DataFrame:
    """A row per gene, with :data:`COLUMNS` and, where the source records it, ``genome``."""
    where = "The gene table" if isinstance(source, pd.DataFrame) else str(source)
    cells, counts_from_one = _from_frame(source) if isinstance(source, pd.DataFrame) else _from_file(source)
    names = _names(cells, where)
    places = _places(cells, counts_from_one if one_based is None else one_based, where)
    records = pd.concat([names, places, _text(cells, "biotype"), _text(cells, "genome")], axis=1)
    records = records.dropna(subset=["gene", *COORDINATES])
    if records.empty:
        raise ValueError(f"{where} has no gene with both a name and a position.")
    if len(records) < len(cells):
        logger.info("%s: skipped %d rows that lack a name or a position.", where, len(cells) - len(records))
    genes = merge_transcripts(records)
    dates = genes["gene"][genes["gene"].str.fullmatch(_DATE)]
    if len(dates):
        logger.warning("A spreadsheet has made dates of gene names (%s). Only an ID can match these.", examples(dates))
    return genes[[*COLUMNS, "genome"] if genes["genome"].notna().any() else COLUMNS]


def _from_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    cells = read_table(frame, _ALIASES, required=[])
    if "gene" not in cells and not pd.api.types.is_numeric_dtype(frame.index):
        named_by_column = "symbol" in cells or ("name" in cells and "gene_id" not in cells)
        cells = cells if named_by_column else cells.assign(gene=frame.index.get_level_values(0))
    return cells.reset_index(drop=True), bool(find_columns(frame.columns, _ONE_BASED_HEADERS))


def _from_file(path: FilePath) -> tuple[pd.DataFrame, bool]:
    first = _first_record(path)
    if kind := gff.dialect(first):
        return gff.read_gff(path, kind), True
    if re.match(r"[^\t]+\t[^\t]+\t(Gene Expression|Peaks)\b", first):
        return _read_features(path), False
    headers = find_header(path, _ALIASES)[2]
    columns = find_columns(headers, _ALIASES)
    if "chrom" not in columns and _BED_RECORD.match(first):
        return _read_bed(path), False
    # pandas and R leave the header of the row names empty.
    aliases = _ALIASES if columns.keys() & {"gene", "symbol", "name"} else _ALIASES | {"row_name": ("",)}
    cells = read_table(path, aliases, required=[] if "interval" in columns else ["chrom"])
    if "row_name" in cells and not cells["row_name"].dropna().str.isdigit().all():
        cells = cells.rename(columns={"row_name": "gene"})
    return cells, bool(find_columns(headers, _ONE_BASED_HEADERS))


def _first_record(path: FilePath) -> str:
    with reading_text(path) as stream:
        return next((line for line in islice(stream, _SNIFFED_LINES) if not _BED_PREAMBLE.match(line)), "")


def _headerless(path: FilePath, n_columns: int) -> pd.DataFrame:
    with reading_text(path) as stream:
        rows = {
            number: line.rstrip().split("\t" if "\t" in line else None)[:n_columns]
            for number, line in enumerate(stream, 1)
            if not _BED_PREAMBLE.match(line)
        }
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="line"), dtype=object)


def _read_bed(path: FilePath) -> pd.DataFrame:
    cells = _headerless(path, 6)
    if cells.shape[1] < 4:
        raise ValueError(f"{path} has no gene names. A BED file of genes has chrom, start, end, name, score, strand.")
    bed = cells.iloc[:, :4].set_axis([*COORDINATES, "gene"], axis=1)
    last = cells.iloc[:, -1]
    return bed.assign(strand=last) if cells.shape[1] == 6 or last.isin(["+", "-", "."]).all() else bed


def _read_features(path: FilePath) -> pd.DataFrame:
    """Cell Ranger ARC's ``features.tsv.gz``, where a gene's interval spans its TSSs."""
    cells = _headerless(path, 6)
    if cells.shape[1] < 6:
        raise ValueError(f"{path} lists features without positions. Pass the GTF of the reference instead.")
    cells = cells.set_axis(["gene_id", "gene", "type", *COORDINATES], axis=1)
    return cells[(cells["type"] == "Gene Expression") & (cells["start"] != "-1")].assign(tss=None)


def _text(cells: pd.DataFrame, name: str, missing: set[str] = _MISSING) -> pd.Series:
    """A column as stripped text, missing where it is empty or absent."""
    if name not in cells:
        return pd.Series(None, index=cells.index, name=name, dtype=object)
    codes, values = pd.factorize(cells[name])
    # Whole numbers turn into floats once one is missing.
    texts = [str(int(x) if isinstance(x, float) and x.is_integer() else x).strip() for x in values.tolist()]
    cleaned = pd.Series([*(None if text in missing else text for text in texts), None], dtype=object)
    return pd.Series(cleaned.to_numpy()[codes], index=cells.index, name=name, dtype=object)


def _names(cells: pd.DataFrame, where: str) -> pd.DataFrame:
    """A symbol where there is one, else the ID."""
    columns = [name for name in ("gene", "symbol", "name", "gene_id") if name in cells]
    if not columns:
        raise ValueError(f"{where} has no column of gene names. Name it one of {examples(['gene', *_SYMBOL])}.")
    gene, gene_id = _text(cells, ""), _text(cells, "gene_id")
    for labels in (_text(cells, name, _MISSING if name == "gene_id" else _MISSING_NAME) for name in columns):
        is_id = labels.isin([label for label in labels.dropna().unique() if ENSEMBL_ID.fullmatch(label)])
        gene_id = gene_id.mask(gene_id.isna() & is_id & ~labels.str.contains(r"T\d", na=True), labels)
        gene = gene.mask(gene.isna() & ~is_id, labels)
    gene = gene.mask(gene.isna(), gene_id)
    return pd.DataFrame({"gene": gene.mask(gene.isna(), _text(cells, columns[0])), "gene_id": gene_id})


def _positions(cells: pd.DataFrame, name: str) -> pd.Series:
    is_numeric = name in cells and pd.api.types.is_numeric_dtype(cells[name])
    return parse_positions(cells[name] if is_numeric else _text(cells, name))


def _strands(cells: pd.DataFrame) -> pd.Series:
    text = _text(cells, "strand")
    # A spreadsheet keeps a sign from being a formula with an apostrophe.
    known = {value: _STRANDS.get(re.sub(r"^'|[.,]0+$", "", value.lower())) for value in text.dropna().unique()}
    strand = text.map(known).astype(object)
    refuse(text, text.notna() & strand.isna(), "a strand (+, -, 1 or -1)")
    return strand.where(strand.notna(), ".")


def _places(cells: pd.DataFrame, one_based: bool, where: str) -> pd.DataFrame:
    """0-based, half-open coordinates. ``tss`` is missing where neither it nor the strand is given."""
    if "interval" in cells and "chrom" not in cells:
        return parse_regions(cells["interval"]).set_axis(cells.index).assign(strand=".", tss=_positions(cells, ""))
    if "chrom" not in cells or not ("tss" in cells or {"start", "end"} <= set(cells)):
        raise ValueError(
            f"{where} needs the columns 'chrom' and 'tss', or 'chrom', 'start', 'end' and 'strand'. "
            f"Of these it has {examples(cells.columns.intersection([*COORDINATES, 'tss', 'strand'])) or 'none'}."
        )
    start, end, tss = (_positions(cells, name) for name in ("start", "end", "tss"))
    strand = _strands(cells)
    refuse(end, (end < start).fillna(False), "at or after the gene's start")
    if one_based:
        for column in (start, tss):
            refuse(column, (column == 0).fillna(False), "a 1-based position (see `one_based`)")
        start, tss = start - 1, tss - 1
    end = end.mask((end == start).fillna(False), end + 1)
    has_direction = (strand != ".") | (end - start == 1).fillna(False)
    if "tss" not in cells and len(cells) and not has_direction.any():
        raise ValueError(
            f"{where} gives no strand, so either end of a gene may be its TSS. Add a column 'strand' or 'tss'; "
            "in a BED file the strand is the sixth."
        )
    tss = tss.fillna(start.mask(strand == "-", end - 1).where(has_direction))
    place = {"chrom": _text(cells, "chrom"), "start": start.fillna(tss), "end": end.fillna(tss + 1)}
    return pd.DataFrame(place | {"strand": strand, "tss": tss})
