"""A table's cells as positions, numbers and flags, with errors that name the place."""

import re

import numpy as np
import pandas as pd

TRUE, _FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]


def refuse(column: pd.Series, bad: pd.Series, expected: str) -> None:
    """Raise for the first ``bad`` cell, naming its place."""
    if bad.any():
        first = int(np.argmax(bad))
        value = column.iloc[[first]].tolist()[0]
        found = "no value" if pd.isna(value) else repr(value)
        raise ValueError(
            f"Column {column.name!r} has {found} in {column.index.name or 'row'} {column.index[first]}, "
            f"which is not {expected}. Correct or remove it."
        )


def _is_rounded(text: pd.Series) -> pd.Series:
    """Spreadsheets show 1.23E+08, which has lost digits. R writes 1e+05 only where it is exact and shorter."""

    def has_lost_digits(number: str) -> bool:
        parts = re.fullmatch(r"\d(?:[.,](\d+))?([eE])\+?(\d+)", number)
        if not parts or len(parts[1] or "") >= int(parts[3]):
            return False
        return parts[2] == "E" or len(number) > int(parts[3])

    return text.isin(list(filter(has_lost_digits, text[text.str.contains("[eE]", na=False)])))


def parse_positions(column: pd.Series) -> pd.Series:
    """Genomic positions as nullable integers. Thousands separators are allowed; rounded values are not."""
    numbers = column
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype("string")
        if not text.str.isdigit().all():
            grouped = text.str.fullmatch(r"\d{1,3}([,.'\s\u00a0\u202f])\d{3}(?:\1\d{3})*", na=False)
            text = text.mask(grouped, text.str.replace(r"\D", "", regex=True))
            refuse(column, _is_rounded(text), "an exact position")
        numbers = pd.to_numeric(text, errors="coerce")
    values = numbers.to_numpy(float, na_value=np.nan)
    is_position = np.isfinite(values) & (values >= 0) & (values == np.floor(values))
    refuse(column, column.notna() & ~is_position, "a position in bases")
    return pd.Series(values, index=column.index, name=column.name).astype("Int64")


def parse_numbers(column: pd.Series) -> pd.Series:
    """Measurements as floats, with a decimal point or comma. ``NA``, ``NaN`` and ``.`` are missing."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("string")
    text = text.mask(text.str.casefold().isin(["na", "nan", "n/a", "#n/a", "null", "none", "."]))
    numbers = pd.to_numeric(text.str.replace(",", ".").str.replace("\u2212", "-"), errors="coerce")
    refuse(column, text.notna() & numbers.isna(), "a number")
    return numbers.astype(float)


def folded(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().str.casefold()


def parse_flags(column: pd.Series) -> pd.Series:
    text = folded(column)
    missing = text.isna() | text.isin(["na", "nan", "n/a", "#n/a"])
    refuse(column, ~missing & ~text.isin([*TRUE, *_FALSE]), "TRUE or FALSE")
    return text.isin(TRUE).astype("boolean").mask(missing)
