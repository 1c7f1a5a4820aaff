"""Chromosome names that compare equal across UCSC and Ensembl spellings."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from .._checks import examples

_UCSC_SCAFFOLD = re.compile(r"[^_]+_([A-Z]{2}\d{6})V(\d+)(?:_RANDOM|_ALT|_FIX)?")
# Numbers, arms as in fly, Roman numerals as in worm and yeast, and RefSeq's accessions for whole chromosomes.
_STANDARD = re.compile(r"\d{1,3}[A-DLR]?|[IVX]+|[YZWM]|NC_\d+\.\d+")
_SCAFFOLD = re.compile(r"^(?:UN|GL\d|KI\d|JH\d|N[TW]_)|_(?:RANDOM|ALT|FIX)$")
_HUMAN_AND_MOUSE_ACCESSIONS = {
    "X": ("NC_000023.", "NC_000086."),
    "Y": ("NC_000024.", "NC_000087."),
    "M": ("NC_012920.", "NC_005089."),
}


def canonical_name(chrom: object) -> str:
    """``chr1`` and ``1`` give one name, as do ``chrM`` and ``MT``, or ``chrUn_KI270742v1`` and ``KI270742.1``.

    For comparing, not for showing.
    """
    name = str(chrom).strip().upper().removeprefix("CHR")
    if scaffold := _UCSC_SCAFFOLD.fullmatch(name):
        return ".".join(scaffold.groups())
    return "M" if name == "MT" else name


def _whose_name(chroms: pd.Series, passes: Callable[[str], object]) -> np.ndarray:
    return chroms.isin([chrom for chrom in chroms.dropna().unique() if passes(canonical_name(chrom))]).to_numpy()


def is_standard(chroms: pd.Series) -> np.ndarray:
    """Whether each is a whole chromosome, not a scaffold, patch, alternative haplotype or transgene."""
    return _whose_name(chroms, _STANDARD.fullmatch)


def is_scaffold(chroms: pd.Series) -> np.ndarray:
    """Whether each is known to be unplaced or alternative. A draft genome's contigs are neither this nor standard."""
    return _whose_name(chroms, _SCAFFOLD.search)


def is_on(chroms: pd.Series, names: Iterable[object]) -> np.ndarray:
    """Whether each is one of the named chromosomes, however either is spelt."""
    wanted = {canonical_name(name) for name in names}
    accessions = tuple(accession for name in wanted for accession in _HUMAN_AND_MOUSE_ACCESSIONS.get(name, ()))
    return _whose_name(chroms, lambda name: name in wanted or name.startswith(accessions))


def ucsc_name(chrom: str) -> str:
    """``chr1`` for ``1`` and ``chrM`` for ``MT``. Any other name is kept."""
    name = canonical_name(chrom)
    return f"chr{name}" if _STANDARD.fullmatch(name) and not name.startswith("NC_") else chrom


def shared_codes(*columns: pd.Series) -> list[np.ndarray]:
    """Integer codes that are equal where chromosomes are, across columns. Missing values get -1."""
    factorised = [pd.factorize(column) for column in columns]
    names = sorted({canonical_name(chrom) for _, uniques in factorised for chrom in uniques})
    code_of = {name: code for code, name in enumerate(names)}
    return [
        np.array([*(code_of[canonical_name(chrom)] for chrom in uniques), -1], np.int64)[codes]
        for codes, uniques in factorised
    ]


def require_shared_chromosome(first: Iterable[object], second: Iterable[object], first_is: str, second_is: str) -> None:
    ours, theirs = (pd.Series(names).dropna().unique() for names in (first, second))
    if not {canonical_name(name) for name in ours} & {canonical_name(name) for name in theirs}:
        raise ValueError(
            f"No chromosome is shared by {first_is} ({examples(ours)}) and {second_is} ({examples(theirs)}). "
            "Use files that cover the same chromosomes of one genome assembly, or rename those in one of them."
        )
