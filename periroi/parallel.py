"""Spreads work over processes, in order and with a bounded amount in flight."""

import itertools
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import TypeVar

from periroi.errors import PeriroiError

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 16
_FEW = 12  # Up to this many items take less time than starting a worker does.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


def map_chunks(
    function: Callable[[Sequence[Item]], list[Result]], items: Iterable[Item], workers: int | None
) -> Generator[tuple[Item, Result]]:
    """Yield each item with its result. `function` takes a few items at a time, by default on every core."""
    if workers is not None and workers < 1:
        raise PeriroiError(f"The number of workers must be 1 or more, not {workers}.")
    items = iter(items)
    first = [*itertools.islice(items, _FEW + 1)]
    items = itertools.chain(first, items)
    chunks = iter(lambda: [*itertools.islice(items, CHUNK)], [])
    if workers == 1 or len(first) <= _FEW:
        done = ((chunk, function(chunk)) for chunk in chunks)
        yield from (pair for chunk, results in done for pair in zip(chunk, results, strict=True))
    else:
        yield from _in_processes(function, chunks, workers)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item], workers: int | None) -> Iterator[Result]:
    """Yield the results of NumPy work in order, from one thread a core. Each runs its matrix products alone."""
    import loky
    import threadpoolctl

    workers, items = workers or loky.cpu_count(), iter(items)
    with threadpoolctl.threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
        waiting = deque(pool.submit(function, item) for item in itertools.islice(items, 2 * workers))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(pool.submit(function, item) for item in itertools.islice(items, 1))


def _in_processes(
    function: Callable[[Sequence[Item]], list[Result]], chunks: Iterator[list[Item]], workers: int | None
) -> Iterator[tuple[Item, Result]]:
    # loky starts fresh interpreters, which CUDA needs, and never re-runs the caller's script.
    import loky

    workers = workers or loky.cpu_count()
    first = [*itertools.islice(chunks, workers)]
    pool = loky.ProcessPoolExecutor(len(first), initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD)
    chunks = itertools.chain(first, chunks)
    waiting: deque[tuple[list[Item], Future[list[Result]]]] = deque()
    try:
        while True:
            room = itertools.islice(chunks, 16 * workers - len(waiting))
            waiting.extend((chunk, pool.submit(function, chunk)) for chunk in room)
            if not waiting:
                return
            chunk, future = waiting.popleft()
            yield from zip(chunk, future.result(), strict=True)
    except BrokenExecutor:
        raise PeriroiError(
            "A worker process was killed, most likely for lack of memory. "
            "Run the same command to carry on, with fewer --workers if it happens again."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    warnings.filterwarnings("ignore", module="PIL")
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """End this worker when a kill takes its parent. Windows does not report that."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
