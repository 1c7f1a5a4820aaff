"""Atlases on disk, made cheaply: 10,000 simulated cells on real genes and peaks, repeated as further samples."""

import os
import sys
from pathlib import Path

import anndata as ad
import h5py
import mudata as md
import numpy as np
import pandas as pd
from common import real_genes, real_peaks
from scipy import sparse

import bayescnet as bcn
from bayescnet._data.slots import new_mudata
from bayescnet._files.atomic import atomic_path

SIMULATED_CELLS = 10_000
OPEN_PEAKS = 6_000
N_TYPES = {"genome": 18, "chr1": 60}


def atlas_path(features: str, n_cells: int) -> Path:
    """The h5mu file of ``features`` "genome" or "chr1", written if it is not there yet."""
    folder = os.environ.get("BAYESCNET_SCRATCH")
    if not folder:
        sys.exit("Skipped: set BAYESCNET_SCRATCH to a folder with 25 GB free.")
    Path(folder).mkdir(exist_ok=True)
    path = Path(folder) / f"{features}_{n_cells}.h5mu"
    if not path.exists():
        with atomic_path(path) as scratch:
            if n_cells == SIMULATED_CELLS:
                _simulate(features).write(scratch)
            else:
                _repeat(md.read_h5mu(atlas_path(features, SIMULATED_CELLS)), n_cells // SIMULATED_CELLS, scratch)
    return path


def genome_path(features: str) -> Path:
    """Random sequence for the atlas's chromosomes, with planted motifs."""
    cells = atlas_path(features, SIMULATED_CELLS)
    if not (path := cells.with_name(f"{features}.fa")).exists():
        bcn.datasets.simulate_genome(md.read_h5mu(cells), path, tfs={"type 1": "GATA1"})
    return path


def _simulate(features: str) -> md.MuData:
    genes, peaks = real_genes(), real_peaks()
    open_share = OPEN_PEAKS / len(peaks)
    if features != "genome":
        genes, peaks = (table[table["chrom"] == features] for table in (genes, peaks))
    mdata = bcn.datasets.simulate_multiome(
        SIMULATED_CELLS,
        n_types=N_TYPES[features],
        n_samples=1,
        genes=genes,
        peaks=peaks,
        open_share=open_share,
        counts_per_gene=0.2,
    )
    for adata in mdata.mod.values():
        adata.X = adata.X.astype(np.uint16)
    return mdata


def _repeat(cells: md.MuData, times: int, path: Path) -> None:
    def repeated(obs: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([obs.rename(index=lambda name, copy=copy: f"{name}-{copy}") for copy in range(times)])

    empty = {
        name: ad.AnnData(sparse.csr_matrix((times * part.n_obs, part.n_vars)), repeated(part.obs), part.var)
        for name, part in cells.mod.items()
    }
    # Each repeat is a sample, so that no metacell holds copies of one cell.
    samples = pd.Categorical(np.arange(times).astype(str)).repeat(cells.n_obs)
    atlas = new_mudata(empty, repeated(cells.obs).assign(sample=samples))
    atlas.uns["truth"] = cells.uns["truth"]
    atlas.write(path)
    with h5py.File(path, "a") as file:
        for name, part in cells.mod.items():
            group, counts = file[f"mod/{name}/X"], part.X
            del group["data"], group["indices"], group["indptr"]
            group["indptr"] = np.append(0, np.cumsum(np.tile(np.diff(counts.indptr), times), dtype=np.int64))
            for array in ("data", "indices"):
                values = getattr(counts, array)
                stored = group.create_dataset(array, (times * counts.nnz,), values.dtype)
                for copy in range(times):
                    stored[copy * counts.nnz : (copy + 1) * counts.nnz] = values


def open_lazily(path: Path) -> md.MuData:
    """The atlas with its counts as Dask arrays."""
    backed, file = md.read_h5mu(path, backed=True), h5py.File(path)
    modalities = {
        name: ad.AnnData(ad.experimental.read_elem_lazy(file[f"mod/{name}/X"]), part.obs, part.var)
        for name, part in backed.mod.items()
    }
    atlas = new_mudata(modalities, backed.obs)
    atlas.uns["truth"] = backed.uns["truth"]
    return atlas
