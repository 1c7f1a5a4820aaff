"""Motifs as a table: by ID, a ``tf`` name and ``counts`` of A, C, G and T (rows) at each position."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from .._checks import examples, require_choice
from .._files.tables import FilePath, reading_text
from .._genome.sequence import ALPHABET

DEFAULT_RELEASE = "JASPAR2026"
MAX_MOTIFS = 16_000
MAX_WIDTH = 100

_ASSUMED_SITES = 20
"""MEME's convention for probabilities that do not say how many sites they come from."""
_TAXA = ("vertebrates", "insects", "nematodes", "plants", "fungi", "urochordates")

_Motif = tuple[str, str, np.ndarray]
_Line = tuple[int, str]


def load_motifs(source: FilePath | pd.DataFrame, tax_group: str = "vertebrates") -> pd.DataFrame:
    """Checked motifs from a JASPAR release's name, a JASPAR or MEME file, or a table of motifs."""
    if isinstance(source, pd.DataFrame):
        if not {"tf", "counts"} <= set(source.columns):
            raise ValueError("A table of motifs needs the columns 'tf' and 'counts', as from `io.read_motifs`.")
        motifs = list(source[["tf", "counts"]].itertuples())
    elif release := re.fullmatch(r"(?:JASPAR[ _]?)?(\d{4})", str(source), re.IGNORECASE):
        motifs = _jaspar_release(f"JASPAR{release[1]}", tax_group)
    else:
        motifs = _read_file(Path(source).expanduser())
    if not 0 < len(motifs) <= MAX_MOTIFS:
        raise ValueError(f"There are {len(motifs):,} motifs. Give from 1 to {MAX_MOTIFS:,}, in JASPAR or MEME format.")
    rows = [(str(name), str(tf), _checked_counts(name, counts)) for name, tf, counts in motifs]
    return pd.DataFrame(rows, columns=["motif", "tf", "counts"]).set_index("motif")


def _checked_counts(name: str, matrix: np.ndarray) -> np.ndarray:
    counts = np.array(matrix, float)
    if counts.ndim != 2 or len(counts) != len(ALPHABET) or not 0 < counts.shape[1] <= MAX_WIDTH:
        raise ValueError(
            f"Motif {name!r} must have 4 bases by 1 to {MAX_WIDTH} positions, not the shape {counts.shape}. "
            "Give motifs in JASPAR or MEME format."
        )
    if not np.all(np.isfinite(counts) & (counts >= 0)):
        raise ValueError(f"Motif {name!r} has negative or missing values. Give counts or probabilities, not log-odds.")
    if not np.ptp(counts, axis=0).any():
        raise ValueError(f"Motif {name!r} prefers no base at any position. Remove it.")
    return counts * _ASSUMED_SITES if np.allclose(counts.sum(axis=0), 1, atol=0.05) else counts


@cache
def _jaspar_release(release: str, tax_group: str) -> list[_Motif]:
    import pyjaspar

    require_choice("motifs", release, pyjaspar.jaspar_releases)
    require_choice("tax_group", tax_group, _TAXA)
    database = pyjaspar.jaspardb(release)
    with closing(database.conn):
        motifs = database.fetch_motifs(collection="CORE", tax_group=tax_group)
    return [(motif.matrix_id, motif.name, np.array([motif.counts[base] for base in ALPHABET])) for motif in motifs]


def _read_file(path: Path) -> list[_Motif]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no motif file at {path}. Give one, or a release such as 'JASPAR2020'.")
    with reading_text(path) as stream:
        lines = [(number, line.strip()) for number, line in enumerate(stream, 1) if line.strip()]
    lines = [(number, text) for number, text in lines if not text.startswith("#")]
    if records := list(_records(lines, r"MOTIF\s")):
        return [(*_names(header), _meme_counts(header, body)) for header, body in records]
    records = list(_records(lines, ">")) or [(path.name.removesuffix(".gz").rsplit(".", 1)[0], lines)]
    return [(*_names(header), _jaspar_counts(header, body)) for header, body in records]


def _records(lines: list[_Line], marker: str) -> Iterator[tuple[str, list[_Line]]]:
    """What follows each marker on its line, with the lines up to the next."""
    starts = [index for index, (_, text) in enumerate(lines) if re.match(marker, text)]
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield re.sub(marker, "", lines[start][1], count=1).strip(), lines[start + 1 : stop]


def _names(header: str) -> tuple[str, str]:
    """The ID and the TF, also where they are one word: ``MA0035.5.GATA1``, ``GATA1_HUMAN.H11MO.0.A``."""
    words = header.split() or [""]
    name = words[:2][-1]
    return words[0], re.sub(r"^MA\d+\.\d+[._](?=.)|(_HUMAN|_MOUSE)?\.H\d\d[A-Z]+\..*$", "", name)


def _numbers(header: str, rows: list[_Line]) -> np.ndarray:
    try:
        return np.array([re.sub(r"[][|:]", " ", text).split() for _, text in rows], float, ndmin=2)
    except ValueError as error:
        raise ValueError(
            f"Motif {header!r} (lines {rows[0][0]} to {rows[-1][0]}) is not rows of numbers of one length: "
            f"{examples((text[:40] for _, text in rows), 4)}. Give a file in JASPAR or MEME format."
        ) from error


def _jaspar_counts(header: str, body: list[_Line]) -> np.ndarray:
    if sorted(text[0].upper() for _, text in body) == list(ALPHABET):
        rows = _numbers(header, [(number, text[1:]) for number, text in body])
        return rows[np.argsort([text[0].upper() for _, text in body])]
    return _numbers(header, body)


def _meme_counts(header: str, body: list[_Line]) -> np.ndarray:
    for settings, below in _records(body, "letter-probability matrix"):
        stated = dict(re.findall(r"(\w+)\s*=\s*(\S+)", settings))
        rows = _numbers(header, list(takewhile(lambda line: re.match(r"-?[\d.]", line[1]), below)))
        if len(rows) != int(stated.get("w", len(rows))):
            raise ValueError(f"Motif {header!r} has {len(rows)} rows but states w= {stated['w']}. Correct the file.")
        return rows.T * (float(stated.get("nsites", 0)) or _ASSUMED_SITES)
    raise ValueError(f"Motif {header!r} has no `letter-probability matrix` line. Give a file in MEME's motif format.")
