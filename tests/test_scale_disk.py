"""Counts that stay on disk give the results of counts in memory."""

import anndata as ad
import dask.array as da
import mudata as md
import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayescnet as bcn
from bayescnet import _counts, _spill
from bayescnet._data import assay
from bayescnet._data.dataset import Dataset

pytestmark = pytest.mark.filterwarnings("ignore:zarr v3 autosharding will be the default")

N_CELLS = 600
STORES = ["h5mu", "h5mu csc", "h5mu dense", "zarr", "zarr csc", "zarr dense"]


def simulate():
    return bcn.datasets.simulate_multiome(n_cells=N_CELLS, n_genes=20)


def on_disk(data, store, folder):
    kind, _, layout = store.partition(" ")
    for adata in data.mod.values():
        adata.X = {"": adata.X, "csc": adata.X.tocsc(), "dense": adata.X.toarray()}[layout]
    if kind == "h5mu":
        data.write(folder / "data.h5mu")
        return md.read_h5mu(folder / "data.h5mu", backed=True)
    group = zarr.open_group(folder / "data.zarr")
    for name, adata in data.mod.items():
        ad.io.write_elem(group, name, adata.X)
        chunks = (N_CELLS, 7) if layout == "csc" else (130, adata.n_vars)
        adata.X = ad.experimental.read_elem_lazy(group[name], chunks=chunks)
        assert isinstance(adata.X, da.Array)
    return data


@pytest.fixture
def tiny_memory(monkeypatch):
    """Small data take the path of large ones. Gives the number of runs in each scratch file."""
    spills, spill = [], _spill.SpilledRows.__init__

    def recording(self, runs):
        spill(self, runs)
        spills.append(len(self._runs))

    monkeypatch.setattr(_spill.SpilledRows, "__init__", recording)
    monkeypatch.setattr(_counts, "BLOCK_ENTRIES", 3_000)
    monkeypatch.setattr(_counts, "RUN_ENTRIES", 4_000)
    monkeypatch.setattr(assay, "MAX_ENTRIES_FROM_DISK", 0)
    monkeypatch.setattr(assay, "MAX_STORED_SUMS", 0)
    return spills


def chain(data, genome):
    bcn.pp.metacells(data, "cell_type", size=20)
    bcn.tl.bayescnet(data)
    bcn.tl.bayescnet(data, model="published", genes="markers", key_added="published")
    motifs = bcn.io.read_motifs().query("tf in @data.var_names")
    bcn.tl.tf_grn(data, genome, top=0.2, motifs=motifs)
    bcn.tl.link_peaks(data, "snapatac")
    bcn.tl.link_peaks(data, "archr", size=10)
    return [
        *(bcn.get.links(data, key) for key in ("bayescnet", "snapatac", "archr")),
        bcn.get.links(data, "published"),
        bcn.get.tf_edges(data),
    ]


@pytest.fixture(scope="module")
def in_memory():
    data = simulate()
    genome = bcn.datasets.simulate_genome(data)
    return genome, chain(data, genome)


@pytest.mark.parametrize("store", STORES)
def test_the_chain_from_disk_equals_that_in_memory(in_memory, store, tmp_path, tiny_memory):
    data = simulate()
    genome, expected = in_memory
    bcn.datasets.simulate_genome(data)
    for found, table in zip(chain(on_disk(data, store, tmp_path), genome), expected, strict=True):
        assert len(table)
        pd.testing.assert_frame_equal(found, table, rtol=1e-6, atol=1e-9)
    assert max(tiny_memory) > 1


def test_matched_cells_from_disk(tree, tmp_path, tiny_memory):
    def links(data):
        data.uns["pairing"] = {"params": {"upstream": 2_000, "gene_body": False}}
        bcn.pp.metacells(data, "cell_type", size=10)
        bcn.tl.bayescnet(data, tree, window=50_000)
        return bcn.get.links(data)

    data = bcn.datasets.simulate_multiome(n_cells=N_CELLS, n_genes=30)
    pd.testing.assert_frame_equal(links(data.copy()), links(on_disk(data, "h5mu", tmp_path)), rtol=1e-6, atol=1e-9)
    assert tiny_memory


def test_a_file_is_read_in_blocks_and_twice_for_links(tree, tmp_path, tiny_memory, monkeypatch):
    data = on_disk(simulate(), "h5mu", tmp_path)
    bcn.pp.metacells(data, "cell_type")
    kind, reads = type(data["atac"].X), []
    read = kind.__getitem__

    def recording(self, rows):
        block = read(self, rows)
        if self.shape == data["atac"].shape:
            reads.append(block.shape[0])
        return block

    monkeypatch.setattr(kind, "__getitem__", recording)
    bcn.tl.bayescnet(data, tree)
    assert sum(reads) == 2 * N_CELLS
    assert max(reads) < N_CELLS / 3


@given(st.integers(0, 1_000), st.integers(1, 5), st.booleans(), st.lists(st.integers(0, 11), max_size=20))
def test_any_spilled_rows_equal_the_matrix(seed, n_runs, binary, rows):
    rng = np.random.default_rng(seed)
    dense = rng.poisson(rng.random((12, 1)) ** 3, (12, 30)).astype(bool if binary else np.float32)
    run_of_column = rng.integers(n_runs, size=30)
    spilled = _spill.SpilledRows(sparse.csr_array(dense * (run_of_column == run)) for run in range(n_runs))
    np.testing.assert_array_equal(spilled[np.array(rows, int)].toarray(), dense[rows], strict=True)
    np.testing.assert_array_equal(spilled[5:500].toarray(), dense[5:])
    right = rng.poisson(0.5, (30, 4)).astype(float)
    np.testing.assert_array_equal((spilled @ sparse.csr_array(right)).toarray(), dense @ right)


@pytest.mark.parametrize("bad", [0, np.nan])
def test_a_few_implausible_depths_do_not_discard_the_others(bad, caplog):
    data = simulate()
    recorded, sums = data["rna"].obs["total_counts"].to_numpy(copy=True), data["rna"].X.toarray().sum(axis=1)
    data["rna"].obs["total_counts"] = np.append([bad] * 3, recorded[3:])
    np.testing.assert_array_equal(Dataset(data).expression.depth, np.append(sums[:3], recorded[3:]))
    assert "in 3 of 600 cells" in caplog.text


def test_a_column_that_is_mostly_below_the_row_sums_is_no_depth():
    data = simulate()
    data["rna"].obs["total_counts"] = np.where(np.arange(N_CELLS) < 100, 1e6, 0.5)
    np.testing.assert_array_equal(Dataset(data).expression.depth, data["rna"].X.toarray().sum(axis=1))
