"""The one reader of users' tables."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from io import TextIOWrapper
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self

import pandas as pd
from isal import igzip, isal_zlib

from .._checks import examples

FilePath = str | PathLike[str]
Aliases = Mapping[str, Sequence[str]]
"""For each column's own name, the other headers that mean it, best first."""

_WHITESPACE = r"\s+"
SEPARATORS = ("\t", ",", ";", "|", _WHITESPACE)
HEADER_SEARCH_LINES = 200


@contextmanager
def reading_bytes(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a file, which is gzipped if its name ends in ``.gz`` or ``.bgz``. ISA-L is twice as fast as zlib."""
    opener: Any = igzip.open if Path(path).suffix.lower() in {".gz", ".bgz"} else open
    try:
        with opener(Path(path).expanduser(), "rb") as stream:
            yield stream
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]  # its stub is wrong
        raise ValueError(f"{path} is not a complete gzip file. Download it again, or correct its name.") from error


@contextmanager
def reading_text(path: FilePath) -> Iterator[IO[str]]:
    try:
        with reading_bytes(path) as raw, TextIOWrapper(raw, "utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'; if it is gzipped, end its name "
            "in '.gz'."
        ) from error


@lru_cache(maxsize=4_096)  # the search for a header meets every alias again on each line
def plain_header(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def find_columns(headers: Iterable[object], aliases: Aliases) -> dict[str, int]:
    """Positions of the wanted columns, whatever the headers' case, spaces and punctuation."""
    plain = [plain_header(str(header)) for header in headers]
    found: dict[str, int] = {}
    for name, others in aliases.items():
        matches = (plain.index(alias) for alias in map(plain_header, (name, *others)) if alias in plain)
        position = next((match for match in matches if match not in found.values()), None)
        if position is not None:
            found[name] = position
    return found


def split_line(line: str, separator: str) -> list[str]:
    if separator == _WHITESPACE:
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_header(path: FilePath, aliases: Aliases) -> tuple[int, str, list[str]]:
    """The line number, separator and fields of the first line that names the most wanted columns."""
    with reading_text(path) as stream:
        lines = [line.rstrip("\n") for line in islice(stream, HEADER_SEARCH_LINES)]
    candidates = [
        (number, separator, split_line(line, separator))
        for separator in SEPARATORS
        for number, line in enumerate(lines)
        if line.strip()
    ]
    if not candidates:
        raise ValueError(f"{path} is empty.")
    return max(candidates, key=lambda candidate: len(find_columns(candidate[2], aliases)))


@dataclass(frozen=True)
class Layout:
    """Where a file keeps the wanted columns."""

    line: int
    """The header's, counted from 0."""
    separator: str
    positions: dict[str, int]
    headers: dict[str, str]
    field_names: range | None
    """Numbers for the fields, if the rows have more than the header."""

    @classmethod
    def of(cls, path: FilePath, aliases: Aliases, required: Sequence[str]) -> Self:
        line, separator, headers = find_header(path, aliases)
        found = _require_columns(headers, aliases, required, str(path))
        shift = _count_row_names(path, line, separator, len(headers))
        positions = {name: position + shift for name, position in found.items()}
        spelt = {name: headers[position] for name, position in found.items()}
        return cls(line, separator, positions, spelt, range(len(headers) + 1) if shift else None)


def read_table(source: FilePath | pd.DataFrame, aliases: Aliases, *, required: Sequence[str]) -> pd.DataFrame:
    """The wanted columns of a table with a header, under their own names.

    Cells of a file are stripped text, missing where empty, and the index holds their line numbers. Titles above
    the header, empty rows and repeats of the header are skipped. A DataFrame keeps its types and index.
    """
    if isinstance(source, pd.DataFrame):
        positions = _require_columns(list(source.columns), aliases, required, "The table")
        return source.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)

    layout = Layout.of(source, aliases, required)
    number, positions = layout.line, layout.positions
    with reading_text(source) as stream:
        for _ in range(number):
            next(stream)
        cells = pd.read_csv(
            stream,
            sep=layout.separator,
            header=None,
            names=layout.field_names,
            usecols=list(positions.values()),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    table = pd.DataFrame({name: cells[position].str.strip() for name, position in positions.items()})
    table.index = pd.RangeIndex(number + 1, number + 1 + len(table), name="line")
    table = table.iloc[1:]
    table = table[(table != pd.Series(layout.headers).str.strip()).any(axis=1)]
    return table.where(table != "").dropna(how="all")


def _count_row_names(path: FilePath, header_line: int, separator: str, n_headers: int) -> int:
    """1 if rows begin with a name that has no header, as R's ``write.table`` writes them, else 0."""
    with reading_text(path) as stream:
        lines = islice(enumerate(stream, 1), header_line + 1, header_line + 1 + HEADER_SEARCH_LINES)
        rows = {number: split_line(line.rstrip("\n"), separator) for number, line in lines if line.strip()}
    overlong = [number for number, row in rows.items() if "".join(row[n_headers:]).strip()]
    if overlong and separator == ",":
        raise ValueError(
            f"Line {overlong[0]} of {path} has more fields than the header. Put quotes around values that hold a "
            "comma, and give every column a header."
        )
    one_more = bool(overlong) and all(len(row) == n_headers + 1 for row in rows.values())
    return int(one_more and len({row[0] for row in rows.values()}) == len(rows))


def _require_columns(headers: list[str], aliases: Aliases, required: Sequence[str], where: str) -> dict[str, int]:
    positions = find_columns(headers, aliases)
    missing = [name for name in required if name not in positions]
    if missing:
        raise ValueError(
            f"{where} has no column {examples(missing)}. Its header is {examples(headers, 12)}. "
            f"Name that column one of {examples([missing[0], *aliases[missing[0]]], 8)}."
        )
    return positions
