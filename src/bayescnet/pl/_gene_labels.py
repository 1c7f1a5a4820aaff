"""Names for points, in a column where they cannot overlap."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ._style import INK, MUTED
from ._text import plain_text

_LINE_HEIGHT = 0.065


def label_points(ax: Axes, points: np.ndarray, names: Sequence[str], *, x: float, span: tuple[float, float]) -> None:
    """``x`` and ``span`` place the column, as fractions of the Axes. A line joins each name to its point."""
    bottom, top = span
    step = min(_LINE_HEIGHT, (top - bottom) / max(len(names) - 1, 1))
    line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "relpos": (0, 0.5), "shrinkB": 2}
    for row, point in enumerate(np.argsort(-points[:, 1], kind="stable")):
        ax.annotate(
            plain_text(names[point]),
            tuple(points[point]),
            (x, top - row * step),
            textcoords="axes fraction",
            arrowprops=line,
            va="center",
            color=INK,
            fontsize=min(8, 200 * step),
            fontstyle="italic",
        )
