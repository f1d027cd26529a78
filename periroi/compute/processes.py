"""A pool of this machine's processes."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class Processes:
    """loky starts fresh interpreters, which CUDA needs, and never re-runs the caller's script."""

    crash = BrokenExecutor

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor: Any = None

    def room(self) -> int:
        return 16 * self._workers

    def submit(self, function: Callable[[Any], Any], chunk: Any) -> Any:
        import loky

        if self._executor:
            with suppress(BrokenExecutor):
                return self._executor.submit(function, chunk)
        self.close()
        options = {"initializer": _start_worker, "initargs": (os.getpid(),), "env": _ONE_THREAD}
        self._executor = loky.ProcessPoolExecutor(self._workers, **options)
        return self._executor.submit(function, chunk)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    warnings.filterwarnings("ignore", module="PIL")
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """End this worker when a kill takes its parent. Windows does not report that."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
