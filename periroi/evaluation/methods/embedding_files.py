"""Anybody's embeddings, from an .npz file with the arrays `path` and `embedding`."""

import functools
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.errors import PeriroiError
from periroi.evaluation.methods.crop_names import CropNames
from periroi.evaluation.methods.method import About, Split, Turn
from periroi.evaluation.methods.outside import Embedding, rows_named
from periroi.io.files import file_hash

_ABSENT = -1
_HOW = "Write it with np.savez(file, path=np.array(paths, dtype=str), embedding=vectors)."


class _Contents(NamedTuple):
    file: Path
    paths: pl.Series
    vectors: np.ndarray


class EmbeddingFile(Embedding):
    def __init__(self, source: str, trained_on: Sequence[str], manifests: Path) -> None:
        super().__init__(source, trained_on, manifests)
        self._names = CropNames()
        self._read = functools.lru_cache(maxsize=1)(_read)

    def check(self, turn: Turn) -> None:
        super().check(turn)
        self.check_usable(self.embeddings(turn, turn.test), turn.test)

    def obstacle(self, turn: Turn, val: Split) -> str:
        if (self._places(val) == _ABSENT).any():
            return f"{self.file(val)} lacks crops of {val}"
        return super().obstacle(turn, val)

    def about(self, test: Split) -> About:
        return About("embeddings", self.is_leak_checked, file_hash(self.file(test)))

    def embeddings(self, turn: Turn, split: Split) -> np.ndarray:
        contents = self._contents(split)
        places = self._places(split)
        if len(lacking := np.flatnonzero(places == _ABSENT)):
            raise PeriroiError(
                f"{contents.file} has no embedding for {rows_named(split, lacking)}. Its paths, such as "
                f"{contents.paths[0]}, must be those of {split.protocol.dataset.name}'s manifest, and cover the test."
            )
        return np.asarray(contents.vectors.take(places, axis=0))

    def _places(self, split: Split) -> np.ndarray:
        """Return the place in the file of each of the split's rows."""
        contents = self._contents(split)
        rows = self._names.rows_of(contents.paths, split, contents.file).fill_null(_ABSENT).to_numpy()
        wanted = np.flatnonzero(rows != _ABSENT)
        places = np.full(split.data.rows.height, _ABSENT)
        places[rows[wanted]] = wanted
        for place in wanted[places[rows[wanted]] != wanted].tolist():
            if not np.array_equal(contents.vectors[place], contents.vectors[places[rows[place]]]):
                raise PeriroiError(f"{contents.file} has two embeddings for {contents.paths[place]}. Keep one.")
        return places

    def _contents(self, split: Split) -> _Contents:
        return self._read(self.file(split))


def _read(file: Path) -> _Contents:
    if not zipfile.is_zipfile(file):
        raise PeriroiError(f"{file} is no .npz file, or was cut short. {_HOW}")
    with np.load(file, allow_pickle=False) as arrays:
        paths = _array(arrays, "path", file)
        vectors = _array(arrays, "embedding", file)
    if paths.ndim != 1 or paths.dtype.kind not in "US" or not len(paths):
        raise PeriroiError(f"The array path of {file} is no list of texts. {_HOW}")
    if vectors.dtype.kind not in "fiub" or vectors.ndim < 2 or len(vectors) != len(paths) or not vectors.size:
        raise PeriroiError(
            f"{file} has {len(paths):,} paths, and embeddings of shape {vectors.shape} and type {vectors.dtype}. "
            "Give a row of numbers for each path."
        )
    texts = np.char.decode(paths, "utf-8", "replace") if paths.dtype.kind == "S" else paths
    floats = vectors.astype(np.promote_types(vectors.dtype, np.float32), copy=False)
    return _Contents(file, pl.Series("path", texts), floats.reshape(len(paths), -1))


def _array(arrays: np.lib.npyio.NpzFile, name: str, file: Path) -> np.ndarray:
    key = next((key for key in arrays.files if key.lower() in (name, f"{name}s")), None)
    if key is None:
        raise PeriroiError(f"{file} has no array {name}, only: {', '.join(arrays.files)}. {_HOW}")
    try:
        return np.asarray(arrays[key])
    except ValueError:
        raise PeriroiError(
            f"The array {key} of {file} is pickled Python objects, which are never loaded, or is damaged. {_HOW}"
        ) from None
    except zipfile.BadZipFile as error:
        raise PeriroiError(f"{file} is damaged ({error}). Write it again.") from None
