"""The cells that one network is built from, and the features that scPOEM keeps in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks import require_known, require_range
from .._data.dataset import Dataset
from .._data.metacells import metacell_setting
from .._embedding.gene_network import MAX_GENES
from .._embedding.preprocess import normalised, variability
from .._links.table import ALL_CELLS
from ._candidates import NOT_REQUESTED, TESTED

CellTypes = str | Iterable[str] | None

MIN_CELLS = 20
MIN_GENE_SHARE = 0.01


@dataclass(frozen=True)
class Population:
    dataset: Dataset
    cells: np.ndarray
    """Positions in ``dataset.cells``, in order of name, so that the object's own order does not matter."""
    cell_types: list[str] | None
    groupby: str | None

    @classmethod
    def choose(cls, dataset: Dataset, cell_type: CellTypes, groupby: str | None) -> "Population":
        keep, names = dataset.has_counts, None
        if cell_type is not None:
            groupby = groupby or metacell_setting(dataset.data, "groupby") or "cell_type"
            labels = dataset.labels(groupby)
            names = require_known(cell_type, labels.categories, f"value of `obs[{groupby!r}]`")
            keep = keep & labels.isin(names)
        elif groupby is not None:
            raise ValueError("One network is built at a time. Name its cells with `cell_type=`, or drop `groupby`.")
        if keep.sum() < MIN_CELLS:
            raise ValueError(
                f"A network needs at least {MIN_CELLS} cells with counts, and there are {keep.sum()}. "
                "Pool related types by giving `cell_type` a list."
            )
        return cls(dataset, dataset.cells_by_name(keep), names, groupby)

    @property
    def label(self) -> str:
        return ALL_CELLS if self.cell_types is None else " + ".join(self.cell_types)

    @property
    def params(self) -> dict[str, object]:
        return {"cell_type": self.cell_types, "groupby": self.groupby, **self.dataset.source}

    @cached_property
    def open_cells(self) -> np.ndarray:
        """In how many of the cells each peak is open."""
        atac = self.dataset.accessibility
        return atac.counts.summarise(atac.rows[self.cells]).feature_cells

    def expression(self, genes: np.ndarray) -> sparse.csr_array:
        """Log-normalised, genes by cells."""
        rna = self.dataset.expression
        return normalised(rna.by_feature(genes, self.cells).astype(float), rna.depth[self.cells])

    def accessibility(self, peaks: np.ndarray) -> sparse.csr_array:
        """TF-IDF, peaks by cells."""
        atac = self.dataset.accessibility
        return normalised(atac.by_feature(peaks, self.cells), atac.depth[self.cells], tf_idf=True)

    def choose_genes(
        self, genes: str | Iterable[str] | None, n_top_genes: int, obstacles: dict[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the genes to use, in order of name, and every gene's status."""
        require_range("n_top_genes", n_top_genes, 1, MAX_GENES, whole=True)
        rna = self.dataset.expression
        requested = np.ones(len(rna.names), bool)
        if genes is not None:
            requested = rna.names.isin(require_known(genes, rna.names, "gene"))
        counts = rna.by_feature(cells=self.cells)
        obstacles = {
            NOT_REQUESTED: ~requested,
            **obstacles,
            "expressed in too few cells": np.diff(counts.indptr) < MIN_GENE_SHARE * len(self.cells),
            "constant expression": (counts.max(axis=1) - counts.min(axis=1)).toarray().ravel() == 0,
        }
        status = np.select(list(obstacles.values()), list(obstacles), TESTED).astype(object)
        by_name = rna.names.argsort()
        chosen = by_name[status[by_name] == TESTED]
        if genes is None and len(chosen) > n_top_genes:
            status[chosen[np.argsort(-variability(counts[chosen]), kind="stable")[n_top_genes:]]] = "not variable"
            chosen = chosen[status[chosen] == TESTED]
        if not len(chosen):
            raise no_genes_error(status)
        if len(chosen) > MAX_GENES:
            raise ValueError(f"{len(chosen):,} genes exceed the limit of {MAX_GENES:,}. Pass fewer `genes`.")
        return chosen, status


def no_genes_error(status: np.ndarray) -> ValueError:
    reasons = ", ".join(f"{count} {reason}" for reason, count in pd.Series(status).value_counts().items())
    return ValueError(f"No gene can be used ({reasons}). Check `genes`, the cells and the annotation.")
