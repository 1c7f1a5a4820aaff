"""The bases of intervals, from a FASTA or 2bit genome. No index is needed, and nothing is written."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from .._checks import examples
from .._files.tables import FilePath, reading_bytes
from .._log import logger
from .builds import build_with_lengths
from .chromosomes import canonical_name, require_shared_chromosome

ALPHABET = "ACGT"
UNKNOWN = len(ALPHABET)
"""The code of N, and of any other letter."""
MAX_BASES = 2_000_000_000

_CODES = bytes(ALPHABET.find(letter) % (UNKNOWN + 1) for letter in bytes(range(256)).upper().decode("latin-1"))
_BLOCK_BYTES = 1 << 18
_FORMATS = "Give a FASTA file (.fa, or .fa.gz if compressed) or a .2bit file."


@dataclass(frozen=True)
class Sequences:
    """Several sequences, joined."""

    bases: np.ndarray
    """Positions in :data:`ALPHABET`, or :data:`UNKNOWN`. Soft-masked bases count like any other."""
    bounds: np.ndarray
    """Where each sequence begins, and where the last one ends."""

    @classmethod
    def from_letters(cls, sequences: Iterable[bytes]) -> Self:
        bases, bounds = bytearray(), [0]
        for letters in sequences:
            bases += letters.translate(_CODES)
            bounds.append(len(bases))
        return cls(np.frombuffer(bases, np.uint8), np.array(bounds, np.int64))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def _count(self, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        marked = wanted(self.bases)
        return np.array([np.count_nonzero(marked[start:end]) for start, end in pairwise(self.bounds.tolist())], int)

    @cached_property
    def n_known(self) -> np.ndarray:
        """Each sequence's length without its Ns."""
        return self._count(lambda bases: bases != UNKNOWN)

    @cached_property
    def gc(self) -> np.ndarray:
        """The share of G and C among each sequence's known bases; NaN if it has none."""
        return self._count(lambda bases: (bases == 1) | (bases == 2)) / np.where(self.n_known, self.n_known, np.nan)


def gc_content(genome: FilePath, intervals: pd.DataFrame) -> np.ndarray:
    """Each interval's share of G and C. NaN where it is all N, or on a scaffold that the genome lacks."""
    return read_sequences(genome, intervals).gc


def genome_path(genome: FilePath) -> Path:
    """The path of a genome file that exists."""
    if not isinstance(genome, str | PathLike):
        raise TypeError(f"`genome` must be a path, not {type(genome).__name__}. {_FORMATS}")
    path = Path(genome).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no genome file at {path}. {_FORMATS}")
    return path


def read_sequences(genome: FilePath, intervals: pd.DataFrame, builds: Collection[str] = ()) -> Sequences:
    """The forward strand of each interval; empty on a scaffold that the genome lacks.

    ``builds`` are those recorded for the intervals, if any.
    """
    path = genome_path(genome)
    start, end = (intervals[column].to_numpy(np.int64, na_value=0) for column in ("start", "end"))
    if (end - start).sum() > MAX_BASES:
        raise ValueError(f"The peaks span {(end - start).sum():,} bases; the limit is {MAX_BASES:,}. Use fewer peaks.")
    chrom = intervals["chrom"].astype(object).reset_index(drop=True)
    canonical = chrom.map({name: canonical_name(name) for name in chrom.dropna().unique()})
    wanted = dict(canonical.groupby(canonical).indices)
    letters, seen = [b""] * len(intervals), []
    for name, fetch in _two_bit(path) if path.suffix.lower() == ".2bit" else _fasta(path):
        seen.append(name)
        rows = wanted.pop(canonical_name(name), None)
        if rows is not None:
            length, pieces = fetch(start[rows].tolist(), end[rows].tolist())
            if builds and (build := build_with_lengths({name: length})) and build not in builds:
                raise ValueError(
                    f"The peaks are recorded as genome build {examples(builds)}, but {name} in {path} has the length "
                    f"of {build}'s. Use the genome that the reads were aligned to."
                )
            for row, found in zip(rows, pieces, strict=True):
                if len(found) != end[row] - start[row]:
                    raise ValueError(
                        f"The peak {chrom[row]}:{start[row]}-{end[row]} lies outside {name} ({length:,} bases) in "
                        f"{path}, which is another assembly or too short. Use the one that the reads were aligned to."
                    )
                letters[row] = found
        if not wanted:
            break
    else:
        require_shared_chromosome(chrom, seen, "the peaks", f"the genome {path}")
        _skip_scaffolds({chrom[rows[0]]: len(rows) for rows in wanted.values()}, len(intervals), path, seen)
    return Sequences.from_letters(letters)


def _skip_scaffolds(missing: dict[str, int], n_peaks: int, path: Path, seen: list[str]) -> None:
    n_missing = sum(missing.values())
    if 2 * n_missing > n_peaks or any(canonical_name(name).isdigit() for name in missing):
        raise ValueError(
            f"{n_missing:,} of {n_peaks:,} peaks are on {examples(missing)}, which {path} lacks: it has "
            f"{examples(seen)}. Use the whole genome that the reads were aligned to, or drop those peaks."
        )
    logger.warning("Skipped %d peaks on %s, which the genome lacks.", n_missing, examples(missing))


_Fetch = Callable[[list[int], list[int]], tuple[int, list[bytes]]]
"""From starts and ends to the chromosome's length, and letters that are incomplete beyond it."""


def _two_bit(path: Path) -> Iterator[tuple[str, _Fetch]]:
    import py2bit

    try:
        genome = py2bit.open(str(path))
    except RuntimeError as error:
        raise ValueError(f"{path} is not a 2bit file, or is damaged. {_FORMATS}") from error

    def fetcher(name: str, length: int) -> _Fetch:
        def letters(start: int, end: int) -> bytes:
            return genome.sequence(name, start, end).encode() if 0 <= start < end <= length else b""

        return lambda starts, ends: (length, list(map(letters, starts, ends)))

    with genome:
        for name, length in genome.chroms().items():
            yield name, fetcher(name, length)


def _fasta(path: Path) -> Iterator[tuple[str, _Fetch]]:
    def fetcher(pieces: Iterator[tuple[str, bytes]]) -> _Fetch:
        return lambda starts, ends: _cut((_without_space(piece) for _, piece in pieces), starts, ends)

    for name, pieces in groupby(_fasta_pieces(path), itemgetter(0)):
        yield name, fetcher(pieces)


def _fasta_pieces(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each record's name with its lines, a block at a time."""
    with reading_bytes(path) as stream:
        block = stream.read(_BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not block.startswith(b">"):
            raise ValueError(f"{path} does not begin with `>` and a chromosome's name. {_FORMATS}")
        name = ""
        while block:
            position = 0
            while (header := block.find(b">", position)) >= 0:
                if header > position:
                    yield name, block[position:header]
                if block.find(b"\n", header) < 0:
                    block += stream.readline() + b"\n"
                position = block.index(b"\n", header)
                name = b"".join(block[header + 1 : position].split()[:1]).decode()
            yield name, block[position:]
            block = stream.read(_BLOCK_BYTES)


def _without_space(lines: bytes) -> bytes:
    # Twice as fast as one `translate`.
    return lines.replace(b"\n", b"").replace(b"\r", b"").replace(b" ", b"").replace(b"\t", b"")


def _cut(pieces: Iterator[bytes], starts: list[int], ends: list[int]) -> tuple[int, list[bytes]]:
    """The length and the intervals of one record, of which only the part in use is held."""
    letters, held, offset = [b""] * len(starts), b"", 0
    for row in sorted(range(len(starts)), key=starts.__getitem__):
        while offset + len(held) < ends[row] and (piece := next(pieces, None)) is not None:
            passed = min(max(starts[row] - offset, 0), len(held))
            held, offset = held[passed:] + piece, offset + passed
        letters[row] = held[starts[row] - offset : ends[row] - offset] if starts[row] >= 0 else b""
    return offset + len(held) + sum(map(len, pieces)), letters
