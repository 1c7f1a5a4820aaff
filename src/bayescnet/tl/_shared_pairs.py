"""Several stored link tables, lined up on the same pairs and cell types."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import networkx as nx
import numpy as np
import pandas as pd

from .._checks import as_names, examples, require_known
from .._data import slots
from .._data.dataset import Dataset
from .._data.links import KIND, pair_positions, read_links
from .._genome.windows import Windows, describe_pairs
from .._links.table import ALL_CELLS, Links, group_labels
from .._links.type_prior import TypePrior
from .._log import logger
from ._candidates import NOT_REQUESTED


@dataclass(frozen=True)
class SharedPairs:
    dataset: Dataset
    pairs: Windows
    groups: pd.DataFrame
    columns: Mapping[str, np.ndarray]
    """Each group's column in each method's table."""
    links: Mapping[str, Links]
    rows: Mapping[str, np.ndarray]
    """Each pair's row in each method's table, or -1."""

    @classmethod
    def read(cls, data: slots.Data, keys: str | Iterable[str] | None, genes: str | Iterable[str] | None) -> Self:
        links, codes = {}, {}
        for key in (slots.record_keys(data, KIND) if keys is None else as_names(keys)) or [slots.LINKS]:
            links[key], dataset = read_links(data, key)
            gene, peak = pair_positions(links[key], dataset)
            codes[key] = gene * len(dataset.peaks) + peak

        names = dataset.genes.index
        wanted = names.isin(names if genes is None else require_known(genes, names, "gene"))
        for status in (table.gene_status for table in links.values()):
            wanted &= names.isin(status.loc[status["status"] != NOT_REQUESTED, "gene"])
        every = np.sort(pd.unique(np.concatenate(list(codes.values()))))
        pairs = describe_pairs(dataset.genes, dataset.peaks, *np.divmod(every, len(dataset.peaks)))
        window = min(table.params.get("window", np.inf) for table in links.values())
        kept = wanted[pairs.gene] & ~pairs.promoter & (np.abs(pairs.distance) <= window)
        if not kept.any():
            raise ValueError(f"{examples(links)} share no gene with a distal peak. Run them on the same `genes`.")
        rows = {key: pd.Index(own).get_indexer(every[kept]) for key, own in codes.items()}
        return cls(dataset, pairs[kept], *_shared_groups(links), links, rows)

    def scores(self, group: int) -> dict[str, np.ndarray]:
        """Every method's scores, NaN where it has none, and the baseline of distance."""
        scores = {
            key: np.append(table.values["score"][:, self.columns[key][group]], np.nan)[self.rows[key]]
            for key, table in self.links.items()
        }
        if all(key != "distance" and table.params["method"] != "distance" for key, table in self.links.items()):
            scores["distance"] = -np.abs(self.pairs.distance).astype(float)
        return scores

    def hierarchy(self) -> nx.DiGraph:
        """The first that any of the methods was given."""
        records = [table.details["type_prior"] for table in self.links.values() if "type_prior" in table.details]
        return TypePrior.from_record(records[0]).graph if records else nx.DiGraph()


def _shared_groups(links: Mapping[str, Links]) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The finest groups that every method covers: pooled links stand for each type, a type's for each condition."""
    finest = max(links.values(), key=lambda table: ("condition" in table.groups, table.labels != [ALL_CELLS]))
    groups = finest.groups.filter(["cell_type", "condition"]).astype(str)
    columns = {}
    for key, table in links.items():
        labels = group_labels(groups) if "condition" in table.groups else groups["cell_type"]
        is_pooled = table.labels == [ALL_CELLS]
        columns[key] = np.zeros(len(groups), int) if is_pooled else pd.Index(table.labels).get_indexer(labels)
    covered = np.all([column >= 0 for column in columns.values()], axis=0)
    if not covered.any():
        raise ValueError(f"{examples(links)} share no cell type. Run them with the same `groupby`, or choose `key`.")
    if not covered.all():
        left = examples(group_labels(groups[~covered]), 20)
        logger.warning("Left out %s, on which not every method was run. `key=` can choose fewer methods.", left)
    return groups[covered].reset_index(drop=True), {key: column[covered] for key, column in columns.items()}
