from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from .._checks import Seed, as_names
from .._data import slots
from .._data.coembedding import read_coembedding
from .._embedding.umap import umap
from ..get._nearest_peaks import nearest_peaks
from ._gene_labels import label_points
from ._style import ACCENT, HIGHLIGHT, INK, MUTED, get_axes

_MAX_PEAKS = 15_000
"""More would only cover one another."""
_MIN_FEATURES = 5


def scpoem_umap(
    data: slots.Data,
    genes: str | Iterable[str] = (),
    *,
    n_peaks: int = 10,
    key: str = slots.SCPOEM,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Peaks and genes on one UMAP of scPOEM's embedding.

    Of more than 15,000 peaks, a random sample is drawn, with the marked ones.

    Parameters
    ----------
    data
        An object after ``tl.scpoem``.
    genes
        Genes to name.
    n_peaks
        How many of each named gene's nearest peaks to mark.
    key
        The ``key_added`` of ``tl.scpoem``.
    rng
        The seed of the UMAP, which is computed anew and not stored.
    ax
        The Axes to draw on.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=300, n_genes=20)
    >>> bcn.tl.scpoem(mdata, networks="lasso")
    >>> ax = bcn.pl.scpoem_umap(mdata, "GENE3")
    """
    embedding, _ = read_coembedding(data, key)
    names = as_names(genes)
    marked = nearest_peaks(data, names, n_top=n_peaks, key=key)["peak"] if names else []
    if (n_features := len(embedding.peaks) + len(embedding.genes)) < _MIN_FEATURES:
        raise ValueError(f"A UMAP needs at least {_MIN_FEATURES} peaks and genes, and there are {n_features}.")
    generator = np.random.default_rng(rng)
    is_sampled = generator.permutation(len(embedding.peaks)) < _MAX_PEAKS
    peaks = embedding.peaks[is_sampled | embedding.peaks.index.isin(marked)]
    points = umap(np.vstack([peaks, embedding.genes]), generator)
    peak_points, gene_points = np.split(points, [len(peaks)])
    of_all = "" if is_sampled.all() else f" of {len(embedding.peaks):,}"
    size = float(np.clip(20_000 / len(points), 0.5, 14))
    ax = get_axes(ax, 5.6 if names else 5, 4.8)
    for group, label, colour, area in (
        (peak_points, f"Peaks ({len(peaks):,}{of_all})", MUTED, size),
        (gene_points, f"Genes ({len(gene_points):,})", HIGHLIGHT, 2 * size),
    ):
        ax.scatter(group[:, 0], group[:, 1], s=area, color=colour, linewidths=0, rasterized=True, label=label)
    if names:
        near, named = (
            peak_points[peaks.index.isin(marked)],
            gene_points[embedding.genes.index.get_indexer(names)],
        )
        ax.scatter(near[:, 0], near[:, 1], s=14, color=ACCENT, linewidths=0, label="Nearest peaks")
        ax.scatter(named[:, 0], named[:, 1], s=24, color=HIGHLIGHT, edgecolors=INK, linewidths=0.7)
        label_points(ax, named, names, x=1.03, span=(0.03, 0.9))
    ax.set(xlabel="UMAP 1", ylabel="UMAP 2", xticks=[], yticks=[])
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
    for handle in legend.legend_handles:
        handle.set_sizes([24])  # type: ignore[union-attr]
    return ax
