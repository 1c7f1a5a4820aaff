"""The adaptive model, set up from a user's data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.cell_state import read_cell_state
from .._data.dataset import Dataset
from .._genome.windows import Windows
from .._links.adaptive import units
from .._links.adaptive.clades import named_clades
from .._links.adaptive.dose_choice import with_best_dose
from .._links.adaptive.evidence import Design
from .._links.adaptive.learning import Lesson, learn_prior
from .._links.adaptive.matched import MetacellDesign
from .._links.adaptive.model import AdaptiveModel
from .._links.adaptive.prior import DISTANCE_KNOTS, SMOOTH, Prior
from .._links.adaptive.state import shared_directions
from .._links.decoys import DecoyBound, decoy_windows
from .._links.error_rates import bayesian_fdr
from .._links.loci import Loci
from .._links.metacells import Metacells
from .._links.runner import Runner
from .._links.sampling import sample_genes
from .._links.type_prior import TypePrior

SAMPLE_PAIRS = 40_000
"""The prior is learned from genes with this many pairs in all."""
MAX_COVARIATES = 50
_DECOY_ROUNDS = 4
_MEMO_VALUES = 40_000_000


@dataclass(frozen=True)
class AdaptiveLinker:
    model: AdaptiveModel
    loci: Loci
    clades: list[str]
    labels: list[str]
    runner: Runner
    bound: DecoyBound | None = None

    @classmethod
    def learn(
        cls,
        dataset: Dataset,
        metacells: Metacells,
        type_prior: TypePrior,
        needed: Windows,
        eligible: Windows,
        params: dict[str, Any],
        runner: Runner,
    ) -> Self:
        """Load the ``needed`` windows, and learn the prior from a sample of the ``eligible`` ones."""
        sample = sample_genes(eligible, dataset.genes.index, SAMPLE_PAIRS, params["rng"])
        decoys = []
        if dataset.is_matched:
            generator = np.random.default_rng(params["rng"])
            decoys = decoy_windows(sample.genes, sample, dataset.genes, params["window"], _DECOY_ROUNDS, generator)
        clades = named_clades(type_prior, metacells.groups)
        masks = np.array(list(clades.values()))
        loci, design, unit_cells = _load(dataset, metacells, needed, sample, params.get("covariates"), runner)
        keeps_evidence = runner.is_plain and masks.shape[1] * np.sum(sample.sizes**2) <= _MEMO_VALUES
        prior = Prior.initial(masks, type_prior.covariance)
        model = AdaptiveModel(design, prior, masks, unit_cells, {} if keeps_evidence else None)
        lesson = Lesson(**runner.fit_pairs(model.lesson, loci.with_windows(sample), "Learning", compact=False))
        model = replace(model, prior=learn_prior(prior, lesson, sample.sizes, dataset.n_jobs))
        linker = cls(model, loci, list(clades), type_prior.labels, runner)
        if not decoys:
            return linker
        own, *false = (linker.estimate(windows)["prob"] for windows in (sample, *decoys))
        return replace(linker, bound=DecoyBound.fit(own, np.vstack(false)))

    def estimate(self, windows: Windows) -> dict[str, Any]:
        """All that does not depend on which other pairs are tested."""
        loci = self.loci.with_windows(windows)
        results: dict[str, Any] = self.runner.fit_pairs(self.model, loci, "Linking")
        if self.bound is not None:
            results["prob"], results["set_prob"] = self.bound(results["prob"]), self.bound(results["set_prob"])
        return results

    def fit(self, windows: Windows) -> dict[str, Any]:
        results = self.estimate(windows)
        results["fdr"] = bayesian_fdr(results["prob"])
        results["clade"] = pd.Categorical.from_codes(results["clade"], self.clades)
        return results

    def details(self) -> dict[str, Any]:
        """The learned prior as tables to read."""
        prior = self.model.prior
        shapes = [f"on in {name}" for name in self.clades]
        for number, shares in enumerate(prior.shapes.scattered_shares, 1):
            likely = ", ".join(label for label, share in zip(self.labels, shares, strict=True) if share > 0.5)
            shapes.append(f"pattern {number}: {f'any {shares[0]:.0%} of types' if np.ptp(shares) == 0 else likely}")
        shapes += [f"smooth, mean {mean} and sd {sd}" for mean, sd in SMOOTH]
        odds = np.exp(prior.odds_coefficients[: len(DISTANCE_KNOTS)])
        tables = {
            "shapes": pd.DataFrame({"shape": pd.Categorical(shapes), "weight": prior.shape_weights}),
            "sizes": pd.DataFrame({"effect": prior.shapes.sizes, "weight": prior.size_weights}),
            "distance": pd.DataFrame({"distance": DISTANCE_KNOTS, "odds": odds}),
        }
        design = self.model.design
        return {"link_prior": tables} | ({"dose": vars(design.dose)} if isinstance(design, Design) else {})


def _load(
    dataset: Dataset,
    metacells: Metacells,
    needed: Windows,
    sample: Windows,
    covariates: Sequence[str] | None,
    runner: Runner,
) -> tuple[Loci, Design | MetacellDesign, np.ndarray]:
    """The counts, their design and the number of cells in each unit."""
    cells = units.Cells.of(metacells)
    free = _covariates(dataset, () if covariates is None else covariates, cells.rows)
    loci = Loci.load(
        Windows.joined(needed, sample),
        lambda genes: dataset.expression.feature_rows(genes, cells.rows),
        lambda peaks: dataset.accessibility.feature_rows(peaks, cells.rows, binary=dataset.is_matched),
    )
    # Matched cells differ in all but their state, so there whole metacells are compared, within a type and sample.
    keys = metacells.table.columns.intersection(["cell_type", "condition", "sample"], sort=False)
    sample_of_type = metacells.table.groupby(list(keys), observed=True).ngroup().to_numpy()
    stratum = sample_of_type[cells.metacell] if dataset.is_matched else cells.metacell
    depth, state = dataset.expression.depth[cells.rows], np.empty((len(cells.rows), 0))
    if not dataset.is_matched and (embedding := read_cell_state(dataset)) is not None:
        adjusted = np.column_stack([np.log(depth), free])
        state = shared_directions(embedding[cells.rows], stratum, adjusted, loci.with_windows(sample))
    design = units.design(stratum, metacells.group[cells.metacell], depth, free, state)
    if dataset.is_matched:
        return units.between_metacells(cells, sample_of_type, metacells.group, loci, design, sample)
    return loci, with_best_dose(design, loci.with_windows(sample), runner), np.ones(len(depth))


def _covariates(dataset: Dataset, names: Sequence[str], cells: np.ndarray) -> np.ndarray:
    """Cells by standardised covariates: log ATAC depth, its square, and the user's columns."""
    log_depth = np.log(dataset.accessibility.depth[cells])
    columns = [(log_depth - log_depth.mean()) ** 2] + ([] if dataset.rna is None else [log_depth])
    for name in names:
        values = dataset.column(name).iloc[cells]
        is_number = pd.api.types.is_numeric_dtype(values)
        if values.isna().any() or (is_number and not np.isfinite(values.to_numpy(float)).all()):
            raise ValueError(f"The covariate {name!r} is missing or infinite in some cells. Fill it, or drop them.")
        if len(columns) + (1 if is_number else values.nunique()) > MAX_COVARIATES:
            raise ValueError(
                f"With {name!r} the covariates need more than {MAX_COVARIATES} columns. Pass a label with many "
                "levels as `sample_key` to `pp.metacells` instead."
            )
        columns += [values.to_numpy(float)] if is_number else list(pd.get_dummies(values.astype(str)).to_numpy(float).T)
    matrix = np.column_stack(columns)
    varies = np.ptp(matrix, axis=0) > 1e-9 * np.abs(matrix).max(axis=0)
    return (matrix[:, varies] - matrix[:, varies].mean(axis=0)) / matrix[:, varies].std(axis=0)
