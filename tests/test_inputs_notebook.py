"""The usual scanpy and muon notebook, and then this package."""

import warnings

import mudata
import numpy as np
import pytest
from gene_files import write_10x_h5
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import bayescnet as bcn


def exact_neighbours(points, n_neighbors, metric, metric_kwds, **_):
    """In place of the approximate search inside muon's WNN, which compiles for two minutes."""
    distances = cdist(points, points, metric, **metric_kwds).astype(np.float32)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors].astype(np.int32)
    return nearest, np.take_along_axis(distances, nearest, axis=1), None


def usual_steps(path, monkeypatch):
    import scanpy as sc

    mu = pytest.importorskip("muon")
    pytest.importorskip("leidenalg")
    monkeypatch.setattr(f"{mu.pp.neighbors.__module__}.nearest_neighbors", exact_neighbours)
    mdata = mu.read_10x_h5(path)
    mdata.var_names_make_unique()
    rna, atac = mdata["rna"], mdata["atac"]
    for adata in (rna, atac):
        sc.pp.calculate_qc_metrics(adata, percent_top=None, log1p=False, inplace=True)
        mu.pp.filter_var(adata, "n_cells_by_counts", lambda n: n >= 10)
        mu.pp.filter_obs(adata, "total_counts", lambda total: total > total.min())
        adata.layers["counts"] = adata.X.copy()

    sc.pp.normalize_total(rna, target_sum=1e4)
    sc.pp.log1p(rna)
    sc.pp.highly_variable_genes(rna, n_top_genes=45)
    rna.raw = rna
    mu.pp.filter_var(rna, "highly_variable")
    sc.pp.scale(rna, max_value=10)
    sc.tl.pca(rna, n_comps=10)

    mu.atac.pp.tfidf(atac, scale_factor=1e4)
    mu.atac.tl.lsi(atac, n_comps=10)
    atac.obsm["X_lsi"] = atac.obsm["X_lsi"][:, 1:]

    mu.pp.intersect_obs(mdata)
    sc.pp.neighbors(rna, n_neighbors=10)
    atac.obsm["X_pca"] = atac.obsm["X_lsi"]  # muon 0.2 cannot follow a `use_rep` under scanpy 1.13
    sc.pp.neighbors(atac, n_neighbors=10)
    mu.pp.neighbors(mdata, key_added="wnn", n_multineighbors=30)
    sc.tl.leiden(mdata, resolution=0.5, neighbors_key="wnn", flavor="igraph", n_iterations=2)
    return mdata


def test_the_usual_notebook_then_links(tmp_path, monkeypatch):
    simulated = bcn.datasets.simulate_multiome(n_cells=400, n_genes=60, n_types=3, effect=1, open_share=0.25)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # only this package's warnings are errors
        mdata = usual_steps(write_10x_h5(simulated, tmp_path / "matrix.h5"), monkeypatch)
    scaled = mdata["rna"].X.copy()

    bcn.pp.annotate(mdata)
    bcn.pp.qc(mdata)
    bcn.pp.metacells(mdata, "leiden")
    bcn.tl.bayescnet(mdata, model="published", key_added="published")
    bcn.tl.bayescnet(mdata)
    mdata.write(tmp_path / "result.h5mu")

    saved = mudata.read(tmp_path / "result.h5mu")
    assert saved["rna"].X.max() == scaled.max()
    for key in ("published", "bayescnet"):
        links = bcn.get.links(saved, key)
        assert set(links["cell_type"]) == set(saved.obs["leiden"])
    best = links.groupby(["gene", "peak"], observed=True)["prob"].max()
    planted = simulated.uns["truth"]["links"].set_index(["gene", "peak"]).index
    assert roc_auc_score(best.index.isin(planted), best) > 0.8
