"""Tables of millions of variants, read a part at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import pandas as pd

from .tables import Aliases, FilePath, Layout, read_table, reading_text

_CHUNK_ROWS = 500_000


def read_fields(
    path: FilePath, positions: Mapping[str, int], *, skip: int, separator: str, numeric: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """The named fields below the first ``skip`` lines, indexed by line number, without empty rows.

    Cells are text, except that ``numeric`` columns are numbers in the chunks where all of them plainly are.
    """
    width = max(positions.values()) + 1
    with reading_text(path) as stream:
        for _ in islice(stream, skip):
            pass
        chunks = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            names=range(width),
            usecols=sorted(positions.values()),
            index_col=False,
            dtype={position: object for name, position in positions.items() if name not in numeric},
            keep_default_na=False,
            na_values={position: ["", "NA"] if name in numeric else [""] for name, position in positions.items()},
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=_CHUNK_ROWS,
        )
        for chunk in chunks:
            table = chunk[list(positions.values())].set_axis(list(positions), axis=1)
            yield table.set_axis((table.index + skip + 1).rename("line")).dropna(how="all")


def read_chunks(
    source: FilePath | pd.DataFrame, aliases: Aliases, *, required: Sequence[str], numeric: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """What ``read_table`` gives, in parts and with text not yet stripped, so that rows can be dropped cheaply."""
    if isinstance(source, pd.DataFrame):
        yield read_table(source, aliases, required=required)
        return
    layout = Layout.of(source, aliases, required)
    first, header = next(iter(layout.headers.items()))
    for chunk in read_fields(
        source, layout.positions, skip=layout.line + 1, separator=layout.separator, numeric=numeric
    ):
        yield chunk[~chunk[first].isin([header])]


def stripped(column: pd.Series) -> pd.Series:
    """Text without surrounding space, and missing where nothing else is left. Numbers stay as they are."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string").str.strip()
    return text.mask(text.isin(["", ".", "NA", "NaN", "nan", "NR", "#N/A"]))
