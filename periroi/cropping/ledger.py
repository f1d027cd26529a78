"""Remembers what became of each photo, so that a rerun does only new or changed ones.

The ledger is a cache: deleting it costs time and nothing else. Holding it open also locks the data set.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from periroi.cropping.job import Job, PhotoResult
from periroi.data.folder import LEDGER
from periroi.errors import PeriroiError
from periroi.io.databases import open_database

_COMMIT_EVERY = 16


class Ledger:
    """The results of a data set's photos, kept on disk so that memory stays flat. `recorded` counts the new ones."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder = folder
        self._database = database
        self.recorded = 0

    def is_empty(self) -> bool:
        return not self._database.execute("SELECT 1 FROM photos LIMIT 1").fetchone()

    def earlier(self, source: str, signature: str) -> tuple[str, PhotoResult] | None:
        """Return the stamp that a photo's file had, and its result, if it was read under this signature."""
        query = "SELECT stamp, outcome FROM photos WHERE source = ? AND recipe = ?"
        row = self._database.execute(query, (_key(source), signature)).fetchone()
        if row is None:
            return None
        result = PhotoResult(*json.loads(row[1]))
        return (row[0], result) if result.source_hash else None

    def has_crops_of(self, result: PhotoResult) -> bool:
        try:
            return [os.stat(f"{self._folder}/{row['path']}").st_size for row in result.rows] == result.sizes
        except OSError:
            return False

    def has_rows_of(self, source: str) -> bool:
        """Whether a photo gave crops when it was last read, and they are still there."""
        is_known = self._database.execute("SELECT 1 FROM photos WHERE source = ?", (_key(source),)).fetchone()
        result = self.result(source) if is_known else None
        return bool(result and result.rows and self.has_crops_of(result))

    def has_column(self, name: str) -> bool:
        """Whether any row has a cell of that name."""
        query = "SELECT 1 FROM photos WHERE instr(outcome, ?) LIMIT 1"
        return bool(self._database.execute(query, (f'"{name}":',)).fetchone())

    def record(self, job: Job, result: PhotoResult) -> None:
        self.restore(job, result)
        self.recorded += 1
        if self.recorded % _COMMIT_EVERY == 0:
            self._database.commit()

    def restore(self, job: Job, result: PhotoResult) -> None:
        """Enter a result that is not new."""
        row = _key(job.source), job.signature, job.stamp, json.dumps(result, separators=(",", ":"))
        self._database.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?)", row)

    def result(self, source: str) -> PhotoResult:
        (text,) = self._database.execute("SELECT outcome FROM photos WHERE source = ?", (_key(source),)).fetchone()
        return PhotoResult(*json.loads(text))

    def keep_only(self, sources: Iterable[str]) -> None:
        """Forget every other photo."""
        self._database.execute("CREATE TEMP TABLE kept (source BLOB PRIMARY KEY) WITHOUT ROWID")
        self._database.executemany("INSERT INTO kept VALUES (?)", ((_key(source),) for source in sources))
        self._database.execute("DELETE FROM photos WHERE source NOT IN kept")
        self._database.execute("CREATE TEMP TABLE crops (path TEXT PRIMARY KEY) WITHOUT ROWID")
        self._database.execute(
            "INSERT INTO crops SELECT json_extract(value, '$.path') FROM photos, json_each(outcome, '$[1]')"
        )

    def lists(self, crop: str) -> bool:
        """Whether a crop belongs to one of the photos that `keep_only` kept."""
        return bool(self._database.execute("SELECT 1 FROM crops WHERE path = ?", (crop,)).fetchone())


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Lock a data set and yield its ledger. What was recorded is kept however the block ends."""
    try:
        with open_database(folder / LEDGER) as database:
            database.execute("CREATE TABLE IF NOT EXISTS photos (source BLOB PRIMARY KEY, recipe, stamp, outcome)")
            try:
                yield Ledger(folder, database)
            finally:
                database.commit()
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error), str(folder / LEDGER)) from None
    except sqlite3.DatabaseError as error:
        raise PeriroiError(
            f"{folder / LEDGER} is damaged ({error}). It is only a cache: delete it and run again."
        ) from None


def _key(source: str) -> bytes:
    return source.encode(errors="surrogatepass")
