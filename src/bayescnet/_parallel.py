"""Compiled kernels and the threads that run them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar, cast

import numba
import numpy as np
from joblib import effective_n_jobs
from scipy import sparse

from ._checks import require_range

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share the work."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """A :func:`kernel` whose sums may be reordered to use SIMD. NaN and infinity keep their meaning."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast("Function", numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder to write to, as in a read-only container: each process compiles for itself
        return cast("Function", numba.njit(**options)(function))


def csr_arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Writable arrays of fixed types, so that each kernel compiles once."""
    return (
        np.require(matrix.indptr, np.int64, ("C", "W")),
        np.require(matrix.indices, np.int32, ("C", "W")),
        np.require(matrix.data, np.float32, ("C", "W")),
    )


def n_threads(n_jobs: int | None) -> int:
    """``None`` and -1 mean every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return effective_n_jobs(-1)
    require_range("n_jobs", n_jobs, 1, whole=True)
    return n_jobs


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> Iterator[Result]:
    """Results in order, computed on threads."""
    threads = n_threads(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return

    def call(item: Item, stop: Event) -> Result:
        return function(item)

    with on_threads(threads, call) as start:
        yield from in_turn((start(item).result for item in items), lambda: threads)


def in_turn(started: Iterable[Callable[[], Result]], n_workers: Callable[[], int]) -> Iterator[Result]:
    """Wait for each task in order. Only two a worker are in flight, which bounds memory and lets Ctrl-C stop soon."""
    pending: deque[Callable[[], Result]] = deque()
    for wait in started:
        pending.append(wait)
        limit = 2 * n_workers()
        while len(pending) > limit:
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()


@contextmanager
def on_threads(n_jobs: int | None, function: Callable[[Item, Event], Result]) -> Iterator[Callable[[Item], Future]]:
    """A way to start ``function(item, stop)`` on a thread. ``stop`` is set when the block ends, to cut work short."""
    pool, stop = ThreadPoolExecutor(n_threads(n_jobs)), Event()
    try:
        yield lambda item: pool.submit(function, item, stop)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
