"""Variants from association tables, summary statistics, VCF and BED."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from .._checks import examples, require_range
from .._files.chunks import read_chunks, read_fields, stripped
from .._files.tables import FilePath, find_columns, find_header, reading_text
from .._files.values import parse_numbers, parse_positions
from .._genome.builds import build_with_lengths
from .._genome.chromosomes import canonical_name
from .._genome.liftover import Chain

MaxP = float | Literal["auto"] | None

GENOME_WIDE = 5e-8
COUNTS = ("n_rows", "n_above_max_p", "n_without_position", "n_not_lifted")

VARIANT_HEADERS = (
    *("snps", "snp", "hm_rsid", "rsid", "rsids", "rs_number", "rs"),
    *("snp_id", "variant_id", "id", "marker_name", "marker_id", "marker"),
)
P_HEADERS = ("p_value", "pval", "p_bolt_lmm", "p_bolt_lmm_inf", "p_wald", "p_nospa", "p_meta", "meta_p", "gwas_p")
LOG_P_HEADERS = ("neg_log_10_p_value", "neg_log10_p", "log10p", "mlogp", "lp", "pvalue_mlog", "neglog10_pval")
_ALIASES = {
    "variant": (*VARIANT_HEADERS, "name"),
    "chrom": ("hm_chrom", "chr", "chr_id", "chromosome", "chr_name", "seqnames"),
    # BOLT-LMM has both BP and a GENPOS in Morgans; REGENIE's GENPOS is in bases.
    "pos": ("hm_pos", "position", "bp", "chr_pos", "base_pair_location", "chr_position", "bp_pos", "ps", "genpos"),
    "start": ("chrom_start",),
    "end": ("chrom_end", "stop"),
    "trait": ("disease/trait", "phenotype"),
    "p": P_HEADERS,
    "log_p": LOG_P_HEADERS,
    "pip": (
        *("posterior_probability", "posterior_prob", "posterior_inclusion_probability", "posterior", "post_prob"),
        *("pp", "ppa", "snp_pp", "susie_pip", "finemap_pip", "snp_prob", "variable_prob", "prob", "probability"),
    ),
}
_CATALOG_HEADERS: dict[str, tuple[str, ...]] = {"chr_id": (), "chr_pos": ()}
_POSITION_IN_NAME = r"^(?P<chrom>(?:chr)?(?:\d{1,2}|[XYM]|MT))[:_-](?P<pos>\d+)(?:[:_-]\D.*)?$"


def load_variants(source: FilePath | pd.DataFrame, max_p: MaxP, chain: Chain | None) -> pd.DataFrame:
    """The variants that have one position and pass ``max_p``.

    ``attrs`` has the :data:`COUNTS` of the others, and the ``genome`` build if it is known.
    """
    if max_p is not None and max_p != "auto":
        require_range("max_p", max_p, 0, 1)
    chunks, is_selection = _open(source)
    build = _recorded_build(source)
    counts = dict.fromkeys(COUNTS, 0)
    parts = []
    for chunk in chunks:
        counts["n_rows"] += len(chunk)
        chunk = with_p_values(chunk)
        limit = max_p if max_p != "auto" else GENOME_WIDE if "p" in chunk and not is_selection else None
        if limit is not None:
            if "p" not in chunk:
                raise ValueError("`max_p` needs p-values, and the variants have none. Name their column `p`.")
            passes = chunk["p"] <= limit * (1 + 1e-12)  # pandas may parse 5e-8 one bit too high
            counts["n_above_max_p"] += int((~passes).sum())
            chunk = chunk[passes]
        parts.append(_tidy(chunk))
    if not counts["n_rows"]:
        raise ValueError("The table of variants has no rows.")
    variants = pd.concat(parts, ignore_index=True)
    variants, counts["n_without_position"] = _placed(variants, "has a single position. Check `chrom` and `pos`.")
    if chain is not None:
        chain.require_source(variants["chrom"], variants["pos"], [build] if build else [], "variants")
        build = chain.new_build
        lifted = chain.lift_positions(name_x(variants, chain.blocks["chrom"]))
        variants, counts["n_not_lifted"] = _placed(lifted, "is in the chain file. Check that it starts at their build.")
    variants.attrs = {**counts, "genome": build}
    return variants


def name_x(variants: pd.DataFrame, known: pd.Series) -> pd.DataFrame:
    """Read chromosome 23 as X, as PLINK writes it, if the ``known`` chromosomes have an X and no 23."""
    names = {canonical_name(name) for name in known.dropna().unique()}
    if "X" not in names or "23" in names:
        return variants
    return variants.assign(chrom=variants["chrom"].replace({"23": "X", "chr23": "chrX"}))


def _open(source: FilePath | pd.DataFrame) -> tuple[Iterable[pd.DataFrame], bool]:
    """The rows, and whether someone has already chosen them, so that no threshold is due."""
    if isinstance(source, pd.DataFrame):
        if source.index.name is not None and source.index.name not in source.columns:
            source = source.reset_index()
        headers = list(source.columns)
    else:
        preamble = _preamble(source)
        if preamble and preamble[0].startswith("##fileformat=VCF"):
            return _read_vcf(source, preamble), False
        headers = find_header(source, _ALIASES)[2]
    found = find_columns(headers, _ALIASES).keys()
    has_position = "chrom" in found and ("pos" in found or {"start", "end"} <= found)
    if not has_position and not isinstance(source, pd.DataFrame) and _is_bed(source, len(preamble)):
        return _read_bed(source, len(preamble)), True
    required = ["variant"] if "variant" in found and not found & {"chrom", "pos"} else ["chrom", "pos"]
    chunks = read_chunks(source, _ALIASES, required=[] if has_position else required, numeric=["p", "log_p"])
    is_catalog = len(find_columns(headers, _CATALOG_HEADERS)) == 2
    already_read = isinstance(source, pd.DataFrame) and COUNTS[0] in source.attrs
    return chunks, is_catalog or already_read or "pip" in found


def _preamble(path: FilePath) -> list[str]:
    with reading_text(path) as stream:
        return list(takewhile(lambda line: re.match(r"#|track\b|browser\b|\s*$", line), stream))


def _recorded_build(source: FilePath | pd.DataFrame) -> str | None:
    """From a VCF's chromosome lengths, or the GWAS Catalog's layout and file names."""
    if isinstance(source, pd.DataFrame):
        return source.attrs.get("genome")
    header = "".join(_preamble(source))
    lengths = {name: int(length) for name, length in re.findall(r"##contig=<ID=([^,]+),.*?length=(\d+)", header)}
    if lengths:
        return build_with_lengths(lengths)
    if named := re.fullmatch(r"GCST\d+_build(GRCh3[78])\.tsv(\.gz)?", Path(source).name):
        return named[1]
    return "GRCh38" if _first_record(source, 0).startswith("DATE ADDED TO CATALOG") else None


def _first_record(path: FilePath, skip: int) -> str:
    with reading_text(path) as stream:
        return next((line.rstrip("\n") for number, line in enumerate(stream) if number >= skip), "")


def _separator(path: FilePath, skip: int) -> str:
    return "\t" if "\t" in _first_record(path, skip) else r"\s+"


def _is_bed(path: FilePath, skip: int) -> bool:
    if Path(path).name.lower().endswith((".bim", ".map")):
        return False
    return re.match(r"\s*\S+\s+\d+\s+\d+(\s|$)", _first_record(path, skip)) is not None


def _read_bed(path: FilePath, skip: int) -> Iterator[pd.DataFrame]:
    separator = _separator(path, skip)
    names = ["chrom", "start", "end", "variant"][: len(re.split(separator, _first_record(path, skip).strip(" ")))]
    positions = {name: position for position, name in enumerate(names)}
    return read_fields(path, positions, skip=skip, separator=separator)


def _read_vcf(path: FilePath, header: list[str]) -> Iterator[pd.DataFrame]:
    """Records, with a posterior probability from INFO and the p-values of a GWAS-VCF where these are declared."""
    declared = re.findall(r"##(INFO|FORMAT)=<ID=(\w+)", "".join(header))
    info = [name for kind, name in declared if kind == "INFO"]
    pip = find_columns(info, {"pip": _ALIASES["pip"]}).get("pip")
    positions = {"chrom": 0, "pos": 1, "variant": 2}
    positions |= {} if pip is None else {"pip": 7}
    positions |= {"format": 8, "sample": 9} if ("FORMAT", "LP") in declared else {}
    for chunk in read_fields(path, positions, skip=len(header), separator=_separator(path, len(header))):
        if pip is not None:
            chunk = chunk.assign(pip=chunk["pip"].str.extract(rf"(?:^|;){info[pip]}=([^;,]+)", expand=False))
        if "format" in chunk:
            records = zip(chunk["format"], chunk["sample"], strict=True)
            fields = (dict(zip(keys.split(":"), values.split(":"), strict=False)) for keys, values in records)
            chunk = chunk.assign(log_p=[field.get("LP") for field in fields])
        yield chunk


def with_p_values(chunk: pd.DataFrame) -> pd.DataFrame:
    """With a numeric ``p``, if the rows have p-values or their logarithms."""
    if "p" in chunk:
        return chunk.assign(p=probabilities(chunk["p"]))
    if "log_p" in chunk:
        return chunk.assign(p=10 ** -parse_numbers(stripped(chunk["log_p"])).abs())
    return chunk


def probabilities(column: pd.Series) -> pd.Series:
    """A column of numbers from 0 to 1."""
    values = parse_numbers(stripped(column))
    outside = values[(values < 0) | (values > 1 + 1e-6)]
    if len(outside):
        raise ValueError(
            f"Column {column.name!r} has {outside.iloc[0]:g} in {outside.index.name or 'row'} {outside.index[0]}. "
            "Give probabilities from 0 to 1, not percentages or logarithms."
        )
    return values


def _tidy(chunk: pd.DataFrame) -> pd.DataFrame:
    names = stripped(chunk["variant"]) if "variant" in chunk else pd.Series(pd.NA, chunk.index)
    names = names.astype("string")
    if "chrom" not in chunk:
        chunk = chunk.assign(**names.str.extract(_POSITION_IN_NAME, flags=re.IGNORECASE))
        if len(chunk) and chunk["pos"].isna().all():
            raise ValueError(
                f"The variants ({examples(names, 3)}) have no positions. Add the columns `chrom` and `pos`."
            )
    # Numbered chromosomes turn into floats once one is missing.
    chrom = stripped(chunk["chrom"]).astype("string").str.removesuffix(".0")
    pos = _position(chunk)
    table = pd.DataFrame({"variant": names.fillna(chrom + ":" + pos.astype("string")), "chrom": chrom, "pos": pos})
    if "trait" in chunk:
        table["trait"] = stripped(chunk["trait"]).to_numpy(object, na_value=None)
    return table.assign(**{name: probabilities(chunk[name]).to_numpy() for name in ("p", "pip") if name in chunk})


def _position(chunk: pd.DataFrame) -> pd.Series:
    """1-based, and missing for what is not one place: haplotypes, interactions and longer intervals."""
    if "pos" not in chunk:
        start, end = (parse_positions(stripped(chunk[name])) for name in ("start", "end"))
        # One base ends at its 1-based position, whether starts count from 0 or from 1.
        return end.where((end - start).isin([0, 1]))
    pos = stripped(chunk["pos"])
    if not pd.api.types.is_numeric_dtype(pos):
        pos = pos.mask(pos.str.contains(r"\d\s*[;x]\s*\d|\d{4},\s*\d{4}", na=False))
    pos = parse_positions(pos)
    return pos.mask(pos.isin([0]))


def _placed(variants: pd.DataFrame, complaint: str) -> tuple[pd.DataFrame, int]:
    placed = variants.dropna(subset=["chrom", "pos"])
    if len(variants) and placed.empty:
        raise ValueError(f"None of the {len(variants):,} variants {complaint}")
    placed = placed.astype({"variant": str, "chrom": str, "pos": np.int64})
    return placed.reset_index(drop=True), len(variants) - len(placed)
