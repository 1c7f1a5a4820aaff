"""Tables of genomic intervals, with a header or, like BED and BEDPE, without one."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._genome.intervals import COORDINATES
from .tables import (
    HEADER_SEARCH_LINES,
    SEPARATORS,
    Aliases,
    FilePath,
    find_columns,
    find_header,
    read_table,
    reading_text,
    split_line,
)
from .values import parse_positions, refuse

Source: TypeAlias = FilePath | pd.DataFrame

BIOMART = {
    "start": ("Gene start (bp)", "start_position", "gene_seq_start", "Transcript start (bp)", "transcript_start"),
    "end": ("Gene end (bp)", "end_position", "gene_seq_end", "Transcript end (bp)", "transcript_end"),
    "tss": ("Transcription start site (TSS)", "transcription_start_site"),
}
COORDINATE_ALIASES = {
    "chrom": ("chr", "chromosome", "Chromosome/scaffold name", "chromosome_name", "seqnames", "seqname", "seqid"),
    "start": ("chromStart", "gene_start", "txStart", *BIOMART["start"]),
    "end": ("chromEnd", "gene_end", "txEnd", "stop", *BIOMART["end"]),
}
_POSITION = re.compile(r"\d[\d,.'\s]*(?:[eE]\+?\d+)?")


def read_regions(source: Source) -> pd.DataFrame:
    """``chrom``, ``start`` and ``end``, from a header or else from the first three columns."""
    return with_positions(read_bed_like(source, COORDINATE_ALIASES, COORDINATES), [COORDINATES])


def headers_of(source: Source, aliases: Aliases) -> list[str]:
    return list(map(str, source.columns)) if isinstance(source, pd.DataFrame) else find_header(source, aliases)[2]


def read_bed_like(source: Source, aliases: Aliases, leading: list[str]) -> pd.DataFrame:
    """By header if there is one. Otherwise, as BED and BEDPE prescribe, the first columns are ``leading``."""
    if isinstance(source, pd.DataFrame):
        if pd.api.types.is_integer_dtype(source.columns) and source.shape[1] >= len(leading):
            return source.iloc[:, : len(leading)].set_axis(leading, axis=1)
        return read_table(source, aliases, required=leading)
    # A data row may begin with "chr1", which is also a header, so two names are needed.
    if len(find_columns(headers_of(source, aliases), {name: aliases[name] for name in leading[1:]})) >= 2:
        return read_table(source, aliases, required=leading)
    with reading_text(source) as stream:
        lines = [line.strip() for line in stream]
    positions = [index for index, name in enumerate(leading) if not name.startswith("chrom")]

    def is_record(fields: list[str]) -> bool:
        # One bad position still makes a record, which is then refused and not taken for a title.
        is_complete = len(fields) >= len(leading)
        return is_complete and sum(not _POSITION.fullmatch(fields[index].strip()) for index in positions) <= 1

    starts = (
        (number, separator)
        for number, line in enumerate(islice(lines, HEADER_SEARCH_LINES))
        for separator in SEPARATORS
        if not line.startswith("#") and is_record(split_line(line, separator))
    )
    first, separator = next(starts, (None, ""))
    if first is None:
        return read_table(source, aliases, required=leading)
    rows = {
        number: [
            field.strip() or None for field in [*split_line(line, separator), *[""] * len(leading)][: len(leading)]
        ]
        for number, line in enumerate(lines[first:], first + 1)
        if not line.startswith(("#", "track", "browser"))
    }
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="line"), leading, object).dropna(how="all")


def with_positions(table: pd.DataFrame, intervals: Sequence[list[str]]) -> pd.DataFrame:
    table = table[~table[intervals[0][0]].astype(str).str.startswith("#")].copy()
    for chrom, start, end in intervals:
        refuse(table[chrom], table[chrom].isna(), "a chromosome")
        table[chrom] = table[chrom].astype(str)
        for name in (start, end):
            refuse(table[name], table[name].isna(), "a position in bases")
            table[name] = parse_positions(table[name]).to_numpy(np.int64)
        refuse(table[end], table[end] < table[start], f"at or after its {start!r}")
    return table
