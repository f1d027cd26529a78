"""Hashing files, and writing them so that none is ever seen half-written."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

AnyPath = str | os.PathLike[str]

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds.

    A `durable` file reaches the disk before it replaces the old one, so that a power cut cannot lose both.
    """
    partial = path.parent / f".{os.urandom(8).hex()}{PARTIAL}"
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def relative(path: Path, folder: Path) -> str:
    """Return the way from a folder to a path, with "/"."""
    path = path.resolve()
    folder = folder.resolve()
    if path.drive != folder.drive:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


def digest(data: bytes) -> str:
    """Return the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def file_hash(path: Path) -> str:
    """Return a file's `digest` without holding it in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: AnyPath) -> str:
    """Return a file's size and times, which change when it is written."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
