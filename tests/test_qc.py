import mudata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import bayescnet as bcn
from bayescnet._data import reshaping
from bayescnet._data.slots import new_mudata

GENES = pd.DataFrame(
    {
        "gene": ["A", "B", "FOXP3", "MT-CO1", "LISTED", "RARE", "MARKER"],
        "chrom": ["1", "1", "X", "MT", "2", "1", "1"],
        "tss": [1_000, 9_000, 1_000, 100, 5_050, 20_000, 30_000],
    }
)
PEAKS = ["chr1:1-500", "chr1:600-900", "chrX:1-500", "chrM:1-500", "KI270742.1:1-500", "chr2:4900-5001", "chr1:7-9"]
BLACKLIST = pd.DataFrame({"chrom": ["2", "1"], "start": [5_000, 500], "end": [6_000, 600]})


@pytest.fixture
def flawed():
    """Cells 0 to 4 each fail one filter."""
    rng = np.random.default_rng(0)
    rna, atac = rng.poisson(50, (1_000, 8)), rng.poisson(50, (1_000, 7))
    rna[:, 5:7] = atac[:, 6] = 0
    rna[:9, 5] = rna[10:16, 6] = atac[10:14, 6] = 1
    rna[:, 3] //= 2
    rna[0], rna[1], rna[2, 3], atac[3], atac[4] = rna[0] // 20, rna[1] * 20, 200, 0, atac[4] * 20
    obs = pd.DataFrame(index=[f"cell{number}" for number in range(1_000)])
    modalities = {
        name: AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=obs.copy(), var=pd.DataFrame(index=names))
        for name, counts, names in (("rna", rna, [*GENES["gene"], "GFP"]), ("atac", atac, PEAKS))
    }
    return new_mudata(modalities, obs)


def removed(data):
    return {(row.of, row.filter): row.n_removed for row in data.uns["qc"]["report"].itertuples() if row.n_removed}


@pytest.mark.parametrize("annotated", [True, False])
def test_defaults_remove_the_planted_flaws_and_nothing_else(flawed, annotated):
    if annotated:
        bcn.pp.annotate(flawed, GENES)
    before, rna = flawed.copy(), flawed["rna"]
    bcn.pp.qc(flawed)
    assert removed(flawed) == {
        **{("cells", "RNA depth"): 2, ("cells", "mitochondria"): 1, ("cells", "ATAC depth"): 2},
        **{("peaks", "scaffolds"): 1, ("peaks", "chromosomes"): 1, ("peaks", "rare"): 1},
        **{("genes", "chromosomes"): 1, ("genes", "rare"): 1},
    }
    assert flawed["rna"] is rna
    assert list(flawed.obs_names) == list(flawed["atac"].obs_names) == list(before.obs_names[5:])
    assert list(flawed.var_names) == ["A", "B", "FOXP3", "LISTED", "MARKER", "GFP", *PEAKS[:3], PEAKS[5]]
    assert list(flawed.uns["qc"]["removed"]["genes"]) == ["MT-CO1", "RARE"]
    np.testing.assert_array_equal(rna.X.toarray(), before["rna"][5:, rna.var_names].X.toarray())
    np.testing.assert_array_equal(rna.obs["total_counts"], before["rna"].X.toarray()[5:].sum(axis=1))
    bcn.pp.qc(flawed)
    assert removed(flawed) == {}


def test_the_papers_choices(flawed, tmp_path):
    BLACKLIST.to_csv(tmp_path / "list.bed.gz", sep="\t", header=False, index=False)
    options = {"drop_chromosomes": ["X", "Y", "M"], "drop_unannotated": True, "min_cells_per_gene": 0.01}
    with pytest.raises(KeyError, match=r"pp\.annotate"):
        bcn.pp.qc(flawed, **options)
    bcn.pp.annotate(flawed, GENES)
    for blacklist in (BLACKLIST, BLACKLIST.set_axis(range(3), axis=1), tmp_path / "list.bed.gz"):
        assert list(bcn.pp.qc(flawed, **options, blacklist=blacklist, copy=True).var_names) == ["A", "B", *PEAKS[:2]]
    assert flawed.shape == (1_000, 15)


def test_atac_alone_with_explicit_bounds(flawed):
    atac = flawed["atac"].copy()
    depth = atac.X.toarray().sum(axis=1)
    expected = atac.obs_names[(depth >= 290) & (depth <= 310)]
    bcn.pp.qc(atac, atac_counts=(290, 310), drop_scaffolds=False, drop_chromosomes=[], min_cells_per_peak=0)
    assert list(atac.obs_names) == list(expected)
    assert list(atac.var_names) == PEAKS


def test_modalities_filtered_or_reordered_without_an_update(flawed):
    flawed.mod["rna"] = flawed["rna"][::-1, 1:][1:].copy()
    flawed.obs["number"] = np.arange(1_000)
    before = flawed["rna"].to_df()
    bcn.pp.qc(flawed)
    assert (flawed["rna"].n_obs, flawed["atac"].n_obs) == (994, 995)
    assert list(flawed.obs_names) == [f"cell{number}" for number in flawed.obs["number"]]
    after = flawed["rna"].to_df()
    pd.testing.assert_frame_equal(after, before.loc[after.index, after.columns])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rna_counts": (10**6, None)}, "'RNA depth'.*would leave no cells"),
        ({"min_cells_per_gene": 5_000}, "would leave no genes"),
        ({"max_mito": 20}, "from 0 to 1"),
        ({"atac_counts": 1_000}, "must be a pair"),
        ({"atac_counts": (9, 1)}, "at least 9"),
        ({"blacklist": BLACKLIST.assign(chrom="2L")}, "No chromosome is shared"),
    ],
)
def test_a_refusal_changes_nothing(flawed, options, message):
    with pytest.raises(ValueError, match=message):
        bcn.pp.qc(flawed, **options)
    assert (flawed["rna"].shape, flawed["atac"].shape) == ((1_000, 8), (1_000, 7))
    assert not flawed.uns
    assert "total_counts" not in flawed["rna"].obs


def test_real_cells_among_empty_droplets_are_not_taken_for_outliers(flawed):
    flawed["rna"].obs["total_counts"] = np.where(np.arange(1_000) < 100, 100_000, 500)
    with pytest.raises(ValueError, match="empty droplets"):
        bcn.pp.qc(flawed)


@pytest.mark.filterwarnings("ignore:.*[zZ]arr")
def test_results_remain_right_and_can_be_saved(mdata, tree, tmp_path):
    bcn.tl.bayescnet(mdata, tree, model="published", varp=True)
    before, full = bcn.get.links(mdata), mdata.copy()
    bcn.pp.qc(mdata, rna_counts=(2_500, None), min_cells_per_peak=0.05)
    assert mdata.n_obs < full.n_obs
    assert mdata.n_vars < full.n_vars
    cells, features = full.obs_names.get_indexer(mdata.obs_names), full.var_names.get_indexer(mdata.var_names)
    assert (mdata.obsm["metacells"] != full.obsm["metacells"][cells]).nnz == 0
    assert (mdata.varp["bayescnet_B"] != full.varp["bayescnet_B"][features][:, features]).nnz == 0
    mdata.write(tmp_path / "data.h5mu")
    mdata.write_zarr(tmp_path / "data.zarr")
    for saved in (mudata.read(tmp_path / "data.h5mu"), mudata.read_zarr(tmp_path / "data.zarr")):
        kept = before[before["peak"].isin(mdata.var_names) & before["gene"].isin(mdata.var_names)]
        np.testing.assert_array_equal(bcn.get.links(saved)["score"], kept["score"])
        assert removed(saved) == removed(mdata)
    bcn.tl.bayescnet(mdata, tree, model="published")


def test_real_blacklist_agrees_with_bioframe(real_data):
    bioframe = pytest.importorskip("bioframe")
    path = real_data / "hg38-blacklist.v2.bed.gz"
    peaks = pd.read_csv(real_data / "pbmc10k_peaks_hg38.bed.gz", sep="\t", names=["chrom", "start", "end"])[::5]
    atac = AnnData(np.ones((5, len(peaks)), np.float32), var=peaks.set_axis(peaks.index.astype(str)))
    bcn.pp.qc(atac, blacklist=path, drop_scaffolds=False)
    listed = pd.read_csv(path, sep="\t", names=["chrom", "start", "end", "why"])
    assert atac.n_vars == len(bioframe.setdiff(peaks, listed)) < len(peaks)


def test_every_matrix_is_subset_as_anndata_would(mdata, monkeypatch):
    monkeypatch.setattr(reshaping, "BLOCK_ENTRIES", 2_000)
    for adata in mdata.mod.values():
        adata.layers.update({"counts": adata.X.astype(np.int16), "dense": adata.X.toarray(), "csc": adata.X.tocsc()})
        adata.X = adata.X.log1p()
    before = mdata.copy()
    bcn.pp.qc(mdata, rna_counts=(3_000, None), min_cells_per_gene=0.5, min_cells_per_peak=0.05)
    for name, adata in mdata.mod.items():
        expected = before[name][adata.obs_names, adata.var_names].copy()
        assert np.less(adata.shape, before[name].shape).all()
        for layer in (None, "counts", "dense", "csc"):
            pd.testing.assert_frame_equal(adata.to_df(layer), expected.to_df(layer))
        assert (type(adata.X), adata.layers["csc"].format) == (type(expected.X), "csc")
