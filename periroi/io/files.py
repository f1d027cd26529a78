"""Hashing files, and writing them so that none is ever seen half-written."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from periroi.errors import PeriroiError

AnyPath = str | os.PathLike[str]

PARTIAL, LOCK = ".partial", ".lock"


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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, and keep other commands from writing it. A kill frees the lock. A folder left empty goes."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PeriroiError(f"Another periroi is writing {folder}. Wait for it, or write somewhere else.") from None
    try:
        yield
    finally:
        if os.listdir(folder) == [LOCK]:
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()


@contextmanager
def replacing_files(folder: Path, old: Iterable[str]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files go into `folder` in place of the `old` ones."""
    draft = folder / f".draft{PARTIAL}"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        for name in old:
            if (folder / name).resolve().is_relative_to(folder.resolve()):
                (folder / name).unlink(missing_ok=True)
                with suppress(OSError):  # It stops at the first folder that is not empty.
                    os.removedirs((folder / name).parent)
        for path in sorted(filter(Path.is_file, draft.rglob("*")), key=lambda path: len(path.parts)):
            (target := folder / path.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target)
    finally:
        shutil.rmtree(draft)


def write_json(path: Path, value: object) -> None:
    with replacing(path, durable=True) as partial:
        partial.write_bytes(json.dumps(value, indent=2).encode() + b"\n")


def read_versioned(path: Path, newest: int, shape: Mapping[str, object]) -> dict[str, Any]:
    """Read one of periroi's JSON files, unless a later release wrote it or it lacks the `shape` expected."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        newer = content["format_version"] > newest
        if not newer:
            _check_shape(content, shape, "it")
    except (ValueError, KeyError, TypeError) as error:
        raise PeriroiError(f"{path} is damaged ({error}). Delete it, and make it again with --force.") from None
    if newer:
        raise PeriroiError(f"{path} was written by a newer periroi. Upgrade periroi to use it.")
    return content


def _check_shape(value: Any, shape: Any, name: str) -> None:
    """A shape is a type, a dict of shapes, or a list of the one shape that all items have."""
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, kind):
        raise TypeError(f"{name} is missing or of the wrong kind")
    if isinstance(shape, dict):
        for key, inner in shape.items():
            _check_shape(value.get(key), inner, key)
    elif isinstance(shape, list):
        for item in value:
            _check_shape(item, shape[0], name)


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
