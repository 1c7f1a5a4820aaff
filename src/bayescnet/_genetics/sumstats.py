"""GWAS summary statistics, matched to the variants of the regression."""

import numpy as np
import pandas as pd
from scipy import special

from .._checks import examples
from .._files.chunks import read_chunks, stripped
from .._files.tables import FilePath
from .._files.values import parse_numbers
from .._log import logger
from .regression import Statistics
from .variants import LOG_P_HEADERS, P_HEADERS, VARIANT_HEADERS, with_p_values

MIN_INFO = 0.9
MIN_FREQUENCY = 0.01

_ALIASES = {
    "rsid": ("hm_rsid", "rsids", *VARIANT_HEADERS, "variant"),
    "z": ("z_score", "z_stat"),
    "p": P_HEADERS,
    "log_p": LOG_P_HEADERS,
    "beta": ("b", "effect", "log_odds"),
    "se": ("standard_error", "std_err", "se_beta"),
    "n": ("sample_size", "n_total", "total_n", "obs_ct", "n_samples", "n_eff"),
    "n_cases": ("n_case", "n_cas", "nca"),
    "n_controls": ("n_control", "n_con", "n_ctrl", "nco"),
    "info": ("info_score", "imputation_info"),
    "frequency": ("maf", "eaf", "frq", "freq", "af", "a1_freq", "effect_allele_frequency"),
}


def read_statistics(source: FilePath | pd.DataFrame, weight_ld: pd.Series, sample_size: float | None) -> Statistics:
    """The usable statistics of the variants in the index of ``weight_ld``."""
    where = "The table of summary statistics" if isinstance(source, pd.DataFrame) else str(source)
    parts, seen = [], []
    for chunk in read_chunks(source, _ALIASES, required=["rsid"], numeric=list(_ALIASES)[1:]):
        names = stripped(chunk["rsid"]).to_numpy(object, na_value=None)
        seen += list(names[:1])
        row = weight_ld.index.get_indexer(pd.Index(names, dtype=object))
        parts.append(_usable(chunk[row >= 0].assign(row=row[row >= 0]), sample_size, where))
    table = pd.concat(parts) if parts else pd.DataFrame()
    if table.empty:
        raise ValueError(
            f"{where} has no usable variant of the reference. Variants are matched by name: it has "
            f"{examples(seen, 3)}, and the reference has {examples(weight_ld.index, 3)}."
        )
    table = table.drop_duplicates("row").sort_values("row")
    table = table.assign(weight_ld=weight_ld.to_numpy()[table["row"]])
    if len(table) < len(weight_ld) / 2:
        logger.warning(
            "%s covers only %d of the %d regression variants. The method needs genome-wide results, not just hits.",
            *(where, len(table), len(weight_ld)),
        )
    # Single variants of huge effect would dominate the fit.
    table = table[table["chi2"] < max(80, 0.001 * table["n"].max())]
    return Statistics(*(table[name].to_numpy() for name in ("row", "chi2", "n", "weight_ld")))


def _usable(chunk: pd.DataFrame, sample_size: float | None, where: str) -> pd.DataFrame:
    def numbers(name: str) -> pd.Series:
        return parse_numbers(stripped(chunk[name]))

    if "z" in chunk:
        chi2 = numbers("z") ** 2
    elif "p" in chunk or "log_p" in chunk:
        chi2 = special.ndtri(with_p_values(chunk)["p"] / 2) ** 2
    elif "beta" in chunk and "se" in chunk:
        chi2 = (numbers("beta") / numbers("se")) ** 2
    else:
        raise ValueError(f"{where} has no test statistics. It needs a column `Z`, a column `P`, or `BETA` and `SE`.")
    if sample_size is not None:
        n = pd.Series(float(sample_size), chunk.index)
    elif "n" in chunk:
        n = numbers("n")
    elif "n_cases" in chunk and "n_controls" in chunk:
        n = numbers("n_cases") + numbers("n_controls")
    else:
        raise ValueError(f"{where} has no column `N`. Give the number of people as `sample_size=`.")
    keep = chi2.notna() & (n > 0) & np.isfinite(n)
    if "info" in chunk:
        keep &= ~(numbers("info") < MIN_INFO)
    if "frequency" in chunk:
        frequency = numbers("frequency")
        keep &= ~(np.minimum(frequency, 1 - frequency) <= MIN_FREQUENCY)
    return pd.DataFrame({"row": chunk["row"], "chi2": chi2, "n": n})[keep]
