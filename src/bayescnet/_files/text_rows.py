"""Millions of rows as text, with each distinct name escaped once."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

Column: TypeAlias = pd.Categorical | np.ndarray
Escape = Callable[[str], str]

_ROWS_AT_ONCE = 20_000


def escaped(column: pd.Series, escape: Escape, missing: str = ".") -> Column:
    """Numbers as they are; anything else as categories of escaped text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    labels = pd.Categorical(column)
    return coded_texts(labels.codes, [*(escape(str(label)) for label in labels.categories), missing])


def coded_texts(codes: np.ndarray, texts: Sequence[str]) -> pd.Categorical:
    recoded, distinct = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(recoded.astype(np.int32)[codes], pd.Index(distinct, dtype=object), validate=False)


def formatted_rows(template: str, columns: Sequence[Column], order: np.ndarray | None = None) -> Iterator[str]:
    """Text in blocks of rows. ``template`` has a ``{}`` for each column."""
    formats, sources = [], []
    for column in columns:
        if isinstance(column, pd.Categorical):
            formats.append("%s")
            sources.append((column.codes, column.categories.to_numpy(object)))
        elif column.dtype.kind == "f" and np.isnan(column).all():
            formats.append("nan")
        else:
            formats.append("%.7g" if column.dtype.kind == "f" else "%d")
            sources.append((column, None))
    line, n_rows = template.format(*formats) + "\n", len(columns[0])
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE) if order is None else order[start : start + _ROWS_AT_ONCE]
        cells = np.empty((min(_ROWS_AT_ONCE, n_rows - start), len(sources)), object)
        for position, (values, texts) in enumerate(sources):
            cells[:, position] = values[rows] if texts is None else texts[values[rows]]
        # One formatting call for the whole block is several times faster than a call for each row.
        yield line * len(cells) % tuple(cells.ravel().tolist())
