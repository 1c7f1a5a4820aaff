"""Coordinates from one genome build to another, through a local UCSC chain file."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._checks import examples, require_range
from .._files.tables import FilePath, reading_text
from .builds import build_with_lengths
from .chromosomes import canonical_name, require_shared_chromosome
from .intervals import as_bases, overlaps


@dataclass(frozen=True)
class Chain:
    """The alignment of two builds. Chromosomes may be spelt ``chr1`` or ``1``; results keep the input's spelling."""

    blocks: pd.DataFrame
    """Gapless blocks: ``chrom``, ``start`` and ``end`` in the old build; ``new_chrom``, ``new_start`` on the
    forward strand, and ``reverse`` in the new; and the number of their ``chain``."""
    lengths: dict[str, int]
    """Of the old build's chromosomes."""
    new_lengths: dict[str, int]

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Read a file such as ``hg38ToHg19.over.chain.gz``."""
        with reading_text(path) as stream:
            lines = [fields for line in stream if (fields := line.split()) and not line.startswith("#")]
        try:
            headers = [fields for fields in lines if fields[0] == "chain"]
            old, new = ({fields[at]: int(fields[at + 1]) for fields in headers} for at in (2, 7))
            return cls(_parse_blocks(lines), old, new)
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"{path} is not a whole chain file. Use one of UCSC's, such as hg38ToHg19.over.chain.gz."
            ) from error

    @property
    def new_build(self) -> str | None:
        return build_with_lengths(self.new_lengths)

    def require_source(self, chrom: pd.Series, end: pd.Series, builds: Collection[str], what: str) -> None:
        """Refuse coordinates whose recorded ``builds``, or whose reach, show that the chain starts elsewhere."""
        cure = "Use a chain file that starts at their build: hg38ToHg19 lifts from hg38 to hg19."
        build = build_with_lengths(self.lengths)
        if build and builds and build not in builds:
            raise ValueError(
                f"The {what} are of genome build {examples(builds)}, but the chain starts at {build}. {cure}"
            )
        lengths = {canonical_name(name): length for name, length in self.lengths.items()}
        for name, last in end.dropna().groupby(chrom, observed=True).max().items():
            if last > lengths.get(canonical_name(name), np.inf):
                raise ValueError(f"The {what} reach {name}:{last:,}, past that chromosome's end in the chain. {cure}")

    def pieces(self, intervals: pd.DataFrame) -> pd.DataFrame:
        """Every part of the intervals that the new build has: the ``row`` that it came from, ``chrom``, ``start``,
        ``end``, ``reverse`` and ``chain``."""
        if intervals["chrom"].notna().any():
            require_shared_chromosome(intervals["chrom"], self.blocks["chrom"], "the coordinates", "the chain file")
        row, block = overlaps(intervals, self.blocks)
        found = self.blocks.iloc[block]
        block_start, block_end, reverse = (found[name].to_numpy() for name in ("start", "end", "reverse"))
        start = np.maximum(intervals["start"].iloc[row].to_numpy(np.int64), block_start)
        end = np.minimum(intervals["end"].iloc[row].to_numpy(np.int64), block_end)
        new_start = found["new_start"].to_numpy() + np.where(reverse, block_end - end, start - block_start)
        pieces = {
            "row": row,
            "chrom": _spelt_like(found["new_chrom"], intervals["chrom"]),
            "start": new_start,
            "end": new_start + end - start,
            "reverse": reverse,
            "chain": found["chain"].to_numpy(),
        }
        return pd.DataFrame(pieces)

    def lift_intervals(self, intervals: pd.DataFrame, *, min_match: float = 0.95) -> pd.DataFrame:
        """A copy with ``chrom``, ``start``, ``end`` and any ``strand`` in the new build, row for row.

        As in UCSC's liftOver, exactly one chain must hold ``min_match`` of an interval's bases, and the result
        spans the first to the last of them. The coordinates of other rows are missing.
        """
        require_range("min_match", min_match, 0, 1)
        pieces = self.pieces(intervals)
        spans = (
            pieces.assign(bases=pieces["end"] - pieces["start"])
            .groupby(["row", "chain"], sort=False)
            .agg({"chrom": "first", "start": "min", "end": "max", "reverse": "first", "bases": "sum"})
            .droplevel("chain")
        )
        length = (intervals["end"] - intervals["start"]).to_numpy(float, na_value=np.nan)
        spans = spans[spans["bases"] >= min_match * length[spans.index]]
        spans = spans[~spans.index.duplicated(keep=False)].astype({"start": "Int64", "end": "Int64"})
        spans = spans.reindex(np.arange(len(intervals)))
        lifted = intervals.assign(**{name: spans[name].array for name in ("chrom", "start", "end")})
        if "strand" in lifted:
            strand, reverse = lifted["strand"].to_numpy(object), spans["reverse"].isin([True]).to_numpy()
            plus, minus = (lifted["strand"].isin([sign]).to_numpy() & reverse for sign in "+-")
            lifted["strand"] = np.where(plus, "-", np.where(minus, "+", strand))
        return lifted

    def lift_positions(self, positions: pd.DataFrame) -> pd.DataFrame:
        """A copy with ``chrom`` and 1-based ``pos`` in the new build; missing unless there is exactly one place."""
        lifted = self.lift_intervals(as_bases(positions[["chrom", "pos"]]))
        return positions.assign(chrom=lifted["chrom"].array, pos=lifted["end"].array)


def _parse_blocks(lines: list[list[str]]) -> pd.DataFrame:
    is_header = np.array([fields[0] == "chain" for fields in lines], bool)
    if not is_header[0]:
        raise ValueError("no header")
    headers = np.array([fields[2:12] for fields in lines if fields[0] == "chain"])
    size, gap, new_gap = np.array([[*fields, 0, 0][:3] for fields in lines if fields[0] != "chain"], np.int64).T
    chain = (np.cumsum(is_header) - 1)[~is_header]
    first_block = np.searchsorted(chain, np.arange(len(headers)))
    chain_start, chain_end, new_size, new_chain_start = headers[:, [3, 4, 6, 8]].astype(np.int64).T
    if (np.add.reduceat(size + gap, first_block) != chain_end - chain_start).any():
        raise ValueError("blocks do not fill their chain")

    def starts(origin: np.ndarray, step: np.ndarray) -> np.ndarray:
        before = np.cumsum(step) - step
        return (origin - before[first_block])[chain] + before

    start, new_start = starts(chain_start, size + gap), starts(new_chain_start, size + new_gap)
    # A reversed chain counts from the end of the new chromosome.
    reverse = (headers[:, 7] == "-")[chain]
    blocks = {
        "chrom": pd.Categorical(headers[:, 0])[chain],
        "start": start,
        "end": start + size,
        "new_chrom": pd.Categorical(headers[:, 5])[chain],
        "new_start": np.where(reverse, new_size[chain] - new_start - size, new_start),
        "reverse": reverse,
        "chain": chain,
    }
    return pd.DataFrame(blocks)


def _spelt_like(chroms: pd.Series, model: pd.Series) -> np.ndarray:
    """Categorical chromosomes as text, with a ``chr`` prefix only if ``model`` uses one."""
    theirs = {canonical_name(name): str(name) for name in model.dropna().unique()}
    prefix = "chr" if any(name.lower().startswith("chr") for name in theirs.values()) else ""
    names = [theirs.get(canonical_name(name), prefix + name.removeprefix("chr")) for name in chroms.cat.categories]
    return np.array(names, object)[chroms.cat.codes]
