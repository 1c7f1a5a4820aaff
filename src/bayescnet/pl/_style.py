"""What all plots share."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from .._data import slots
from ._text import text_inches

INK = "#222222"
MUTED = "#9a9a9a"
HIGHLIGHT = "#c8372d"
ACCENT = "#2b6cb0"


def get_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """``ax``, or new Axes in a figure of this size in inches, without the top and right frame."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(visible=False)
    return ax


def say_empty(ax: Axes | None, message: str) -> Axes:
    ax = get_axes(ax, text_inches([message]) + 1, 1)
    ax.set_axis_off()
    ax.text(0.5, 0.5, message, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    return ax


def palette(n_colours: int) -> list[str]:
    """Distinct colours that are dark enough for thin lines."""
    plain = [plt.get_cmap("tab10")(index) for index in range(10)]
    # Further colours are the same hues, darker, and then with their channels rotated.
    shades = [np.multiply(colour[:3], level) for level in (1, 0.6) for colour in plain]
    colours = [to_hex(tuple(np.roll(shade, turn))) for turn in range(3) for shade in shades]
    return [colours[index % len(colours)] for index in range(n_colours)]


def cell_type_colours(data: slots.Data, groupby: str | None, cell_types: Sequence[str]) -> dict[str, str]:
    """The colours that scanpy gave these types, so that figures match the user's UMAP.

    Otherwise colours go by all the labels in ``obs[groupby]``, so that a type has the same one in every plot.
    """
    names = sorted(set(cell_types))
    for holder in (data, *getattr(data, "mod", {}).values()):
        column = groupby if groupby is None or groupby in holder.obs else groupby.partition(":")[2]
        if column not in holder.obs:
            continue
        labels = [str(label) for label in holder.obs[column].astype("category").cat.categories]
        stored = dict(zip(labels, holder.uns.get(f"{column}_colors", ()), strict=False))
        if set(cell_types) <= set(stored):
            return {name: to_hex(stored[name]) for name in cell_types}
        if set(cell_types) <= set(labels):
            names = labels
    colours = dict(zip(names, palette(len(names)), strict=True))
    return {name: colours[name] for name in cell_types}
