"""Which gene-peak pairs the evidence supports."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..._files.evidence import ANCHORS
from ..._genome.intervals import COORDINATES, incidence, overlaps
from ..._genome.liftover import Chain
from ..._genome.windows import Windows, promoters
from ..._log import logger

_MIN_LIFTED = 0.5
"""The share of an interval's bases that must be in the new build. Large regions often span a gap."""
_SHIFT = 500_000
_MIN_OVERLAPS = 200
_MIN_ENRICHMENT = 1.4
"""Blood loops and super-enhancers reach 1.9 and 2.9 on PBMC peaks, and at most 1.25 in the wrong build."""


def interval_columns(evidence: pd.DataFrame) -> list[list[str]]:
    return list(ANCHORS) if ANCHORS[0][0] in evidence else [COORDINATES]


def intervals(evidence: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return evidence[columns].set_axis(COORDINATES, axis=1)


def lifted(evidence: pd.DataFrame, chain: Chain) -> pd.DataFrame:
    """The evidence in another build, without the rows that have no single place there."""
    moved = evidence.copy()
    for columns in interval_columns(evidence):
        moved[columns] = chain.lift_intervals(intervals(evidence, columns), min_match=_MIN_LIFTED)
    moved = moved.dropna(subset=[columns[1] for columns in interval_columns(evidence)])
    if moved.empty:
        raise ValueError("No row of the evidence can be lifted. The chain must lead from its build to the data's.")
    logger.info("Lifted %d of %d rows of evidence.", len(moved), len(evidence))
    return moved.reset_index(drop=True)


def peak_enrichment(evidence: pd.DataFrame, peaks: pd.DataFrame) -> float:
    """How many times more peaks the evidence holds than the same intervals, moved a little way along."""
    regions = pd.concat([intervals(evidence, columns) for columns in interval_columns(evidence)]).drop_duplicates()
    here, before, after = (
        len(overlaps(regions.assign(start=regions["start"] + shift, end=regions["end"] + shift), peaks)[0])
        for shift in (0, -_SHIFT, _SHIFT)
    )
    return 2 * here / (before + after) if before + after >= _MIN_OVERLAPS else np.nan


def warn_of_other_build(evidence: pd.DataFrame, peaks: pd.DataFrame) -> None:
    """Tables do not record their build, but in the right one they favour open chromatin."""
    if peak_enrichment(evidence, peaks) < _MIN_ENRICHMENT:
        logger.warning(
            "The evidence overlaps the peaks hardly more often than by chance, so it is probably of another genome "
            "build. Pass a `chain=` that leads from its build to the data's."
        )


@dataclass(frozen=True)
class Support:
    matches: sparse.csr_array
    """Pairs by rows of evidence: which rows are about which pair."""
    regulated: np.ndarray | None
    """For a screen, each row's outcome. A pair that no row is about was then not tested."""

    def labels(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pair is judged, and whether it is supported, by the marked rows of evidence."""
        mentioned = self.matches @ rows.astype(np.float32) > 0
        if self.regulated is None:
            return np.ones(len(mentioned), bool), mentioned
        return mentioned, self.matches @ (rows & self.regulated).astype(np.float32) > 0


def find_support(
    evidence: pd.DataFrame,
    target: np.ndarray | None,
    pairs: Windows,
    genes: pd.DataFrame,
    peaks: pd.DataFrame,
    slop: int,
) -> Support:
    """Match pairs to loops, or to regions, whose ``target`` is each row's position in ``genes`` or -1."""

    def touching(features: pd.DataFrame, columns: list[str]) -> sparse.csr_array:
        region = intervals(evidence, columns)
        row, feature = overlaps(region.assign(start=region["start"] - slop, end=region["end"] + slop), features)
        return incidence(feature, row, (len(features), len(evidence)))

    if len(interval_columns(evidence)) == 2:
        first, second = (
            touching(promoters(genes), near)[pairs.gene] * touching(peaks, far)[pairs.peak]
            for near, far in (ANCHORS, ANCHORS[::-1])
        )
        return Support(first + second, None)
    matches = touching(peaks, COORDINATES)[pairs.peak]
    if target is not None:
        known = np.flatnonzero(target >= 0)
        matches = matches * incidence(target[known], known, (len(genes), len(evidence)))[pairs.gene]
    return Support(matches, evidence["regulated"].to_numpy(bool) if "regulated" in evidence else None)
