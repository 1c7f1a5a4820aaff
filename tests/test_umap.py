"""The UMAP against its paper's definitions, and on shapes that are known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

import bayescnet as bcn
from bayescnet._embedding.umap import fuzzy_graph, umap
from bayescnet.pl import _scpoem_umap


@given(seed=st.integers(0, 1_000), k=st.integers(5, 15))
def test_the_graph_is_the_papers(seed, k):
    vectors = np.random.default_rng(seed).normal(size=(25, 4))
    one_way = np.zeros((25, 25))
    for point, distances in enumerate(cdist(vectors, vectors)):
        others = np.argsort(distances)[1:k]
        excess = distances[others] - distances[others].min()
        sigma = brentq(lambda sigma, excess=excess: np.exp(-excess / sigma).sum() - np.log2(k), 1e-9, 1e4)
        one_way[point, others] = np.exp(-excess / sigma)
    np.testing.assert_allclose(fuzzy_graph(vectors, k).toarray(), 1 - (1 - one_way) * (1 - one_way.T), atol=1e-4)


def test_clusters_that_two_components_mix_come_apart():
    rng = np.random.default_rng(0)
    cluster = np.arange(1_200) % 12
    vectors = rng.normal(size=(1_200, 20)) + 9 * np.eye(20)[cluster]
    points = umap(vectors, rng)
    nearest = np.argsort(cdist(points, points), axis=1)[:, 1]
    assert np.mean(cluster[nearest] == cluster) > 0.99
    axes = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[2][:2]
    assert trustworthiness(vectors, points) > trustworthiness(vectors, vectors @ axes.T) + 0.05


def test_equal_vectors_have_finite_places():
    assert np.isfinite(umap(np.ones((8, 3), np.float32), np.random.default_rng(0))).all()


def test_a_sample_of_many_peaks_keeps_the_marked_ones(mdata, monkeypatch):
    monkeypatch.setattr(_scpoem_umap, "_MAX_PEAKS", 20)
    bcn.tl.scpoem(mdata, cell_type="B", networks="lasso", n_dims=4, n_epochs=1)
    peaks, genes, marked, _ = bcn.pl.scpoem_umap(mdata, "GENE3", n_peaks=7).collections
    assert (len(marked.get_offsets()), len(genes.get_offsets())) == (7, 30)
    assert 20 <= len(peaks.get_offsets()) <= 27
    assert peaks.get_label().endswith(f" of {np.isfinite(mdata['atac'].varm['X_scpoem'][:, 0]).sum()})")
