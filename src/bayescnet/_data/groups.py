"""Between the labels in ``obs`` and the groups of cells that a result is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._checks import as_names, examples
from .._links.table import ALL_CELLS, group_labels
from .._log import logger
from .dataset import Dataset


@dataclass(frozen=True)
class Group:
    label: str
    cell_type: str
    groupby: str | None
    """``None`` for all cells pooled."""
    selection: tuple[tuple[str, tuple[str, ...]], ...]
    """Columns of ``obs``, each with the labels that a member may have."""


def label_groups(
    dataset: Dataset, groupby: str | None, condition_key: str | None = None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each cell's group, or -1; and the groups."""
    columns = {"cell_type": pd.Categorical([ALL_CELLS] * len(dataset.cells))}
    columns |= {
        name: dataset.labels(key) for name, key in (("cell_type", groupby), ("condition", condition_key)) if key
    }
    labels = pd.DataFrame(columns)[dataset.has_counts].dropna()
    if labels.empty:
        raise ValueError("No cell has both counts and a label. Check the counts and `groupby`.")
    grouped = labels.apply(lambda column: column.cat.remove_unused_categories()).groupby(list(columns), observed=True)
    cell_group = np.full(len(dataset.cells), -1)
    cell_group[labels.index] = grouped.ngroup()
    return cell_group, grouped.size().reset_index(name="n_cells")


def groups_of(table: pd.DataFrame, params: Mapping[str, Any]) -> list[Group]:
    """From a result's table of groups and its parameters."""
    groups, groupby = [], params.get("groupby")
    for label, row in zip(group_labels(table), table.to_dict("records"), strict=True):
        # A network's one group may pool several types.
        wanted = {groupby: params.get("cell_type", row["cell_type"]), params.get("condition_key"): row.get("condition")}
        selection = tuple((key, tuple(as_names(labels))) for key, labels in wanted.items() if key is not None)
        groups.append(Group("all cells" if label == ALL_CELLS else label, row["cell_type"], groupby, selection))
    return groups


def group_cells(dataset: Dataset, groups: list[Group]) -> list[np.ndarray]:
    """Each group's cells that have counts."""
    labels_in = cache(dataset.labels)
    members = [
        [dataset.has_counts, *(labels_in(key).isin(labels) for key, labels in group.selection)] for group in groups
    ]
    found = [np.flatnonzero(np.all(tests, axis=0)) for tests in members]
    if not any(map(len, found)):
        raise ValueError("No cell is labelled as it was for these links any more. Compute the links again.")
    if gone := [group.label for group, cells in zip(groups, found, strict=True) if not len(cells)]:
        logger.warning(
            "No cell is labelled %s any more. If they were renamed, compute the links again.", examples(gone)
        )
    return found
