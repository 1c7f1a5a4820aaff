import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._checks import require_known
from ._style import ACCENT, MUTED, get_axes

_BAR_WIDTH = 0.38


def decoy_check(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The calls in genes' own windows, beside those in as many decoy pairs, which are labelled with ``decoy_fdr``.

    Parameters
    ----------
    table
        From :func:`bayescnet.tl.decoy_check`.
    ax
        Where to draw.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=1_000, n_genes=40)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"])
    >>> ax = bcn.pl.decoy_check(bcn.tl.decoy_check(mdata, n_decoys=2))
    """
    require_known(["criterion", "threshold", "own_calls", "decoy_rate"], table.columns, "column of `tl.decoy_check`")
    ax = get_axes(ax, 2.2 + 0.7 * len(table), 3.2)
    positions, own, by_chance = np.arange(len(table)), table["own_calls"], table["decoy_rate"] * table["own_pairs"]
    shares = ["" if np.isnan(share) else f"{share:.1%}".replace(".0%", "%") for share in table["decoy_fdr"]]
    for name, calls, labels, colour, shift in (
        ("In the genes' own windows", own, [f"{count:,}" for count in own], ACCENT, -0.5),
        ("In as many decoy pairs", by_chance, shares, MUTED, 0.5),
    ):
        bars = ax.bar(positions + shift * _BAR_WIDTH, calls, _BAR_WIDTH, color=colour, label=name)
        ax.bar_label(bars, labels, fontsize=8, padding=2)
    ax.set_xticks(positions, [f"{100 * threshold:g}%" for threshold in table["threshold"]])
    ax.set_xlabel("Nominal FDR" if table["criterion"].iloc[0] == "max_fdr" else "Top share of positive scores")
    ax.set(ylabel="Calls", ylim=(0, 1.4 * max(own.max(), by_chance.max(), 1)))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.legend(frameon=False, loc="upper left", fontsize=9)
    return ax
