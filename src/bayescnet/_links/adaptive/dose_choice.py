"""Whether a peak's count says more about expression than its being open does."""

from dataclasses import dataclass, replace

import numpy as np

from ..loci import Loci, Locus
from ..runner import Runner
from .evidence import Design, Dose, Evidence

POWERS = (0.0, 0.5, 1.0)
_GENES = 40
_CANDIDATE_GENES = 400
_MIN_LOG_GAIN = 3.0
_LINK_ODDS, _LINK_Z_VARIANCE = 0.05, 8.0


def with_best_dose(design: Design, sample: Loci, runner: Runner) -> Design:
    """The power under which the best-expressed genes have most evidence of links. Binary, unless clearly beaten."""
    detected = np.diff(sample.expression_of(sample.windows.genes[:_CANDIDATE_GENES]).indptr)
    loci = sample.with_windows(sample.windows.of_genes(np.argsort(-detected, kind="stable")[:_GENES]))
    counts = loci.accessibility_of(loci.windows.peak[:100]).data
    if len(counts) == 0 or counts.min() == counts.max():
        return design
    doses = [Dose(power, float(np.median(counts))) for power in POWERS]

    totals = runner.fit_pairs(_Trial(design, doses), loci, "Choosing the dose", compact=False)["evidence"].sum(axis=0)
    totals[0] += _MIN_LOG_GAIN
    return replace(design, dose=doses[totals.argmax()])


@dataclass(frozen=True)
class _Trial:
    design: Design
    doses: list[Dose]

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        by_dose = self.design.evidence_by_dose(locus.expression, locus.accessibility, self.doses)
        return {"evidence": np.column_stack([rough_log_evidence(each) for each in by_dose])}


def rough_log_evidence(evidence: Evidence) -> np.ndarray:
    """Each peak's rough log Bayes factor, by itself and in all groups together. It is free of the dose's scale."""
    score, information = evidence.score.sum(axis=0), np.einsum("gpp->p", evidence.information)
    skewed = information + np.sum(evidence.skew * evidence.score, axis=0) / 3
    z_squared = np.maximum(score, 0) ** 2 / (np.maximum(skewed, information) + 1e-9)
    log_factor = (z_squared * _LINK_Z_VARIANCE / (1 + _LINK_Z_VARIANCE) - np.log1p(_LINK_Z_VARIANCE)) / 2
    return np.logaddexp(0, np.log(_LINK_ODDS) + log_factor)
