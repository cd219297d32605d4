"""Running numbered tasks on every core."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from cpnbuild.errors import CpnError

_Result = TypeVar("_Result")
_MOST_AT_ONCE = 8
_work: Callable[[int], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[int], _Result], count: int, workers: int | None = None
) -> Iterator[tuple[int, _Result]]:
    """Yield `(number, work(number))` for each number below `count`, as each is finished.

    `work` goes to each worker process once, so it may carry a large model. It must be picklable.
    """
    workers = min(workers or cores(), count)
    if workers <= 1:
        yield from ((number, work(number)) for number in range(count))
        return
    size = max(1, min(_MOST_AT_ONCE, count // (32 * workers)))
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(work,))
    try:
        batches = (range(start, min(start + size, count)) for start in range(0, count, size))
        for done in as_completed([pool.submit(_run, batch) for batch in batches]):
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
    return [(number, _work(number)) for number in numbers]
