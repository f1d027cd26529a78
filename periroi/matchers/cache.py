"""Computes each crop's descriptors once, on every core, and keeps them beside the data set."""

import sqlite3
from contextlib import closing
from pathlib import Path

from periroi.compute.parallel import map_threads
from periroi.crops import Crops, hashed
from periroi.errors import PeriroiError
from periroi.io.photos import read_crop
from periroi.matchers.descriptors import VERSION, Descriptors, describe

_COMMIT_EVERY = 500


def descriptors_of(crops: Crops) -> list[Descriptors]:
    """Return the descriptors of each row. The cache is keyed by the crop's bytes, so it is never out of date."""
    keys = [f"{VERSION} {crops.size} {crop_hash}" for crop_hash in hashed(crops.rows)["crop_hash"]]
    path = crops.cache / "descriptors.sqlite"
    crops.cache.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS descriptors (key TEXT PRIMARY KEY, data BLOB)")
            query = "SELECT data FROM descriptors WHERE key = ?"
            known = {key: row[0] for key in keys if (row := cache.execute(query, (key,)).fetchone())}
            missing = {file: key for file, key in zip(crops.rows["file"], keys, strict=True) if key not in known}
            files, unsaved = list(missing), []
            results = map_threads(
                lambda file: describe(read_crop(Path(file), crops.size)).to_bytes(), files, crops.workers
            )
            for done, (file, data) in enumerate(zip(files, results, strict=True), 1):
                known[missing[file]] = data
                unsaved.append((missing[file], data))
                if done % _COMMIT_EVERY == 0 or done == len(files):
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO descriptors VALUES (?, ?)", unsaved)
                    unsaved.clear()
    except sqlite3.Error as error:
        raise PeriroiError(
            f"{path}: {error}. It is only a cache: free some space or delete it, and run again."
        ) from None
    return [Descriptors.from_bytes(known[key]) for key in keys]
