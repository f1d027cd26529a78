"""Each crop's features, kept in one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from periroi.errors import PeriroiError
from periroi.io.databases import open_database
from periroi.matchers.interface import Features


class FeatureCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def missing(self, keys: np.ndarray) -> np.ndarray:
        """Return the places of the keys that it lacks, each key once."""
        query = "SELECT 1 FROM features WHERE key = ?"
        places = {key: place for place, key in enumerate(keys) if not self._database.execute(query, (key,)).fetchone()}
        return np.array([*places.values()], int)

    def write(self, keys: np.ndarray, features: Features) -> None:
        rows = []
        for place, key in enumerate(keys):
            own = {name: np.array(values[place]) for name, values in features.items()}
            rows.append((key, safetensors.numpy.save(own)))
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def read(self, keys: np.ndarray) -> Features:
        query = "SELECT data FROM features WHERE key = ?"
        crops = [safetensors.numpy.load(self._database.execute(query, (key,)).fetchone()[0]) for key in keys]
        return {name: _stacked([crop.pop(name) for crop in crops]) for name in sorted(crops[0])}


@contextmanager
def open_feature_cache(folder: Path) -> Iterator[FeatureCache]:
    path = folder / "features.sqlite"
    try:
        with open_database(path) as database:
            database.execute("CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, data BLOB)")
            yield FeatureCache(database)
    except (sqlite3.Error, safetensors.SafetensorError) as error:
        raise PeriroiError(
            f"{path}: {error}. It is only a cache: free some space or delete it, and run again."
        ) from None


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.fromiter(arrays, object, len(arrays))
