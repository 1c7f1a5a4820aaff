import sys
import warnings

import mudata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score, roc_auc_score

import bayescnet as bcn
from bayescnet._data import slots
from bayescnet.pl import _scpoem_umap

QUICK = {"networks": "lasso", "n_epochs": 5}


@pytest.fixture(scope="module")
def embedded():
    data = bcn.datasets.simulate_multiome(800, 40, n_types=1, effect=0.6)
    bcn.tl.scpoem(data, networks=["lasso", "forest"])
    return data


def with_truth(data, key="scpoem"):
    links = bcn.get.links(data, key).set_index(["gene", "peak"])
    return links.assign(true=links.index.isin(data.uns["truth"]["links"].set_index(["gene", "peak"]).index))


def test_scores_are_distances_and_find_planted_links(embedded):
    links, rna, atac = with_truth(embedded), embedded["rna"], embedded["atac"]
    gene, peak = (mod.var_names.get_indexer(links.index.get_level_values(n)) for n, mod in enumerate((rna, atac)))
    distance = cdist(rna.varm["X_scpoem"], atac.varm["X_scpoem"])[gene, peak]
    np.testing.assert_allclose(links["score"], np.exp(-distance), rtol=1e-4)
    assert average_precision_score(links["true"], links["score"]) > 4 * links["true"].mean()
    assert links["fdr"].isna().all()


@pytest.mark.parametrize("model", ["adaptive", "published"])
def test_real_genes_lie_near_their_own_windows(real_data, model):
    data = mudata.read_h5mu(real_data / "cd4_naive_scpoem.h5mu")
    bcn.pp.annotate(data, real_data / "genes_hg38.tsv.gz")
    bcn.tl.scpoem(data, networks="lasso", model=model, n_epochs=40, atac_layer="binary")
    distance = cdist(data["rna"].varm["X_scpoem"], data["atac"].varm["X_scpoem"])
    links, own = bcn.get.links(data, "scpoem"), np.zeros(distance.shape, bool)
    own[data["rna"].var_names.get_indexer(links["gene"]), data["atac"].var_names.get_indexer(links["peak"])] = True
    known = ~np.isnan(distance)
    assert roc_auc_score(own[known], -distance[known]) >= 0.9
    assert {"not annotated", "tested"} <= set(bcn.get.gene_status(data, "scpoem")["status"])


def test_threads_and_the_order_of_cells_and_genes_do_not_matter(mdata):
    shuffled = slots.new_mudata({"rna": mdata["rna"][::-1, ::-1].copy(), "atac": mdata["atac"].copy()}, mdata.obs)
    for data, n_jobs in ((mdata, 1), (shuffled, 3)):
        bcn.tl.scpoem(data, cell_type="B", networks=["lasso", "forest"], n_epochs=5, n_jobs=n_jobs)
    np.testing.assert_array_equal(mdata["rna"].varm["X_scpoem"], shuffled["rna"].varm["X_scpoem"][::-1])
    np.testing.assert_array_equal(mdata["atac"].varm["X_scpoem"], shuffled["atac"].varm["X_scpoem"])


def test_unsorted_peaks_give_the_same_links(mdata):
    shuffled = slots.new_mudata({"rna": mdata["rna"].copy(), "atac": mdata["atac"][:, ::-1].copy()}, mdata.obs)
    scores = [bcn.get.links(bcn.tl.scpoem(data, copy=True, **QUICK), "scpoem")["score"] for data in (mdata, shuffled)]
    np.testing.assert_allclose(*scores, rtol=1e-3)
    assert "scpoem" not in mdata.uns


def test_the_default_uses_three_networks(mdata):
    pytest.importorskip("xgboost")
    bcn.tl.scpoem(mdata, cell_type=["B", "NK"], genes="GENE3", n_epochs=5)
    links = bcn.get.links(mdata, "scpoem")
    assert set(links["cell_type"]) == {"B + NK"}
    np.testing.assert_allclose(links[["forest_weight", "xgboost_weight"]].sum(), 1, rtol=1e-5)
    assert np.isnan(mdata["rna"].varm["X_scpoem"]).all(axis=1).sum() == 29


def test_stored_links_serve_as_a_network(embedded):
    data = embedded.copy()
    bcn.pp.metacells(data, "cell_type")
    bcn.tl.bayescnet(data)
    bcn.tl.scpoem(data, networks="bayescnet", key_added="joined")
    links, prob = with_truth(data, "joined"), with_truth(data, "bayescnet")["prob"]
    np.testing.assert_array_equal(links["bayescnet_weight"], prob.loc[links.index])
    assert average_precision_score(links["true"], links["score"]) > 5 * links["true"].mean()
    bcn.tl.scpoem(data, networks=["lasso", "bayescnet", "scpoem"], key_added="all", model="published", n_epochs=5)
    assert with_truth(data, "all")["lasso_weight"].isna().any()


def test_features_are_filtered_as_in_the_paper(mdata):
    for modality, name in ((mdata["rna"], "GENE1"), (mdata["atac"], mdata["atac"].var_names[0])):
        modality.var["chrom"] = np.where(modality.var_names == name, "chrX", "chr1")
    bcn.tl.scpoem(mdata, n_top_genes=10, **QUICK)
    status = bcn.get.gene_status(mdata, "scpoem")["status"]
    assert status["GENE1"] == "on an excluded chromosome"
    assert status.value_counts()[["tested", "not variable"]].tolist() == [10, 19]
    assert np.isnan(mdata["atac"].varm["X_scpoem"][0]).all()
    with pytest.raises(ValueError, match="gene_status"):
        bcn.get.nearest_peaks(mdata, "GENE1")


@pytest.mark.parametrize("suffix", ["h5mu", "zarr"])
def test_results_survive_saving(mdata, tmp_path, suffix):
    mdata.obs["cell_type"] = mdata.obs["cell_type"].cat.rename_categories({"B": "γδ/B"})
    bcn.tl.scpoem(mdata, cell_type="γδ/B", **QUICK)
    bcn.tl.gene_network(mdata, cell_type="γδ/B")
    bcn.tl.coaccessibility(mdata, cell_type="γδ/B")
    with warnings.catch_warnings(action="ignore"):  # zarr's own notices about its format
        getattr(mdata, f"write_{suffix}")(tmp_path / f"data.{suffix}")
        again = getattr(mudata, f"read_{suffix}")(tmp_path / f"data.{suffix}")
    assert (
        bcn.get.nearest_peaks(again, n_top=2)["peak"].tolist() == bcn.get.nearest_peaks(mdata, n_top=2)["peak"].tolist()
    )
    np.testing.assert_array_equal(bcn.get.links(again, "scpoem")["score"], bcn.get.links(mdata, "scpoem")["score"])


def test_atac_alone(mdata):
    atac = mdata["atac"].copy()
    bcn.pp.annotate(atac, mdata["rna"].var.rename_axis("gene").reset_index())
    bcn.tl.scpoem(atac, **QUICK)
    assert not bcn.get.links(atac, "scpoem")["promoter"].any()
    assert len(bcn.get.nearest_peaks(atac, "GENE3", n_top=4)) == 4
    with pytest.raises(TypeError, match="needs expression"):
        bcn.tl.gene_network(atac)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"networks": "laso"}, KeyError, "lasso"),
        ({"networks": []}, ValueError, "empty"),
        ({"networks": "xgboost"}, ModuleNotFoundError, "do without"),
        ({"genes": ["GENE0"]}, KeyError, "GENE0"),
        ({"drop_chromosomes": "1"}, ValueError, "30 on an excluded chromosome"),
        ({"n_top_genes": 10**6}, ValueError, "10,000"),
        ({"key_added": "truth"}, ValueError, "already holds"),
    ],
)
def test_bad_arguments_leave_the_object_alone(mdata, monkeypatch, options, error, message):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(error, match=message):
        bcn.tl.scpoem(mdata, **QUICK | options)
    assert "scpoem" not in mdata.uns
    assert not mdata["atac"].varm


def test_genes_without_peaks_are_an_error(mdata):
    mdata["atac"].var["chrom"] = "chr2"
    with pytest.raises(ValueError, match="30 too few peaks"):
        bcn.tl.scpoem(mdata, **QUICK)


def test_nearest_peaks_search_the_whole_genome(embedded):
    data = embedded.copy()
    distance = cdist(data["rna"].varm["X_scpoem"], data["atac"].varm["X_scpoem"])[2]
    order = np.argsort(distance)[:5]
    data["atac"].var["chrom"] = np.where(np.arange(len(distance)) == order[1], "chr9", "chr1")
    found = bcn.get.nearest_peaks(data, "GENE3", n_top=5)
    assert found["peak"].tolist() == data["atac"].var_names[order].tolist()
    assert found["distance"].isna().tolist() == [False, True, False, False, False]


def test_modules_hold_each_gene_once_with_its_nearest_peaks(embedded):
    modules = bcn.tl.gene_modules(embedded, min_size=5, max_size=12)
    genes, peaks = (modules[modules["kind"] == kind] for kind in ("gene", "peak"))
    assert sorted(genes["feature"]) == sorted(embedded["rna"].var_names)
    for module, members in genes.groupby("module", observed=True):
        assert 5 <= len(members) <= 12
        nearest = bcn.get.nearest_peaks(embedded, members["feature"], n_top=2)
        assert set(peaks.loc[peaks["module"] == module, "feature"]) == set(nearest["peak"])


def test_differential_regulation_with_different_peaks(embedded):
    other = slots.new_mudata({"rna": embedded["rna"].copy(), "atac": embedded["atac"][:, ::2].copy()}, embedded.obs)
    other.uns["scpoem"] = embedded.uns["scpoem"]
    vectors = other["rna"].varm["X_scpoem"]
    vectors[2] = vectors[30] + 0.01
    table = bcn.tl.differential_regulation(embedded, other)
    assert table["gene"][0] == "GENE3"
    assert bcn.pl.differential_regulation(table, n_top=1).texts[0].get_text() == "GENE3"
    with pytest.raises(ValueError, match="nothing to compare"):
        bcn.tl.differential_regulation(embedded)
    with pytest.raises(TypeError, match="other_key"):
        bcn.tl.differential_regulation(embedded, "B")


def test_plots_draw_every_feature_and_keep_names_as_text(embedded, monkeypatch):
    monkeypatch.setattr(_scpoem_umap, "umap", lambda vectors, rng: vectors[:, :2])
    peaks, genes, near, _ = bcn.pl.scpoem_umap(embedded, "GENE3", n_peaks=4).collections
    np.testing.assert_array_equal(genes.get_offsets(), embedded["rna"].varm["X_scpoem"][:, :2])
    assert len(peaks.get_offsets()) == np.isfinite(embedded["atac"].varm["X_scpoem"][:, 0]).sum()
    assert len(near.get_offsets()) == 4
    ax = bcn.pl.differential_regulation(pd.DataFrame({"gene": ["$a_{$"], "fold_change": [1.0], "fdr": [1.0]}))
    ax.figure.canvas.draw()
    assert ax.texts[0].get_text() == r"\$a_{\$"
