"""Spreads work over threads, processes or a cluster, in order and with a bounded amount in flight."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Protocol

from periroi.compute.cores import usable_cores
from periroi.compute.processes import Processes
from periroi.errors import PeriroiError

type Work[Item, Result] = Callable[[Sequence[Item]], list[Result]]

CHUNK = 16
FEW = 12  # Up to this many items take less time than starting a worker does.
_MOST_CRASHES = 8  # With this many in a row, the fault is not the items'.


class Pool(Protocol):
    """Workers that come back after they die. The futures of work that a death took raise `crash`."""

    @property
    def crash(self) -> type[Exception]: ...

    def room(self) -> int:
        """Return how many chunks may be in flight."""

    def submit(self, function: Callable[[Any], Any], chunk: Any) -> Any:
        """Return the future of `function(chunk)`."""


def map_here[Item, Result](function: Work[Item, Result], items: Iterable[Item]) -> Generator[tuple[Item, Result]]:
    """Yield each item with its result. `function` takes a few items at a time."""
    for chunk in _chunks(items):
        yield from zip(chunk, function(chunk), strict=True)


def map_processes[Item, Result](
    function: Work[Item, Result], items: Iterable[Item], workers: int | None, crashed: Callable[[Item], Result]
) -> Generator[tuple[Item, Result]]:
    """Do as `map_pool` does, in a process for each core or for each chunk, whichever are fewer."""
    check_workers(workers)
    items = iter(items)
    first = [*itertools.islice(items, CHUNK * (workers or usable_cores()))]
    with closing(Processes(-(-len(first) // CHUNK))) as pool:
        yield from map_pool(function, itertools.chain(first, items), pool, crashed)


def map_pool[Item, Result](
    function: Work[Item, Result], items: Iterable[Item], pool: Pool, crashed: Callable[[Item], Result]
) -> Generator[tuple[Item, Result]]:
    """Do as `map_here` does, in a pool. Work that a worker's death took is done again.

    An item that twice kills a worker while nothing else runs gets the result `crashed(item)`.
    """
    chunks = _chunks(items)
    crashes_in_a_row = 0
    waiting: deque[tuple[list[Item], Any]] = deque()

    def was_lost(future: Any) -> bool:
        return isinstance(future.exception(), pool.crash)

    while True:
        for chunk in itertools.islice(chunks, max(0, pool.room() - len(waiting))):
            waiting.append((chunk, pool.submit(function, chunk)))
        if not waiting:
            return
        chunk, future = waiting.popleft()
        if not was_lost(future):
            crashes_in_a_row = 0
            yield from zip(chunk, future.result(), strict=True)
            continue

        # Let all else end, and try this chunk's items alone, to find the one that kills.
        lost = [was_lost(later) for _, later in waiting]
        for item in chunk:
            tries = (pool.submit(function, [item]) for _ in range(2))
            done = next(itertools.filterfalse(was_lost, tries), None)
            crashes_in_a_row = 0 if done else crashes_in_a_row + 1
            if crashes_in_a_row >= _MOST_CRASHES:
                raise PeriroiError(
                    "Workers die whatever they are given, most likely for lack of memory. "
                    "Give them more, or use fewer, and run the same command to carry on."
                )
            yield item, done.result()[0] if done else crashed(item)

        # Send the other lost chunks again.
        for place in itertools.compress(range(len(waiting)), lost):
            later_chunk, _ = waiting[place]
            waiting[place] = later_chunk, pool.submit(function, later_chunk)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> Iterator[Result]:
    """Yield the results of NumPy work in order, from one thread a core. Each runs its matrix products alone."""
    import threadpoolctl

    check_workers(workers)
    workers = workers or usable_cores()
    items = iter(items)
    with threadpoolctl.threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
        waiting = deque(pool.submit(function, item) for item in itertools.islice(items, 2 * workers))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(pool.submit(function, item) for item in itertools.islice(items, 1))


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise PeriroiError(f"The number of workers must be 1 or more, not {workers}.")


def _chunks[Item](items: Iterable[Item]) -> Iterator[list[Item]]:
    return map(list, itertools.batched(items, CHUNK, strict=False))
