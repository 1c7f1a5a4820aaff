"""What an object itself says about its features: places, names and genome build."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import examples
from .._files.genes import NAME_ALIASES
from .._files.regions import COORDINATE_ALIASES
from .._files.tables import read_table
from .._files.values import parse_positions
from .._genome.builds import build_with_lengths, recorded_builds
from .._genome.chromosomes import shared_codes
from .._genome.intervals import COORDINATES, parse_regions


def peak_coordinates(var: pd.DataFrame) -> pd.DataFrame:
    """``chrom``, ``start`` and ``end`` from columns of ``var``, else from the names, else from ``interval``."""
    named = peaks = parse_regions(var.index).set_axis(var.index)
    if "interval" in var:
        peaks = _filled(peaks, parse_regions(var["interval"]).set_axis(var.index))
    columns = read_table(var, COORDINATE_ALIASES, required=[])
    if len(columns.columns) == len(COORDINATES):
        listed = columns.assign(
            chrom=columns["chrom"].astype(object).map(str, na_action="ignore"),
            start=parse_positions(columns["start"]),
            end=parse_positions(columns["end"]),
        )
        _require_agreement(named, listed)
        peaks = _filled(listed, peaks)
    unplaced = peaks.isna().any(axis=1)
    if unplaced.any():
        raise ValueError(
            f"{unplaced.sum():,} of {len(peaks):,} peaks have no coordinates: {examples(peaks.index[unplaced])}. "
            "Name peaks like 'chr1:100-200' or add the columns `chrom`, `start` and `end` to `var`, and remove "
            "features that are not peaks."
        )
    empty = peaks["end"] <= peaks["start"]
    if empty.any():
        raise ValueError(f"Peaks do not end after their start: {examples(peaks.index[empty])}. Correct or remove them.")
    return peaks.astype({"chrom": object, "start": "int64", "end": "int64"}).astype({"chrom": "category"})


def _filled(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return first.astype({"chrom": object}).where(first.notna().all(axis=1), second, axis=0)


def _require_agreement(named: pd.DataFrame, listed: pd.DataFrame) -> None:
    """After a lift-over one of the two is stale, and nothing says which. One base is only a convention."""
    apart = ((named[["start", "end"]] - listed[["start", "end"]]).abs() > 1).any(axis=1)
    conflicting = apart.to_numpy(bool) & np.equal(*shared_codes(named["chrom"], listed["chrom"]))
    if conflicting.any():
        raise ValueError(
            f"The names of peaks ({examples(named.index[conflicting], 3)}) and the coordinates in `var` disagree. "
            "Delete those columns if the names are right; otherwise rename the peaks."
        )


def other_gene_names(var: pd.DataFrame) -> tuple[pd.Series | None, pd.Series | None]:
    """The columns of gene IDs and of symbols, where there are any."""
    columns = read_table(var, NAME_ALIASES, required=[])
    return columns.get("gene_id"), columns.get("symbol")


def genome_builds(adata: AnnData) -> set[str]:
    """The builds named by Cell Ranger's ``genome`` column, or by SnapATAC2's chromosome lengths."""
    builds = recorded_builds(adata.var.get("genome", []))
    sequences = adata.uns.get("reference_sequences")
    if not builds and isinstance(sequences, pd.DataFrame) and sequences.shape[1] == 2:
        return recorded_builds([build_with_lengths(dict(sequences.itertuples(index=False)))])
    return builds
