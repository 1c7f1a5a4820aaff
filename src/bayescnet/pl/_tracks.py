"""Genome tracks, stacked downwards on one Axes whose x is in bases and whose y is in inches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ._style import HIGHLIGHT, INK, MUTED
from ._text import plain_text, short, text_inches

WIDTH = 6.0
"""Inches that the tracks are laid out for."""
SMALL = 7
_MAX_GENE_LANES = 4
_MAX_VARIANT_LANES = 3


@dataclass
class Tracks:
    ax: Axes
    start: float
    end: float
    tss: int
    y: float = 0.0
    """Where the next track begins."""
    labels: dict[float, str] = field(default_factory=dict)

    def bases(self, inches: float) -> float:
        return inches * (self.end - self.start) / WIDTH

    def name(self, label: str, since: float) -> None:
        """Label all that was drawn below ``since``."""
        self.labels[(since + self.y) / 2] = plain_text(short(label))

    def bars(self, peaks: pd.DataFrame, heights: np.ndarray, colour: str, height: float) -> None:
        """Peaks with heights from 0 to 1, wide enough to be seen."""
        self.y += height
        centre = centres(peaks)
        half = np.maximum((peaks["end"] - peaks["start"]).to_numpy(float), self.bases(0.025)) / 2
        x = np.column_stack([centre - half, centre - half, centre + half, centre + half])
        y = self.y - 0.92 * height * np.outer(heights, [0, 1, 1, 0])
        self.ax.add_collection(PolyCollection(list(np.dstack([x, y])), facecolors=colour, linewidths=0, gid="peaks"))
        self.ax.axhline(self.y, color="#cccccc", linewidth=0.5, zorder=0)

    def arcs(self, ends: np.ndarray, strength: np.ndarray, colours: Sequence[str], height: float, gid: str) -> None:
        """Half ellipses that hang from the TSS to each end. ``strength`` runs from 0 to 1."""
        angle = np.linspace(0, np.pi, 60)
        reach = np.minimum(np.abs(ends - self.tss) / max(self.tss - self.start, self.end - self.tss), 1)
        x = self.tss + np.outer(ends - self.tss, (1 - np.cos(angle)) / 2)
        y = self.y + np.outer(0.9 * height * (0.25 + 0.75 * np.sqrt(reach)), np.sin(angle))
        lines = LineCollection(list(np.dstack([x, y])), colors=colours, linewidths=0.4 + 0.8 * strength, gid=gid)
        self.ax.add_collection(lines)
        self.ax.scatter(ends, np.full(len(ends), self.y), s=6, c=colours, linewidths=0, zorder=3)
        self.y += height

    def variants(self, variants: pd.DataFrame, is_linked: np.ndarray) -> None:
        """A mark for each. Names go to those in linked peaks first, and to others while there is room."""
        top, lanes = self.y, _Lanes(_MAX_VARIANT_LANES)
        position = variants["pos"].to_numpy(float) - 1
        named = []
        for row in np.argsort(~is_linked, kind="stable")[: max(12, is_linked.sum())]:
            text = short(variants["variant"].iloc[row], 24)
            centre, half = self._label_span(text, position[row])
            if (lane := lanes.take(centre - half, centre + half)) is not None:
                named.append((centre, lane, text, HIGHLIGHT if is_linked[row] else "#666666"))
        self.y += 0.12 * len(lanes.spans) + 0.08
        for centre, lane, text, colour in named:
            self._text(centre, self.y - 0.11 - 0.12 * lane, text, color=colour)
        for chosen, colour in ((~is_linked, MUTED), (is_linked, HIGHLIGHT)):
            self.ax.scatter(position[chosen], np.full(chosen.sum(), self.y), s=14, c=colour, marker="v", linewidths=0)
        for linked in position[is_linked]:
            self.ax.axvline(linked, color=HIGHLIGHT, linewidth=0.5, alpha=0.25, zorder=0)
        self.y += 0.08
        self.name("Variants", max(top, self.y - 0.16))

    def genes(self, genes: pd.DataFrame, target: str) -> None:
        """Bodies with an arrow at the TSS. Where genes crowd, the target and its nearest neighbours are drawn."""
        top, lanes = self.y + 0.08, _Lanes(_MAX_GENE_LANES)
        nearness = (genes["tss"] - self.tss).abs().where(genes.index != target, -1).sort_values(kind="stable")
        for name, gene in genes.loc[nearness.index].iterrows():
            start, end = max(gene["start"], self.start), min(gene["end"], self.end)
            centre, half = self._label_span(text := short(name, 20), (start + end) / 2)
            lane = lanes.take(min(start, centre - half), max(end, centre + half))
            if lane is None:
                continue
            y, colour = top + 0.24 * lane + 0.04, INK if name == target else MUTED
            self.ax.plot([start, end], [y, y], color=colour, linewidth=2.5, solid_capstyle="butt")
            self.ax.plot(gene["tss"], y, marker=_arrow(gene["strand"]), color=colour, markersize=4.5)
            weight = "bold" if name == target else "normal"
            self._text(
                centre, y + 0.11, text, color=INK if name == target else "#666666", style="italic", weight=weight
            )
        self.y = top + 0.24 * max(len(lanes.spans), 1) + 0.02
        self.name("Genes", top)

    def finish(self, chrom: str) -> None:
        ax, in_mb = self.ax, self.end - self.start >= 50_000 and self.end >= 1e6
        unit, bases = ("Mb", 1e6) if in_mb else ("kb", 1e3)
        ax.axvline(self.tss, color=MUTED, linewidth=0.5, linestyle=(0, (3, 3)), zorder=0)
        ax.set(xlim=(self.start, self.end), ylim=(self.y, 0))
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda position, _: f"{position / bases:,.10g}"))
        ax.set_xlabel(f"{plain_text(chrom)} ({unit})", fontsize=8)
        ax.set_yticks(list(self.labels), list(self.labels.values()))
        ax.tick_params(labelsize=8)
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)

    def _label_span(self, text: str, centre: float) -> tuple[float, float]:
        half = self.bases(text_inches([text], SMALL) / 2 + 0.05)
        return float(np.clip(centre, self.start + half, self.end - half)), half

    def _text(self, x: float, y: float, text: str, **style: str) -> None:
        self.ax.text(x, y, plain_text(text), dict(style), fontsize=SMALL, ha="center", va="center")


def centres(intervals: pd.DataFrame) -> np.ndarray:
    return (intervals["start"] + intervals["end"]).to_numpy(float) / 2


def _arrow(strand: object) -> str:
    return {"+": ">", "-": "<"}.get(str(strand), "d")


@dataclass
class _Lanes:
    """Rows in which spans do not overlap."""

    limit: int
    spans: list[list[tuple[float, float]]] = field(default_factory=list)

    def take(self, start: float, end: float) -> int | None:
        for lane in range(self.limit):
            if lane == len(self.spans):
                self.spans.append([])
            if all(end < low or high < start for low, high in self.spans[lane]):
                self.spans[lane].append((start, end))
                return lane
        return None
