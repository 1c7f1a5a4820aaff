"""Modalities, cells, columns and coordinates, found the same way for every function."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from .._checks import examples, require_known, suggestion
from .._counts import Counts
from .._genome.intervals import COORDINATES, genomic_order, parse_regions, peaks_in_regions
from .._genome.windows import promoters
from .._parallel import n_threads
from . import slots
from .assay import Assay, read_assay

GENE_COLUMNS = [*COORDINATES, "strand", "tss"]
_SOURCE = ("rna_mod", "atac_mod", "rna_layer", "atac_layer")


class Dataset:
    """A read-only view of a user's object. Every per-cell array is in the order of :attr:`cells`.

    Given an ATAC AnnData, ``rna`` is ``None`` and promoter accessibility stands in for expression.
    """

    def __init__(
        self,
        data: slots.Data,
        *,
        rna_mod: str = "rna",
        atac_mod: str = "atac",
        rna_layer: str | None = None,
        atac_layer: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.data = data
        self.rna_mod, self.atac_mod, self.rna_layer, self.atac_layer = rna_mod, atac_mod, rna_layer, atac_layer
        self.n_jobs = n_threads(n_jobs)
        self.rna: AnnData | None = None
        if isinstance(data, MuData):
            require_known(rna_mod, data.mod, "modality for `rna_mod=` (for ATAC alone, pass its AnnData)")
            require_known(atac_mod, data.mod, "modality for `atac_mod=`")
            self.rna, self.atac = data.mod[rna_mod], data.mod[atac_mod]
        elif isinstance(data, AnnData):
            self.atac = data
        else:
            raise TypeError(f"`data` must be a MuData or an ATAC AnnData, not {type(data).__name__}.")
        for adata, features in ((self.rna, "gene"), (self.atac, "peak")):
            if adata is not None:
                _require_unique(adata.obs_names, "cell", "obs_names_make_unique")
                _require_unique(adata.var_names, features, "var_names_make_unique")

    @property
    def source(self) -> dict[str, str | None]:
        """The modalities and layers in use, to keep among a result's parameters."""
        return {name: getattr(self, name) for name in _SOURCE}

    @classmethod
    def from_params(cls, data: slots.Data, params: Mapping[str, Any], n_jobs: int | None = None) -> Self:
        """The view that a stored result was computed from."""
        return cls(data, **{name: params[name] for name in _SOURCE if name in params}, n_jobs=n_jobs)

    @cached_property
    def cells(self) -> pd.Index:
        """Names of the cells that every modality has, in the ATAC modality's order."""
        if self.rna is None:
            return self.atac.obs_names
        shared = self.atac.obs_names[self.atac.obs_names.isin(self.rna.obs_names)]
        if shared.empty:
            raise ValueError(
                f"No cell is in both the RNA modality ({examples(self.rna.obs_names, 3)}) and the ATAC modality "
                f"({examples(self.atac.obs_names, 3)}). If they are the same cells, give them the same names; "
                "if not, match them with `pp.pair_cells`."
            )
        return shared

    def cells_by_name(self, keep: np.ndarray) -> np.ndarray:
        """Positions of the marked cells in order of name, so that their order in the object does not matter."""
        by_name = self.cells.argsort()
        return by_name[keep[by_name]]

    def rows_in(self, holder: slots.Data) -> np.ndarray:
        """Positions of :attr:`cells` in the object or one of its modalities."""
        rows = holder.obs_names.get_indexer(self.cells)
        if (rows < 0).any():
            raise ValueError("The modalities have cells that the MuData does not list. Run `data.update()` first.")
        return rows

    def _find(self, slot: str, name: str) -> tuple[Any, np.ndarray] | None:
        """``name`` in ``obs`` or ``obsm``, of the object or a modality, with or without a ``modality:`` prefix."""
        modalities = {self.rna_mod: self.rna, self.atac_mod: self.atac} if self.rna is not None else {}
        places = [(self.data, name)]
        places += [(adata, name.removeprefix(f"{mod}:")) for mod, adata in modalities.items()]
        places += [(self.data, f"{mod}:{name}") for mod in modalities]
        for holder, key in places:
            if key in getattr(holder, slot):
                return getattr(holder, slot)[key], self.rows_in(holder)
        return None

    def _require(self, slot: str, name: str) -> tuple[Any, np.ndarray]:
        found = self._find(slot, name)
        if found is None:
            holders = [holder for holder in (self.data, self.rna, self.atac) if holder is not None]
            known = [key for holder in holders for key in getattr(holder, slot)]
            raise KeyError(f"There is no `{slot}[{name!r}]`. {suggestion(name, known)}")
        return found

    def has_column(self, name: str) -> bool:
        return self._find("obs", name) is not None

    def column(self, name: str) -> pd.Series:
        """A column of ``obs``, wherever it is kept."""
        values, rows = self._require("obs", name)
        return values.iloc[rows]

    def labels(self, name: str) -> pd.Categorical:
        """A column of ``obs`` as text categories, all in use. Cells without a label have the code -1."""
        labels = pd.Categorical(self.column(name)).remove_unused_categories()
        categories = labels.categories
        # Integer labels turn into floats once one is missing.
        if pd.api.types.is_float_dtype(categories) and (categories == categories.round()).all():
            categories = categories.astype(int)
        text = [str(category) for category in categories]
        named = [label for label in dict.fromkeys(text) if label.strip()]
        if not named:
            raise ValueError(f"`obs[{name!r}]` has no labels. Fill it, or choose another column.")
        codes = np.append(pd.Index(named).get_indexer(text), -1)[labels.codes]
        return pd.Categorical.from_codes(codes, named)

    def has_embedding(self, name: str) -> bool:
        return self._find("obsm", name) is not None

    def embedding(self, name: str) -> np.ndarray:
        """An entry of ``obsm``, wherever it is kept."""
        values, rows = self._require("obsm", name)
        points = np.asarray(values.toarray() if sparse.issparse(values) else values, float)[rows]
        if not np.isfinite(points).all():
            raise ValueError(f"`obsm[{name!r}]` has NaN or infinite values. Remove those cells, or recompute it.")
        return points.reshape(len(rows), -1)

    @cached_property
    def peaks(self) -> pd.DataFrame:
        """``chrom``, ``start`` and ``end`` of every peak, by name."""
        return _annotation(self.atac.var, COORDINATES, "peaks")

    @cached_property
    def peak_order(self) -> np.ndarray:
        """The peaks' positions in an order that is the same however the object sorts or spells them."""
        var = self.atac.var
        placed = genomic_order(var if set(COORDINATES) <= set(var) else parse_regions(var.index))
        return placed if len(placed) == len(var) else var.index.argsort()

    @property
    def gene_table(self) -> pd.DataFrame:
        """The RNA modality's ``var``, or for ATAC alone the genes given to ``pp.annotate``."""
        if self.rna is None:
            return self.data.uns.get(slots.GENE_ANNOTATION, pd.DataFrame())
        return self.rna.var

    @cached_property
    def genes(self) -> pd.DataFrame:
        """``chrom``, ``start``, ``end``, ``strand`` and ``tss`` of every gene, by name; missing if unknown."""
        return _annotation(self.gene_table, GENE_COLUMNS, "genes")

    @cached_property
    def accessibility(self) -> Assay:
        return read_assay(self.atac, self.cells, self.atac_layer, "atac", self.n_jobs)

    @cached_property
    def expression(self) -> Assay:
        """RNA counts, or for ATAC alone the counts in each gene's promoter peaks."""
        if self.rna is not None:
            return read_assay(self.rna, self.cells, self.rna_layer, "rna", self.n_jobs)
        atac = self.accessibility
        counts = Counts(atac.counts.combine_features(peaks_in_regions(self.peaks, promoters(self.genes))), self.n_jobs)
        return Assay(counts, atac.rows, self.genes.index, counts.summarise(atac.rows), atac.depth)

    @cached_property
    def has_counts(self) -> np.ndarray:
        """Whether each cell has any counts in every modality."""
        has_counts = self.accessibility.depth > 0
        return has_counts if self.rna is None else has_counts & (self.expression.depth > 0)

    @property
    def is_matched(self) -> bool:
        """Whether a cell's two profiles come from different cells, joined by ``pp.pair_cells``."""
        return slots.PAIRING in self.data.uns


def _require_unique(names: pd.Index, what: str, cure: str) -> None:
    if not names.is_unique:
        repeated = names[names.duplicated()].unique()
        raise ValueError(f"Duplicate {what} names: {examples(repeated)}. Drop the copies, or call `.{cure}()`.")


def _annotation(table: pd.DataFrame, columns: list[str], what: str) -> pd.DataFrame:
    if not set(columns) <= set(table.columns):
        raise KeyError(f"The {what} have no coordinates yet. Run `pp.annotate` first.")
    return table[columns]
