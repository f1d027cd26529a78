"""Runs a cropping's jobs on a Dask cluster. Workers read photos and write crops on a shared file system."""

import functools
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from periroi.compute.parallel import map_pool
from periroi.cropping.job import Cropper, Job, PhotoResult, crashed
from periroi.errors import PeriroiError
from periroi.io.files import PARTIAL, digest, file_hash
from periroi.locate.nets import EYE_LOCATOR

try:
    import distributed
except ImportError:
    raise PeriroiError(
        "--scheduler needs Dask. Install periroi's extra 'cluster', or: pip install distributed"
    ) from None


class _Cluster:
    crash = distributed.KilledWorker

    def __init__(self, client: Any) -> None:
        self._client = client

    def room(self) -> int:
        """Workers may join at any time, as a batch queue lets them."""
        return max(8, 4 * int(sum(self._client.nthreads().values())))

    def submit(self, function: Callable[[Any], Any], chunk: Any) -> Any:
        # As an argument, Dask would take the chunk apart in search of futures.
        return self._client.submit(functools.partial(function, chunk), key=f"crop-{os.urandom(16).hex()}")


def map_cluster(cropper: Cropper, jobs: Iterator[Job], scheduler: str) -> Generator[tuple[Job, PhotoResult]]:
    """Yield each job with its result. Only names and landmarks pass through the scheduler, never pixels."""
    try:
        client: Any = distributed.Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PeriroiError(f"No Dask scheduler answers at {scheduler} ({error}). Give it as tcp://HOST:PORT.") from None
    token = cropper.folder / f".{os.urandom(8).hex()}{PARTIAL}"
    try:
        token.touch()
        yield from map_pool(functools.partial(_run_checked, cropper, token, _code()), jobs, _Cluster(client), crashed)
    except CancelledError, distributed.comm.core.CommClosedError:
        raise PeriroiError(f"The scheduler at {scheduler} was lost. Run the same command to carry on.") from None
    finally:
        token.unlink(missing_ok=True)
        client.close()


def _run_checked(cropper: Cropper, token: Path, code: str, jobs: Sequence[Job]) -> list[PhotoResult]:
    """A worker with other files would reject good photos or keep their crops, and other code would cut otherwise."""
    if not (token.is_file() and cropper.root.is_dir()):
        raise PeriroiError(f"A worker does not share {cropper.root} and {cropper.folder}. Mount both at those paths.")
    if _code() != code:
        raise PeriroiError("A worker has another version of periroi. Install the same one everywhere, and restart it.")
    return cropper.run_all(jobs)


@functools.cache
def _code() -> str:
    files = EYE_LOCATOR, *sorted(Path(__file__).parent.parent.rglob("*.py"))
    return digest("".join(map(file_hash, files)).encode())
