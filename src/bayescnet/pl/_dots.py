"""What the plots with sized and coloured dots share."""

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ._style import MUTED

LARGEST_DOT = 110


def add_keys(ax: Axes, dots: PathCollection, colour: str, size: str, per_area: float, *, whole: bool = False) -> None:
    """A colour bar above a legend of sizes, to the right of the Axes. A dot's value is its area times ``per_area``."""
    bar = ax.figure.colorbar(dots, cax=ax.inset_axes((1.04, 0.55, 0.1 * ax.figure.dpi / ax.bbox.width, 0.45)))
    bar.set_label(colour, size=8)
    bar.ax.tick_params(labelsize=8)
    largest = LARGEST_DOT * per_area
    values = [value for value in MaxNLocator(4, integer=whole).tick_values(0, largest) if 0 < value <= 1.001 * largest]
    keys = [Line2D([], [], ls="", marker="o", ms=(value / per_area) ** 0.5, color=MUTED) for value in values]
    labels = [f"{value:g}" for value in values]
    ax.legend(
        keys,
        labels,
        title=size,
        frameon=False,
        fontsize=8,
        title_fontsize=8,
        loc="upper left",
        bbox_to_anchor=(1.01, 0.5),
    )
