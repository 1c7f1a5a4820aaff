"""Sigma2 from trees, covariances and optimal transport."""

from itertools import combinations

import anndata
import mudata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import bayescnet as bcn
from bayescnet._data.dataset import Dataset
from bayescnet._data.metacells import read_metacells
from bayescnet._links.hierarchy_sources import load_hierarchy
from bayescnet._links.transport import exponential_kernel, transport_distances
from bayescnet._links.type_prior import prior_from_graph
from bayescnet.tl._type_prior import resolve_prior


def prior_of(hierarchy, cell_types, decay=0.5):
    return prior_from_graph(load_hierarchy(hierarchy, cell_types), pd.DataFrame({"cell_type": cell_types}), decay)


def resolved(data, hierarchy):
    dataset = Dataset(data)
    return resolve_prior(hierarchy, dataset, read_metacells(dataset), 0.5, 0)


def clades(tree):
    graph = nx.DiGraph(tree.to_numpy().tolist())
    return {frozenset(name for name in nx.descendants(graph, node) if not graph[name]) for node in graph}


@given(st.integers(0, 10_000), st.integers(1, 12), st.floats(0.05, 3))
def test_sigma2_follows_the_papers_formulas(seed, n_types, decay):
    rng = np.random.default_rng(seed)
    edges = [(int(rng.integers(child)), child) for child in range(1, 15)]
    observed = rng.permutation(15)[:n_types]
    steps = np.zeros((15, 15))
    steps[tuple(np.transpose(edges))] = 1
    a = np.exp(-decay * shortest_path(steps, directed=False)[np.ix_(observed, observed)])
    inverse = np.linalg.inv(np.diag(a.sum(axis=1)) - a + np.eye(n_types) / n_types)
    expected = inverse / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse)))
    np.testing.assert_allclose(prior_of(edges, list(map(str, observed)), decay).covariance, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("newick", "cell_types", "published"),
    [
        ("(a,b,c,(d,(e,f),((g,h))));", list("abcdefgh"), {"a": 2.39, "g": 1.91}),
        ("(2,((6,7)4,5)3,(9,10)8)1;", [str(number) for number in range(1, 11)], {"3": 4.74, "6": 3.22}),
    ],
)
def test_connectivities_are_the_papers(newick, cell_types, published):
    connectivity = prior_of(newick, cell_types).tree.diagonal - 1 / len(cell_types)
    assert {name: round(connectivity[cell_types.index(name)], 2) for name in published} == published


def test_a_second_parent_shortens_the_path():
    edges = [("root", "T"), ("root", "innate"), ("T", "CD4"), ("T", "NKT"), ("innate", "NK"), ("innate", "NKT")]
    prior = prior_of(edges, ["CD4", "NKT", "NK"])
    assert prior.tree is None
    assert prior.covariance[1, 0] == pytest.approx(prior.covariance[1, 2])
    assert prior.covariance[1, 0] > prior.covariance[0, 2]


def test_transport_is_the_best_assignment_for_small_types():
    points = np.random.default_rng(0).normal(size=(60, 4))
    cost = cdist(points[:30], points[30:])
    distances = transport_distances(points, np.repeat(["a", "b"], 30))
    assert distances.loc["a", "b"] == pytest.approx(cost[linear_sum_assignment(cost)].mean())


def test_transport_of_a_shifted_type_is_the_shift():
    points = np.random.default_rng(0).normal(size=(2_000, 10))
    distances = transport_distances(np.vstack([points, points + 1]), np.repeat(["a", "b"], 2_000))
    assert distances.loc["a", "b"] == pytest.approx(np.sqrt(10), rel=0.01)


def test_kernel_uses_the_median_and_repairs_what_is_not_positive_definite():
    line = pd.DataFrame(np.abs(np.subtract.outer([0.0, 1, 3], [0, 1, 3])))
    np.testing.assert_allclose(exponential_kernel(line), np.exp(-line / 2))
    broken = pd.DataFrame([[0, 0.01, 9], [0.01, 0, 1], [9, 1, 0]])
    assert np.linalg.eigvalsh(np.exp(-broken))[0] < 0
    assert np.linalg.eigvalsh(exponential_kernel(broken))[0] > 0.005


@given(st.integers(0, 10_000), st.lists(st.integers(1, 90), min_size=1, max_size=5), st.booleans())
def test_learned_covariance_is_a_correlation_whatever_the_order(seed, sizes, tied):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = rng.integers(2, size=(len(labels), 2)) if tied else rng.normal(size=(len(labels), 3))
    covariance, order = exponential_kernel(transport_distances(points, labels)), rng.permutation(len(labels))
    assert np.linalg.eigvalsh(covariance)[0] > 0.005
    np.testing.assert_allclose(np.diag(covariance), 1)
    pd.testing.assert_frame_equal(
        exponential_kernel(transport_distances(points[order], labels[order], n_jobs=1)), covariance
    )


def test_too_many_types_are_refused():
    with pytest.raises(ValueError, match="at most 500 cell types"):
        transport_distances(np.zeros((501, 2)), np.arange(501))


@pytest.mark.parametrize("modality", ["rna", "atac", "both"])
def test_learned_distances_follow_the_planted_tree(modality):
    data = bcn.datasets.simulate_multiome(1_000, 150)
    distances = bcn.tl.learn_hierarchy(data, "cell_type", modality=modality, output="distance")
    planted = nx.Graph(data.uns["truth"]["hierarchy"].to_numpy().tolist())
    pairs = [(nx.shortest_path_length(planted, *pair), distances.loc[pair]) for pair in combinations(distances, 2)]
    assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.6


def test_learned_tree_keeps_real_lineages_together(real_data):
    atac = anndata.read_h5ad(real_data / "pbmc_atac_51_loci.h5ad")
    found, names = clades(bcn.tl.learn_hierarchy(atac, "cell_type")), atac.obs["cell_type"].cat.categories
    for ending in ("T", " B", "Monocytes"):
        assert frozenset(names[names.str.endswith(ending)]) in found


def test_learning_ignores_the_order_of_cells_and_categories(simulated):
    shuffled = simulated[np.random.default_rng(0).permutation(simulated.n_obs)].copy()
    labels = shuffled.obs["cell_type"].cat
    shuffled.obs["cell_type"] = labels.reorder_categories(labels.categories[::-1])
    first, second = (bcn.tl.learn_hierarchy(data, "cell_type", output="covariance") for data in (simulated, shuffled))
    pd.testing.assert_frame_equal(first, second)


def test_wnn_weights_and_use_rep_choose_the_space(mdata):
    rng = np.random.default_rng(0)
    mdata["rna"].obsm["X_pca"], mdata["atac"].obsm["X_lsi"] = rng.normal(size=(2, mdata.n_obs, 5))

    def learned(**options):
        return bcn.tl.learn_hierarchy(mdata, output="covariance", **options)

    assert not np.allclose(learned(), learned(modality="atac"), atol=1e-3)
    mdata.obs["rna:mod_weight"], mdata.obs["atac:mod_weight"] = 0.0, 1.0
    np.testing.assert_allclose(learned(), learned(modality="atac"))
    mdata.obsm["X_harmony"] = np.eye(7)[mdata.obs["cell_type"].cat.codes]
    bcn.pp.metacells(mdata, "cell_type", use_rep="X_harmony")
    np.testing.assert_allclose(resolved(mdata, None).covariance, np.exp(np.eye(7) - 1))


def test_what_was_learned_can_be_read_saved_and_passed_back(mdata, tmp_path):
    bcn.tl.bayescnet(mdata, model="published", genes=["GENE3"])
    used, tree = bcn.get.type_covariance(mdata), bcn.get.hierarchy(mdata)
    learned = bcn.tl.learn_hierarchy(mdata, output="covariance")
    pd.testing.assert_frame_equal(used, learned.loc[used.index, used.index])
    assert clades(tree) == clades(bcn.tl.learn_hierarchy(mdata))
    np.testing.assert_allclose(resolved(mdata, learned).covariance, used)
    assert set(resolved(mdata, tree).graph.edges) == set(map(tuple, tree.to_numpy()))
    mdata.write(tmp_path / "saved.h5mu")
    saved = mudata.read_h5mu(tmp_path / "saved.h5mu")
    pd.testing.assert_frame_equal(bcn.get.type_covariance(saved), used)
    pd.testing.assert_frame_equal(bcn.get.hierarchy(saved), tree)


@pytest.mark.parametrize("kept", [["B"], ["B", "NK"]])
def test_one_or_two_types_with_conditions(mdata, kept):
    mdata.obs["cell_type"] = mdata.obs["cell_type"].cat.set_categories(kept)
    bcn.pp.metacells(mdata, "cell_type", condition_key="sample")
    prior = resolved(mdata, None)
    assert set(prior.graph["B"]) == {"B (sample 1)", "B (sample 2)"}
    assert prior.covariance[0, 1] == pytest.approx(np.exp(-0.5))
    assert np.linalg.eigvalsh(prior.covariance)[0] > 0


def test_a_users_covariance_is_matched_by_name(simulated):
    names = [*simulated.obs["cell_type"].cat.categories, "unused"]
    factor = np.random.default_rng(0).normal(size=(8, 20))
    covariance = pd.DataFrame(factor @ factor.T, names, names)
    prior = resolved(simulated, covariance.iloc[::-1, [3, 1, 2, 0, 7, 6, 5, 4]])
    np.testing.assert_allclose(prior.covariance, covariance.iloc[:7, :7])
    unrelated = resolved(simulated, pd.DataFrame(np.eye(8), names, names))
    assert sorted(members.sum() for members in unrelated.clades().values()) == [*[1] * 7, 7]


def test_bad_covariances_are_refused(simulated):
    names = list(simulated.obs["cell_type"].cat.categories)
    lopsided, indefinite = np.eye(7), np.eye(7)
    lopsided[0, 1] = 0.5
    for first, second in combinations(range(3), 2):
        indefinite[first, second] = indefinite[second, first] = -0.9
    complaints = {
        "two values for 'CD4 T', 'CD8 T'": lopsided,
        "not positive definite": indefinite,
        "distances": 1 - np.eye(7),
        "NaN": np.full((7, 7), np.nan),
    }
    for complaint, matrix in complaints.items():
        with pytest.raises(ValueError, match=complaint):
            resolved(simulated, pd.DataFrame(matrix, names, names))
    with pytest.raises(KeyError, match="lacks the cell types 'DC'"):
        resolved(simulated, pd.DataFrame(np.eye(6), names[:6], names[:6]))


@pytest.mark.filterwarnings("ignore:The argument use_rep is deprecated")  # earlier scanpy has no other
def test_scanpys_dendrogram(mdata):
    import scanpy

    with pytest.raises(KeyError, match=r"scanpy\.tl\.dendrogram"):
        resolved(mdata, "dendrogram")
    rna, rng = mdata["rna"], np.random.default_rng(0)
    rna.obs["cell_type"] = mdata.obs["cell_type"]
    centres = rng.normal(size=(7, 30))
    centres[6], centres[1] = centres[0] + 0.05 * centres[6], centres[4] + 0.05 * centres[1]
    rna.obsm["X_made"] = centres[rna.obs["cell_type"].cat.codes]
    scanpy.tl.dendrogram(rna, "cell_type", use_rep="X_made")
    found = clades(bcn.io.read_hierarchy(rna.uns["dendrogram_cell_type"]))
    assert {frozenset({"CD4 T", "DC"}), frozenset({"CD8 T", "CD14 Mono"})} <= found
    assert set(resolved(mdata, "dendrogram").graph["CD4 T + DC"]) == {"CD4 T", "DC"}


def test_errors_name_the_missing_step():
    data = bcn.datasets.simulate_multiome(100, 5)
    with pytest.raises(ValueError, match="groupby"):
        bcn.tl.learn_hierarchy(data)
    with pytest.raises(KeyError, match=r"tl\.bayescnet"):
        bcn.get.hierarchy(data)
    bcn.tl.link_peaks(data, "distance")
    with pytest.raises(ValueError, match="uses no hierarchy"):
        bcn.get.type_covariance(data, "distance")
