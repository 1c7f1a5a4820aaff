import anndata
import mudata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from scipy import sparse, stats

import bayescnet as bcn
from bayescnet._data import slots
from bayescnet._data.dataset import Dataset
from bayescnet._data.links import write_links
from bayescnet._links.table import Links

TFS = {"B": "GATA1", "CD4 T": "CTCF", "CD8 T": "RUNX3", "NK": "ARNT", "CD14 Mono": "IRF8", "DC": "GATA1"}
RENAMED_TYPES = {"CD4 T": "CD4/CD8 T", "NK": "γδ $T$ <&>"}


def store_true_links(data, *, fdr=True, conditions=None):
    """The planted links with a low FDR and high scores, among all pairs of their genes and peaks."""
    truth = data.uns["truth"]["links"].astype({"gene": str, "peak": str, "cell_type": str})
    effects = truth.pivot(index=["gene", "peak"], columns="cell_type", values="effect")
    groups = pd.DataFrame({"cell_type": effects.columns})
    score = effects.fillna(0.01).to_numpy(np.float32)
    params = {"method": "truth", "groupby": "cell_type"} | Dataset(data).source
    if conditions:
        groups = groups.merge(pd.DataFrame({"condition": conditions}), how="cross")
        score, params["condition_key"] = score.repeat(len(conditions), axis=1), "sample"
    values = {"score": score} | ({"fdr": np.where(score > 0.02, 0.01, 0.9).astype(np.float32)} if fdr else {})
    pairs = effects.index.to_frame(index=False).astype("category").assign(distance=0, promoter=False)
    status = pd.DataFrame({"gene": pairs["gene"].unique()})
    write_links(data, "bayescnet", Links(pairs, groups.astype("category"), values, status, params))


@pytest.fixture(scope="module")
def planted():
    data = bcn.datasets.simulate_multiome(n_cells=1_200, n_genes=200, n_peaks=2_500)
    return data, bcn.datasets.simulate_genome(data, tfs=TFS)


@pytest.fixture(scope="module")
def genome(planted):
    return planted[1]


@pytest.fixture
def linked(planted):
    data = planted[0].copy()
    store_true_links(data)
    return data


@pytest.fixture(scope="module")
def fitted(planted, genome):
    data = planted[0].copy()
    store_true_links(data)
    bcn.tl.tf_grn(data, genome)
    return data


@pytest.fixture(scope="module")
def awkward(planted, genome):
    data = planted[0].copy()
    for table in (data.obs, links := data.uns["truth"]["links"].copy()):
        table["cell_type"] = table["cell_type"].cat.rename_categories(RENAMED_TYPES)
    data.uns["truth"] = {"links": links}
    store_true_links(data)
    bcn.tl.tf_grn(data, genome)
    return data


def rebuilt(data, rna=None, atac=None):
    new = slots.new_mudata({"rna": rna or data["rna"].copy(), "atac": atac or data["atac"].copy()}, data.obs)
    new.uns = dict(data.uns)
    return new


def edge_weights(data, **choice):
    edges = bcn.get.tf_edges(data, **choice).astype({"cell_type": str, "source": str, "target": str})
    return edges.set_index(["cell_type", "source", "target"])["weight"].sort_index()


def test_planted_tfs_lead_their_own_types_and_are_absent_elsewhere(fitted):
    widths = bcn.io.read_motifs().groupby("tf")["counts"].first().map(lambda counts: counts.shape[1])
    assert widths[["Arnt", "GATA1", "IRF8"]].tolist() == [6, 7, 13]
    hubs, top = bcn.get.tf_hubs(fitted), bcn.get.tf_hubs(fitted, n_top=3)
    assert (hubs.groupby("cell_type", observed=True).size() >= 20).all()
    assert (hubs.groupby("cell_type", observed=True)["degree"].diff().dropna() <= 0).all()
    for table in (hubs, top):
        found = table[table["tf"].isin(TFS.values())]
        assert set(zip(found["cell_type"], found["tf"], strict=True)) == set(TFS.items())


def test_the_default_steps_find_each_types_tf():
    data = bcn.datasets.simulate_multiome()
    genome = bcn.datasets.simulate_genome(data)
    bcn.pp.metacells(data, "cell_type")
    bcn.tl.bayescnet(data)
    bcn.tl.tf_grn(data, genome)
    top = bcn.get.tf_hubs(data, n_top=3)[["cell_type", "tf"]]
    assert len(top.merge(data.uns["truth"]["tfs"])) == 7


def test_enrichment_singles_out_the_planted_tfs(fitted):
    hubs = bcn.get.tf_hubs(fitted, by="enrichment")
    called = hubs[(hubs["fdr"] < 0.01) & (hubs["tf"] != "USF1")]  # USF1 binds the same E-box as ARNT.
    assert dict(zip(called["cell_type"], called["tf"], strict=True)) == TFS
    assert len(called) == len(TFS)
    assert called["tf"].tolist() == hubs.groupby("cell_type", observed=True)["tf"].first()[called["cell_type"]].tolist()
    n_linked = fitted.uns["truth"]["links"].query("cell_type == 'B'")["peak"].nunique()
    for _, row in hubs[hubs["cell_type"] == "B"].iterrows():
        chance = row["n_peaks"] / row["enrichment"] / n_linked
        assert row["p_value"] == pytest.approx(stats.binomtest(row["n_peaks"], n_linked, chance, "greater").pvalue)


def test_nothing_is_enriched_without_planted_sites(linked):
    genome = bcn.datasets.simulate_genome(linked, tfs=TFS, site_share=0)
    bcn.tl.tf_grn(linked, genome)
    assert bcn.get.tf_hubs(linked)["fdr"].min() > 0.05


def test_triplets_and_edges_follow_the_papers_formulas(fitted):
    triplets = bcn.get.tf_triplets(fitted).astype(dict.fromkeys(["cell_type", "tf", "peak", "gene"], str))
    rna = fitted["rna"]
    levels = np.log1p(rna.to_df().div(rna.obs["total_counts"], axis=0) * 1e4)
    means = levels.groupby(fitted.obs["cell_type"].astype(str)).mean()
    expression = [means.at[cell_type, tf] for cell_type, tf in zip(triplets["cell_type"], triplets["tf"], strict=True)]
    truth = fitted.uns["truth"]["links"].astype(dict.fromkeys(["cell_type", "peak", "gene"], str))
    effect = triplets.merge(truth, how="left")["effect"]
    assert triplets["motif_p"].between(1 / 260, 0.05, inclusive="neither").all()
    expected = (-np.log10(triplets["motif_p"]) * effect * expression) ** (1 / 3)
    np.testing.assert_allclose(triplets["score"], expected, rtol=1e-5, equal_nan=False)
    summed = triplets.groupby(["cell_type", "tf", "gene"])["score"].sum()
    assert edge_weights(fitted).index.tolist() == summed.index.tolist()
    np.testing.assert_allclose(edge_weights(fitted), summed, rtol=1e-5)


def test_varp_graph_and_hubs_agree_with_the_edges(fitted):
    edges, genes = edge_weights(fitted)["CD8 T"], fitted["rna"].var_names
    matrix = sparse.coo_array(fitted["rna"].varp["tf_grn_CD8_T"])
    assert dict(zip(zip(genes[matrix.row], genes[matrix.col], strict=True), matrix.data, strict=True)) == dict(edges)
    graph = bcn.get.tf_graph(fitted, "CD8 T")
    assert nx.get_edge_attributes(graph, "weight") == dict(edges)
    hubs = bcn.get.tf_hubs(fitted, cell_type="CD8 T")
    assert hubs["degree"].tolist() == [graph.out_degree(tf) for tf in hubs["tf"]]
    np.testing.assert_allclose(hubs["centrality"], [nx.out_degree_centrality(graph)[tf] for tf in hubs["tf"]])


def test_filters_and_their_errors(fitted):
    edges = edge_weights(fitted)
    gene = edges["B", "GATA1"].index[0]
    assert edge_weights(fitted, cell_type="B", tf="GATA1", gene=gene).tolist() == [edges["B", "GATA1", gene]]
    assert bcn.get.tf_edges(fitted, cell_type="NK", tf="GATA1").empty
    assert bcn.get.tf_triplets(fitted, cell_type="NK", tf="GATA1").empty
    with pytest.raises(KeyError, match="Nearest names: 'GATA1'"):
        bcn.get.tf_edges(fitted, tf="gata1")
    with pytest.raises(ValueError, match="Choose one network"):
        bcn.get.tf_graph(fitted)


def test_links_without_an_fdr_are_chosen_by_their_top_share(linked, genome):
    store_true_links(linked, fdr=False)
    bcn.tl.tf_grn(linked, genome, max_p=1, n_backgrounds=20)
    used = bcn.get.tf_triplets(linked, cell_type="B")
    top = bcn.get.links(linked, cell_type="B", top=0.1)
    assert len(top) / 2 < len(used[["gene", "peak"]].drop_duplicates()) <= len(top)
    assert used["link_score"].min() >= top["score"].min()
    with pytest.raises(ValueError, match="gives no `fdr`"):
        bcn.tl.tf_grn(linked, genome, max_fdr=0.1)


def test_dimers_need_every_subunit_and_motifs_of_one_tf_are_pooled(linked, genome):
    counts = bcn.io.read_motifs().loc["MA0035.5", "counts"]
    names = ["Gata1::YY1", "YY1::GATA1(var.2)", "GATA1::RUNX3", "GATA1::ABSENT", "NRF1"]
    bcn.tl.tf_grn(linked, genome, motifs=pd.DataFrame({"tf": names, "counts": [counts] * 5}))
    hubs = bcn.get.tf_hubs(linked).set_index(["tf", "cell_type"])
    assert set(hubs.index.get_level_values("tf")) == {"GATA1::YY1", "NRF1"}
    assert set(hubs.loc["GATA1::YY1"].index) == {"B", "DC"}
    assert hubs.loc[("GATA1::YY1", "B"), "degree"] == hubs.loc[("NRF1", "B"), "degree"]
    matrix = pd.DataFrame(linked["rna"].varp["tf_grn_B"].toarray(), linked["rna"].var_names, linked["rna"].var_names)
    for subunit in ("GATA1", "YY1"):
        assert dict(matrix.loc[subunit][lambda row: row > 0]) == dict(edge_weights(linked)["B", "GATA1::YY1"])


@pytest.mark.parametrize("kind", ["mouse", "ensembl"])
def test_other_gene_names(planted, genome, fitted, kind):
    rna = planted[0]["rna"].copy()
    symbols = rna.var_names
    rna.var_names = symbols.str.capitalize().str.replace("Znf", "Zfp")
    if kind == "ensembl":
        rna.var_names, rna.var["gene_name"] = [f"ENSG{number:011}" for number in range(rna.n_vars)], symbols
    data, names = rebuilt(planted[0], rna), dict(zip(symbols, rna.var_names, strict=True))
    links = data.uns["truth"]["links"]
    data.uns["truth"] = {"links": links.assign(gene=links["gene"].cat.rename_categories(names))}
    store_true_links(data)
    bcn.tl.tf_grn(data, genome)
    assert dict(edge_weights(data)) == pytest.approx(dict(edge_weights(fitted).rename(names)))


def test_threads_order_and_storage_do_not_matter(linked, genome, fitted):
    rna, atac = linked["rna"][::-1, ::-1].copy(), linked["atac"][:, ::-1].copy()
    rna.X = rna.X.toarray()
    data = rebuilt(linked, rna, atac)
    bcn.tl.tf_grn(data, genome, n_jobs=1)
    pd.testing.assert_series_equal(edge_weights(data), edge_weights(fitted))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_backed_data_and_views(linked, genome, fitted, tmp_path):
    view = linked[linked.obs_names]
    bcn.tl.tf_grn(view, genome)
    assert "tf_grn" not in linked.uns
    assert not linked["rna"].varp
    with anndata.settings.override(allow_write_nullable_strings=True):
        linked.write_h5mu(tmp_path / "data.h5mu")
    backed = mudata.read_h5mu(tmp_path / "data.h5mu", backed=True)
    bcn.tl.tf_grn(backed, genome)
    for data in (view, backed):
        pd.testing.assert_series_equal(edge_weights(data), edge_weights(fitted))


def test_atac_alone_uses_promoter_activity(linked, genome):
    atac, genes = linked["atac"].copy(), linked["rna"].var
    atac.obs["cell_type"], atac.uns = linked.obs["cell_type"], {"gene_annotation": genes, "truth": linked.uns["truth"]}
    gene = genes.loc["GATA1"]
    promoter = (
        (atac.var["chrom"] == gene["chrom"]) & (atac.var["start"] <= gene["tss"]) & (atac.var["end"] > gene["tss"])
    )
    atac.X = atac.X.toarray()
    atac.X[:, promoter] = (atac.obs["cell_type"] == "B").to_numpy()[:, None]
    store_true_links(atac)
    bcn.tl.tf_grn(atac, genome)
    assert bcn.get.tf_edges(atac, tf="GATA1")["cell_type"].unique().tolist() == ["B"]
    hub = bcn.get.tf_hubs(atac, cell_type="B").set_index("tf").loc["GATA1"]
    depth = atac.obs["total_counts"][atac.obs["cell_type"] == "B"]
    assert hub["expression"] == pytest.approx(np.log1p(1e4 / depth).mean())
    assert hub["fdr"] < 0.01


def test_each_condition_has_its_own_network(linked, genome):
    store_true_links(linked, conditions=["sample 1", "sample 2"])
    rna = linked["rna"]
    rna.X = rna.X.toarray()
    rna.X[(linked.obs["sample"] == "sample 2").to_numpy(), rna.var_names.get_loc("GATA1")] = 0
    bcn.tl.tf_grn(linked, genome)
    assert bcn.get.tf_edges(linked, cell_type="B", tf="GATA1")["condition"].unique().tolist() == ["sample 1"]
    assert bcn.get.tf_graph(linked, "B (sample 1)").nodes["GATA1"]["is_tf"]


def test_links_pooled_from_some_types_use_those_cells(linked, genome):
    bcn.tl.scpoem(linked, cell_type=["NK", "B"], genes=linked["rna"].var_names[:30], networks="lasso", n_epochs=2)
    bcn.tl.tf_grn(linked, genome, key="scpoem", top=1)
    hubs = bcn.get.tf_hubs(linked)
    assert hubs["cell_type"].unique().tolist() == ["NK + B"]
    assert set(hubs["tf"]) & set(TFS.values()) == {"ARNT", "GATA1"}


def test_a_new_result_replaces_the_old_matrices_only(fitted, genome):
    data = fitted.copy()
    data["rna"].varp["own"] = sparse.eye(200, format="csr")
    bcn.tl.tf_grn(data, genome, varp=False)
    assert list(data["rna"].varp) == ["own"]
    data["rna"].varp["tf_grn_B"] = data["rna"].varp["own"]
    with pytest.raises(ValueError, match="is in use"):
        bcn.tl.tf_grn(data, genome)


def test_features_removed_later_are_dropped(fitted):
    triplets = bcn.get.tf_triplets(fitted).astype(dict.fromkeys(["tf", "peak", "gene"], str))
    genes, peaks = ["RUNX3", *triplets["gene"].unique()[:9]], triplets["peak"].unique()[::7]
    rna, atac = fitted["rna"], fitted["atac"]
    data = rebuilt(fitted, rna[:, ~rna.var_names.isin(genes)].copy(), atac[:, ~atac.var_names.isin(peaks)].copy())
    kept = triplets[~(triplets["tf"].isin(genes) | triplets["gene"].isin(genes) | triplets["peak"].isin(peaks))]
    assert bcn.get.tf_triplets(data)["score"].tolist() == kept["score"].tolist()
    assert bcn.get.tf_hubs(data)["degree"].sum() == len(kept.drop_duplicates(["cell_type", "tf", "gene"]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"genome": "absent.fa"}, FileNotFoundError, "no genome file"),
        ({"motifs": "absent.meme"}, FileNotFoundError, "no motif file"),
        ({"key": "absent"}, KeyError, "Run `tl.bayescnet` first"),
        ({"max_p": 0.002}, ValueError, "With 249 backgrounds"),
        ({"max_fdr": 0.001}, ValueError, "No link passes"),
        ({"min_expressed": 1, "motifs": pd.DataFrame({"tf": ["IRF8"], "counts": [np.eye(4)]})}, ValueError, "Lower"),
        ({"motifs": pd.DataFrame({"tf": ["ABSENT"], "counts": [np.eye(4)]})}, ValueError, "is among the genes"),
        ({"key_added": "truth"}, ValueError, "already holds something else"),
    ],
)
def test_errors_leave_the_data_as_it_was(linked, genome, options, error, message):
    with pytest.raises(error, match=message):
        bcn.tl.tf_grn(linked, **{"genome": genome} | options)
    assert set(linked.uns) == {"truth", "bayescnet"}
    assert not linked["rna"].varp


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["data.h5mu", "data.zarr"])
def test_saving(awkward, tmp_path, name):
    data, path = awkward.copy(), tmp_path / name
    with anndata.settings.override(allow_write_nullable_strings=True):
        (data.write_zarr if path.suffix == ".zarr" else data.write_h5mu)(path)
    saved = (mudata.read_zarr if path.suffix == ".zarr" else mudata.read_h5mu)(path)
    pd.testing.assert_series_equal(edge_weights(saved), edge_weights(awkward))
    assert saved["rna"].varp["tf_grn_CD4_CD8_T"].nnz == len(edge_weights(awkward)["CD4/CD8 T"])


def test_graphml(awkward, tmp_path):
    bcn.io.write_graphml(awkward, tmp_path / "nk.graphml", cell_type=RENAMED_TYPES["NK"])
    saved, graph = nx.read_graphml(tmp_path / "nk.graphml"), bcn.get.tf_graph(awkward, RENAMED_TYPES["NK"])
    assert saved.name == RENAMED_TYPES["NK"]
    assert dict(saved.nodes) == dict(graph.nodes)
    assert nx.get_edge_attributes(saved, "weight") == pytest.approx(nx.get_edge_attributes(graph, "weight"), rel=1e-6)


def test_enrichment_of_one_tfs_targets_and_of_shared_targets(fitted):
    edges, tested = edge_weights(fitted)["B"], fitted.uns["truth"]["links"]["gene"].nunique()
    own, shared = edges["GATA1"].index, edges["GATA1"].index.intersection(edges["YY1"].index)
    sets = {"targets": [*own, "GATA1"]}
    table = bcn.tl.enrichment(fitted, sets, tf="GATA1")
    assert table["cell_type"].tolist() == ["B", "DC"]
    assert table["enrichment"][0] == pytest.approx(tested / len(own))
    table = bcn.tl.enrichment(fitted, sets, tf=["GATA1", "YY1"], cell_type="B")
    assert sorted(table["genes"][0].split(";")) == sorted(shared)
    with pytest.raises(ValueError, match="No gene is a target of GATA1 in 'NK'"):
        bcn.tl.enrichment(fitted, sets, tf="GATA1", cell_type="NK")


def test_simulated_sites_are_in_the_genome_and_other_files_are_safe(planted, genome, tmp_path):
    records = [record.split("\n", 1) for record in genome.read_text().split(">")[1:]]
    bases = {name.split()[0]: text.replace("\n", "") for name, text in records}
    sites = planted[0].uns["truth"]["sites"].query("tf == 'GATA1'")
    words = sites.apply(lambda site: bases[site["peak"].split(":")[0]][site["start"] :][:7], axis=1)
    assert [words[sites["strand"] == strand].mode()[0] for strand in "+-"] == ["CTAATCT", "AGATTAG"]
    (tmp_path / "hg38.fa").write_text(">chr1\nACGT\n")
    with pytest.raises(FileExistsError):
        bcn.datasets.simulate_genome(planted[0].copy(), tmp_path / "hg38.fa")
    assert (tmp_path / "hg38.fa").read_text() == ">chr1\nACGT\n"


def drawn_texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.texts]


def test_hub_plots(awkward):
    hubs = bcn.get.tf_hubs(awkward, n_top=5)
    ax = bcn.pl.tf_hubs(awkward, n_top=5)
    assert drawn_texts(ax) == hubs["tf"].tolist()
    np.testing.assert_allclose(ax.collections[0].get_array(), hubs["expression"])
    first, second = (set(hubs["tf"][hubs["cell_type"] == name]) for name in ("B", "DC"))
    counts = [str(len(part)) for part in (second - first, first - second, first & second)]
    assert drawn_texts(bcn.pl.tf_overlap(awkward, ["B", "DC"], n_top=5)) == ["B", "DC", *counts]
    assert bcn.pl.tf_overlap(awkward, n_top=5).images[0].get_array().diagonal().tolist() == [5] * 7


def test_network_plots(fitted):
    edges = edge_weights(fitted)["B"]
    strongest = edges["GATA1"].drop("GATA1", errors="ignore").nlargest(6).index
    assert drawn_texts(bcn.pl.tf_network(fitted, "GATA1", cell_type="B", n_top=6)) == ["GATA1", *strongest]
    ax = bcn.pl.tf_network(fitted, ["GATA1", "YY1"], cell_type="B", n_top=100)
    lines = [len(lines.get_segments()) for lines in ax.collections if isinstance(lines, LineCollection)]
    assert lines == [len(edges[tf].drop(["GATA1", "YY1"], errors="ignore")) for tf in ("GATA1", "YY1")]
    assert drawn_texts(bcn.pl.tf_network(fitted, "GATA1", cell_type="NK")) == ["No targets of GATA1 in NK"]
