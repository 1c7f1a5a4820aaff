"""The one loop over genes: every link method is a function of one gene's arrays."""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from .._checks import import_extra
from .._files.tables import FilePath
from .._parallel import in_turn, n_threads, on_threads
from .._progress import progress_bar
from .checkpoint import Arrays, Checkpoint, digest
from .loci import Loci, Locus

if TYPE_CHECKING:
    from distributed import Client

_MIN_BATCH, _MAX_BATCH = 4, 64
_WANTED_BATCHES = 128
_GENES_TIMES_CELLS = 16_000_000

Method: TypeAlias = Callable[[Locus], Mapping[str, np.ndarray]]
"""Gives arrays with a row per peak of the window."""


class Runner:
    """Where the passes over genes of one call are computed, and where their finished batches are kept."""

    def __init__(self, n_jobs: int | None, client: "Client | None" = None, checkpoint: FilePath | None = None) -> None:
        if client is not None and not isinstance(client, import_extra("distributed", "dask").Client):
            raise TypeError(
                f"`client` must be a `dask.distributed.Client`, not {type(client).__name__}. Pass `Client(cluster)`."
            )
        self.n_jobs, self.client = n_threads(n_jobs), client
        self._folder = None if checkpoint is None else Path(checkpoint).expanduser()
        self._stages = count(1)
        if self._folder is not None:
            if self._folder.is_file():
                raise NotADirectoryError(f"`checkpoint` must name a folder, and {self._folder} is a file.")
            self._folder.mkdir(parents=True, exist_ok=True)

    @property
    def is_plain(self) -> bool:
        """Whether methods run in this process and are neither sent nor recorded, so that they may keep state."""
        return self.client is None and self._folder is None

    def fit_pairs(self, method: Method, loci: Loci, description: str, *, compact: bool = True) -> Arrays:
        """Stack the arrays that ``method`` returns for each gene. Floats become float32 if ``compact``.

        The method runs on threads, so its work should release the GIL.
        """
        windows, batches, stacked = loci.windows, batched_pairs(loci), {}
        checkpoint = None
        if self._folder is not None:
            checkpoint = Checkpoint.open(self._folder, next(self._stages), (method, windows, batches))
        progress = progress_bar(total=len(windows.genes), desc=description, unit="gene")
        with progress, threadpool_limits(1), self._workers(partial(_run_batch, method, compact)) as start:
            started = (
                self._begin(start, loci.with_windows(windows[pairs]), number, checkpoint)
                for number, pairs in enumerate(batches)
            )
            for pairs, results in zip(batches, in_turn(started, self._n_threads), strict=True):
                for name, values in results.items():
                    if name not in stacked:
                        stacked[name] = np.empty((len(windows), *values.shape[1:]), values.dtype)
                    stacked[name][pairs] = values
                progress.update(len(windows[pairs].genes))
        return stacked

    def _workers(self, function: Callable[[Loci, Event], Arrays]) -> AbstractContextManager[Callable[[Loci], Any]]:
        if self.client is None:
            return on_threads(self.n_jobs, function)
        from .cluster import on_workers  # needs the extra

        return on_workers(self.client, function)

    def _begin(
        self, start: Callable[[Loci], Any], batch: Loci, number: int, checkpoint: Checkpoint | None
    ) -> Callable[[], Arrays]:
        """Start a batch unless the checkpoint has it, and give a way to wait for its results."""
        if checkpoint is None:
            return start(batch if self.client is None else batch.region()).result
        region = batch.region()
        counts_digest = digest(region)
        if (kept := checkpoint.load(number, counts_digest)) is not None:
            return lambda: kept
        future = start(region)

        def finish() -> Arrays:
            checkpoint.save(number, counts_digest, results := future.result())
            return results

        return finish

    def _n_threads(self) -> int:
        """Asked each time, since a cluster's workers come and go."""
        return self.n_jobs if self.client is None else max(sum(self.client.nthreads().values()), 1)


def batched_pairs(loci: Loci) -> list[np.ndarray]:
    """The pairs of each batch of genes. Neighbours go together, since they share peaks.

    Large batches repay the cost of sending them, and small ones share the work evenly and fit in memory. The size
    does not depend on the workers, so that a checkpoint resumes on any number of them.
    """
    windows = loci.windows
    n_genes, n_cells = len(windows.genes), loci.expression.shape[1]
    size = min(n_genes // _WANTED_BATCHES, _GENES_TIMES_CELLS // n_cells, _MAX_BATCH)
    size = max(size, _MIN_BATCH if n_genes > _MIN_BATCH**2 else 1)
    order = np.argsort(windows.peak[windows.bounds[:-1]], kind="stable")
    return [windows.pairs_of(order[start : start + size]) for start in range(0, n_genes, size)]


def _run_batch(method: Method, compact: bool, batch: Loci, stop: Event) -> Arrays:
    results = []
    for locus in batch.region():
        if stop.is_set():
            raise CancelledError
        results.append(method(locus))
    joined = {name: np.concatenate([result[name] for result in results]) for name in results[0]}
    return {name: x.astype(np.float32) if compact and x.dtype.kind == "f" else x for name, x in joined.items()}
