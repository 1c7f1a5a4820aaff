"""Metacells in and out of ``obsm`` and ``uns``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import examples
from .._links.metacells import Metacells, indicator
from . import slots
from .dataset import Dataset

KIND = "metacells"


def write_metacells(dataset: Dataset, metacells: Metacells, params: Mapping[str, Any]) -> None:
    data = dataset.data
    membership = indicator(dataset.rows_in(data), data.n_obs).T @ metacells.membership
    slots.write_record(data, slots.METACELLS, KIND, params, table=metacells.table)
    data.obsm[slots.METACELLS] = sparse.csr_matrix(membership)


def metacell_params(data: slots.Data) -> Mapping[str, Any]:
    return slots.read_record(data, slots.METACELLS, KIND, "pp.metacells")["params"]


def metacell_setting(data: slots.Data, name: str) -> str | None:
    """An argument of ``pp.metacells``; ``None`` if it was left out, or that has not run."""
    return data.uns.get(slots.METACELLS, {}).get("params", {}).get(name)


def current_metacells(dataset: Dataset) -> Metacells:
    """:func:`read_metacells` for a new fit, which must not silently use labels that have since been corrected."""
    metacells = read_metacells(dataset)
    entries = metacells.membership.tocoo()
    for column, argument in (("cell_type", "groupby"), ("condition", "condition_key"), ("sample", "sample_key")):
        key = metacell_setting(dataset.data, argument)
        if key is not None and dataset.has_column(key):
            then, now = metacells.table[column].array[entries.col], dataset.labels(key)[entries.row]
            changed = now.set_categories(then.categories).codes != then.codes
            if changed.any():
                raise ValueError(
                    f"`obs[{key!r}]` has changed since the metacells were made, in cells that were "
                    f"{examples(then[changed].unique())}. Run `pp.metacells` again."
                )
    return metacells


def read_metacells(dataset: Dataset) -> Metacells:
    """The stored metacells, as far as their cells are still there and have counts."""
    data = dataset.data
    table = slots.read_record(data, slots.METACELLS, KIND, "pp.metacells")["table"]
    stored = data.obsm.get(slots.METACELLS)
    if stored is None or stored.shape != (data.n_obs, len(table)):
        raise ValueError("`obsm['metacells']` is missing or does not fit the cells. Run `pp.metacells` again.")
    membership = sparse.csr_array(stored)[dataset.rows_in(data)]
    membership.data *= np.repeat(dataset.has_counts, np.diff(membership.indptr))
    membership.eliminate_zeros()
    if membership.nnz == 0 or not np.all(membership.data == 1):
        raise ValueError("The cells have changed since the metacells were made. Run `pp.metacells` again.")
    n_cells = np.bincount(membership.indices, minlength=len(table))
    remaining = table.assign(n_cells=n_cells)[n_cells > 0]
    for name in remaining.select_dtypes("category"):
        remaining = remaining.assign(**{name: remaining[name].cat.remove_unused_categories()})
    return Metacells(membership[:, np.flatnonzero(n_cells)], remaining)
