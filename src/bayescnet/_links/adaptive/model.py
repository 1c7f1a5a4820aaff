"""The adaptive model as functions of one gene, for the runner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._parallel import csr_arrays, kernel
from ..loci import Locus
from .evidence import Design, Evidence
from .learning import Lesson
from .matched import MetacellDesign
from .posterior import posterior
from .prior import Prior, peak_features

BACKGROUND_SHARE = 0.02
BACKGROUND_OF_BEST = 0.1
"""A peak is closed, or a gene silent, in a group where it is seen in under 2% of the cells and under a tenth as
often as in its best group."""
_BEST_SHARE_PRIOR_CELLS = 20
_MIN_CLADE_PROB = 0.1
_SMALLEST_PROB = 1e-30


@dataclass(frozen=True)
class AdaptiveModel:
    design: Design | MetacellDesign
    prior: Prior
    clades: np.ndarray
    """Clades by groups."""
    unit_cells: np.ndarray
    """The number of cells in each unit."""
    memo: dict[tuple[int, bytes], Evidence] | None = None
    """If given, keeps the evidence of each lesson until that gene is fitted."""

    def lesson(self, locus: Locus) -> dict[str, np.ndarray]:
        """The arrays of a :class:`Lesson`."""
        evidence = self.design.evidence(locus.expression, locus.accessibility)
        if self.memo is not None:
            self.memo[_identity(locus)] = evidence
        features = self._features(locus, self._seen(locus.accessibility))
        return vars(Lesson.from_evidence(evidence, features, self.prior))

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        kept = (self.memo or {}).pop(_identity(locus), None)
        evidence = kept or self.design.evidence(locus.expression, locus.accessibility)
        open_cells = self._seen(locus.accessibility)
        fit = posterior(evidence, self.prior, self.prior.odds(self._features(locus, open_cells)))
        expressing = np.bincount(self._unit_group, np.minimum(locus.expression, self.unit_cells))
        support = self._support(open_cells) * self._support(expressing[None])
        is_supported = (support == 1) & (open_cells > 0) & (expressing > 0)
        prob = np.where(is_supported, np.maximum(fit.positive, _SMALLEST_PROB), 0)
        credible_set, set_prob = fit.credible_sets()
        return {
            "score": fit.positive * support,
            "effect": np.where(is_supported, fit.mean, 0),
            "sd": np.where(is_supported, fit.sd, np.hypot(fit.mean, fit.sd)),
            "prob": prob,
            "clade": self._likeliest_clade(prob),
            "credible_set": credible_set,
            "set_prob": set_prob,
        }

    @cached_property
    def _unit_group(self) -> np.ndarray:
        return np.repeat(np.arange(self.clades.shape[1]), np.diff(self.design.strata[self.design.groups]))

    @cached_property
    def _group_cells(self) -> np.ndarray:
        return np.bincount(self._unit_group, self.unit_cells)

    def _seen(self, accessibility: sparse.csr_array) -> np.ndarray:
        """Peaks by groups: the number of cells in which each is open."""
        return _sum_by_group(*csr_arrays(accessibility), self._unit_group, self.unit_cells)

    def _features(self, locus: Locus, open_cells: np.ndarray) -> np.ndarray:
        return peak_features(locus.window, open_cells.sum(axis=1) / self._group_cells.sum())

    def _support(self, seen: np.ndarray) -> np.ndarray:
        """1 above the background; below it, the lower the more surely the feature is off."""
        n_cells = self._group_cells
        best = (seen / (n_cells + _BEST_SHARE_PRIOR_CELLS)).max(axis=1, keepdims=True)
        return np.minimum((seen + 1) / (n_cells * np.minimum(BACKGROUND_SHARE, BACKGROUND_OF_BEST * best) + 1), 1)

    def _likeliest_clade(self, prob: np.ndarray) -> np.ndarray:
        """The clade that is expected to be wrong in the fewest groups; of equals, the smallest."""
        highest = prob.max(axis=1, keepdims=True)
        agreement = np.where(prob > 0, 2 * prob / np.maximum(highest, _SMALLEST_PROB) - 1, -0.01) @ self.clades.T
        return np.where(highest[:, 0] >= _MIN_CLADE_PROB, agreement.argmax(axis=1), -1).astype(np.int16)


def _identity(locus: Locus) -> tuple[int, bytes]:
    return int(locus.window.gene[0]), locus.window.peak.tobytes()


@kernel
def _sum_by_group(
    indptr: np.ndarray, units: np.ndarray, values: np.ndarray, unit_group: np.ndarray, unit_cells: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(indptr) - 1, unit_group[-1] + 1))
    for peak in range(len(sums)):
        for entry in range(indptr[peak], indptr[peak + 1]):
            sums[peak, unit_group[units[entry]]] += min(values[entry], 1.0) * unit_cells[units[entry]]
    return sums
