import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import lasso_path

from bayescnet._embedding import alignment
from bayescnet._embedding.forest import forest_importance
from bayescnet._embedding.gene_network import regression_slopes, spectrum, strongest_edges
from bayescnet._embedding.neighbours import bounded_clusters
from bayescnet._embedding.peak_gene import lasso_weights, pruned
from bayescnet._embedding.preprocess import variability
from bayescnet._embedding.training import descend
from bayescnet._embedding.transitions import JointNetwork, published_steps
from bayescnet._embedding.walks import REFUSED, STOPPED, Walker
from bayescnet._genome.chromosomes import is_on, is_scaffold
from bayescnet._genome.windows import Windows
from bayescnet._links.boosting import boosting_gain


def slopes_by_svd(values, gene):
    left, singular, right = np.linalg.svd(np.delete(values, gene, axis=1), full_matrices=False)
    return np.insert(right[:5].T @ (left[:, :5].T @ values[:, gene] / singular[:5]), gene, 0)


@given(st.integers(12, 40), st.integers(12, 40), st.integers(0, 1_000))
def test_gene_network_equals_an_svd_per_gene(n_cells, n_genes, seed):
    values = np.log1p(np.random.default_rng(seed).poisson(1, (n_cells, n_genes)))
    values[:, 0], values[:, 1] = 0, values[:, 2]
    expected = [slopes_by_svd(values, gene) for gene in range(n_genes)]
    np.testing.assert_allclose(regression_slopes(*spectrum(sparse.csr_array(values.T))), expected, atol=1e-8)


def test_gene_network_matches_the_authors(real_data):
    rna = mudata.read_h5ad(real_data / "cd4_naive_scpoem.h5mu", "rna")
    slopes = regression_slopes(*spectrum(sparse.csr_array(rna.X.T)))
    assert np.corrcoef(slopes.ravel(), rna.varp["authors_gene_network"].toarray().ravel())[0, 1] >= 0.97
    for gene in (0, 150, 299):
        np.testing.assert_allclose(slopes[gene], slopes_by_svd(rna.X.toarray(), gene), atol=1e-8)
    assert strongest_edges(slopes).nnz == pytest.approx(0.05 * 300 * 299, abs=2)


@pytest.fixture(scope="module")
def locus():
    rng = np.random.default_rng(0)
    peaks = (rng.random((9, 250)) < np.linspace(0.05, 0.6, 9)[:, None]) * rng.integers(1, 6, (9, 250)).astype(float)
    return peaks, peaks[2] - 0.5 * peaks[6] + rng.normal(size=250)


def test_lasso_is_the_best_bic_with_five_peaks(locus):
    peaks, gene = locus
    scaled, centred = ((peaks.T - peaks.mean(axis=1)) / peaks.std(axis=1)), gene - gene.mean()
    penalties = np.abs(centred @ scaled).max() / 250 * np.geomspace(1, 1e-4, 100)
    path = lasso_path(scaled, centred, alphas=penalties, tol=1e-10)[1]
    kept = (path != 0).sum(axis=0)
    bic = 250 * np.log(((centred[:, None] - scaled @ path) ** 2).mean(axis=0)) + kept * np.log(250)
    expected = path[:, np.where(kept >= 5, bic, np.inf).argmin()] / peaks.std(axis=1)
    np.testing.assert_allclose(lasso_weights(sparse.csr_array(peaks), gene), expected, atol=1e-5)


def test_forest_matches_scikit_learn(locus):
    peaks, gene = locus
    expected = RandomForestRegressor(max_features="sqrt", random_state=0).fit(peaks.T, gene).feature_importances_
    np.testing.assert_allclose(forest_importance(sparse.csr_array(peaks), gene, 0), expected, atol=0.025)


def test_boosting_finds_the_peaks_from_dense_or_sparse(locus):
    pytest.importorskip("xgboost")
    peaks, gene = locus
    gain = boosting_gain(peaks, gene, n_rounds=10)
    assert set(np.argsort(gain)[-2:]) == {2, 6}
    np.testing.assert_array_equal(gain, boosting_gain(sparse.csr_array(peaks), gene, n_rounds=10))
    assert not boosting_gain(peaks, gene, n_rounds=2, params={"gamma": 1e9}).any()


def test_constant_peaks_and_genes_get_no_weight(locus):
    for peaks, gene in ((np.ones((3, 250)), locus[1]), (locus[0], np.ones(250))):
        assert not lasso_weights(sparse.csr_array(peaks), gene).any()
        assert not forest_importance(sparse.csr_array(peaks), gene, 0).any()


def test_pruning_keeps_ninety_percent_and_any_five():
    importance = np.array([0.02, 0.6, 0.28, 0.04, 0.03, 0.03, 0.06, 0.94])
    np.testing.assert_array_equal(pruned(importance, np.array([0, 6, 8])) > 0, [0, 1, 1, 1, 0, 0, 1, 1])


def test_overdispersed_genes_are_the_most_variable():
    rng = np.random.default_rng(0)
    means = rng.lognormal(0, 1, (100, 1)) * np.ones(400)
    means[:5] *= rng.gamma(0.3, 1 / 0.3, (5, 400))
    assert set(np.argsort(variability(sparse.csr_array(rng.poisson(means))))[-5:]) == set(range(5))


def test_standard_chromosomes():
    names = pd.Series(["chr1", "2", "NC_000001.11", "chrX", "MT", "chrUn_KI270742v1", "GL000194.1", None])
    np.testing.assert_array_equal(
        names.notna() & ~is_scaffold(names) & ~is_on(names, ["X", "M"]), [1, 1, 1, 0, 0, 0, 0, 0]
    )


def test_walks_follow_the_papers_transitions():
    rng = np.random.default_rng(0)
    peaks, genes, lasso = rng.normal(size=(4, 4)), rng.random((3, 3)), rng.normal(size=(3, 4))
    gene, peak = np.divmod(np.arange(12), 4)
    pairs = Windows(gene, peak, gene, gene)
    network = JointNetwork(sparse.csr_array(peaks), sparse.csr_array(genes), pairs, {"lasso": lasso.ravel()})
    walker = Walker.build(*published_steps(network), 4, 0)
    walks = np.vstack([walker.epoch(seed) for seed in range(1_000)])

    def transition(weights):
        kept = np.clip(np.abs(weights), *np.percentile(np.abs(weights), [10, 90]))
        return kept / kept.sum(axis=1, keepdims=True)

    pp, gg, gp, pg = map(transition, (peaks, genes, lasso, lasso.T))
    expected = {0: [pp, pp @ pp, pg, pg @ gg, pg @ gg @ gg], 4: [gg, gg @ gg, gp, gp @ pp, gp @ pp @ pp]}
    for start, steps in expected.items():
        for reached, step in zip(walks[walks[:, 0] == start, 1:6].T, steps, strict=True):
            shares = np.bincount(reached, minlength=7) / len(reached)
            np.testing.assert_allclose(shares[:4] if step.shape[1] == 4 else shares[4:], step[0], atol=0.025)
    noise = np.bincount(walks[:, 1:6].ravel()) ** 0.75
    np.testing.assert_allclose(np.bincount(walks[:, 6:].ravel()) / walks[:, 6:].size, noise / noise.sum(), atol=0.04)


@pytest.mark.parametrize("curvature", [0, 1])
def test_an_update_follows_the_gradient_of_the_loss(curvature):
    start = np.random.default_rng(0).normal(0, 0.4, (9, 6)).astype(np.float32)
    walk = np.array([[0, 1, 2, REFUSED - 3, STOPPED, STOPPED, 4, 5, 6, 7, 8]], np.int32)

    def loss(vectors):
        logits = 1 + (-((vectors - vectors[0]) ** 2).sum(axis=1) / 2 if curvature else vectors @ vectors[0])
        pairs = np.exp([0, -0.1]) * (np.log(expit(logits[1:3])) + np.log(expit(-logits[4:])).sum())
        return -pairs.sum() - np.log(expit(-logits[3]))

    nudges = 1e-5 * np.eye(start.size).reshape(-1, *start.shape)
    gradient = np.reshape([(loss(start + nudge) - loss(start - nudge)) / 2e-5 for nudge in nudges], start.shape)
    moved = start.copy()
    assert descend(moved, walk, *np.float32([0.1, 1, curvature])) == pytest.approx(loss(start), rel=1e-5)
    np.testing.assert_allclose(moved, start - 0.1 * gradient, atol=1e-5)


@given(st.integers(10, 300), st.integers(0, 100))
def test_clusters_keep_their_bounds(n_points, seed):
    clusters = list(bounded_clusters(np.random.default_rng(seed).standard_cauchy((n_points, 3)), 10, 50))
    assert all(10 <= len(rows) <= 50 for rows in clusters)
    assert sorted(np.concatenate(clusters)) == list(range(n_points))


def test_clusters_recover_separate_groups():
    group = np.repeat(np.arange(3), [15, 45, 40])
    points = 20 * np.eye(3)[group] + np.random.default_rng(0).normal(size=(100, 3))
    assert sorted(group[rows].tolist() for rows in bounded_clusters(points, 10, 50)) == [[0] * 15, [1] * 45, [2] * 40]


def test_alignment_calls_the_genes_that_changed_group_and_no_others():
    rng = np.random.default_rng(0)
    group = np.arange(300) % 10
    first = 6 * np.eye(20)[group] + rng.normal(0, 0.5, (300, 20))
    group[:3] += 5
    rotation = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    second = (6 * np.eye(20)[group] + rng.normal(0, 0.5, (300, 20))) @ rotation
    result = alignment.displacement_test(alignment.balanced_alignment(first, second))
    assert np.flatnonzero(result["fdr"] <= 0.05).tolist() == [0, 1, 2]
    for align in (alignment.balanced_alignment, alignment.published_alignment):
        assert alignment.displacement_test(align(first, first @ rotation))["p_value"].min() == 1
    assert alignment.displacement_test(alignment.published_alignment(first, second))["distance"].max() > 0
