"""TF networks, kept as their three ingredients. Triplets and edges are products of these, made when asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks import examples, require_known
from .._genome.intervals import concatenated_ranges
from .._links.table import group_labels

MAX_ROWS = 300_000_000


def _codes(column: pd.Series) -> np.ndarray:
    return column.cat.codes.to_numpy(np.int32)


@dataclass(frozen=True)
class Networks:
    """``tf``, ``gene`` and ``peak`` each have the same categories in every table. ``group`` is a row of ``groups``."""

    groups: pd.DataFrame
    """``cell_type``, and perhaps ``condition``."""
    regulators: pd.DataFrame
    """The TFs that each group expresses: ``group``, ``tf``, ``expression``, and their motifs' enrichment."""
    sites: pd.DataFrame
    """``tf``, ``peak``, ``motif_score`` and ``motif_p``, in the order of the peaks."""
    links: pd.DataFrame
    """``group``, ``peak``, ``gene`` and ``score``. The categories of ``gene`` are all the genes that were tested."""
    subunits: pd.DataFrame
    """``tf`` and ``gene``, the latter with categories of its own."""

    @property
    def tfs(self) -> pd.Index:
        return self.regulators["tf"].cat.categories

    @property
    def genes(self) -> pd.Index:
        return self.links["gene"].cat.categories

    @property
    def labels(self) -> list[str]:
        return group_labels(self.groups)

    def find_groups(self, cell_types: object = None) -> list[int]:
        """The groups of one cell type or several, in the order given. ``B (treated)`` picks one condition."""
        if cell_types is None:
            return list(range(len(self.groups)))
        both = list(zip(self.groups["cell_type"], self.labels, strict=True))
        names = require_known(cell_types, [name for pair in both for name in pair], "cell type")
        return list(dict.fromkeys(group for name in names for group, pair in enumerate(both) if name in pair))

    def find_group(self, cell_type: object) -> int:
        groups = self.find_groups(cell_type)
        if len(groups) != 1:
            raise ValueError(f"Choose one network with `cell_type=`: {examples(self.labels, 12)}.")
        return groups[0]

    def select(self, tfs: object = None, genes: object = None) -> Self:
        """Only these TFs and targets."""
        chosen = self
        if tfs is not None:
            chosen = chosen._with_tfs(require_known(tfs, self.tfs, "TF (or one that no cell type expresses)"))
        if genes is not None:
            names = require_known(genes, self.genes, "gene (or one that was not tested for links)")
            chosen = replace(chosen, links=self.links[self.links["gene"].isin(names)])
        return chosen

    def _with_tfs(self, tfs: Iterable[str]) -> Self:
        regulators, sites = (table[table["tf"].isin(tfs)] for table in (self.regulators, self.sites))
        return replace(self, regulators=regulators, sites=sites)

    def restricted_to(self, genes: pd.Index, peaks: pd.Index) -> Self:
        """Without the TFs, targets and peaks that have since been removed from the data."""
        links = self.links.assign(gene=self.links["gene"].cat.set_categories(self.genes[self.genes.isin(genes)]))
        remaining = replace(self, links=links[links["gene"].notna() & links["peak"].isin(peaks)])
        lost = self.subunits["tf"][~self.subunits["gene"].isin(genes)]
        return remaining._with_tfs(self.tfs.difference(list(lost))) if len(lost) else remaining

    def _of_group(self, group: int) -> tuple[np.ndarray, pd.DataFrame]:
        """Each TF's expression, 0 if it is off, and the links."""
        regulators = self.regulators[self.regulators["group"] == group]
        expression = np.zeros(len(self.tfs), np.float32)
        expression[_codes(regulators["tf"])] = regulators["expression"]
        return expression, self.links[self.links["group"] == group]

    def _label(self, table: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
        names = [name for name in ("cell_type", "condition") if name in self.groups]
        labelled: dict[str, Any] = {name: self.groups[name].array.take(groups) for name in names}
        labelled |= {name: column.array for name, column in table.items()}
        for name, column in labelled.items():
            if isinstance(column, pd.Categorical):
                used = np.bincount(column.codes, minlength=len(column.categories)) > 0
                labelled[name] = column if used.all() else column.set_categories(column.categories[used])
        return pd.DataFrame(labelled, copy=False)

    def _stack(self, tables: list[pd.DataFrame], groups: list[int]) -> pd.DataFrame:
        return self._label(pd.concat(tables, ignore_index=True), np.repeat(groups, [len(table) for table in tables]))

    def weights(self, group: int) -> sparse.csr_array:
        """TFs by genes: the summed scores of the triplets. A geometric mean factorises, so this is one product."""
        expression, links = self._of_group(group)
        n_peaks = len(links["peak"].cat.categories)
        to_genes = sparse.csr_array(
            (np.cbrt(links["score"].to_numpy()), (_codes(links["peak"]), _codes(links["gene"]))),
            shape=(n_peaks, len(self.genes)),
        )
        tf, peak = _codes(self.sites["tf"]), _codes(self.sites["peak"])
        used = np.flatnonzero((np.diff(to_genes.indptr) > 0)[peak])
        used = used[expression[tf[used]] > 0]
        strength = np.cbrt(-np.log10(self.sites["motif_p"].to_numpy()[used]) * expression[tf[used]])
        return sparse.csr_array((strength, (tf[used], peak[used])), shape=(len(self.tfs), n_peaks)) @ to_genes

    def edges(self, groups: list[int]) -> pd.DataFrame:
        def of_group(group: int) -> pd.DataFrame:
            weights = self.weights(group).sorted_indices().tocoo()
            return pd.DataFrame(
                {
                    "source": pd.Categorical.from_codes(weights.row, self.tfs),
                    "target": pd.Categorical.from_codes(weights.col, self.genes),
                    "weight": weights.data,
                }
            )

        return self._stack([of_group(group) for group in groups], groups)

    def graph(self, cell_type: object, tfs: object) -> tuple[str, dict[str, dict[str, float]], pd.DataFrame]:
        """One group's label, its nodes with their attributes, and its edges from these TFs."""
        group = self.find_group(cell_type)
        edges = self.select(tfs).edges([group])
        regulators = self.regulators.loc[self.regulators["group"] == group, ["tf", "expression"]]
        expressed = {name: {"is_tf": True, "expression": level} for name, level in regulators.itertuples(index=False)}
        names = [*edges["source"].cat.categories, *edges["target"].cat.categories]
        return self.labels[group], {name: expressed.get(name, {"is_tf": False}) for name in names}, edges

    def triplets(self, groups: list[int]) -> pd.DataFrame:
        per_peak = np.bincount(_codes(self.sites["peak"]), minlength=len(self.sites["peak"].cat.categories))
        n_rows = per_peak[_codes(self.links["peak"])[self.links["group"].isin(groups)]].sum()
        if n_rows > MAX_ROWS:
            raise ValueError(f"Up to {n_rows:,} triplets exceed the limit of {MAX_ROWS:,}. Choose a type, TF or gene.")

        def of_group(group: int) -> pd.DataFrame:
            expression, links = self._of_group(group)
            peak = _codes(links["peak"])
            site = concatenated_ranges((np.cumsum(per_peak) - per_peak)[peak], per_peak[peak])
            link, level = np.repeat(np.arange(len(links)), per_peak[peak]), expression[_codes(self.sites["tf"])[site]]
            sites, links, level = self.sites.iloc[site[level > 0]], links.iloc[link[level > 0]], level[level > 0]
            motif_p, link_score = sites["motif_p"].to_numpy(), links["score"].to_numpy()
            return pd.DataFrame(
                {
                    "tf": sites["tf"].array,
                    "peak": sites["peak"].array,
                    "gene": links["gene"].array,
                    "score": np.cbrt(-np.log10(motif_p) * level) * np.cbrt(link_score),
                    "motif_score": sites["motif_score"].to_numpy(),
                    "motif_p": motif_p,
                    "link_score": link_score,
                    "expression": level,
                }
            )

        return self._stack([of_group(group) for group in groups], groups)

    def hubs(self, groups: list[int], by: str, n_top: int | None) -> pd.DataFrame:
        """Each group's TFs that have a target, best first."""
        as_target = self.genes.get_indexer(self.tfs)
        order = {"degree": {"degree": False, "weight": False}, "enrichment": {"p_value": True, "enrichment": False}}[by]

        def of_group(group: int) -> pd.DataFrame:
            weights = self.weights(group)
            degree = np.diff(weights.indptr).astype(np.int64)
            is_target = np.bincount(weights.indices, minlength=len(self.genes) + 1) > 0
            n_nodes = is_target.sum() + ((degree > 0) & ~is_target[as_target]).sum()
            table = self.regulators[self.regulators["group"] == group].drop(columns="group")
            tf = _codes(table["tf"])
            table.insert(1, "degree", degree[tf])
            table.insert(2, "centrality", degree[tf] / max(n_nodes - 1, 1))
            table.insert(3, "weight", weights.sum(axis=1)[tf])
            return table[table["degree"] > 0].sort_values(list(order), ascending=list(order.values()))[:n_top]

        return self._stack([of_group(group) for group in groups], groups)

    def gene_matrix(self, group: int, genes: pd.Index) -> sparse.csr_matrix:
        """Weights over ``genes`` by ``genes``. A subunit's row holds the largest among the TFs that it is part of."""
        weights = self.weights(group)
        column = genes.get_indexer(self.genes).astype(np.int32)[weights.indices]
        weights = sparse.csr_array((weights.data, column, weights.indptr), shape=(len(self.tfs), len(genes)))
        row = genes.get_indexer(self.subunits["gene"]).astype(np.int32)
        tf, turn = _codes(self.subunits["tf"]), pd.Series(row).groupby(row).cumcount().to_numpy()
        matrix = sparse.csr_array((len(genes), len(genes)), dtype=np.float32)
        # Most genes are in one TF, so the first turn is by far the largest and comes last.
        for now in (turn == number for number in range(turn.max(), -1, -1)):
            placement = sparse.csr_array((np.ones(now.sum(), np.float32), (row[now], tf[now])), weights.shape[::-1])
            matrix = matrix.maximum(placement @ weights)
        matrix.sort_indices()
        return sparse.csr_matrix(matrix)
