import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

import bayescnet as bcn
from bayescnet._links.evaluation import metrics
from bayescnet._links.evaluation.cell_types import match_cell_types


@pytest.fixture(scope="module")
def linked(simulated):
    data = simulated.copy()
    bcn.tl.link_peaks(data, "snapatac")
    bcn.tl.link_peaks(data, "signac", pooled=True, n_backgrounds=0)
    return data


def loops_for(data, pairs):
    """Loops from the TSS to the peak of each pair."""
    gene, peak = data["rna"].var.loc[pairs["gene"]], data["atac"].var.loc[pairs["peak"]]
    ends = [gene["chrom"], gene["tss"], gene["tss"] + 1, peak["chrom"], peak["start"], peak["end"]]
    names = ["chrom1", "start1", "end1", "chrom2", "start2", "end2"]
    return pd.DataFrame({name: values.to_numpy() for name, values in zip(names, ends, strict=True)})


@pytest.fixture(scope="module")
def candidates(linked):
    return bcn.get.links(linked, "signac").query("not promoter").astype({"gene": str, "peak": str})


@pytest.fixture(scope="module")
def loops(linked, candidates):
    return loops_for(linked, candidates.sample(frac=0.13, random_state=0))


@given(st.integers(0, 10_000), st.integers(1, 30))
def test_areas_match_sklearn_with_ties_gaps_and_weights(seed, n_levels):
    rng = np.random.default_rng(seed)
    score = np.where(rng.random(90) < 0.2, np.nan, rng.integers(n_levels, size=90))
    gene, supported = np.arange(90) % 6, rng.random(90) < 0.3
    supported[:6], supported[6:12] = True, False
    filled, draws = np.nan_to_num(score, nan=-1), metrics.resampled_genes(6, 2, rng)
    pooled, by_gene = (
        metrics.resampled_areas(score, supported, gene, draws),
        metrics.areas_by_gene(score, supported, gene),
    )
    for row, reference in enumerate((average_precision_score, roc_auc_score)):
        assert by_gene[row, 4] == pytest.approx(reference(supported[gene == 4], filled[gene == 4]))
        for sample in (0, 2):
            assert pooled[row, sample] == pytest.approx(reference(supported, filled, sample_weight=draws[gene, sample]))
    expected = [np.median(by_gene[0].repeat(column.astype(int))) for column in draws.T]
    np.testing.assert_allclose(metrics.resampled_medians(by_gene[0], draws), expected)


def test_enrichment_discounts_distance():
    rng = np.random.default_rng(0)
    distance, hidden = rng.integers(-250_000, 250_000, 40_000), rng.random(40_000) < 0.1
    supported = rng.random(40_000) < 0.3 * np.exp(-np.abs(distance) / 80_000) * np.where(hidden, 3, 7 / 9)
    gene, draws, expected = np.zeros(40_000, int), np.ones((1, 1)), metrics.expected_support(supported, distance)
    for score, fold in ((-np.abs(distance), 1), (np.zeros(40_000), 1), (hidden, 3)):
        assert metrics.resampled_enrichment(score, supported, expected, gene, draws, 0.1) == pytest.approx(
            fold, rel=0.07
        )


def test_summary_and_genes_match_a_literal_evaluation(linked, candidates, loops):
    pairs = candidates.join(linked["atac"].var, on="peak").join(linked["rna"].var[["tss", "strand"]], on="gene")
    promoter = (pairs["tss"] + np.where(pairs["strand"] == "+", -500, 1)).to_numpy()[:, None]

    def near(start, end, anchor):
        return np.maximum(loops[f"start{anchor}"].to_numpy() - end, start - loops[f"end{anchor}"].to_numpy()) < 1_000

    peak = pairs[["start"]].to_numpy(), pairs[["end"]].to_numpy()
    pairs["label"] = np.any([near(promoter, promoter + 500, a) & near(*peak, b) for a, b in ("12", "21")], axis=(0, 2))
    pairs = pairs[pairs.groupby("gene")["label"].transform("sum") >= 5].drop(columns="score")
    own = bcn.get.links(linked, "snapatac", cell_type="DC").astype({"gene": str, "peak": str})
    pairs = pairs.merge(own[["gene", "peak", "score"]], how="left")
    filled = pairs["score"].fillna(-1e9)

    table = bcn.tl.evaluate_links(linked, loops=loops).set_index(["cell_type", "method"])
    row = table.loc["DC", "snapatac"]
    assert 5 < row["n_genes"] == pairs["gene"].nunique() < 30
    assert (table["n_pairs"] == len(pairs)).all()
    assert 0 < row["n_unscored"] == pairs["score"].isna().sum()
    assert row["auprc"] == pytest.approx(average_precision_score(pairs["label"], filled))
    assert row["auroc_low"] < row["auroc"] == pytest.approx(roc_auc_score(pairs["label"], filled))
    assert table.xs("signac", level="method")["auprc"].nunique() == 1
    genes = bcn.tl.evaluate_links(linked, loops=loops, per_gene=True).query(
        "cell_type == 'DC' and method == 'snapatac'"
    )
    expected = {gene: roc_auc_score(rows["label"], filled[rows.index]) for gene, rows in pairs.groupby("gene")}
    assert dict(zip(genes["gene"], genes["auroc"], strict=True)) == pytest.approx(expected)
    assert row["gene_auroc"] == pytest.approx(genes["auroc"].median())


def test_loop_rule_at_its_edge_in_either_direction_and_spelling(linked, candidates):
    loop = loops_for(linked, candidates.iloc[[0]]).assign(chrom1="1", chrom2="1")

    def n_supported(gap):
        moved = loop.assign(start2=loop["start2"] - gap - 1, end2=loop["start2"] - gap).iloc[:, [3, 4, 5, 0, 1, 2]]
        return bcn.tl.evaluate_links(linked, loops=moved.set_axis(loop.columns, axis=1), min_supported=1)["n_supported"]

    assert (n_supported(999) == 1).all()
    with pytest.raises(ValueError, match="most supported pairs of any gene is 0"):
        n_supported(1_000)


def test_chain_moves_the_evidence(linked, loops, tmp_path):
    chain = tmp_path / "shift.chain"
    chain.write_text("chain 1 chr1 9000000 + 70000 5070000 chr1 9000000 + 0 5000000 1\n5000000\n")
    shifted = loops.assign(**{name: loops[name] + 70_000 for name in ("start1", "end1", "start2", "end2")})
    expected = bcn.tl.evaluate_links(linked, loops=loops)
    pd.testing.assert_frame_equal(bcn.tl.evaluate_links(linked, loops=shifted, chain=chain), expected)


def test_screen_judges_only_the_pairs_it_tested(linked, candidates):
    tested = candidates.sample(60, random_state=0).join(linked["atac"].var, on="peak").drop(columns="cell_type")
    screen = tested.assign(regulated=tested["score"] > tested["score"].median(), gene=tested["gene"].str.lower())
    table = bcn.tl.evaluate_links(linked, "signac", crispr=screen).set_index("method")
    assert table.loc["signac", ["n_pairs", "n_supported", "auprc", "auroc"]].tolist() == [60, 30, 1, 1]
    with pytest.raises(ValueError, match="same kind of name"):
        bcn.tl.evaluate_links(linked, crispr=screen.assign(gene="ENSG1"))


def test_regions_support_their_gene_or_else_any(linked, candidates):
    pair = candidates.iloc[[300]]
    region = pair[["gene", "peak"]].join(linked["atac"].var, on="peak")
    for evidence, expected in ((region, 1), (region.drop(columns="gene"), candidates["peak"].isin(pair["peak"]).sum())):
        assert bcn.tl.evaluate_links(linked, super_enhancers=evidence, min_supported=1)["n_supported"][0] == expected


def test_a_narrower_run_narrows_the_pairs_for_all(linked, candidates, loops):
    data = linked.copy()
    bcn.tl.link_peaks(data, "distance", genes=["GENE3", "GENE9"], window=100_000)
    table = bcn.tl.evaluate_links(data, loops=loops, min_supported=0)
    assert set(table["n_pairs"]) == {len(candidates.query("gene in ['GENE3', 'GENE9'] and abs(distance) <= 100_000"))}
    assert table["method"].unique().tolist() == ["snapatac", "signac", "distance"]


def test_cell_types_match_by_name_descendants_or_ancestors():
    graph = nx.DiGraph([("HSC", "CLP"), ("CLP", "T"), ("CLP", "B"), ("T", "CD4 T"), ("HSC", "Mono"), ("Mono", "CD14")])
    found = match_cell_types(
        ["CLP", "CD4 T", "CD14", "B", "Other"], ["nB", "t", "Mon"], graph, {"Mono": "Mon", "B": "nB"}
    )
    assert found == {"CLP": ["nB", "t"], "CD4 T": ["t"], "CD14": ["Mon"], "B": ["nB"], "Other": []}
    with pytest.raises(KeyError, match="Nearest names: 'Mon'"):
        match_cell_types(["CD14"], ["Mon"], graph, {"Mono": "Mono"})


def test_stored_hierarchy_matches_types(linked, loops, tree):
    data, typed = linked.copy(), loops.assign(cell_type="Mon")
    with pytest.raises(ValueError, match="mapping="):
        bcn.tl.evaluate_links(data, loops=typed)
    bcn.tl.bayescnet(data, tree, model="published")
    table = bcn.tl.evaluate_links(data, loops=typed, mapping={"Mono": "Mon"})
    assert table["cell_type"].unique().tolist() == ["CD14 Mono", "CD16 Mono"]


def test_conditions_meet_methods_without_them(linked, loops):
    data = linked.copy()
    bcn.pp.metacells(data, "cell_type", condition_key="sample")
    bcn.tl.link_peaks(data, "snapatac", key_added="split")
    genes = bcn.tl.evaluate_links(data, loops=loops, per_gene=True)
    assert len(bcn.tl.compare_methods(genes)) == 7 * 2 * 3
    assert bcn.pl.evaluation(genes).get_yticklabels()[0].get_text() == "CD4 T (sample 1)"


def test_rank_tests_match_scipy(linked, loops):
    genes = bcn.tl.evaluate_links(linked, loops=loops, per_gene=True)
    row = bcn.tl.compare_methods(genes, "signac").set_index(["cell_type", "method"]).loc["B", "distance"]
    ours, theirs = (genes.query(f"cell_type == 'B' and method == '{name}'")["auprc"] for name in ("signac", "distance"))
    assert row["p_rank_sum"] == pytest.approx(stats.mannwhitneyu(ours, theirs).pvalue)
    assert row["p_signed_rank"] == pytest.approx(stats.wilcoxon(ours, theirs).pvalue)
    assert (bcn.tl.compare_methods(genes.assign(auprc=0.5))["p_signed_rank"] == 1).all()
    with pytest.raises(ValueError, match="per_gene=True"):
        bcn.tl.compare_methods(genes.drop(columns="gene"))


def test_plot_draws_the_tables_values(linked, loops):
    table = bcn.tl.evaluate_links(linked, loops=loops)
    table["method"] = table["method"].cat.rename_categories({"signac": "_$a^$"})
    ax = bcn.pl.evaluation(table, "enrichment")
    ax.figure.canvas.draw()
    np.testing.assert_allclose(ax.lines[0].get_xdata(), table.query("method == 'snapatac'")["enrichment"])
    assert [text.get_text() for text in ax.get_legend().get_texts()][2:] == ["distance", "chance"]
    with pytest.raises(ValueError, match="`metric` must be"):
        bcn.pl.evaluation(table, "f1")


def test_bad_calls_are_explained(linked, loops, mdata):
    with pytest.raises(ValueError, match="exactly one"):
        bcn.tl.evaluate_links(linked)
    with pytest.raises(ValueError, match="No chromosome is shared"):
        bcn.tl.evaluate_links(linked, loops=loops.assign(chrom1="2L", chrom2="2L"))
    with pytest.raises(KeyError, match="no links"):
        bcn.tl.evaluate_links(mdata, loops=loops)


def test_real_super_enhancers_in_the_wrong_build_are_noticed(real_data, caplog):
    from bayescnet._genome.liftover import Chain
    from bayescnet._links.evaluation.support import lifted, warn_of_other_build

    peaks = bcn.io.read_super_enhancers(real_data / "pbmc10k_peaks_hg38.bed.gz")
    regions = bcn.io.read_super_enhancers(real_data / "blood_super_enhancers_hg19.tsv.gz")
    warn_of_other_build(lifted(regions, Chain.read(real_data / "hg19ToHg38.over.chain.gz")), peaks)
    assert "another genome build" not in caplog.text
    warn_of_other_build(regions, peaks)
    assert "another genome build" in caplog.text


def test_pooled_links_say_that_every_types_evidence_counts(mdata, loops, caplog):
    bcn.tl.link_peaks(mdata, "snapatac", pooled=True)
    typed = loops.assign(cell_type=np.resize(["Mon", "Ery"], len(loops)))
    own = bcn.tl.evaluate_links(mdata, loops=typed, mapping={"all": "Mon"}, min_supported=1)
    assert "every type counts" not in caplog.text
    assert (bcn.tl.evaluate_links(mdata, loops=typed, min_supported=1)["n_supported"] > own["n_supported"]).all()
    assert "every type counts ('Ery', 'Mon')" in caplog.text
