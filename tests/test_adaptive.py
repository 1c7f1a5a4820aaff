"""The default model through its public calls, against planted truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayescnet as bcn

KEYS = ["cell_type", "gene", "peak"]


def fit(mdata, **options):
    bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"], **options)
    return bcn.get.links(mdata)


def with_truth(mdata, links):
    truth = mdata.uns["truth"]["links"].rename(columns={"effect": "truth"})
    return links.merge(truth, on=KEYS, how="left").fillna({"truth": 0})


def without_links(**options):
    return bcn.datasets.simulate_multiome(n_cells=2_000, n_genes=20, links_per_gene=0, **options)


def redraw(mdata, gene, log_mean):
    counts = mdata["rna"].X.toarray()
    counts[:, mdata["rna"].var_names.get_loc(gene)] = np.random.default_rng(0).poisson(np.exp(log_mean))
    mdata["rna"].X = sparse.csr_matrix(counts)
    mdata["rna"].obs["total_counts"] = 5_000.0


def set_peak(mdata, gene, is_open):
    """Open the peak nearest to a gene, bar its promoter, in just these cells."""
    peaks, tss = mdata["atac"].var, mdata["rna"].var.loc[gene, "tss"]
    peak = (peaks["start"] - tss).abs().loc[lambda distance: distance > 2_000].idxmin()
    counts = mdata["atac"].X.toarray()
    counts[:, peaks.index.get_loc(peak)] = is_open
    mdata["atac"].X = sparse.csr_matrix(counts)
    return peak


def blind_metacells(mdata, **options):
    """From an embedding that knows nothing, so that only the given columns are adjusted for."""
    mdata.obsm["noise"] = np.random.default_rng(2).normal(size=(mdata.n_obs, 2))
    bcn.pp.metacells(mdata, "cell_type", use_rep="noise", **options)


def of_gene5(links, peak):
    return links[(links["gene"] == "GENE5") & (links["peak"] == peak)]


@pytest.fixture(scope="module")
def linked():
    mdata = bcn.datasets.simulate_multiome(n_cells=4_000, n_genes=250)
    bcn.pp.metacells(mdata, "cell_type", sample_key="sample")
    fit(mdata)
    return mdata


def test_planted_links_are_found_with_few_false_calls_in_the_rare_type_too(linked):
    links = with_truth(linked, bcn.get.links(linked))
    # The rare type's calls are the run's least sure, and few.
    for rows, precision in ((links, 0.87), (links[links["cell_type"] == "DC"], 0.75)):
        called, is_link = rows["fdr"] <= 0.1, rows["truth"] > 0
        assert is_link[called].mean() > precision
        assert called[is_link].mean() > 0.35
    sure = links[(links["prob"] > 0.99) & (links["truth"] > 0)]
    assert (sure["effect"] / sure["truth"]).median() == pytest.approx(1, abs=0.1)
    assert ((sure["effect"] - sure["truth"]).abs() < 2 * sure["sd"]).mean() > 0.9


def test_clades_and_the_distance_trend_are_recovered(linked):
    links = with_truth(linked, bcn.get.links(linked)).query("set_prob > 0.99")
    pairs = links[links["truth"] > 0].groupby(["gene", "peak"], observed=True)
    planted = pairs["cell_type"].agg(lambda types: " ".join(sorted(types)))
    in_t_cells = pairs["clade"].first()[planted == "CD4 T CD8 T"]
    assert (in_t_cells == "T").mean() > 0.6
    odds = linked.uns["bayescnet"]["details"]["link_prior"]["distance"].set_index("distance")["odds"]
    assert odds[5e3] > 4 * odds[2e5]


def test_differential_links_are_mostly_true(linked):
    table = bcn.tl.differential_links(linked, "CD4 T", "CD14 Mono", max_fdr=0.1)
    first, second = (with_truth(linked, table.assign(cell_type=name))["truth"] for name in ("CD4 T", "CD14 Mono"))
    assert len(table) > 50
    assert (np.sign(first - second).to_numpy() == np.sign(table["effect"])).mean() > 0.87
    flipped = bcn.tl.differential_links(linked, "CD14 Mono", "CD4 T", max_fdr=0.1)
    np.testing.assert_allclose(flipped["effect"], -table["effect"])


@pytest.mark.parametrize(("a", "b", "message"), [("T", "CD4 T", "Both sides hold 'CD4 T'"), ("CD4", "B", "CD4 T")])
def test_a_contrast_needs_two_distinct_known_sides(linked, a, b, message):
    with pytest.raises((KeyError, ValueError), match=message):
        bcn.tl.differential_links(linked, a, b)


def test_decoys_are_rarely_called(linked):
    check = bcn.tl.decoy_check(linked, n_decoys=2).set_index("threshold")
    assert check.loc[0.1, "own_calls"] == len(bcn.get.links(linked, max_fdr=0.1))
    assert (check["decoy_fdr"] < 1.5 * check.index).all()
    heights = [bar.get_height() for bar in bcn.pl.decoy_check(check.reset_index()).patches]
    scaled = check["decoy_calls"] * check["own_pairs"] / check["decoy_pairs"]
    assert heights == pytest.approx([*check["own_calls"], *scaled])


def test_decoys_expose_a_confounder_until_it_is_a_covariate():
    mdata = bcn.datasets.simulate_multiome(n_cells=2_000, n_genes=60, links_per_gene=0)
    rng = np.random.default_rng(0)
    mdata.obs["damaged"] = rng.random(mdata.n_obs) < 0.5
    for modality in mdata.mod.values():
        counts = modality.X.toarray().astype(int)
        hit = np.outer(mdata.obs["damaged"], np.arange(modality.n_vars) % 3 == 0)
        modality.X = sparse.csr_matrix(rng.binomial(counts, np.where(hit, 0.1, 1)))
    blind_metacells(mdata)
    assert (fit(mdata)["fdr"] <= 0.1).sum() > 500
    assert bcn.tl.decoy_check(mdata, n_decoys=2, thresholds=[0.1]).loc[0, "decoy_fdr"] > 0.5
    assert (fit(mdata, covariates="damaged")["fdr"] <= 0.1).sum() < 20


def test_samples_that_differ_in_both_modalities_make_no_link():
    mdata = without_links()
    first = (mdata.obs["sample"] == "sample 1").to_numpy()
    redraw(mdata, "GENE5", 1.5 * first)
    peak = set_peak(mdata, "GENE5", np.random.default_rng(1).random(mdata.n_obs) < 0.1 + 0.4 * first)
    blind_metacells(mdata)
    assert fit(mdata).pipe(of_gene5, peak)["prob"].max() > 0.9
    blind_metacells(mdata, sample_key="sample")
    assert fit(mdata).pipe(of_gene5, peak)["prob"].max() < 0.2


def test_no_link_is_called_where_the_peak_is_closed_or_the_gene_silent():
    mdata = without_links()
    kind = mdata.obs["cell_type"]
    is_open = (np.random.default_rng(1).random(mdata.n_obs) < 0.3) & (kind != "CD8 T").to_numpy()
    peak = set_peak(mdata, "GENE5", is_open)
    redraw(mdata, "GENE5", np.where(kind == "NK", -np.inf, 1 + 0.5 * is_open))
    bcn.pp.metacells(mdata, "cell_type")
    links = fit(mdata).pipe(of_gene5, peak).set_index("cell_type")
    assert links.loc[["CD8 T", "NK"], ["prob", "effect", "fdr"]].to_numpy().tolist() == [[0, 0, 1]] * 2
    assert (links.drop(["CD8 T", "NK"])["prob"] > 0.9).all()


@pytest.mark.parametrize("power", [0, 1])
def test_whether_counts_matter_is_learned(power):
    mdata, rng = without_links(), np.random.default_rng(1)
    cuts = (rng.random(mdata.n_obs) < 0.4) * rng.choice([1, 1, 1, 2, 5], mdata.n_obs)
    peak = set_peak(mdata, "GENE5", cuts)
    redraw(mdata, "GENE5", 2 + 0.15 * (cuts > 0) * cuts**power)
    bcn.pp.metacells(mdata, "cell_type")
    assert fit(mdata).pipe(of_gene5, peak)["effect"].median() == pytest.approx(0.15, abs=0.04)
    assert mdata.uns["bayescnet"]["details"]["dose"]["power"] == power


def test_unpaired_data_with_shared_states_and_no_links_call_none():
    mdata = bcn.datasets.simulate_multiome(n_cells=4_000, n_genes=110, links_per_gene=0)
    rna, atac = mdata["rna"][::2].copy(), mdata["atac"][1::2].copy()
    rna.obs["cell_type"], atac.obs["cell_type"] = mdata.obs["cell_type"], mdata.obs["cell_type"]
    paired = bcn.pp.pair_cells(rna, atac)
    bcn.pp.metacells(paired, "cell_type", size=25)
    bcn.tl.bayescnet(paired, "pbmc")
    links = bcn.get.links(paired)
    assert not links["promoter"].any()
    assert links["fdr"].min() > 0.1


def test_unpaired_data_reveal_links_that_vary_between_metacells():
    mdata, rng = bcn.datasets.simulate_multiome(n_cells=4_000, n_genes=60, n_types=2), np.random.default_rng(0)
    mdata.obs["state"] = state = rng.integers(80, size=mdata.n_obs)
    log_rates = rng.normal(0, 0.6, (80, mdata["atac"].n_vars))[state]
    tss, starts = mdata["rna"].var["tss"].to_numpy(), mdata["atac"].var["start"].to_numpy()
    drivers = np.abs(starts - tss[:, None] - 20_000).argmin(axis=1)
    for modality, log_mean in ((mdata["atac"], log_rates - 1.5), (mdata["rna"], 1 + 0.5 * log_rates[:, drivers])):
        modality.X, modality.obs["total_counts"] = sparse.csr_matrix(rng.poisson(np.exp(log_mean))), 5_000.0
    mdata.uns["pairing"] = {"params": {"upstream": 2_000, "gene_body": False}}
    bcn.pp.metacells(mdata, "cell_type", labels="state")
    called = fit(mdata).query("fdr <= 0.05")
    is_driver = mdata["atac"].var_names[drivers[mdata["rna"].var_names.get_indexer(called["gene"])]] == called["peak"]
    assert is_driver.sum() > 80
    assert is_driver.mean() > 0.85


def test_conditions_are_sibling_leaves_that_can_be_contrasted():
    mdata, rng = without_links(), np.random.default_rng(1)
    mdata.obs["treatment"] = rng.choice(["control", "treated"], mdata.n_obs)
    is_open = rng.random(mdata.n_obs) < 0.3
    peak = set_peak(mdata, "GENE5", is_open)
    redraw(mdata, "GENE5", 1.5 + 0.5 * is_open * (mdata.obs["treatment"] == "treated").to_numpy())
    bcn.pp.metacells(mdata, "cell_type", condition_key="treatment")
    links = fit(mdata).pipe(of_gene5, peak)
    assert (links["prob"] > 0.5).tolist() == (links["condition"] == "treated").tolist()
    assert set(links["clade"]) == {"PBMC (treated)"}
    different = bcn.tl.differential_links(mdata, "treated", "control", cell_type="CD4 T", max_fdr=0.05)
    assert different[["gene", "peak"]].to_numpy().tolist() == [["GENE5", peak]]
    assert different["effect"].iloc[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("model", ["adaptive", "published"])
def test_results_ignore_the_gene_list_all_orders_and_threads(mdata, model):
    whole = fit(mdata, model=model, n_jobs=2).astype(dict.fromkeys(KEYS, str)).set_index(KEYS)
    rng = np.random.default_rng(0)
    shuffled = type(mdata)(
        {
            name: data[rng.permutation(data.n_obs), rng.permutation(data.n_vars)].copy()
            for name, data in mdata.mod.items()
        }
    )
    kinds = mdata.obs["cell_type"]
    shuffled.obs["cell_type"] = kinds.cat.reorder_categories(kinds.cat.categories[::-1])
    bcn.pp.metacells(shuffled, "cell_type")
    bcn.tl.bayescnet(shuffled, mdata.uns["truth"]["hierarchy"][::-1], model=model, genes=["GENE7", "GENE2"], n_jobs=1)
    part = bcn.get.links(shuffled).astype(dict.fromkeys(KEYS, str)).set_index(KEYS)
    columns = ["effect", "sd", "prob"]
    pd.testing.assert_frame_equal(part[columns], whole.loc[part.index, columns], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "age"}, "age"),
        ({"covariates": "partial"}, "'partial' is missing"),
        ({"covariates": "barcode"}, "sample_key"),
        ({"covariates": "sample", "model": "published"}, "takes no `covariates`"),
    ],
)
def test_bad_covariates_are_named_and_change_nothing(mdata, options, message):
    mdata.obs["partial"], mdata.obs["barcode"] = np.r_[np.nan, np.ones(mdata.n_obs - 1)], mdata.obs_names
    with pytest.raises((KeyError, ValueError), match=message):
        fit(mdata, **options)
    assert "bayescnet" not in mdata.uns
