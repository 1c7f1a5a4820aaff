"""Renaming and removing an object's features and cells in place."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from mudata import MuData
from scipy import sparse

from .._checks import examples
from .._counts import BLOCK_ENTRIES, stack_rows
from .._log import logger
from . import slots


@contextmanager
def distinct_symbols(data: slots.Data, rna_mod: str) -> Iterator[None]:
    """Number the symbols that Cell Ranger gives to several gene IDs, and undo that if the block fails."""
    if not (isinstance(data, MuData) and rna_mod in data.mod and _only_ids_are_unique(data.mod[rna_mod].var)):
        yield
        return
    slots.make_writable(data)
    rna = data.mod[rna_mod]
    symbols, numbered = rna.var_names, make_index_unique(rna.var_names)
    rna.var_names = numbered
    try:
        yield
    finally:
        rna.var_names = symbols
    # MuData.update() cannot follow a renaming of duplicates, so both lists are renamed here.
    _synchronise(data)
    rows = _modality_rows(data, rna_mod, "var")
    rna.var_names = numbered
    data.var.index = data.var_names.where(rows < 0, numbered[rows])
    shared = examples(symbols[symbols.duplicated()].unique())
    logger.warning("Genes with different IDs share a symbol (%s). The later ones now end in -1, -2 and so on.", shared)


def _only_ids_are_unique(var: pd.DataFrame) -> bool:
    return not var.index.is_unique and "gene_ids" in var and var["gene_ids"].is_unique


def _modality_rows(data: MuData, modality: str, axis: str) -> np.ndarray:
    """For each of the MuData's cells ("obs") or features ("var"), its position in the modality, or -1."""
    return np.ravel(getattr(data, f"{axis}map")[modality]).astype(np.int64) - 1


def _synchronise(data: MuData) -> None:
    """Update a MuData only if its modalities were changed behind its back."""

    def is_listed(modality: str, axis: str) -> bool:
        rows, names = _modality_rows(data, modality, axis), getattr(data.mod[modality], axis).index
        listed = getattr(data, axis).index[rows >= 0]
        return len(listed) == len(names) and listed.equals(names[rows[rows >= 0]])

    if not all(name in data.obsmap and is_listed(name, axis) for name in data.mod for axis in ("obs", "var")):
        data.update()


def remove(data: slots.Data, cells: pd.Index, features: Mapping[str, pd.Index]) -> None:
    """Drop cells, and the named modalities' features, in place. Modalities stay the objects that they were."""
    slots.make_writable(data)
    if isinstance(data, MuData):
        _synchronise(data)
    dropped = np.zeros(data.n_vars, bool)
    for name, removed in features.items():
        is_own = _modality_rows(data, name, "var") >= 0 if isinstance(data, MuData) else True
        dropped |= is_own & data.var_names.isin(removed)
    if not len(cells) and not dropped.any():
        return
    modalities = _modalities(data, features)
    with _without_counts(modalities) as held:
        subset: Any = data[~data.obs_names.isin(cells), ~dropped].copy()
        for name, part in _modalities(subset, features).items():
            # By name, since a MuData may reorder a modality as it subsets.
            rows = modalities[name].obs_names.get_indexer(part.obs_names)
            columns = modalities[name].var_names.get_indexer(part.var_names)
            _set_counts(part, {layer: _csr_subset(matrix, rows, columns) for layer, matrix in held[name].items()})
    for name, adata in getattr(data, "mod", {}).items():
        adata._init_as_actual(subset.mod[name])
        subset.mod[name] = adata
    data._init_as_actual(subset)


def _modalities(data: slots.Data, names: Iterable[str]) -> dict[str, AnnData]:
    return {name: data.mod[name] if isinstance(data, MuData) else data for name in names}


@contextmanager
def _without_counts(modalities: Mapping[str, AnnData]) -> Iterator[dict[str, dict[str | None, Any]]]:
    """Lend out the CSR layers, with ``X`` as ``None``. AnnData would hold two further copies of each as it subsets."""
    held = {
        name: {
            layer: matrix
            for layer, matrix in {**adata.layers, None: adata.X}.items()
            if isinstance(matrix, sparse.csr_matrix | sparse.csr_array)
        }
        for name, adata in modalities.items()
    }
    try:
        for name, adata in modalities.items():
            _set_counts(adata, dict.fromkeys(held[name], sparse.csr_matrix(adata.shape)))
        yield held
    finally:
        for name, adata in modalities.items():
            _set_counts(adata, held[name])


def _csr_subset(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
    blocks = np.array_split(rows, 1 + matrix.nnz // BLOCK_ENTRIES)
    return type(matrix)(stack_rows(matrix[block][:, columns] for block in blocks))


def _set_counts(adata: AnnData, matrices: Mapping[str | None, Any]) -> None:
    for name, matrix in matrices.items():
        if name is None:
            adata.X = matrix
        else:
            adata.layers[name] = matrix
