from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import io
from .._checks import as_names, require_known, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._data.groups import Group, group_cells, groups_of
from .._data.links import pair_positions, read_links, require_same_coordinates
from .._data.metacells import metacell_params, read_metacells
from .._files.tables import FilePath
from .._genetics.variants import name_x
from .._genome.chromosomes import require_shared_chromosome
from .._genome.intervals import COORDINATES, as_bases, overlaps
from .._genome.windows import MAX_WINDOW, promoters
from .._links.metacells import membership_matrix
from .._links.table import DEFAULT_FDR, Links
from ._groups import best_scores, group_colours, in_plot_order
from ._style import HIGHLIGHT, INK, get_axes
from ._text import plain_text, rule_text, short, text_inches
from ._tracks import SMALL, WIDTH, Tracks, centres

_LINKS_PER_ROW = 3
_METHOD_COLOURS = (INK, "#2b6cb0", "#8e5ba8", "#b8860b", "#8c564b", "#17a2b0", "#d46aa8", "#7f7f7f")
_LOOP_COLOUR = "#11906a"
_HIGHLIGHTS = {"along a loop": _LOOP_COLOUR, "holds a variant": HIGHLIGHT}


@dataclass(frozen=True)
class _Method:
    """One result's links of the gene."""

    key: str
    links: Links
    shown: np.ndarray
    """Pairs by groups."""
    rule: str

    @property
    def labels(self) -> list[str]:
        return [group.label for group in groups_of(self.links.groups, self.links.params)]


def links(
    data: slots.Data,
    gene: str,
    *,
    key: str | Iterable[str] = slots.LINKS,
    cell_type: str | Iterable[str] | None = None,
    max_fdr: float | None = None,
    top: float | None = None,
    window: int | None = None,
    loops: FilePath | pd.DataFrame | None = None,
    variants: FilePath | pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One gene's locus: accessibility and links in each cell type, above the genes.

    Bars are the share of a type's cells in which a peak is open, on one scale. Arcs join linked peaks to the TSS,
    and are thicker for higher scores. By default they are the links at an FDR of 0.1, or for a method without FDR
    the gene's best scores, three to a row on average.

    Parameters
    ----------
    data
        An object with links.
    gene
        The gene.
    key
        Which method's links; several are drawn below one another in each row.
    cell_type
        Show only these, in this order.
    max_fdr, top
        Which links to draw, as in ``get.links``. Among several methods, ``max_fdr`` applies to those that give one.
    window
        Show this many bases on each side of the TSS. By default, all tested peaks.
    loops
        Whatever ``io.read_loops`` reads. The promoter's loops get a track, and links along them turn green.
    variants
        Whatever ``io.read_variants`` reads. They get a track, and links whose peak holds one turn red.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, "pbmc", model="published")
    >>> bcn.pl.links(mdata, "GENE3").get_xlabel()
    'chr1 (kb)'
    """
    if not isinstance(gene, str):
        raise TypeError(f"`gene` must be one gene's name, not {gene!r}. For several, use `pl.link_heatmap`.")
    if not 1 <= len(keys := as_names(key)) <= len(_METHOD_COLOURS):
        raise ValueError(f"`key` must name from 1 to {len(_METHOD_COLOURS)} results, not {len(keys)}.")
    results, datasets = zip(*(read_links(data, name) for name in keys), strict=True)
    dataset = datasets[0]
    any_fdr = any("fdr" in result.values for result in results)
    methods = [
        _choose(name, result, gene, max_fdr if "fdr" in result.values or not any_fdr else None, top)
        for name, result in zip(keys, results, strict=True)
    ]
    _require_tested(methods, gene)
    for method in methods:
        require_same_coordinates(method.links, dataset)
    rows = _rows(dataset, results, cell_type)
    view = _view(dataset, methods, gene, window)
    in_view = overlaps(view, dataset.peaks)[1]
    peaks = dataset.peaks.iloc[in_view]
    open_share = _open_share(dataset, rows, in_view)
    anchors = None if loops is None else _far_anchors(io.read_loops(loops), dataset, gene, view)
    marks = None if variants is None else _variants_in(io.read_variants(variants), dataset, view)

    is_new, ax = ax is None, get_axes(ax, WIDTH, WIDTH)
    tracks = Tracks(ax, view["start"].iloc[0], view["end"].iloc[0], int(dataset.genes.loc[gene, "tss"]))
    # Positions among the peaks in view; -1 outside it.
    placed = [pd.Index(in_view).get_indexer(pair_positions(method.links, dataset)[1]) for method in methods]
    legend = {
        f"{method.key}: {method.rule}" if len(methods) > 1 else method.rule: colour
        for method, colour in zip(methods, _METHOD_COLOURS, strict=False)
    }
    highlight = np.full(len(peaks), "", object)
    if anchors is not None:
        highlight[overlaps(anchors, peaks)[1]] = _LOOP_COLOUR
    if marks is not None:
        variant, peak = overlaps(marks, peaks)
        highlight[peak] = HIGHLIGHT
        linked = [
            at[method.shown[:, np.isin(method.labels, [row.label for row in rows])].any(axis=1)]
            for method, at in zip(methods, placed, strict=True)
        ]
        tracks.variants(marks, np.isin(np.arange(len(marks)), variant[np.isin(peak, np.concatenate(linked))]))

    used: set[str] = set()
    height = float(np.clip(4.5 / len(rows), 0.3, 0.7)) / 2
    tallest = open_share.max(initial=0) or 1
    for row, colour, share in zip(rows, group_colours(data, rows), open_share, strict=True):
        tracks.bars(peaks, share / tallest, colour, height)
        tracks.name(row.label, tracks.y - height / 2)
        for method, at, own in zip(methods, placed, _METHOD_COLOURS, strict=False):
            if row.label in method.labels:
                group, score = method.labels.index(row.label), method.links.values["score"]
                drawn = method.shown[:, group] & (at >= 0)
                strength = np.clip(score[drawn, group] / score[method.shown].max(initial=1e-30), 0, 1)
                arc_colours = [special or own for special in highlight[at[drawn]]]
                used.update(arc_colours)
                tracks.arcs(centres(peaks)[at[drawn]], strength, arc_colours, height, f"{method.key}: {row.label}")
        tracks.y += 0.03
    if anchors is not None:
        since = tracks.y = tracks.y + 0.05
        tracks.arcs(centres(anchors), np.full(len(anchors), 0.2), [_LOOP_COLOUR] * len(anchors), 0.3, "loops")
        tracks.name("Loops" if len(anchors) else "Loops (none)", since)
    tracks.genes(_genes_in(dataset, view), gene)
    tracks.finish(view["chrom"].iloc[0])
    legend |= {text: colour for text, colour in _HIGHLIGHTS.items() if colour in used}
    _caption(ax, gene, legend, tallest)
    if is_new:
        size = (WIDTH + 0.3 + text_inches(tracks.labels.values(), 8), tracks.y + 0.9 + 0.15 * ((len(legend) - 1) // 2))
        ax.figure.set_size_inches(size)  # type: ignore[union-attr]
    return ax


def _choose(key: str, result: Links, gene: str, max_fdr: float | None, top: float | None) -> _Method:
    own = result.for_genes(gene)
    if max_fdr is None and top is None:
        if "fdr" not in own.values:
            shown = best_scores(own.values["score"], _LINKS_PER_ROW * len(own.groups))
            return _Method(key, own, shown, "the gene's best scores" if shown.any() else "no links")
        max_fdr = DEFAULT_FDR
    shown = own.called(max_fdr=max_fdr)
    if top is not None:
        shown &= result.called(top=top)[result.is_of_genes(gene)]
    return _Method(key, own, shown, ("" if shown.any() else "no links at ") + rule_text(max_fdr, top))


def _require_tested(methods: list[_Method], gene: str) -> None:
    if all(method.links.pairs.empty for method in methods):
        status = methods[0].links.gene_status.set_index("gene").loc[gene, "status"]
        reason = "it or its peaks were filtered out since" if status == "tested" else f"its status is {status!r}"
        raise ValueError(f"{gene} has no tested peaks: {reason}. `get.gene_status` lists the genes that have.")


def _rows(dataset: Dataset, results: Iterable[Links], cell_type: str | Iterable[str] | None) -> list[Group]:
    """The groups to show. Pooled links go last, below the metacells' types if there are no others."""
    groups = [group for result in map(in_plot_order, results) for group in groups_of(result.groups, result.params)]
    typed = [group for group in groups if group.groupby is not None]
    if not typed and slots.METACELLS in dataset.data.uns:
        typed = groups_of(read_metacells(dataset).groups, metacell_params(dataset.data))
    pooled = [group for group in groups if group.groupby is None][:1]
    rows = list({group.label: group for group in [*typed, *pooled]}.values())
    if cell_type is not None:
        names = require_known(cell_type, [name for row in rows for name in (row.cell_type, row.label)], "cell type")
        rows = list(
            dict.fromkeys([*(row for name in names for row in rows if name in (row.cell_type, row.label)), *pooled])
        )
    if not rows:
        raise ValueError("`cell_type` is empty. Name at least one, or leave it out.")
    return rows


def _view(dataset: Dataset, methods: list[_Method], gene: str, window: int | None) -> pd.DataFrame:
    """The stretch of genome to draw, as one interval."""
    tss = int(dataset.genes.loc[gene, "tss"])
    tested = dataset.peaks.iloc[np.concatenate([pair_positions(method.links, dataset)[1] for method in methods])]
    if window is None:
        start, end = min(tested["start"].min(), tss), max(tested["end"].max(), tss)
        margin = (end - start) // 40 + 500
    else:
        require_range("window", window, 1, MAX_WINDOW, whole=True)
        start, end, margin = tss, tss, window
    return pd.DataFrame({"chrom": [tested["chrom"].iloc[0]], "start": max(start - margin, 0), "end": end + margin})


def _open_share(dataset: Dataset, rows: list[Group], peaks: np.ndarray) -> np.ndarray:
    cells = group_cells(dataset, rows)
    n_open = dataset.accessibility.group_sums(membership_matrix(cells, len(dataset.cells)), peaks, binary=True)
    return n_open / np.array([max(len(members), 1) for members in cells])[:, None]


def _genes_in(dataset: Dataset, view: pd.DataFrame) -> pd.DataFrame:
    genes = dataset.genes
    bodies = genes.assign(start=genes["start"].fillna(genes["tss"]), end=genes["end"].fillna(genes["tss"] + 1))
    return bodies.iloc[overlaps(view, bodies)[1]]


def _far_anchors(loops: pd.DataFrame, dataset: Dataset, gene: str, view: pd.DataFrame) -> pd.DataFrame:
    """The other ends, in view, of the loops that touch the gene's promoter."""
    ends = [loops[[f"{name}{end}" for name in COORDINATES]].set_axis(COORDINATES, axis=1) for end in "12"]
    if len(loops):
        require_shared_chromosome(dataset.peaks["chrom"], ends[0]["chrom"], "the peaks", "the loops")
    promoter = promoters(dataset.genes.loc[[gene]])
    # An anchor on the TSS itself counts, though the promoter ends just before it.
    promoter = promoter.assign(start=promoter["start"] - 1, end=promoter["end"] + 1)
    far = pd.concat([other.iloc[overlaps(promoter, near)[1]] for near, other in (ends, ends[::-1])]).drop_duplicates()
    return far.iloc[overlaps(view, far)[1]]


def _variants_in(variants: pd.DataFrame, dataset: Dataset, view: pd.DataFrame) -> pd.DataFrame:
    if len(variants):
        require_shared_chromosome(dataset.peaks["chrom"], variants["chrom"], "the peaks", "the variants")
    bases = as_bases(name_x(variants, dataset.peaks["chrom"]))
    return bases.iloc[overlaps(view, bases)[1]].drop_duplicates("pos")


def _caption(ax: Axes, gene: str, legend: dict[str, str], tallest: float) -> None:
    ax.set_title(plain_text(short(gene)), loc="left", fontsize=11, style="italic", weight="bold")
    handles = [Line2D([], [], color=colour, linewidth=1.3) for colour in legend.values()]
    handles.append(Line2D([], [], color="#888888", linestyle="", marker="|", markersize=7, markeredgewidth=2))
    texts = [*map(plain_text, legend), f"tallest bar: open in {tallest:.0%} of cells"]
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "handlelength": 1.4}
    ax.legend(handles, texts, ncols=2, fontsize=SMALL, frameon=False, **place)
