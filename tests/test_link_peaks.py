import pickle

import anndata as ad
import mudata as md
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from rival_references import logistic_slope, poisson_ridge, scarlink_weights
from scipy import sparse, stats

import bayescnet as bcn
from bayescnet._genome.windows import Windows
from bayescnet._links import coaccessibility
from bayescnet._links.loci import Locus
from bayescnet._links.rivals import scarlink, signac, snapatac
from bayescnet._links.rivals.cells import Cells

METHODS = ["archr", "cicero", "directnet", "scarlink", "snapatac", "signac", "distance"]
GENES = ["GENE3", "GENE8"]


@pytest.fixture(scope="module")
def base():
    data = bcn.datasets.simulate_multiome(n_cells=700, n_genes=12, n_types=3)
    # Signac needs a second chromosome.
    for var in (data["rna"].var, data["atac"].var):
        var["chrom"] = pd.Categorical(np.where(var["start"] > 780_000, "chr2", "chr1"))
    data.obsm["X_pca"] = np.random.default_rng(0).normal(size=(data.n_obs, 4))
    bcn.pp.metacells(data, "cell_type", size=20)
    return data


@pytest.fixture
def data(base):
    return base.copy()


def link(data, method, **options):
    if method == "directnet":
        pytest.importorskip("xgboost")
    bcn.tl.link_peaks(data, method, **{"genes": GENES, "window": 100_000} | options)
    table = bcn.get.links(data, method).astype({"cell_type": str, "gene": str, "peak": str})
    return table.set_index(["cell_type", "gene", "peak"])["score"].sort_index()


def counts(data, modality, cell_type="type 1", *, per_10k=False):
    adata = data[modality][(data.obs["cell_type"] == cell_type).to_numpy()]
    return adata.to_df().astype(float).mul(1e4 / adata.obs["total_counts"] if per_10k else 1, axis=0)


def make_locus(expression, peaks):
    n = len(peaks)
    window = Windows(np.zeros(n, int), np.arange(n), np.zeros(n, int), np.zeros(n, bool))
    return Locus(np.asarray(expression, np.float32), sparse.csr_array(peaks, dtype=np.float32), window)


def test_archr_is_pearson_on_log_scaled_metacells(data):
    scores = link(data, "archr", use_metacells=True)["type 1"]
    sums = bcn.get.metacells(data)
    rna, atac = (np.log2(1 + counts(sums, name, per_10k=True)) for name in ("rna", "atac"))
    expected = [stats.pearsonr(rna[gene], atac[peak])[0] for gene, peak in scores.index]
    assert len(scores) > 20
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_directnet_is_xgboosts_gain(data):
    xgboost = pytest.importorskip("xgboost")
    link(data, "directnet", use_metacells=True)
    table = bcn.get.links(data, "directnet", cell_type="type 1", gene="GENE3")
    sums = bcn.get.metacells(data)
    rna, atac = (np.log2(1 + counts(sums, name, per_10k=True)) for name in ("rna", "atac"))
    settings = {"learning_rate": 0.3, "max_depth": 6, "tree_method": "exact", "importance_type": "total_gain"}
    model = xgboost.XGBRegressor(n_estimators=100, n_jobs=1, **settings)
    model.fit(atac[table["peak"]].to_numpy(), rna["GENE3"].to_numpy())
    assert not table["promoter"].any()
    np.testing.assert_allclose(table["score"], model.feature_importances_, atol=1e-4)


def test_cicero_is_coaccessibility_with_the_promoter(data):
    scores = link(data, "cicero", use_metacells=True)["type 1"]["GENE3"]
    cells = (data.obs["cell_type"] == "type 1").to_numpy()
    membership = data.obsm["metacells"][cells].toarray()
    membership = membership[:, membership.any(axis=0)]
    peaks, depth = data["atac"].var, data["atac"].obs["total_counts"].to_numpy()[cells]
    sums = membership.T @ (counts(data, "atac") > 0).to_numpy()
    matrix = coaccessibility.coaccessibility(sums, depth @ membership, peaks).matrix().toarray()
    tss = data["rna"].var.loc["GENE3", "tss"]
    [promoter] = np.flatnonzero((peaks["start"] <= tss) & (tss < peaks["end"]))
    assert peaks.index[promoter] not in scores
    assert (scores != 0).sum() > 2
    np.testing.assert_allclose(scores, matrix[promoter, peaks.index.get_indexer(scores.index)], atol=1e-4)


def test_snapatac_is_the_logistic_slope(data):
    scores = link(data, "snapatac")["type 1"]
    rna, atac = np.log1p(counts(data, "rna", per_10k=True)), counts(data, "atac") > 0
    assert len(scores) > 20
    np.testing.assert_allclose(scores, [logistic_slope(rna[g], atac[p]) for g, p in scores.index], atol=1e-4)


@given(st.integers(0, 10_000), st.integers(8, 400), st.floats(-4, 6))
def test_logistic_slope_is_exact_or_absent_under_separation(seed, n_cells, strength):
    rng = np.random.default_rng(seed)
    expression, scale = rng.poisson(rng.gamma(0.6, 3, n_cells)), rng.lognormal(0.5, 0.5, n_cells)
    x = np.log1p(expression * scale)
    peaks = rng.logistic(size=(4, n_cells)) < strength * (x - 1) - np.arange(4)[:, None]
    slopes = snapatac.SnapAtac(Cells(np.array([0, n_cells]), scale))(make_locus(expression, peaks))["score"][:, 0]
    for is_open, slope in zip(peaks, slopes, strict=True):
        inside, outside = x[is_open], x[~is_open]
        if len(inside) and len(outside) and inside.min() < outside.max() and inside.max() > outside.min():
            assert slope == pytest.approx(logistic_slope(x, is_open), rel=1e-3, abs=1e-4)
        else:
            assert np.isnan(slope)


def test_signac_without_background_is_pearson(data):
    scores = link(data, "signac", n_backgrounds=0)["type 1"]
    rna, atac = np.log1p(counts(data, "rna", per_10k=True)), counts(data, "atac")
    np.testing.assert_allclose(scores, [stats.pearsonr(rna[g], atac[p])[0] for g, p in scores.index], atol=1e-6)


def test_signac_with_few_peaks_compares_with_all_of_other_chromosomes(data):
    scores = link(data, "signac")["type 2"]
    rna, atac = np.log1p(counts(data, "rna", "type 2", per_10k=True)), counts(data, "atac", "type 2")
    for gene in GENES:
        r = atac.loc[:, atac.any()].corrwith(rna[gene])
        null = r[data["atac"].var["chrom"] != data["rna"].var.loc[gene, "chrom"]]
        np.testing.assert_allclose(scores[gene], ((r - null.mean()) / null.std())[scores[gene].index], atol=1e-4)


def test_signac_backgrounds_are_matched_and_give_the_z_score():
    rng = np.random.default_rng(0)
    peaks = rng.poisson(rng.lognormal(-1, 1, (3_000, 1)), (3_000, 120))
    expression, chromosome, traits = rng.poisson(2, 120), np.arange(3_000) // 150, rng.random((3_000, 2))
    totals, matrix = peaks.sum(axis=1), sparse.csr_array(peaks, dtype=np.float32)
    null = signac.Background.draw(20, totals[None], traits, chromosome, rng.permutation(3_000), lambda _, p: matrix[p])
    method = signac.Signac(Cells(np.array([0, 120]), np.ones(120)), null)
    scores = pickle.loads(pickle.dumps(method))(make_locus(expression, peaks[:40]))["score"][:, 0]
    pools = [
        [p for p in null.pool[0, stratum] if p >= 0 and chromosome[p] != 0][:20] for stratum in null.stratum[0, :40]
    ]
    for peak, pool in enumerate(pools):
        own, *others = np.corrcoef(np.log1p(expression), peaks[[peak, *pool]])[0, 1:]
        assert scores[peak] == pytest.approx((own - np.mean(others)) / np.std(others, ddof=1), abs=1e-4)
    for trait, least in ((np.log1p(totals), 0.9), (traits[:, 0], 0.7), (traits[:, 1], 0.7)):
        assert np.corrcoef(trait[:40], [trait[pool].mean() for pool in pools])[0, 1] > least


def test_signac_reads_gc_content(data, tmp_path):
    genome = tmp_path / "genome.fa"
    genome.write_text("".join(f">{name}\n{'ACGTT' * 320_000}\n" for name in ("chr1", "chr2")))
    assert len(link(data, "signac", genome=genome)) > 20
    with pytest.raises(FileNotFoundError, match="genome"):
        link(data, "signac", genome=tmp_path / "absent.fa")


@pytest.mark.parametrize("seed", range(3))
def test_scarlink_matches_cross_validation_with_scipy(seed):
    rng = np.random.default_rng(seed)
    peaks, depth = rng.poisson(0.3, (6, 400)), rng.uniform(4_000, 9_000, 400)
    expression = rng.negative_binomial(2, 2 / (2 + np.exp(np.array([0.5, 0.2, -0.4, 0, 0, 0]) @ peaks)))
    scale = rng.lognormal(0.5, 0.2, 400)
    method = scarlink.Scarlink(Cells(np.array([0, 150, 400]), scale), depth)
    weights = method(make_locus(expression, peaks))["score"]
    for group, cells in enumerate((slice(150), slice(150, None))):
        expected = scarlink_weights((peaks / depth).T[cells], (expression * scale)[cells])
        np.testing.assert_allclose(weights[:, group], expected, atol=2e-4)
    assert (weights[0] > 0).all()
    assert (weights[2] == 0).all()


@given(st.integers(0, 10_000), st.sampled_from(scarlink.PENALTIES), st.floats(0.05, 300))
def test_poisson_fit_reaches_the_optimum(seed, penalty, level):
    rng = np.random.default_rng(seed)
    design = rng.random((60, 8)) * (rng.random((60, 8)) < 0.2)
    y = rng.poisson(level * rng.gamma(0.3, 3, 60)) + (np.arange(60) == 0) * 1.0
    matrix, fitted = sparse.csr_array(design), np.append(np.zeros(8), np.log(y.mean()))
    scarlink._fit(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, y, -1, penalty, fitted, 1e-4)
    np.testing.assert_allclose(fitted, poisson_ridge(design, y, penalty), atol=2e-3)


def test_poisson_reference_is_a_glm_without_penalty():
    rng = np.random.default_rng(0)
    design = rng.random((300, 2))
    y = rng.poisson(np.exp(design.sum(axis=1)))
    glm = sm.GLM(y, sm.add_constant(design, prepend=False), sm.families.Poisson()).fit()
    np.testing.assert_allclose(poisson_ridge(design, y, 0), glm.params, atol=1e-4)


def test_distance_ranks_the_nearest_first(data):
    bcn.tl.link_peaks(data, "distance", pooled=True)
    table = bcn.get.links(data, "distance")
    assert table.sort_values("score", ascending=False)["distance"].abs().is_monotonic_increasing
    assert table[["effect", "sd", "prob", "fdr"]].isna().all(axis=None)
    with pytest.raises(ValueError, match="gives no `fdr`"):
        bcn.get.links(data, "distance", max_fdr=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_order_genes_and_threads_change_nothing(data, method):
    rng = np.random.default_rng(1)
    expected = link(data.copy(), method, n_jobs=1)
    shuffled = data[rng.permutation(data.n_obs)].copy()
    peaks = shuffled["atac"][:, rng.permutation(120)].copy()
    mixed = md.MuData({"rna": shuffled["rna"], "atac": peaks})
    mixed.obs["cell_type"], mixed.obsm["X_pca"] = shuffled.obs["cell_type"], shuffled.obsm["X_pca"]
    found = link(mixed, method, groupby="cell_type", genes=["GENE8", "GENE1", "GENE3"], n_jobs=2)
    pd.testing.assert_series_equal(found.drop("GENE1", level="gene"), expected, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_pooled_and_atac_only(data, method):
    assert set(link(data, method, pooled=True).index.get_level_values(0)) == {"all"}
    atac = ad.AnnData(data["atac"].X, data["atac"].obs, data["atac"].var, obsm={"X_pca": data.obsm["X_pca"]})
    atac.uns["gene_annotation"] = data["rna"].var
    assert len(link(atac, method)) > 10
    assert not bcn.get.links(atac, method)["promoter"].any()


def test_conditions_and_overlapping_metacells_keep_every_cell(data):
    bcn.pp.metacells(data, "cell_type", condition_key="sample", max_overlap=0.1)
    bcn.tl.link_peaks(data, "snapatac", genes=GENES)
    assert data.uns["snapatac"]["groups"]["n_cells"].sum() == data.n_obs
    assert bcn.get.links(data, "snapatac").groupby(["cell_type", "condition"], observed=True).ngroups == 6


def test_tiny_types_are_reported_and_results_survive_saving(data, tmp_path, caplog):
    data.obs["kind"] = ["γδ T", None, *["CD4/CD8 T"] * (data.n_obs - 2)]
    for method in ("archr", "cicero", "scarlink", "snapatac", "signac"):
        caplog.clear()
        assert set(link(data, method, groupby="kind", varp=True).index.get_level_values(0)) == {"CD4/CD8 T"}
        assert "scores no pair in 'γδ T'" in caplog.text
    data.write(tmp_path / "data.h5mu")
    saved = md.read(tmp_path / "data.h5mu")
    pd.testing.assert_frame_equal(bcn.get.links(saved, "archr"), bcn.get.links(data, "archr"))


def test_cicero_says_why_a_gene_has_no_links(data):
    data["rna"].var.loc["GENE3", "tss"] += 1_200
    link(data, "cicero")
    assert bcn.get.gene_status(data, "cicero").loc[GENES, "status"].tolist() == [
        "no co-accessible promoter peak",
        "tested",
    ]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("pearson", {}, "must be one of"),
        ("signac", {"size": 10}, "apply to"),
        ("signac", {"n_backgrounds": 3}, "n_backgrounds"),
        ("archr", {"genome": "hg38.fa"}, "applies to 'signac'"),
        ("archr", {"use_metacells": True, "size": 5}, "pp.metacells"),
        ("archr", {"size": 5_000}, "smaller `size`"),
        ("distance", {"key_added": "truth"}, "something else"),
    ],
)
def test_bad_arguments_change_nothing(data, method, options, message):
    before = list(data.uns)
    with pytest.raises(ValueError, match=message):
        bcn.tl.link_peaks(data, method, **options)
    assert list(data.uns) == before


def test_signac_on_one_chromosome_names_the_cure(mdata):
    with pytest.raises(ValueError, match="n_backgrounds=0"):
        bcn.tl.link_peaks(mdata, "signac")
