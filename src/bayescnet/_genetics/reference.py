"""The reference of a heritability analysis: its files, and what the regression needs from them."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from .._checks import examples
from .._files.tables import FilePath
from .._parallel import n_threads, thread_map
from .._progress import progress_bar
from . import ldsc_files
from .annotations import PeakSets
from .ld_scores import ld_scores
from .ldsc_files import LD_SCORES, existing, find_chromosomes
from .plink import Panel

MHC = (6, 25_000_000, 34_000_000)
"""Wide enough to hold the region in hg19 and in hg38."""


def _few(n_jobs: int | None) -> int:
    """Each thread holds a chromosome's tables, so their number is capped to bound memory."""
    return min(n_threads(n_jobs), 4)


@dataclass(frozen=True)
class ChromosomeFiles:
    number: int
    baseline: str
    annotations: Path
    sizes: Path
    weights: str
    genotypes: str | None
    frequencies: str | None


def find_files(
    baseline: FilePath, weights: FilePath, genotypes: FilePath | None, frequencies: FilePath | None, common_only: bool
) -> list[ChromosomeFiles]:
    """Check that every file is there before any is read."""
    if common_only and genotypes is None and frequencies is None:
        raise ValueError(
            "Finding the common variants needs `frequencies=` or `genotypes=`; or set `common_only=False`."
        )
    sources = {
        "baseline": (baseline, LD_SCORES),
        "weights": (weights, LD_SCORES),
        "genotypes": (genotypes, ".bed"),
        "frequencies": (frequencies if common_only else None, ".frq"),
    }
    found = {name: find_chromosomes(path, end, name) for name, (path, end) in sources.items() if path is not None}
    chromosomes = sorted(found["baseline"].keys() | found["weights"].keys())
    for name, prefixes in found.items():
        if missing := [number for number in chromosomes if number not in prefixes]:
            raise FileNotFoundError(f"`{name}` lacks chromosome {examples(missing, 22)}, which the other files have.")
    for prefix in found.get("genotypes", {}).values():
        existing(f"{prefix}.bim"), existing(f"{prefix}.fam")
    counts = (".l2.M_5_50", "Set `common_only=False` to use the .l2.M files.") if common_only else (".l2.M",)
    return [
        ChromosomeFiles(
            number,
            prefix,
            existing(f"{prefix}.annot"),
            existing(prefix + counts[0], *counts[1:]),
            *(found[name][number] if name in found else None for name in list(sources)[1:]),  # type: ignore[arg-type]
        )
        for number, prefix in found["baseline"].items()
    ]


@dataclass(frozen=True)
class Baseline:
    """The baseline model's LD scores of the regression variants, in genomic order."""

    files: list[ChromosomeFiles]
    names: list[str]
    scores: np.ndarray
    sizes: np.ndarray
    weight_ld: pd.Series
    """By variant name."""
    rows: dict[int, slice]
    """Each chromosome's rows."""

    @classmethod
    def read(cls, files: list[ChromosomeFiles], exclude_mhc: bool, n_jobs: int | None) -> Self:
        def read_one(chromosome: ChromosomeFiles) -> tuple[pd.Series, pd.DataFrame, np.ndarray]:
            variants, scores = ldsc_files.read_ld_scores(chromosome.baseline)
            weighted, weights = ldsc_files.read_ld_scores(chromosome.weights)
            if weights.shape[1] != 1:
                raise ValueError(
                    f"`weights` must have one LD score a variant, not {weights.shape[1]}. Is it the baseline?"
                )
            names = variants["SNP"]
            by_name = weights.iloc[:, 0].set_axis(weighted["SNP"]).astype(float)
            weight_ld = names.map(by_name[~by_name.index.duplicated()])
            keep = weight_ld.notna() & ~names.duplicated()
            if exclude_mhc and chromosome.number == MHC[0]:
                keep &= ~variants["BP"].between(*MHC[1:])
            sizes = ldsc_files.read_sizes(chromosome.sizes)
            if len(sizes) != scores.shape[1]:
                raise ValueError(f"{chromosome.sizes} counts {len(sizes)} annotations, not {scores.shape[1]}.")
            return weight_ld[keep].set_axis(pd.Index(names[keep], dtype=object)), scores[keep], sizes

        weights, scores, sizes = zip(*thread_map(read_one, files, _few(n_jobs)), strict=True)
        if any(not part.columns.equals(scores[0].columns) for part in scores):
            raise ValueError("The baseline's chromosomes have different annotations. Use the files of one version.")
        weight_ld = pd.concat(weights)
        if weight_ld.empty:
            raise ValueError("`baseline` and `weights` share no variant. Use files of one reference panel.")
        if not weight_ld.index.is_unique:
            repeated = weight_ld.index[weight_ld.index.duplicated()]
            raise ValueError(f"The baseline has {examples(repeated)} on several chromosomes. Names must be unique.")
        ends = np.cumsum([len(part) for part in weights])
        rows = {one.number: slice(end - len(part), end) for one, part, end in zip(files, weights, ends, strict=True)}
        matrix = np.empty((len(weight_ld), scores[0].shape[1]), np.float32)
        np.concatenate([part.to_numpy() for part in scores], out=matrix)
        names = [name.removesuffix("L2") or name for name in scores[0].columns]
        return cls(files, names, matrix, np.sum(sizes, axis=0), weight_ld, rows)


@dataclass(frozen=True)
class Overlap:
    """Counts over the variants among which heritability is shared out."""

    n_variants: int
    sizes: np.ndarray
    with_baseline: np.ndarray
    """Annotations by baseline annotations."""

    @classmethod
    def total(cls, parts: Iterable[Self], n_chromosomes: int) -> Self:
        done = progress_bar(parts, "Chromosomes", n_chromosomes)
        n_variants, sizes, with_baseline = zip(*map(astuple, done), strict=True)
        return cls(sum(n_variants), np.sum(sizes, axis=0), np.sum(with_baseline, axis=0))


def _counted(
    files: ChromosomeFiles, panel: Panel | None, common_only: bool
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Which variants count, and the names of all; ``None`` where neither genotypes nor frequencies say."""
    names = None if panel is None else panel.variants["variant"].to_numpy(object)
    if files.frequencies is not None:
        table = ldsc_files.read_frequencies(files.frequencies)
        if names is not None and not np.array_equal(table["SNP"], names):
            raise ValueError(
                f"{files.frequencies}.frq does not list the variants of {files.genotypes}.bim. Leave out "
                "`frequencies=` to compute them from the genotypes."
            )
        return ldsc_files.is_common(table["frequency"].to_numpy(float)), table["SNP"].to_numpy(object)
    if panel is None:
        return None, None
    return ldsc_files.is_common(panel.frequency) if common_only else np.ones(len(panel.variants), bool), names


def _checked_rows(
    baseline: Baseline, files: ChromosomeFiles, wanted: np.ndarray | None, names: np.ndarray | None
) -> Iterable[np.ndarray]:
    for rows in ldsc_files.annotation_rows(files.annotations, wanted, names):
        if rows.shape[1] != len(baseline.names) or np.isnan(rows).any():
            raise ValueError(f"{files.annotations} must have a value for each of {len(baseline.names)} annotations.")
        yield rows


def baseline_overlap(baseline: Baseline, common_only: bool, n_jobs: int | None) -> Overlap:
    """How the baseline's annotations overlap each other."""

    def count(files: ChromosomeFiles) -> Overlap:
        panel = None if files.genotypes is None else Panel.read(files.genotypes)
        n_variants, products = 0, np.zeros((len(baseline.names),) * 2)
        for rows in _checked_rows(baseline, files, *_counted(files, panel, common_only)):
            n_variants += len(rows)
            products += rows.T @ rows
        return Overlap(n_variants, ldsc_files.read_sizes(files.sizes), products)

    return Overlap.total(thread_map(count, baseline.files, _few(n_jobs)), len(baseline.files))


def score_peak_sets(
    baseline: Baseline, peak_sets: PeakSets, window_cm: float, common_only: bool, n_jobs: int | None
) -> tuple[np.ndarray, Overlap]:
    """The sets' LD scores, sets by regression variants, and their overlap with the baseline."""
    scores = np.empty((peak_sets.membership.shape[1], len(baseline.scores)), np.float32)

    def score(files: ChromosomeFiles) -> Overlap:
        panel = Panel.read(str(files.genotypes))
        members, annotations = peak_sets.annotate(panel.variants)
        counted, names = _counted(files, panel, common_only)
        assert counted is not None
        counted_annotations = annotations[counted[members]]
        is_member = np.zeros(len(counted), bool)
        is_member[members] = True
        products, done = np.zeros((len(scores), len(baseline.names))), 0
        for rows in _checked_rows(baseline, files, counted & is_member, names):
            products += counted_annotations[done : done + len(rows)].T @ rows
            done += len(rows)

        span = baseline.rows[files.number]
        wanted = _panel_rows(panel, baseline.weight_ld.index[span])
        order = np.argsort(wanted)
        scores[:, span.start + order] = ld_scores(panel, members, annotations, wanted[order], window_cm).T
        return Overlap(int(counted.sum()), counted_annotations.sum(axis=0), products)

    return scores, Overlap.total(thread_map(score, baseline.files, _few(n_jobs)), len(baseline.files))


def _panel_rows(panel: Panel, names: pd.Index) -> np.ndarray:
    position = names.get_indexer(pd.Index(panel.variants["variant"], dtype=object))
    found, first = np.unique(position, return_index=True)
    if np.count_nonzero(found >= 0) < len(names):
        raise ValueError(
            f"{panel.prefix}.bim lacks the baseline's {examples(names.delete(found[found >= 0]), 3)}. "
            "Use the genotypes that the baseline was computed from."
        )
    return first[found >= 0]
