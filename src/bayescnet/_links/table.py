"""The link table that every method yields."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._checks import require_known, require_range
from .._genome.windows import Windows

VALUE_COLUMNS = ("score", "effect", "sd", "prob", "fdr")
PAIR_COLUMNS = ("gene", "peak", "distance", "promoter")
ALL_CELLS = "all"
"""The cell type of links that were fitted to all cells pooled."""
DEFAULT_FDR = 0.1
DEFAULT_TOP = 0.1
"""What counts as a link where a call needs some and the user gives no threshold; see :meth:`Links.thresholds`."""


def group_labels(groups: pd.DataFrame) -> list[str]:
    """One name per group: its cell type, with its condition if it has one."""
    if "condition" not in groups:
        return list(groups["cell_type"])
    return [f"{kind} ({condition})" for kind, condition in zip(groups["cell_type"], groups["condition"], strict=True)]


def pair_table(windows: Windows, genes: pd.Index, peaks: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "gene": pd.Categorical.from_codes(windows.gene, genes.rename(None)),
            "peak": pd.Categorical.from_codes(windows.peak, peaks.rename(None)),
            "distance": windows.distance,
            "promoter": windows.promoter,
        }
    )


class _Selection(Mapping[str, np.ndarray]):
    """Rows and columns of the value matrices, each of which is copied only if and when it is used."""

    def __init__(self, whole: Mapping[str, np.ndarray], rows: np.ndarray | None, columns: np.ndarray | None) -> None:
        if isinstance(whole, _Selection):
            rows, columns, whole = _within(whole._rows, rows), _within(whole._columns, columns), whole._whole
        self._whole: Mapping[str, np.ndarray] = whole
        self._rows: np.ndarray | None = rows
        self._columns: np.ndarray | None = columns
        self._taken: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._taken:
            matrix, rows, columns = self._whole[name], self._rows, self._columns
            if rows is None:
                self._taken[name] = matrix if columns is None else matrix.take(columns, axis=1)
            else:
                self._taken[name] = matrix[rows] if columns is None else matrix[np.ix_(rows, columns)]
        return self._taken[name]

    def __contains__(self, name: object) -> bool:
        return name in self._whole

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)


def _within(outer: np.ndarray | None, inner: np.ndarray | None) -> np.ndarray | None:
    """Positions within a selection as positions in the whole. ``None`` selects everything."""
    return inner if outer is None else outer if inner is None else outer[inner]


@dataclass(frozen=True)
class Links:
    """Gene-peak pairs by groups of cells. A pair is described once, however many groups there are."""

    pairs: pd.DataFrame
    """:data:`PAIR_COLUMNS`, and whatever else a method knows about a pair as a whole."""
    groups: pd.DataFrame
    """Categorical ``cell_type`` and perhaps ``condition``; ``n_cells``."""
    values: Mapping[str, np.ndarray]
    """Float32, pairs by groups: those of :data:`VALUE_COLUMNS` that the method can honestly fill."""
    gene_status: pd.DataFrame
    params: Mapping[str, Any]
    """At least ``method``; ``groupby`` and ``condition_key`` name the ``obs`` columns behind the groups."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the method keeps, such as its prior."""

    @property
    def labels(self) -> list[str]:
        return group_labels(self.groups)

    def take_pairs(self, keep: np.ndarray) -> Self:
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        pairs = self.pairs.take(rows).reset_index(drop=True)
        return replace(self, pairs=pairs, values=_Selection(self.values, rows, None))

    def take_groups(self, positions: np.ndarray) -> Self:
        groups = self.groups.take(positions).reset_index(drop=True)
        return replace(self, groups=groups, values=_Selection(self.values, None, positions))

    def is_of_genes(self, genes: object) -> np.ndarray:
        """Whether each pair is of one gene or of several."""
        return self.pairs["gene"].isin(require_known(genes, self.gene_status["gene"], "gene")).to_numpy()

    def for_genes(self, genes: object) -> Self:
        """Only the pairs of one gene or several."""
        return self.take_pairs(self.is_of_genes(genes))

    def for_cell_types(self, cell_types: object) -> Self:
        """Only the groups of one cell type or several. A label such as ``B (treated)`` picks one condition."""
        labels = pd.Index(self.labels)
        names = require_known(cell_types, [*self.groups["cell_type"], *labels], "cell type")
        keep = self.groups["cell_type"].isin(names).to_numpy() | labels.isin(names)
        return self.take_groups(np.flatnonzero(keep))

    def require_values(self, column: str) -> np.ndarray:
        require_known(column, VALUE_COLUMNS, "column")
        if column not in self.values:
            raise ValueError(
                f"The method {self.params['method']!r} gives no `{column}`, so links cannot be chosen by it. "
                "Rank them by `score`, or use the default model of `tl.bayescnet`."
            )
        return self.values[column]

    def thresholds(self, max_fdr: float | None, top: float | None) -> dict[str, float | None]:
        """The user's arguments for :meth:`called`. With neither, the default FDR, or if there is none the top share."""
        if max_fdr is None and top is None:
            max_fdr, top = (DEFAULT_FDR, None) if "fdr" in self.values else (None, DEFAULT_TOP)
        return {"max_fdr": max_fdr, "top": top}

    def called(self, *, max_fdr: float | None = None, top: float | None = None) -> np.ndarray:
        """Pairs by groups: links within ``max_fdr``, and among a group's ``top`` share of positive scores."""
        score = self.values["score"]
        keep = ~np.isnan(score)
        if max_fdr is not None:
            require_range("max_fdr", max_fdr, 0, 1)
            keep &= self.require_values("fdr") <= np.float32(max_fdr)
        if top is not None:
            require_range("top", top, 0, 1)
            if "prob" in self.values:  # never a link where the peak is closed or the gene silent
                keep &= self.values["prob"] > 0
            positives = (column[column > 0] for column in map(np.ascontiguousarray, score.T))
            keep &= score >= np.array([np.quantile(ours, 1 - top) if len(ours) else np.inf for ours in positives])
        return keep

    def group_columns(self, group: np.ndarray) -> dict[str, pd.Categorical]:
        """``cell_type``, and ``condition`` if there is one, for rows that belong to the given groups."""
        return {name: self.groups[name].array.take(group) for name in ("cell_type", "condition") if name in self.groups}

    def to_frame(self, keep: np.ndarray | None = None) -> pd.DataFrame:
        """A row per group and pair; only those that the pairs-by-groups mask ``keep`` marks."""
        keep = self.called() if keep is None else keep
        rows = [np.flatnonzero(column).astype(np.int32) for column in np.ascontiguousarray(keep.T)]
        per_group, is_used = np.array([len(own) for own in rows]), keep.any(axis=1)

        def gather(matrix: np.ndarray) -> np.ndarray:
            gathered = np.empty(per_group.sum(), matrix.dtype)
            for column, own, stop in zip(matrix.T, rows, per_group.cumsum(), strict=True):
                gathered[stop - len(own) : stop] = column if len(own) == len(column) else column[own]
            return gathered

        def spread(per_pair: np.ndarray) -> np.ndarray:
            return gather(np.broadcast_to(per_pair[:, None], keep.shape))

        def pair_column(name: str) -> Any:
            column = self.pairs[name]
            if not isinstance(column.dtype, pd.CategoricalDtype):
                return spread(column.to_numpy())
            codes = column.cat.codes.to_numpy()
            used = np.zeros(len(column.cat.categories) + 1, bool)
            used[codes[is_used]] = True
            renumbered = np.append(np.cumsum(used[:-1]) - 1, -1).astype(codes.dtype)[codes]
            return pd.Categorical.from_codes(spread(renumbered), column.cat.categories[used[:-1]], validate=False)

        columns: dict[str, Any] = {
            name: labels.remove_unused_categories().repeat(per_group[per_group > 0])
            for name, labels in self.group_columns(np.flatnonzero(per_group)).items()
        }
        columns |= {name: pair_column(name) for name in PAIR_COLUMNS}
        for name in VALUE_COLUMNS:
            filled = name in self.values
            columns[name] = gather(self.values[name]) if filled else np.full(per_group.sum(), np.nan, np.float32)
        columns |= {name: pair_column(name) for name in self.pairs.columns.difference(PAIR_COLUMNS, sort=False)}
        columns |= {name: gather(self.values[name]) for name in self.values if name not in VALUE_COLUMNS}
        return pd.DataFrame(columns, copy=False)
