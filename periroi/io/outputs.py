"""The one policy for an output that is already there, and the means to replace one safely.

| What is there                                    | The same command      | With --force          |
|--------------------------------------------------|-----------------------|-----------------------|
| The same settings and inputs                     | Leaves it as it is    | Leaves it as it is    |
| The same settings, and inputs that have changed  | Brings it up to date  | Brings it up to date  |
| Other settings, or something that would be lost  | Refuses               | Replaces it           |
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from periroi.errors import PeriroiError
from periroi.io.files import PARTIAL

if TYPE_CHECKING:
    import filelock

LOCK = ".lock"
_MARKER = ".lock.held"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # As on NFS with no lock service, or Lustre without flock.
FOREIGN = "holds files that periroi did not write"


class Busy(PeriroiError):
    """Another command holds a folder's lock."""


@dataclass(frozen=True, kw_only=True)
class Existing:
    """An output that is already there.

    Attributes:
        settings: What its maker chose, or None where periroi did not write it.
        inputs: A hash of all that it was made from, or None where that is unknown or the output is not whole.
        loss: What replacing it would lose, such as "has edits".
        state: How a message introduces its settings.
    """

    settings: Mapping[str, object] | None = None
    inputs: str | None = None
    loss: str = ""
    state: str = "was made"


def claim(
    place: Path,
    existing: Existing | None,
    settings: Mapping[str, object],
    inputs: str | None = None,
    *,
    force: bool,
    option: str = "--out",
) -> bool:
    """Return whether the output must be written. A refusal names the `option` for another place."""
    if existing is None:
        return True
    changes = "" if existing.settings is None else _changes(existing.settings, settings)
    problem = f"{existing.state} with other settings ({changes})" if changes else existing.loss
    if problem and not force:
        raise PeriroiError(f"{place} {problem}. Pass --force to replace it, or another {option}.")
    is_up_to_date = not problem and inputs is not None and inputs == existing.inputs
    return not is_up_to_date


def claim_file(file: Path, is_own: Callable[[], bool], force: bool) -> None:
    """Apply the policy to one file, which the same command wrote if it `is_own`, and make its folder."""
    if file.exists() and not is_own():
        claim(file, Existing(loss="exists, and holds something else"), {}, force=force)
    file.parent.mkdir(parents=True, exist_ok=True)


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    changed = [key for key, value in after.items() if before.get(key) != value]
    return "; ".join(f"{key} {before.get(key)}, now {after[key]}" for key in changed)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, and keep other commands from writing it. A kill frees the lock. A folder left empty goes."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = _acquired(folder)
    try:
        yield
    finally:
        # NFS keeps an open file that is deleted under another name, so the folder can go only after the release.
        is_empty = {*os.listdir(folder)} <= {LOCK, _MARKER}
        if is_empty:
            with suppress(OSError):
                (folder / LOCK).unlink()
        lock.release()
        if is_empty:
            with suppress(OSError):
                folder.rmdir()


def _acquired(folder: Path) -> filelock.BaseFileLock:
    """Take the system's lock or, on a file system that has none, make a file that only one process can make."""
    import filelock

    busy = f"Another periroi is writing {folder}. Wait for it, or write somewhere else."
    try:
        lock: filelock.BaseFileLock = filelock.FileLock(folder / LOCK, blocking=False, fallback_to_soft=False)
        try:
            lock.acquire()
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            busy += f" If it was killed, delete {folder / _MARKER}."
            lock = filelock.SoftFileLock(folder / _MARKER, blocking=False)
            lock.acquire()
    except filelock.Timeout:
        raise Busy(busy) from None
    return lock


@contextmanager
def replacing_files(folder: Path, old: Iterable[str]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files go into `folder` in place of the `old` ones."""
    draft = folder / f".draft{PARTIAL}"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        for name in old:
            _remove(folder / name, folder)
        new = [path for path in draft.rglob("*") if path.is_file()]
        for path in sorted(new, key=lambda path: len(path.parts)):
            target = folder / path.relative_to(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target)
    finally:
        shutil.rmtree(draft)


def _remove(path: Path, folder: Path) -> None:
    """Delete a file that lies in `folder`, and the folders that this leaves empty."""
    if path.resolve().is_relative_to(folder.resolve()):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # It stops at the first folder that is not empty.
            os.removedirs(path.parent)
