"""The one interface through which every method is fitted, stored and scored."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from periroi.crops import Crops
from periroi.scoring import Arrays, Scorer


class Task(NamedTuple):
    """What a matcher is fitted on. `val` only chooses among fits, and `settings` are the run's.

    A fit that takes long keeps its state in `folder`, and tells `progress` of itself.
    """

    train: Crops
    val: Crops | None
    world: str
    classes: str
    settings: Mapping[str, Any]
    folder: Path
    progress: Callable[[Any], object]


class Matcher(Scorer, Protocol):
    """A method that learns from training crops."""

    @classmethod
    def fit(cls, task: Task) -> Self:
        """Learn from the training crops."""

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Self:
        """Rebuild a matcher from its `weights` and `about`."""

    def weights(self) -> Arrays:
        """Return all that was learnt."""

    def about(self) -> dict[str, Any]:
        """Return what else run.json must keep."""

    def describe(self, crops: Crops) -> Arrays:
        """Return arrays whose first axis is the crops."""

    def embed(self, described: Arrays) -> np.ndarray:
        """Return a unit vector for each crop."""

    def predict(self, described: Arrays) -> Arrays:
        """Return each crop's likeliest value of each attribute that was learnt."""

    def among(self, train: pl.DataFrame, classes: str) -> "Matcher":
        """Return the matcher for a closed world, whose `train` rows are the first of those described."""
