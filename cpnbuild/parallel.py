"""Running numbered tasks on every core, or on a cluster."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

from cpnbuild.errors import CpnError

_Result = TypeVar("_Result")
_MOST_AT_ONCE, _MOST_ON_A_CLUSTER = 64, 256
_work: Callable[[int], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[int], _Result], count: int, workers: int | None = None, scheduler: str | None = None
) -> Iterator[tuple[int, _Result]]:
    """Yield `(number, work(number))` for each number below `count`, as each is finished.

    `work` goes to each worker process once, so it may carry a large model. It must be picklable. With the address of a
    Dask `scheduler`, the workers are that cluster's.
    """
    if scheduler is not None:
        if workers:
            raise CpnError("a cluster has its own workers; give a scheduler or a number of workers, not both")
        from cpnbuild.cluster import on_cluster

        for finished in on_cluster(scheduler, _batch, work, partial(_batches, count, _MOST_ON_A_CLUSTER)):
            yield from finished
        return
    workers = min(workers or cores(), count)
    if workers <= 1:
        yield from ((number, work(number)) for number in range(count))
        return
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(work,))
    try:
        for done in as_completed([pool.submit(_run, batch) for batch in _batches(count, _MOST_AT_ONCE, workers)]):
            yield from done.result()
    except BrokenExecutor:
        raise CpnError("a worker process died, perhaps for lack of memory; try fewer with --workers") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    for interruption in (signal.SIGINT, signal.SIGTERM):  # a worker just ends, and its parent reports
        signal.signal(interruption, signal.SIG_DFL)


def _run(numbers: range) -> list[tuple[int, Any]]:
    return _batch(_work, numbers)


def _batches(count: int, most: int, workers: int) -> list[range]:
    size = max(1, min(most, count // (32 * max(workers, 1))))
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _batch(work: Callable[[int], _Result], numbers: range) -> list[tuple[int, _Result]]:
    return [(number, work(number)) for number in numbers]
