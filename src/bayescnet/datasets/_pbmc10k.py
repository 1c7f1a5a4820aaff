import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from mudata import MuData

from .._data import slots
from .._files.tables import FilePath

URL = (
    "https://cf.10xgenomics.com/samples/cell-arc/1.0.0/pbmc_granulocyte_sorted_10k/"
    "pbmc_granulocyte_sorted_10k_filtered_feature_bc_matrix.h5"
)
_MODALITIES = {"rna": "Gene Expression", "atac": "Peaks"}


def pbmc10k_multiome(*, cache_dir: FilePath | None = None, url: str = URL, known_hash: str | None = None) -> MuData:
    """10x Genomics' multiome of 10,000 blood cells from a healthy donor, downloaded once and then cached.

    The download is tested only against a local server. No checksum of the real file is built in; a download
    that is cut short or is not HDF5 is not kept.

    Parameters
    ----------
    cache_dir
        Where to keep the file. By default, ``bayescnet`` in the system's cache folder.
    url
        A mirror to use instead of 10x Genomics' server.
    known_hash
        A checksum that the file must have, as ``"sha256:..."``.

    Returns
    -------
    Raw counts on GRCh38, with Cell Ranger's ``interval`` and each modality's ``total_counts``. There are no cell
    type labels.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.pbmc10k_multiome()  # doctest: +SKIP
    >>> bcn.pp.annotate(mdata)  # doctest: +SKIP
    """
    import pooch

    folder = pooch.os_cache("bayescnet") if cache_dir is None else Path(cache_dir).expanduser()
    path = Path(pooch.retrieve(url, known_hash, path=folder, progressbar=True))
    modalities = _read(path, url)
    return slots.new_mudata(modalities, pd.DataFrame(index=modalities["rna"].obs_names))


def _read(path: Path, url: str) -> dict[str, AnnData]:
    import h5py
    import scanpy

    if not h5py.is_hdf5(path):
        path.unlink()
        raise OSError(f"{url} did not give an HDF5 file. Check the address and any proxy, and try again.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        both = getattr(scanpy, "io", scanpy).read_10x_h5(path, gex_only=False)  # moved in scanpy 1.13
    both.var_names = make_index_unique(both.var_names)
    modalities = {name: both[:, both.var["feature_types"] == kind].copy() for name, kind in _MODALITIES.items()}
    for adata in modalities.values():
        adata.obs[slots.DEPTH] = np.ravel(adata.X.sum(axis=1, dtype=float))
    return modalities
