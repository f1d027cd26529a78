"""A split as a matcher learns from it."""

from typing import Self

import numpy as np
import polars as pl

from periroi.data.crops import Crops
from periroi.data.identity import class_names
from periroi.data.keys import sample_people
from periroi.data.manifest import with_empty
from periroi.protocols.open_world import open_trials
from periroi.protocols.trials import TILE, Trials


class LabelledCrops:
    """`crops`, and what is known of them, as arrays in the same order."""

    def __init__(self, crops: Crops, rows: pl.DataFrame) -> None:
        self.crops = crops
        self._rows = rows

    def class_names(self, classes: str) -> np.ndarray:
        """Name each crop's class, which is a "person" or one "eye" of theirs."""
        return class_names(self._rows, classes).to_numpy()

    def labels(self, column: str) -> np.ndarray:
        """Return a column of the manifest, with "" where it is unknown."""
        return with_empty(self._rows, column)[column].to_numpy()

    def pairs(self, seed: int = 0, tile: int = TILE) -> Trials:
        """Return all genuine and impostor pairs of the crops, by the open world's rule."""
        return open_trials(self._rows, seed, tile)

    def sample(self, seed: int, most: int) -> Self:
        """Draw whole people, up to about `most` crops."""
        drawn = sample_people(self._rows, seed, most)
        return type(self)(self.crops[drawn], self._rows[drawn])
