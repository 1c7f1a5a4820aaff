"""Empirical Bayes: the prior's weights, fitted to the Bayes factors of a sample of genes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from ..._parallel import kernel, thread_map
from .evidence import Evidence
from .patterns import MIN_LINKS, learn_patterns
from .posterior import posterior
from .prior import DISTANCE_KNOTS, GENE_MULTIPLIERS, OPEN_SHARE_KNOTS, Prior, Shapes
from .single_peak import weigh_peak

_ROUNDS = 40
# How many links, or genes, the initial weights are worth.
_SHAPE_PRIOR, _SIZE_PRIOR, _GENE_PRIOR = 10.0, 6.0, 4.0
_CAUTION = 0.15
"""A cost per expected link. Where data cannot tell many faint links from none, it decides for none."""
_MAX_LOG_SCALE = 60.0
_CLEAR_LINK = 0.7
_LEARNED_PATTERNS_WEIGHT = 0.25
_PEAKS_PER_TASK = 250


@dataclass(frozen=True)
class Lesson:
    """What one gene, or several in turn, can teach about the prior. Each array has a row per peak."""

    own: np.ndarray
    is_link: np.ndarray
    features: np.ndarray

    @classmethod
    def from_evidence(cls, evidence: Evidence, features: np.ndarray, prior: Prior) -> "Lesson":
        fit = posterior(evidence, prior, prior.odds(features))
        return cls(fit.own, fit.positive.max(axis=1) > _CLEAR_LINK, features)


def learn_prior(initial: Prior, lesson: Lesson, n_peaks: np.ndarray, n_jobs: int | None = 1) -> Prior:
    """Find the patterns that clear links follow, then weigh all parts of the prior. ``n_peaks`` is per gene."""
    own, is_link = lesson.own, lesson.is_link
    if is_link.sum() >= MIN_LINKS and own.shape[2] > 2:
        initial = initial.with_patterns(learn_patterns(own[is_link]), _LEARNED_PATTERNS_WEIGHT)
    factors, scale = np.empty((len(own), len(initial.component_weights)), np.float32), np.empty(len(own))

    def weigh(start: int) -> None:
        rows = slice(start, start + _PEAKS_PER_TASK)
        _bayes_factors(own[rows], initial.shapes, initial.component_weights, factors[rows], scale[rows])

    list(thread_map(weigh, range(0, len(own), _PEAKS_PER_TASK), n_jobs))
    with threadpool_limits(1):
        return _learn_weights(initial, factors, scale, lesson.features, n_peaks)


@kernel
def _bayes_factors(
    own: np.ndarray, shapes: Shapes, weights: np.ndarray, factors: np.ndarray, scale: np.ndarray
) -> None:
    row, no_moments = np.empty(len(weights)), np.empty((0, 0))
    for peak in range(len(own)):
        _, log_scale = weigh_peak(own[peak, 0], own[peak, 1], shapes, weights, row, no_moments)
        scale[peak] = np.exp(min(log_scale, _MAX_LOG_SCALE))
        for component in range(len(row)):
            # The floor keeps float32 products out of the slow subnormal range.
            factors[peak, component] = max(row[component], 1e-20)


def _learn_weights(
    initial: Prior, factors: np.ndarray, scale: np.ndarray, features: np.ndarray, n_peaks: np.ndarray
) -> Prior:
    """Expectation-maximisation for a fixed number of rounds, with the initial weights as a weak prior."""
    starts, penalty = np.cumsum(n_peaks) - n_peaks, _odds_penalty()
    prior = initial
    for _ in range(_ROUNDS):
        mixed = (factors @ prior.component_weights.astype(np.float32)).astype(float)
        odds = np.outer(GENE_MULTIPLIERS, prior.odds(features))
        posterior_odds = odds * (mixed * scale)
        by_gene = np.add.reduceat(np.log((1 + posterior_odds) / (1 + odds)), starts, axis=1)
        level = prior.gene_weights[:, None] * np.exp(by_gene - by_gene.max(axis=0))
        level /= level.sum(axis=0)
        peak_level = np.repeat(level, n_peaks, axis=1)
        before, after = ((peak_level * each / (1 + each)).sum(axis=0) for each in (odds, posterior_odds))

        counts = prior.component_weights * (np.maximum(after / mixed, 1e-12).astype(np.float32) @ factors)
        sized, smooth = np.split(counts, [prior.n_patterns * len(prior.size_weights)])
        sized = sized.reshape(prior.n_patterns, -1)
        # Between the complete-data curvature, which is safe and slow, and the observed one.
        curvature = (before * (1 - before) + (after - before) ** 2) / 2
        gradient = (after - (1 + _CAUTION) * before) @ features - penalty @ (
            prior.odds_coefficients - initial.odds_coefficients
        )
        step = np.linalg.solve((features.T * curvature) @ features + penalty, gradient)
        prior = prior.with_weights(
            shape_weights=_smoothed(np.append(sized.sum(axis=1), smooth), initial.shape_weights, _SHAPE_PRIOR),
            size_weights=_smoothed(sized.sum(axis=0), initial.size_weights, _SIZE_PRIOR),
            gene_weights=_smoothed(level.sum(axis=1), initial.gene_weights, _GENE_PRIOR),
            odds_coefficients=prior.odds_coefficients + step / max(1, np.abs(step).max()),
        )
    return prior


def _smoothed(counts: np.ndarray, initial: np.ndarray, worth: float) -> np.ndarray:
    return (counts + worth * initial) / (counts.sum() + worth)


def _odds_penalty() -> np.ndarray:
    """Prior precision of the coefficients: smooth curves, whose level is free for distance and zero for openness."""

    def smooth_curve(n_knots: int, level_precision: float) -> np.ndarray:
        slopes, bends = (np.diff(np.eye(n_knots), order, axis=0) for order in (1, 2))
        return slopes.T @ slopes + 2 * bends.T @ bends + level_precision / n_knots**2

    return block_diag(smooth_curve(len(DISTANCE_KNOTS), 0.2), smooth_curve(len(OPEN_SHARE_KNOTS), 100), 1.0)
