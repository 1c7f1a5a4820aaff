"""What the benchmarks share: real data, timing, peak memory and tables."""

import ctypes
import gc
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import bayescnet as bcn
from bayescnet._links.evaluation.metrics import areas_by_gene


def data_path(name: str) -> Path:
    folder = os.environ.get("BAYESCNET_DATA")
    if not folder:
        sys.exit("Skipped: set BAYESCNET_DATA to the folder of real data.")
    return Path(folder) / name


@dataclass(frozen=True)
class Cost:
    seconds: float
    extra_gb: float
    """Peak resident memory above what the process held before the call."""


def _resident_gb(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def measure(call: Callable[[], object]) -> Cost:
    """Wall time and peak memory of one call. Linux only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = _resident_gb("VmRSS"), perf_counter()
    call()
    return Cost(perf_counter() - started, _resident_gb("VmHWM") - before)


def in_new_process(function: Callable, *arguments: object):
    """The call's result, from a process that imports everything anew and has its own peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def show(title: str, rows: list[dict] | pd.DataFrame) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.3g}'.format)}", flush=True)


def areas(score: np.ndarray, supported: np.ndarray) -> np.ndarray:
    """AUPRC and AUROC of all pairs together."""
    return areas_by_gene(score, supported, np.zeros(len(score), np.int64))[:, 0]


def real_genes() -> pd.DataFrame:
    return pd.read_csv(data_path("genes_hg38.tsv.gz"), sep="\t", keep_default_na=False)


def real_peaks() -> pd.DataFrame:
    return pd.read_csv(data_path("pbmc10k_peaks_hg38.bed.gz"), sep="\t", names=["chrom", "start", "end"])


def pbmc_sized(n_cells: int = 10_000):
    """Simulated counts of 18 types on the real genes and peaks of PBMC 10k, with 6,000 open peaks a cell."""
    peaks = real_peaks()
    return bcn.datasets.simulate_multiome(
        n_cells,
        n_types=18,
        genes=real_genes(),
        peaks=peaks,
        open_share=6_000 / len(peaks),
        counts_per_gene=0.2,
    )


def true_hierarchy(mdata) -> list[tuple[str, str]]:
    return [tuple(edge) for edge in mdata.uns["truth"]["hierarchy"].to_numpy()]
