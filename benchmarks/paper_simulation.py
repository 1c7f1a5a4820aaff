"""The BayesCNet paper's twelve scenarios: median AUPRC in the target type, for every method.

    python benchmarks/paper_simulation.py [--repeats 100] [--seed 0]
    python benchmarks/paper_simulation.py --parameters    # the simulator's fitted parameters; needs BAYESCNET_DATA

The paper's metacells are noise-free sums with more peaks than metacells, and every effect is non-zero. The default
model's own solver, which updates one peak at a time, is not made for that. So the adaptive prior is run twice: with
that solver, and with expectation propagation, which solves for all of a type's peaks at once. The cells have a
separately drawn response, which only the single-cell methods see, so the default model is also run on those.
"""

import argparse
from dataclasses import astuple
from functools import partial

import anndata as ad
import mudata as md
import numpy as np
import pandas as pd
from common import areas, data_path, show
from scipy import sparse
from scipy.stats import mannwhitneyu
from threadpoolctl import threadpool_limits

from bayescnet._genome.windows import Windows
from bayescnet._links import paper_simulation as paper
from bayescnet._links.adaptive.dose_choice import POWERS, rough_log_evidence
from bayescnet._links.adaptive.evidence import Design, Dose, Evidence
from bayescnet._links.adaptive.learning import Lesson, learn_prior
from bayescnet._links.adaptive.posterior import posterior
from bayescnet._links.adaptive.prior import GENE_MULTIPLIERS, SMOOTH, Prior, peak_features
from bayescnet._links.adaptive.single_peak import MEAN, SQUARE, weigh_peak
from bayescnet._links.graphical_lasso import graphical_lasso
from bayescnet._links.loci import Locus
from bayescnet._links.published import PublishedModel
from bayescnet._links.rivals import archr, directnet, scarlink, signac, snapatac
from bayescnet._links.rivals.cells import Cells
from bayescnet._links.transport import exponential_kernel, transport_distances
from bayescnet._links.type_prior import TypePrior, prior_from_covariance

# The medians that the paper's text gives, by rising sample size: with the known prior, and with the learned one.
REPORTED = {
    ("ontology", "low"): [(0.620, 0.575), (0.735, 0.714), (0.838, 0.837)],
    ("ontology", "high"): [(0.679, 0.586), (0.776, 0.753), (0.858, 0.858)],
    ("lineage", "low"): [(0.731, 0.600), (np.nan, 0.725), (0.829, 0.808)],
    ("lineage", "high"): [(0.781, 0.644), (np.nan, 0.707), (0.856, 0.827)],
}
RIVALS = ["archr", "cicero", "directnet", "scarlink", "snapatac", "signac"]
OTHERS = ["published", "published, learned", *RIVALS]
N_TRAINING_REPEATS = 8
N_SWEEPS = 12
CICERO_PENALTY = 0.1
"""On correlations. Cicero's own penalty depends on distances, which this simulation lacks."""
N = paper.N_PEAKS
WINDOW = Windows(np.zeros(N, int), np.arange(N), np.full(N, 50_000), np.zeros(N, bool))
FEATURES = peak_features(WINDOW, np.full(N, 0.05))


def rival_scores(draw: paper.Draw, target: int) -> dict[str, np.ndarray]:
    """Each method's core on the target type alone, as in the paper. There is no depth to normalise for."""
    own = draw.metacell_type == target
    sums, response, cells = draw.metacell_accessibility[own].T, draw.metacell_expression[own], own[draw.metacell]
    bounds = np.array([0, len(response)])
    unit = archr.Archr(bounds).prepare(np.ascontiguousarray(np.vstack([response, sums])))
    correlation = np.nan_to_num(unit @ unit.T)
    np.fill_diagonal(correlation, 1 + 1e-4)
    ones, counts = np.ones(cells.sum()), sparse.csr_array(draw.accessibility[cells].T)
    single, locus = Cells(np.array([0, len(ones)]), ones), Locus(draw.expression[cells], counts, WINDOW)
    results = {
        "archr": archr.Archr(bounds)(Locus(unit[0], unit[1:], WINDOW)),
        "cicero": {"score": graphical_lasso(correlation, np.full_like(correlation, CICERO_PENALTY), 1e-3)[0][0, 1:]},
        "directnet": directnet.DirectNet(bounds)(Locus(response, sums, WINDOW)),
        "scarlink": scarlink.Scarlink(single, ones)(locus),
        "snapatac": snapatac.SnapAtac(single)(Locus(locus.expression, counts > 0, WINDOW)),
        "signac": signac.Signac(single, None)(locus),
    }
    return {name: result["score"].ravel() for name, result in results.items()}


def published(draw: paper.Draw, types: TypePrior) -> np.ndarray:
    model = PublishedModel(types, np.searchsorted(draw.metacell_type, np.arange(len(types.labels) + 1)))
    return model(Locus(draw.metacell_expression, draw.metacell_accessibility.T, WINDOW))["score"]


def gaussian_mean(draw: paper.Draw, types: TypePrior, peak_covariance: np.ndarray) -> np.ndarray:
    """The exact posterior mean under a given Sigma1, to show what the published choice of it costs."""
    sums, by_type = draw.metacell_accessibility, types.covariance[draw.metacell_type]
    marginal = sums @ peak_covariance @ sums.T * by_type[:, draw.metacell_type] + np.eye(len(sums))
    return peak_covariance @ sums.T @ (np.linalg.solve(marginal, draw.metacell_expression)[:, None] * by_type)


def gaussian_evidence(draw: paper.Draw, *, without_peaks: bool) -> Evidence:
    """Per-type statistics, in units that make the effects' estimated spread that of the prior's widest component.

    The noise has variance 1; or, as the default model takes it, the variance left by a fit ``without_peaks``.
    """
    sums, size = draw.metacell_accessibility, np.maximum((draw.metacell_accessibility**2).sum(axis=1), 1)
    unit = np.sqrt(np.mean(draw.metacell_expression**2 / size)) / SMOOTH[:, 1].max()
    weights = 1 / (size * SMOOTH[:, 1].max() ** 2) if without_peaks else np.full(len(size), unit**2)
    weighted = [sums.T * weights * (draw.metacell_type == kind) for kind in range(draw.effects.shape[1])]
    return Evidence(np.array(weighted) @ sums, np.array(weighted) @ draw.metacell_expression / unit)


def cell_evidence(draw: paper.Draw, dose: Dose) -> Evidence:
    """The default model's own likelihood, on the cells that the single-cell methods get, with an intercept per type."""
    n_cells, n_types = len(draw.expression), draw.effects.shape[1]
    strata = np.searchsorted(draw.metacell_type[draw.metacell], np.arange(n_types + 1))
    design = Design(strata, np.arange(n_types + 1), draw.expression + 1e4, np.empty((n_cells, 0)), np.empty(0), dose)
    return design.evidence(draw.expression, sparse.csr_array(draw.accessibility.T, dtype=np.float32))


def propagate(evidence: Evidence, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Expectation propagation: posterior means, and each peak's likelihood given the others."""
    log_odds = np.log(prior.odds(FEATURES) * (prior.gene_weights @ GENE_MULTIPLIERS))
    precision, shift = np.full_like(evidence.score, SMOOTH[:, 1].max() ** -2), np.zeros_like(evidence.score)
    factors, moments = np.empty(len(prior.component_weights)), np.empty((N, 3, len(shift)))
    for _ in range(N_SWEEPS):
        covariance = np.linalg.inv(evidence.information + precision[:, :, None] * np.eye(N))
        variance, mean = np.einsum("gpp->gp", covariance), np.einsum("gpq,gq->gp", covariance, evidence.score + shift)
        own = np.stack([(mean / variance - shift).T, np.maximum(1 / variance - precision, 0).T], axis=1).copy()
        log_factor = [
            weigh_peak(*own[p], prior.shapes, prior.component_weights, factors, moments[p])[0] for p in range(N)
        ]
        is_link = 1 / (1 + np.exp(-np.clip(log_odds + log_factor, -30, 30)))
        mean = is_link * moments[:, MEAN].T
        variance = np.maximum(is_link * moments[:, SQUARE].T - mean**2, 1e-6)
        # Sites are kept positive, and move half way.
        matched = np.maximum(1 / variance - own[:, 1].T, 1.0)
        precision, shift = (precision + matched) / 2, (shift + mean * (matched + own[:, 1].T) - own[:, 0].T) / 2
    return mean.T, own


def initial_prior(types: TypePrior) -> Prior:
    return Prior.initial(np.array(list(types.clades().values())), types.covariance)


def learn_from(initial: Prior, lessons: list[Lesson]) -> Prior:
    joined = Lesson(*map(np.concatenate, zip(*map(astuple, lessons), strict=True)))
    return learn_prior(initial, joined, np.full(len(lessons), N))


def trained_prior(types: TypePrior, draws: list[paper.Draw]) -> Prior:
    prior = initial = initial_prior(types)
    for _ in range(3):
        fits = (propagate(gaussian_evidence(draw, without_peaks=False), prior)[1] for draw in draws)
        prior = learn_from(initial, [Lesson(own, np.zeros(N, bool), FEATURES) for own in fits])
    return prior


def learned_types(draw: paper.Draw, labels: list[str]) -> TypePrior:
    cell_types = np.array(labels)[draw.metacell_type[draw.metacell]]
    covariance = exponential_kernel(transport_distances(paper.principal_components(draw.accessibility), cell_types, 1))
    return prior_from_covariance(covariance, None, pd.DataFrame({"cell_type": labels}), paper.DECAY)


def scenario(design: paper.Design, target: str, size: int, n_repeats: int, rng: np.random.Generator) -> pd.DataFrame:
    """AUPRC and AUROC of each method in each repeat. The adaptive prior learns from repeats that are not scored."""
    draw_one, column = partial(paper.draw, design, target, size, rng), design.cell_types.index(target)
    training, known = [draw_one() for _ in range(N_TRAINING_REPEATS)], design.prior
    adaptive, untrained = trained_prior(known, training), initial_prior(known)
    adaptive_learned = trained_prior(learned_types(training[0], design.cell_types), training)
    typical = float(np.median(training[0].accessibility[training[0].accessibility > 0]))
    doses = [Dose(power, typical) for power in POWERS]
    dose = max(doses, key=lambda each: sum(rough_log_evidence(cell_evidence(draw, each)).sum() for draw in training))
    on_cells = learn_from(
        untrained, [Lesson.from_evidence(cell_evidence(d, dose), FEATURES, untrained) for d in training]
    )
    rows = []
    for _ in range(n_repeats):
        draw = draw_one()
        evidence, cautious = (gaussian_evidence(draw, without_peaks=choice) for choice in (False, True))
        joint = {
            "published": published(draw, known),
            "published, learned": published(draw, learned_types(draw, design.cell_types)),
            "adaptive": propagate(evidence, adaptive)[0],
            "adaptive, learned": propagate(evidence, adaptive_learned)[0],
            "adaptive, default solver": posterior(cautious, untrained, untrained.odds(FEATURES)).positive,
            "default model on cells": posterior(cell_evidence(draw, dose), on_cells, on_cells.odds(FEATURES)).positive,
            "Sigma1 = I": gaussian_mean(draw, known, np.eye(N)),
            "true Sigma1": gaussian_mean(draw, known, draw.peak_covariance),
        }
        scores = {name: matrix[:, column] for name, matrix in joint.items()} | rival_scores(draw, column)
        rows += [(name, *areas(score, draw.linked[:, column])) for name, score in scores.items()]
    return pd.DataFrame(rows, columns=["method", "AUPRC", "AUROC"]).dropna()


def run(n_repeats: int, seed: int) -> None:
    auprc, auroc = [], []
    for number, ((tree, connectivity), reported) in enumerate(REPORTED.items()):
        design = paper.DESIGNS[tree]
        for size, (known, learned) in zip(design.sizes, reported, strict=True):
            rng = np.random.default_rng([seed, number, size])
            by_method = scenario(design, design.targets[connectivity], size, n_repeats, rng).groupby(
                "method", sort=False
            )
            medians, values = by_method.median(), by_method["AUPRC"].agg(list)
            name = {"tree": tree, "connectivity": connectivity, "metacells": size}
            p_value = max(mannwhitneyu(values["adaptive"], values[other], alternative="greater")[1] for other in OTHERS)
            auprc.append(name | {"paper": known, "paper, learned": learned, **medians["AUPRC"], "largest p": p_value})
            auroc.append(name | dict(medians["AUROC"]))
    show(f"Median AUPRC of {n_repeats} repeats; p is from rank-sum tests that adaptive is ahead of the others", auprc)
    show("Median AUROC", auroc)


def parameters() -> None:
    """Negative binomial fits by the method of moments."""
    matrices = {
        "peaks": ad.read_h5ad(data_path("pbmc_atac_51_loci.h5ad")).X,
        "genes": md.read(data_path("cd4_naive_scpoem.h5mu"))["rna"].layers["counts"],
    }
    rows = []
    for features, matrix in matrices.items():
        counts = matrix.toarray().astype(float)
        mean, excess = counts.mean(axis=0), counts.var(axis=0, ddof=1) - counts.mean(axis=0)
        for name, values in (("mean", mean), ("size", mean[excess > 0] ** 2 / excess[excess > 0])):
            rows.append({"of": features, "parameter": name, **pd.Series(values).quantile([0.25, 0.5, 0.75])})
    show("Quartiles", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parameters", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parameters() if arguments.parameters else run(arguments.repeats, arguments.seed)
