"""The one interface through which every method is fitted, stored and scored."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

if TYPE_CHECKING:
    import polars as pl

    from periroi.crops import Crops

Arrays = dict[str, np.ndarray]


class Scorer(Protocol):
    """Compares described crops. `names` are the scores that it gives; the last is its main one."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        """Return a float32 matrix for each name, of rows `a` against rows `b`. Higher is more alike."""


class Task(NamedTuple):
    """What a matcher is fitted on. `val` only chooses among fits, and `settings` are the run's.

    A fit that takes long keeps its state in `folder`, and tells `progress` of itself.
    """

    train: "Crops"
    val: "Crops | None"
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

    def describe(self, crops: "Crops") -> Arrays:
        """Return arrays whose first axis is the crops."""

    def embed(self, described: Arrays) -> np.ndarray:
        """Return a unit vector for each crop."""

    def predict(self, described: Arrays) -> Arrays:
        """Return each crop's likeliest value of each attribute that was learnt."""

    def among(self, train: "pl.DataFrame", classes: str) -> "Matcher":
        """Return the matcher for a closed world, whose `train` rows are the first of those described."""


class Cosine:
    """Scores the unit vectors described under "embedding"."""

    names: tuple[str, ...] = ("cosine",)

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        return {"cosine": cosines(described["embedding"], a, b)}


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A zero row stays zero, and so scores 0."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), np.float32)


def cosines(vectors: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(vectors[a] @ vectors[b].T)
