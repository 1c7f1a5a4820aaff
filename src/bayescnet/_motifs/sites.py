"""How unusual a peak's best hit is among peaks of like GC content and length."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from .._checks import Seed
from .._genome.sequence import Sequences
from .._parallel import thread_map
from .._progress import progress_bar
from .scan import UNITS_PER_BIT, Hits, Scanner

MIN_PEAKS = 21
"""With fewer, no p-value is below 0.05."""

_MIN_STRATA = 10
_SMALL_STRATUM = 61
_GC_WEIGHT = 10
"""A typical motif's log rate of hits changes this many times as fast with GC content as with log length."""


def matched_strata(sequences: Sequences, n_backgrounds: int, rng: Seed) -> list[np.ndarray]:
    """Sets of sequences alike in GC content and length. A sequence's backgrounds are the rest of its set.

    Sets have just over ``n_backgrounds`` members, or fewer where that would leave too few sets to match anything.
    Sequences without a known base are in none.
    """
    rows = np.random.default_rng(rng).permutation(np.flatnonzero(sequences.n_known))
    if len(rows) < MIN_PEAKS:
        raise ValueError(
            f"Only {len(rows)} of {len(sequences)} peaks have any sequence other than N, and backgrounds need "
            f"{MIN_PEAKS}. Keep more peaks, and use the unmasked genome that the reads were aligned to."
        )
    traits = np.column_stack([_GC_WEIGHT * sequences.gc, np.log(np.maximum(sequences.n_known, 1))])

    def split(members: np.ndarray, n_strata: int) -> list[np.ndarray]:
        if n_strata <= 1:
            return [members]
        widest = traits[members].std(axis=0).argmax()
        members = members[np.argsort(traits[members, widest], kind="stable")]
        n_lower = n_strata // 2
        cut = len(members) * n_lower // n_strata
        return split(members[:cut], n_lower) + split(members[cut:], n_strata - n_lower)

    return split(rows, len(rows) // min(n_backgrounds + 1, max(len(rows) // _MIN_STRATA, _SMALL_STRATUM)))


def empirical_p_values(hits: Hits) -> np.ndarray:
    """Sequences by TFs: (1 + other sequences that rank at least as high) / (1 + other sequences).

    Sequences rank by their best score. A short motif's best word is in too many of them for any to stand out, so
    ties go to more hits, and then to the hit nearer the middle.
    """
    row, tf = np.nonzero(hits.best)
    keys = tf << 49 | hits.best[row, tf] << 21
    keys |= np.minimum(hits.count[row, tf], 2**6 - 1) << 15 | np.maximum(2**15 - 1 - hits.off_centre[row, tf], 0)
    order = np.argsort(keys)
    row, tf, keys = row[order], tf[order], keys[order]
    p_values = np.ones(hits.best.shape)
    p_values[row, tf] = (np.cumsum(np.bincount(tf))[tf] - np.searchsorted(keys, keys)) / len(p_values)
    return p_values


@dataclass(frozen=True)
class Survey:
    """What a scan of the linked peaks and their backgrounds finds."""

    sites: pd.DataFrame
    """Significant pairs: the positions ``tf`` and ``peak``, ``motif_score`` and ``motif_p``."""
    n_linked: np.ndarray
    """Per group, the linked peaks that have sequence."""
    observed: np.ndarray
    """Groups by TFs: linked peaks with a hit."""
    expected: np.ndarray
    """Groups by TFs: the same for as many backgrounds."""

    def enrichment(self, group: np.ndarray, tf: np.ndarray) -> pd.DataFrame:
        """A one-sided binomial test for each given group and TF, with the FDR within each group."""
        observed, expected, n_linked = self.observed[group, tf], self.expected[group, tf], self.n_linked[group]
        p_value = stats.binom.sf(observed - 1, n_linked, np.minimum(expected / np.maximum(n_linked, 1), 1))
        fdr = np.ones(len(group))
        for rows in pd.Series(group).groupby(group).indices.values():
            fdr[rows] = stats.false_discovery_control(p_value[rows])
        fold = np.divide(observed, expected, out=np.zeros(len(group)), where=expected > 0)
        return pd.DataFrame({"n_peaks": observed, "enrichment": fold, "p_value": p_value, "fdr": fdr})


def survey(
    scanner: Scanner,
    sequences: Sequences,
    strata: list[np.ndarray],
    is_linked: np.ndarray,
    *,
    max_p: float,
    n_jobs: int | None,
) -> Survey:
    """Scan a stratum at a time, and keep only what concerns linked peaks. ``is_linked`` is sequences by groups."""

    def scan_stratum(rows: np.ndarray) -> Survey:
        hits, linked = scanner.scan(sequences, rows), is_linked[rows]
        p_values, has_hit = empirical_p_values(hits), hits.best > 0
        row, tf = np.nonzero((p_values < max_p) & linked.any(axis=1, keepdims=True))
        sites = {
            "tf": tf.astype(np.int16),
            "peak": rows[row].astype(np.int32),
            "motif_score": (hits.best[row, tf] / UNITS_PER_BIT).astype(np.float32),
            "motif_p": p_values[row, tf].astype(np.float32),
        }
        observed = np.array([np.count_nonzero(has_hit[members], axis=0) for members in linked.T])
        n_linked = linked.sum(axis=0)
        return Survey(pd.DataFrame(sites), n_linked, observed, np.outer(n_linked, has_hit.mean(axis=0)))

    needed = [rows for rows in strata if is_linked[rows].any()]
    if not needed:
        raise ValueError("Every linked peak is all N in this genome. Use the one that the reads were aligned to.")
    parts = list(progress_bar(thread_map(scan_stratum, needed, n_jobs), "Scanning motifs", len(needed)))
    totals = (np.sum([getattr(part, name) for part in parts], axis=0) for name in ("n_linked", "observed", "expected"))
    return Survey(pd.concat([part.sites for part in parts], ignore_index=True), *totals)
