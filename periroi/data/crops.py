"""Crops as a matcher gets them: an array of pixels that is read only when it is needed."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from periroi.errors import PeriroiError
from periroi.io.caches import Cache
from periroi.io.files import file_hash
from periroi.io.images import Pixels
from periroi.io.photos import read_crop


@dataclass(frozen=True)
class Crops:
    """Index it as a NumPy array, by a slice or by row numbers, to get some of the crops.

    Attributes:
        files: Each crop's path.
        left: Whether each is the subject's left eye.
        known_hashes: The hash of each file, or "" where it has not been read.
        size: The (width, height) at which they are read.
        cache: Where to keep what is computed from them.
    """

    files: np.ndarray
    left: np.ndarray
    known_hashes: np.ndarray
    size: tuple[int, int]
    cache: Cache

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return dataclasses.replace(
            self, files=self.files[rows], left=self.left[rows], known_hashes=self.known_hashes[rows]
        )

    def batches(self, length: int) -> list[Self]:
        return [self[start : start + length] for start in range(0, len(self), length)]

    def pixels(self) -> Pixels:
        """Read them all, as RGB of (count, height, width, 3)."""
        return np.stack([read_crop(Path(file), self.size) for file in self.files])

    def hashes(self) -> list[str]:
        return crop_hashes(self.files, self.known_hashes)


def crop_hashes(files: Iterable[str], known: Iterable[str]) -> list[str]:
    """Return the hash of each file, reading only those whose hash is not `known`."""
    try:
        return [crop_hash or file_hash(Path(file)) for file, crop_hash in zip(files, known, strict=True)]
    except OSError as error:
        raise PeriroiError(
            f"The crop {error.filename} cannot be read: {error.strerror}. "
            "If the data set was cropped again, run its periroi protocol command again too."
        ) from None
