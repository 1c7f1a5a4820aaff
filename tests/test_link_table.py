"""How links are stored and read back."""

import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayescnet as bcn
from bayescnet._data.links import read_links


@pytest.fixture(scope="module")
def fitted(simulated, tree):
    mdata = simulated.copy()
    bcn.tl.bayescnet(mdata, tree, varp=True)
    bcn.tl.bayescnet(mdata, tree, model="published", key_added="paper")
    return mdata


def test_distance_and_promoter_follow_the_strand(fitted):
    links = bcn.get.links(fitted, cell_type="B")
    gene, peak = fitted["rna"].var.loc[links["gene"]], fitted["atac"].var.loc[links["peak"]]
    for row, (tss, strand), (start, end) in zip(
        links.itertuples(), gene[["tss", "strand"]].to_numpy(), peak[["start", "end"]].to_numpy(), strict=True
    ):
        offsets = (np.arange(start, end) - tss) * (1 if strand == "+" else -1)
        assert row.distance == offsets[np.abs(offsets).argmin()]
        assert row.promoter == ((offsets >= -500) & (offsets < 0)).any()
    assert links["promoter"].sum() >= 30
    assert 240_000 < links["distance"].abs().max() <= 250_000


def test_selectors_equal_filters_of_the_whole_table(fitted):
    whole = bcn.get.links(fitted)
    chosen = bcn.get.links(fitted, cell_type=["B", "NK"], gene=["GENE3", "GENE20"], max_fdr=0.8)
    expected = whole.query("cell_type in ['B', 'NK'] and gene in ['GENE3', 'GENE20'] and fdr <= 0.8")
    assert len(chosen) > 0
    pd.testing.assert_frame_equal(chosen.astype(object), expected.astype(object).reset_index(drop=True))
    paper = bcn.get.links(fitted, "paper", cell_type="B").query("score > 0")
    top = paper[paper["score"] >= paper["score"].quantile(0.75)].query("gene == 'GENE3'")
    assert bcn.get.links(fitted, "paper", cell_type="B", gene="GENE3", top=0.25)["peak"].tolist() == list(top["peak"])


def test_matrices_hold_the_scores(fitted):
    links = bcn.get.links(fitted, cell_type="CD4 T")
    matrix = bcn.get.link_matrix(fitted, "CD4 T").to_df().stack()
    np.testing.assert_array_equal(matrix.loc[list(zip(links["gene"], links["peak"], strict=True))], links["score"])
    rows, columns = (fitted.var_names.get_indexer(links[name]) for name in ("gene", "peak"))
    np.testing.assert_array_equal(fitted.varp["bayescnet_CD4_T"].toarray()[rows, columns], links["score"])


def test_a_new_run_drops_the_old_runs_matrices(fitted, tree):
    again = bcn.tl.bayescnet(fitted, tree, genes="GENE1", copy=True)
    assert not again.varp
    assert len(fitted.varp) == 7


@pytest.mark.filterwarnings("ignore")  # notices from zarr and mudata about their own formats
@pytest.mark.parametrize("kind", ["h5mu", "zarr"])
def test_results_survive_saving(fitted, tmp_path, kind):
    path = tmp_path / f"saved.{kind}"
    getattr(fitted.copy(), f"write_{kind}")(path)
    reopened = getattr(mudata, f"read_{kind}")(path)
    for key in ("bayescnet", "paper"):
        for read in (bcn.get.links, bcn.get.gene_status):
            pd.testing.assert_frame_equal(read(reopened, key).astype(object), read(fitted, key).astype(object))
    pd.testing.assert_frame_equal(bcn.tl.decoy_check(reopened, n_decoys=1), bcn.tl.decoy_check(fitted, n_decoys=1))


def test_gene_status_gives_the_reason(mdata, tree):
    var, counts = mdata["rna"].var, mdata["rna"].X.toarray()
    var["tss"], var["chrom"] = var["tss"].astype("Int64"), var["chrom"].cat.add_categories("chrUn")
    var.loc["GENE1", "tss"], var.loc["GENE2", "chrom"], var.loc["GENE3", "tss"] = pd.NA, "chrUn", 90_000_000
    counts[:, 3], counts[:, 4] = 0, 1
    mdata["rna"].X = counts
    bcn.tl.bayescnet(mdata, tree, genes=[f"GENE{number}" for number in range(1, 7)])
    assert bcn.get.gene_status(mdata)["status"][:7].tolist() == [
        "not annotated",
        "no peaks on its chromosome",
        "too few peaks in its window",
        "not expressed",
        "constant expression",
        "tested",
        "not requested",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "paper", "max_fdr": 0.1}, "gives no `fdr`"),
        ({"key": "archr"}, "tl.link_peaks.*'paper'"),
        ({"cell_type": "nk"}, "Nearest names: 'NK'"),
        ({"gene": "GEN3"}, "GEN3"),
    ],
)
def test_reading_what_is_not_there_names_it(fitted, options, message):
    with pytest.raises((KeyError, ValueError), match=message):
        bcn.get.links(fitted, **options)


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda data: data.uns.pop("metacells"), {}, "pp.metacells"),
        (lambda data: data["rna"].var.pop("tss"), {}, "pp.annotate"),
        (None, {"hierarchy": [("T", "CD4 T"), ("T", "CD8 T")]}, "NK"),
        (None, {"genes": ["GENE1", "CD3E"]}, "CD3E"),
        (None, {"window": 100_000_000}, "window"),
        (None, {"model": "lasso"}, "model"),
        (None, {"key_added": "a/b"}, "cannot be saved"),
        (None, {"key_added": "truth"}, "already holds"),
    ],
)
def test_a_missing_step_or_name_is_an_error_that_changes_nothing(mdata, tree, damage, options, message):
    if damage is not None:
        damage(mdata)
    before = set(mdata.uns)
    with pytest.raises((KeyError, ValueError), match=message):
        bcn.tl.bayescnet(mdata, **{"hierarchy": tree} | options)
    assert set(mdata.uns) == before


def test_a_newer_format_is_refused(fitted):
    newer = fitted.copy()
    newer.uns["bayescnet"] = {**fitted.uns["bayescnet"], "format_version": 2}
    with pytest.raises(ValueError, match="newer version"):
        bcn.get.links(newer)


@given(st.data())
def test_selections_in_any_order_equal_indexing(fitted, data):
    links = read_links(fitted, "bayescnet")[0]
    pairs, groups, effect = links.pairs, links.labels, links.values["effect"]
    for step in data.draw(st.lists(st.sampled_from(["pairs", "groups"]), max_size=4)):
        rng = np.random.default_rng(data.draw(st.integers(0, 99)))
        if step == "pairs":
            keep = rng.random(len(pairs)) < 0.6
            links, pairs, effect = links.take_pairs(keep), pairs[keep], effect[keep]
        else:
            order = rng.permutation(len(groups))[: len(groups) // 2 + 1]
            links, groups, effect = links.take_groups(order), [groups[at] for at in order], effect[:, order]
    table = links.to_frame()
    np.testing.assert_array_equal(table["effect"], effect.T.ravel())
    assert table["peak"].tolist() == pairs["peak"].tolist() * len(groups)
    assert table["cell_type"].tolist() == np.repeat(groups, len(pairs)).tolist()


def test_context_is_what_the_counts_and_coordinates_say(simulated):
    data = simulated.copy()
    bcn.tl.link_peaks(data, "snapatac")
    selection = {"cell_type": ["NK", "B"], "top": 0.5}
    links = bcn.get.links(data, "snapatac", **selection, context=True)
    pd.testing.assert_frame_equal(links.iloc[:, :-3], bcn.get.links(data, "snapatac", **selection))
    open_in, seen_in = (
        (data[name].to_df() > 0).groupby(data.obs["cell_type"], observed=True).mean() for name in ("atac", "rna")
    )
    genes, peaks = data["rna"].var, data["atac"].var
    first = genes["tss"] + np.where(genes["strand"] == "+", -500, 1)
    for link in links.itertuples():
        gene, peak = genes.loc[link.gene], peaks.loc[link.peak]
        at_promoter = (first < peak["end"]) & (first + 500 > peak["start"])
        in_body = gene["start"] < peak["end"] and gene["end"] > peak["start"]
        elsewhere = "other promoter" if at_promoter.any() else "gene body" if in_body else "distal"
        assert link.location == ("promoter" if at_promoter[link.gene] else elsewhere)
        assert link.open_share == pytest.approx(open_in.at[link.cell_type, link.peak])
        assert link.expressed_share == pytest.approx(seen_in.at[link.cell_type, link.gene])
    assert links["location"].nunique() == 4
    assert bcn.get.links(data, "snapatac", gene=[], context=True).columns.equals(links.columns)
