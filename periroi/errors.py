"""The ways in which periroi says no."""

from collections.abc import Iterator
from contextlib import contextmanager


class PeriroiError(Exception):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


class Rejected(PeriroiError):
    """One photo gives no crop. `reason` is its code in rejected.csv, and the message its detail."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


@contextmanager
def reporting_io() -> Iterator[None]:
    """Turn a fault of the file system, such as a full disk, or a lack of memory into a `PeriroiError`."""
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise PeriroiError(
            f"{where}{error.strerror or error}. Mend that, then run the same command; finished work is kept."
        ) from None
    except MemoryError:
        raise PeriroiError(
            "There is not enough memory. Give the command more, or fewer rows or --workers; finished work is kept."
        ) from None
