"""SQLite files, which periroi uses only as caches."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from periroi.io.outputs import locked


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database under the lock of its folder, since SQLite's own locks cannot be relied on over NFS.

    Raises:
        Busy: Another command has it open.
    """
    address = f"{path.resolve().as_uri()}?nolock=1"
    with locked(path.parent), closing(sqlite3.connect(address, uri=True)) as database:
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;")
        yield database
