"""Reference files in ldsc's layout: one set per chromosome, named by a prefix and the chromosome's number."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from .._checks import examples
from .._files.tables import FilePath, reading_bytes

LD_SCORES = ".l2.ldscore"
MIN_COMMON_FREQUENCY = 0.05

_DESCRIPTIVE = ("CHR", "SNP", "BP", "CM", "MAF")
_CHUNK_LINES = 50_000


def find_chromosomes(source: FilePath, suffix: str, argument: str) -> dict[int, str]:
    """The files' paths without ``suffix``, by autosome.

    ``source`` is what precedes the number, a pattern with ``@`` for the number, or a folder with one such set.
    """
    path = Path(source).expanduser()
    if path.is_dir() and not any(path.parent.glob(f"{path.name}[0-9]*{suffix}*")):
        folder, pattern = path, r"(.*?)(\d{1,2})()"
    else:
        before, _, after = path.name.partition("@")
        folder, pattern = path.parent, rf"({re.escape(before)}\.?)(\d{{1,2}})({re.escape(after)})"
    names = sorted(entry.name for entry in folder.glob("[!.]*"))
    matches = [match for name in names if (match := re.fullmatch(rf"{pattern}{re.escape(suffix)}(?:\.gz)?", name))]
    prefixes = dict.fromkeys(match[1] for match in matches)
    if len(prefixes) > 1:
        raise ValueError(f"{folder} holds several sets of files: {examples(prefixes)}. Give `{argument}` one prefix.")
    found = {int(match[2]): str(folder / "".join(match.groups())) for match in matches if 1 <= int(match[2]) <= 22}
    if not found:
        raise FileNotFoundError(
            f"No file matches `{argument}={str(source)!r}` followed by a chromosome's number and {suffix!r}. "
            "Give the files' folder, or their path up to the number."
        )
    return dict(sorted(found.items()))


def existing(path: str, cure: str = "Unpack the whole download again.") -> Path:
    """``path``, or the same gzipped."""
    for candidate in (Path(f"{path}.gz"), Path(path)):
        if candidate.is_file():
            return candidate
    raise FileNotFoundError(f"There is no {path} or {Path(path).name}.gz. {cure}")


def read_ld_scores(prefix: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """``SNP`` and ``BP`` of each variant, and its scores, by position."""
    path = existing(prefix + LD_SCORES)
    table = pd.read_csv(path, sep=r"\s+", dtype={"SNP": object})
    if not {"SNP", "BP"} <= set(table):
        raise ValueError(f"{path} is not a file of LD scores: it has no `SNP` and `BP` columns.")
    table = table.sort_values("BP", kind="stable")
    scores = table.drop(columns=list(_DESCRIPTIVE), errors="ignore").astype(np.float32)
    if not np.isfinite(scores.to_numpy()).all():
        raise ValueError(f"{path} has missing LD scores. Fetch or compute it again.")
    return table[["SNP", "BP"]].copy(), scores


def read_sizes(path: Path) -> np.ndarray:
    """Each annotation's number of variants."""
    return np.loadtxt(path, ndmin=1)


def read_frequencies(prefix: str) -> pd.DataFrame:
    """``SNP`` and ``frequency`` from a file of ``plink --freq``."""
    path = existing(f"{prefix}.frq")
    table = pd.read_csv(path, sep=r"\s+", usecols=lambda name: name in {"SNP", "MAF", "FRQ"}, dtype={"SNP": object})
    if table.shape[1] != 2 or "SNP" not in table:
        raise ValueError(f"{path} needs the columns `SNP` and `MAF`. Write it with `plink --freq`.")
    return table.rename(columns={"MAF": "frequency", "FRQ": "frequency"})


def is_common(frequency: np.ndarray) -> np.ndarray:
    return (frequency > MIN_COMMON_FREQUENCY) & (frequency < 1 - MIN_COMMON_FREQUENCY)


def annotation_rows(path: Path, wanted: np.ndarray | None, names: np.ndarray | None) -> Iterator[np.ndarray]:
    """The rows of an annotation file that the mask ``wanted`` marks, in chunks. Only those are parsed.

    ``names`` are the variants that the file must list, in order.
    """
    mismatch = ValueError(
        f"{path} does not list the same variants, in the same order, as the genotypes or frequencies. "
        "Use files of one reference panel and build."
    )
    with reading_bytes(path) as stream:
        header = stream.readline()
        n_read = 0
        while lines := list(islice(stream, _CHUNK_LINES)):
            if not lines[-1].strip():
                lines = [line for line in lines if line.strip()]
            rows = slice(n_read, n_read + len(lines))
            n_read += len(lines)
            if wanted is not None and n_read > len(wanted):
                raise mismatch
            keep = np.ones(len(lines), bool) if wanted is None else wanted[rows]
            text = b"".join([header, *compress(lines, keep.tolist())])
            table = pd.read_csv(BytesIO(text), sep=r"\s+", dtype={"SNP": object}, low_memory=False)
            if names is not None and "SNP" in table and not np.array_equal(table["SNP"], names[rows][keep]):
                raise mismatch
            yield table.drop(columns=list(_DESCRIPTIVE), errors="ignore").to_numpy(float)
    if wanted is not None and n_read != len(wanted):
        raise mismatch
