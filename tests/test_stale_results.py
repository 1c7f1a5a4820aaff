"""An object that the user changed between two steps gives an error or a warning, never a silent mixture."""

import numpy as np
import pandas as pd
import pytest

import bayescnet as bcn

FITS = [
    lambda data: bcn.tl.bayescnet(data, model="published"),
    lambda data: bcn.tl.link_peaks(data, "distance"),
    bcn.tl.learn_hierarchy,
]


def merge_types(obs):
    obs.loc[obs["cell_type"] == "DC", "cell_type"] = "NK"


def rename_type(obs):
    obs["cell_type"] = obs["cell_type"].cat.rename_categories({"DC": "cDC"})


def drop_one_label(obs):
    obs.loc[obs.index[obs["cell_type"] == "DC"][0], "cell_type"] = np.nan


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("change", [merge_types, rename_type, drop_one_label])
def test_corrected_labels_need_new_metacells(mdata, fit, change):
    change(mdata.obs)
    with pytest.raises(ValueError, match=r"`obs\['cell_type'\]` has changed .* were 'DC'\. Run `pp.metacells` again"):
        fit(mdata)
    assert set(mdata.uns) == {"truth", "metacells"}


@pytest.mark.parametrize("argument", ["sample_key", "condition_key"])
def test_corrected_samples_need_new_metacells(mdata, argument):
    bcn.pp.metacells(mdata, "cell_type", **{argument: "sample"})
    mdata.obs["sample"] = "sample 1"
    with pytest.raises(ValueError, match=r"`obs\['sample'\]` has changed .* were 'sample 2'"):
        bcn.tl.link_peaks(mdata, "distance")


def test_reordered_categories_and_fewer_cells_are_no_change(mdata):
    mdata.obs["cell_type"] = mdata.obs["cell_type"].astype(str)
    part = mdata[mdata.obs["cell_type"] != "DC"].copy()
    bcn.tl.link_peaks(part, "distance")
    assert bcn.get.links(part, "distance")["cell_type"].nunique() == 6


def test_a_plot_says_which_types_were_renamed(mdata, caplog):
    bcn.tl.link_peaks(mdata, "distance")
    rename_type(mdata.obs)
    bcn.pl.links(mdata, "GENE3", key="distance")
    assert "No cell is labelled 'DC' any more" in caplog.text


@pytest.mark.parametrize("tss", [130_000, pd.NA])
def test_old_distances_are_not_shown_beside_new_coordinates(mdata, tmp_path, tss):
    bcn.tl.link_peaks(mdata, "distance")
    mdata["rna"].var["tss"] = mdata["rna"].var["tss"].astype("Int64").mask(mdata["rna"].var_names == "GENE3", tss)
    for call in (
        lambda: bcn.io.write_links(mdata, tmp_path / "links.tsv", key="distance"),
        lambda: bcn.pl.links(mdata, "GENE3", key="distance"),
        lambda: bcn.get.links(mdata, "distance", context=True),
    ):
        with pytest.raises(ValueError, match="coordinates of 'GENE3', or of their peaks, have changed"):
            call()
    assert not list(tmp_path.iterdir())
    bcn.io.write_links(mdata, tmp_path / "links.tsv", key="distance", gene="GENE4")


def test_one_modality_is_not_the_mudata(mdata):
    with pytest.raises(KeyError, match="pass the MuData"):
        bcn.tl.bayescnet(mdata["rna"])


def test_genes_far_from_the_peaks_suggest_another_build(mdata, caplog):
    bcn.tl.link_peaks(mdata, "distance")
    assert not caplog.text
    mdata["rna"].var["tss"] += 3_000_000
    bcn.tl.link_peaks(mdata, "distance")
    assert "of one genome build" in caplog.text


def test_a_few_genes_need_an_embedding_from_elsewhere(caplog):
    data = bcn.datasets.simulate_multiome(300, 3)
    data.obsm["X_whole"] = np.random.default_rng(0).normal(size=(300, 5))
    bcn.pp.metacells(data, "cell_type", use_rep="X_whole")
    assert not caplog.text
    bcn.pp.metacells(data, "cell_type")
    assert "With only 3 genes" in caplog.text
