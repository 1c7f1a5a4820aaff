"""What the plots of links and hierarchies draw, read back from their artists."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import bayescnet as bcn
from bayescnet._data.links import read_links, write_links
from bayescnet._links.table import Links
from bayescnet.pl._style import HIGHLIGHT, INK, cell_type_colours

GENE = "GENE5"


@pytest.fixture(scope="module")
def linked(simulated, tree):
    """Published links, pooled ones, and under "called" three of known FDR: two in B and one in NK."""
    data = simulated.copy()
    bcn.tl.bayescnet(data, tree, model="published")
    result, _ = read_links(data, "bayescnet")
    first = np.flatnonzero(result.pairs["gene"] == GENE)[0]
    fdr = np.ones_like(result.values["score"])
    fdr[[first, first + 3], result.labels.index("B")] = 0.01
    fdr[first + 3, result.labels.index("NK")] = 0.08
    values = {"score": 1 - fdr, "effect": (1 - fdr) / 2, "fdr": fdr}
    write_links(data, "called", Links(result.pairs, result.groups, values, result.gene_status, result.params))
    everyone = pd.DataFrame({"cell_type": pd.Categorical(["all"]), "n_cells": [data.n_obs]})
    scores = {"score": result.values["score"][:, :1]}
    write_links(data, "pooled", Links(result.pairs, everyone, scores, result.gene_status, {"method": "pooled"}))
    return data


def artists(ax, gid):
    return [artist for artist in ax.collections if artist.get_gid() == gid]


def arc_ends(ax, gid):
    return np.reshape([arc[[0, -1], 0] for artist in artists(ax, gid) for arc in artist.get_segments()], (-1, 2))


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def called_peaks(data, cell_type):
    return data["atac"].var.loc[bcn.get.links(data, "called", cell_type=cell_type, max_fdr=0.1)["peak"].astype(str)]


def test_arcs_join_the_tss_to_the_called_peaks(linked):
    ax, tss = bcn.pl.links(linked, GENE, key="called"), linked["rna"].var.loc[GENE, "tss"]
    for cell_type in ("B", "NK", "DC"):
        peaks = called_peaks(linked, cell_type)
        expected = np.column_stack([np.full(len(peaks), tss), (peaks["start"] + peaks["end"]) / 2])
        np.testing.assert_allclose(arc_ends(ax, f"called: {cell_type}"), expected)
    assert not len(arc_ends(bcn.pl.links(linked, GENE, key="called", max_fdr=0.05), "called: NK"))


def test_bars_are_shares_of_open_cells_on_one_scale(linked):
    _, given = plt.subplots()
    ax = bcn.pl.links(linked, GENE, cell_type=["NK", "B"], window=60_000, ax=given)
    assert ax is given
    assert rows(ax) == ["NK", "B", "Genes"]
    (low, high), peaks = ax.get_xlim(), linked["atac"].var
    is_open = linked["atac"].to_df().loc[:, (peaks["end"] > low) & (peaks["start"] < high)] > 0
    share = is_open.groupby(linked.obs["cell_type"], observed=True).mean().loc[["NK", "B"]].to_numpy()
    heights = np.array([[np.ptp(bar.vertices[:, 1]) for bar in row.get_paths()] for row in artists(ax, "peaks")])
    np.testing.assert_allclose(heights / heights.max(), share / share.max(), atol=1e-9)


def test_methods_without_fdr_and_pooled_ones(linked):
    ax = bcn.pl.links(linked, GENE, key=["bayescnet", "pooled", "called"], max_fdr=0.05)
    assert rows(ax) == ["CD4 T", "CD8 T", "B", "NK", "CD14 Mono", "CD16 Mono", "DC", "all cells", "Genes"]
    best = bcn.get.links(linked, gene=GENE).nlargest(21, "score")["cell_type"].value_counts()
    assert {name: len(arc_ends(ax, f"bayescnet: {name}")) for name in best.index} == best.to_dict()
    assert len(arc_ends(ax, "pooled: all cells")) == 3
    assert len(artists(bcn.pl.links(linked, GENE, key="pooled"), "peaks")) == 8
    top = bcn.get.links(linked, gene=GENE, cell_type="B", top=0.2)
    assert len(arc_ends(bcn.pl.links(linked, GENE, top=0.2), "bayescnet: B")) == len(top) > 0


def test_variants_and_loops_highlight_their_links(linked):
    (first, second), tss = called_peaks(linked, "B").itertuples(), linked["rna"].var.loc[GENE, "tss"]
    # 1-based: a peak's last base, and the base before the other's first.
    variants = pd.DataFrame({"variant": ["in", "out"], "chrom": "1", "pos": [first.end, second.start]})
    loops = pd.DataFrame(
        [["1", second.start, second.end, "1", tss - 1_000, tss + 1_000], ["1", 0, 10, "1", first.start, first.end]],
        columns=["chrom1", "start1", "end1", "chrom2", "start2", "end2"],
    )

    def colours(ax):
        return [to_hex(colour) for colour in artists(ax, "called: B")[0].get_colors()]

    ax = bcn.pl.links(linked, GENE, key="called", variants=variants)
    assert colours(ax) == [HIGHLIGHT, INK]
    assert {"in", "out"} <= {text.get_text() for text in ax.texts}
    ax = bcn.pl.links(linked, GENE, key="called", loops=loops, variants=variants.assign(pos=[1, 2]))
    assert len(arc_ends(ax, "loops")) == 1
    assert colours(ax) == [INK, to_hex(artists(ax, "loops")[0].get_colors()[0])]


def test_heatmap_shows_the_called_links(linked):
    ax = bcn.pl.link_heatmap(linked, key="called", cell_type=["NK", "B", "DC"])
    np.testing.assert_allclose(ax.images[0].get_array(), [[0.46, 0.495, 0], [0, 0.495, 0]], atol=1e-6)
    assert len(ax.collections[0].get_offsets()) == 3
    assert all(row.startswith(GENE) for row in rows(ax))
    assert bcn.pl.link_heatmap(linked, "GENE6", key="called").texts[0].get_text() == "No links pass"


def test_hierarchy_shows_the_prior_in_tree_order(linked):
    ax = bcn.pl.hierarchy(linked)
    np.testing.assert_allclose(ax.images[0].get_array().data, bcn.get.type_covariance(linked).loc[rows(ax), rows(ax)])
    assert {"Lymphoid", "Mono"} <= {text.get_text() for text in ax.texts}
    preview = bcn.pl.hierarchy(bcn.get.hierarchy(linked))
    np.testing.assert_allclose(preview.images[0].get_array().data, ax.images[0].get_array().data)
    assert rows(bcn.pl.hierarchy([("r", "a"), ("r", "b"), ("a", "x"), ("b", "x"), ("b", "y")])) == ["x", "y"]


def test_evidence_shows_metacells_and_a_planted_effect(linked):
    data, peak = linked.copy(), bcn.get.links(linked, gene=GENE)["peak"].iloc[0]
    rng, depth = np.random.default_rng(0), data["rna"].obs["total_counts"].to_numpy()
    is_open = rng.random(data.n_obs) < 0.4
    counts = np.round(depth * np.where(is_open, 0.02, 0.01))
    for adata, name, values in ((data["rna"], GENE, counts), (data["atac"], peak, is_open)):
        adata.X = adata.to_df().assign(**{name: values}).to_numpy(float)
    data["atac"].obs["total_counts"] += 1
    (ax,) = bcn.pl.link_evidence(data, GENE, peak, cell_type="B")
    members = data.obsm["metacells"].toarray()[:, data.uns["metacells"]["table"]["cell_type"] == "B"]
    expected = np.column_stack([is_open @ members / members.sum(axis=0), 1e4 * counts @ members / (depth @ members)])
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected, rtol=1e-5)
    np.testing.assert_allclose(ax.containers[0].lines[0].get_ydata().astype(float), [100, 200], rtol=0.03)
    data.uns["pairing"] = {}
    assert not bcn.pl.link_evidence(data, GENE, peak, cell_type="B")[0].lines


def test_atac_alone_with_conditions_and_awkward_names(simulated):
    atac = simulated["atac"].copy()
    atac.obs["kind"] = np.where(simulated.obs["cell_type"] == "B", r"$\bad{$", "γδ T")
    atac.obs["sample"] = simulated.obs["sample"]
    bcn.pp.annotate(atac, simulated["rna"].var.reset_index(names="gene"))
    bcn.pp.metacells(atac, "kind", condition_key="sample")
    bcn.tl.bayescnet(atac, model="published", genes=[GENE])
    locus = bcn.pl.links(atac, GENE)
    assert {"γδ T (sample 1)", "γδ T (sample 2)"} < set(rows(locus))
    evidence = bcn.pl.link_evidence(atac, GENE, bcn.get.links(atac)["peak"].iloc[0])
    assert len(evidence) == 4
    for ax in (locus, evidence[0], bcn.pl.hierarchy(atac), bcn.pl.link_heatmap(atac, n_top=3)):
        ax.figure.savefig(io.BytesIO(), dpi=30)
    with pytest.raises(ValueError, match="not requested"):
        bcn.pl.links(atac, "GENE6")


def test_a_type_keeps_its_colour(mdata):
    assert (
        cell_type_colours(mdata, "cell_type", ["NK"])["NK"] == cell_type_colours(mdata, "cell_type", ["B", "NK"])["NK"]
    )
    mdata["rna"].obs["own"], mdata["rna"].uns["own_colors"] = mdata.obs["sample"], ["#000001", "#000002"]
    assert cell_type_colours(mdata, "rna:own", ["sample 2"]) == {"sample 2": "#000002"}


def test_faults_are_named_before_anything_is_drawn(linked):
    with pytest.raises(KeyError, match="Nearest names: 'GENE5'"):
        bcn.pl.links(linked, "gene5")
    with pytest.raises(KeyError, match="Unknown cell type: 'T'"):
        bcn.pl.links(linked, GENE, cell_type="T")
    with pytest.raises(ValueError, match="gives no `fdr`"):
        bcn.pl.links(linked, GENE, max_fdr=0.1)
    with pytest.raises(ValueError, match="No chromosome is shared"):
        bcn.pl.links(linked, GENE, variants=pd.DataFrame({"variant": ["v"], "chrom": "scaffold", "pos": 5}))
    with pytest.raises(KeyError, match="tested for GENE5"):
        bcn.pl.link_evidence(linked, GENE, "chr9:1-2")
    assert not plt.get_fignums()


def test_an_embedding_of_pooled_types_shows_their_cells(mdata):
    bcn.tl.scpoem(mdata, cell_type=["B", "NK"], networks="lasso", n_dims=4, n_epochs=1)
    ax = bcn.pl.links(mdata, GENE, key="scpoem")
    assert rows(ax) == ["B + NK", "Genes"]
    (low, high), peaks = ax.get_xlim(), mdata["atac"].var
    counts = (
        mdata["atac"]
        .to_df()
        .loc[mdata.obs["cell_type"].isin(["B", "NK"]), (peaks["end"] > low) & (peaks["start"] < high)]
    )
    assert f"open in {(counts > 0).mean().max():.0%} of cells" in ax.get_legend().texts[-1].get_text()
