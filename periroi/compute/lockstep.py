"""Lets code that handles one item at a time give a network the batches of many, as a GPU needs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]


def map_in_lockstep[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Work on all items at once. Each waits at a `batched` network until every other has reached one, or ended.

    The calls then run as one batch for each network and shape, so the batches do not depend on timing.
    """
    group = _Group(len(items))

    def work(number: int, item: Item) -> Result:
        _MEMBERSHIP.set((group, number))
        try:
            return function(item)
        finally:
            group.leave()

    with ThreadPoolExecutor(max(1, len(items))) as threads:
        return [*threads.map(work, range(len(items)), items)]


def batched(network: Network) -> Network:
    """Return a network whose calls are joined within `map_in_lockstep`. Elsewhere it runs as it is."""

    def call(inputs: np.ndarray) -> np.ndarray:
        membership = _MEMBERSHIP.get()
        if membership is None:
            return network(inputs)
        group, number = membership
        return group.wait_for(_Call(number, network, inputs, Future()))

    return call


class _Call(NamedTuple):
    member: int
    network: Network
    inputs: np.ndarray
    answer: Future[np.ndarray]


class _Group:
    def __init__(self, members: int) -> None:
        self._members = members
        self._calls: list[_Call] = []
        self._lock = threading.Lock()

    def wait_for(self, call: _Call) -> np.ndarray:
        with self._lock:
            self._calls.append(call)
            self._run_if_all_wait()
        return call.answer.result()

    def leave(self) -> None:
        with self._lock:
            self._members -= 1
            self._run_if_all_wait()

    def _run_if_all_wait(self) -> None:
        if len(self._calls) < self._members:
            return
        batches = defaultdict(list)
        for call in sorted(self._calls, key=lambda call: call.member):
            batches[call.network, call.inputs.shape[1:]].append(call)
        self._calls.clear()
        for calls in batches.values():
            _run_together(calls)


def _run_together(calls: list[_Call]) -> None:
    try:
        outputs = calls[0].network(np.concatenate([call.inputs for call in calls]))
    except Exception as error:  # Every caller in the batch must hear of it, or it would wait for ever.
        for call in calls:
            call.answer.set_exception(error)
        return
    ends = np.cumsum([len(call.inputs) for call in calls])
    for call, own in zip(calls, np.split(outputs, ends[:-1]), strict=True):
        call.answer.set_result(own)


_MEMBERSHIP: ContextVar[tuple[_Group, int] | None] = ContextVar("membership", default=None)
