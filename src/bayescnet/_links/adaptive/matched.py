"""Evidence from unpaired data. Matched cells share only their state, so whole metacells are compared."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..loci import Loci
from ..metacells import indicator
from .evidence import Design, Evidence

_CONTROL_PEAKS = 1_000
_MAX_PROGRAMS = 10
_METACELLS_PER_PROGRAM = 10
_NOISE_PRIOR_METACELLS = 4


def sum_into_metacells(loci: Loci, metacell: np.ndarray) -> tuple[Loci, sparse.csr_array]:
    """Summed counts and shares of open cells, and the cells-by-metacells matrix that averages."""
    used, unit = np.unique(metacell, return_inverse=True)
    members = indicator(unit, len(used))
    average = members @ sparse.diags_array(1 / np.bincount(unit))
    expression, shares = sparse.csr_array(loci.expression @ members), sparse.csr_array(loci.accessibility @ average)
    return replace(loci, expression=expression, accessibility=shares), average


@dataclass(frozen=True)
class MetacellDesign:
    """A linear model of log expression on log accessibility, so an effect is a change per log change."""

    strata: np.ndarray
    groups: np.ndarray
    depth: np.ndarray
    nuisance: np.ndarray
    """Metacells by orthonormal directions: covariates, and programs that move many peaks together."""
    controls: np.ndarray
    """Metacells by a sample of adjusted peaks, nearly all unrelated to any one gene."""

    @classmethod
    def adjusting(cls, design: Design, sample: Loci) -> Self:
        """From a design over metacells, and loci whose peaks show what varies genome-wide."""
        nothing = np.empty((len(design.depth), 0))
        plain = cls(design.strata, design.groups, design.depth, nothing, nothing)
        covariates = plain._adjusted(np.column_stack([np.log(design.depth), design.covariates]))
        plain = replace(plain, nuisance=_main_directions(covariates, covariates.shape[1]))
        chosen = pd.unique(sample.windows.peak)[:_CONTROL_PEAKS]
        peaks = plain._adjusted(_log_shares(sample.accessibility_of(chosen)))
        n_free = len(design.depth) - (len(design.strata) - 1)
        programs = _main_directions(peaks, min(_MAX_PROGRAMS, min(n_free, len(chosen)) // _METACELLS_PER_PROGRAM))
        plain = replace(plain, nuisance=np.hstack([plain.nuisance, programs]))
        return replace(plain, controls=plain._adjusted(peaks))

    def evidence(self, counts: np.ndarray, accessibility: sparse.csr_array) -> Evidence:
        response = self._adjusted(np.log((counts + 0.5) / (self.depth + 1))[:, None])[:, 0]
        bounds = self.strata[self.groups]
        peaks = np.split(self._adjusted(_log_shares(accessibility)), bounds[1:-1])
        responses, controls = np.split(response, bounds[1:-1]), np.split(self.controls, bounds[1:-1])
        # Metacells of one state are not independent, so the noise is read off the control peaks' scores.
        chance = np.array([np.sum((y @ x) ** 2) for y, x in zip(responses, controls, strict=True)])
        spread = np.array([np.einsum("ij,ij", x, x) for x in controls]) + 1e-12
        n_free = np.diff(bounds) - np.diff(self.groups)
        noise = n_free * chance / spread + _NOISE_PRIOR_METACELLS * chance.sum() / spread.sum()
        noise = noise / (n_free + _NOISE_PRIOR_METACELLS) + 1e-6
        information = np.stack([x.T @ x for x in peaks]) / noise[:, None, None]
        return Evidence(information, np.stack([y @ x for y, x in zip(responses, peaks, strict=True)]) / noise[:, None])

    def _adjusted(self, values: np.ndarray) -> np.ndarray:
        sizes = np.diff(self.strata)
        centred = values - np.repeat(np.add.reduceat(values, self.strata[:-1]) / sizes[:, None], sizes, axis=0)
        return centred - self.nuisance @ (self.nuisance.T @ centred)


def _log_shares(shares: sparse.csr_array) -> np.ndarray:
    """Metacells by peaks. A third of the peak's mean share keeps zeros finite."""
    dense = shares.toarray().T
    return np.log(dense + dense.mean(axis=0) / 3 + 1e-12)


def _main_directions(values: np.ndarray, count: int) -> np.ndarray:
    directions, strengths, _ = np.linalg.svd(values, full_matrices=False)
    return directions[:, :count][:, strengths[:count] > 1e-8]
