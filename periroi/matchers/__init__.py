"""The one interface through which every method is fitted, stored and scored."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

if TYPE_CHECKING:
    from periroi.experiment import Crops

Arrays = dict[str, np.ndarray]


class Scorer(Protocol):
    """Compares described crops. `names` are the scores that it gives; the last is its main one."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        """Return a float32 matrix for each name, of rows `a` against rows `b`. Higher is more alike."""


class Matcher(Scorer, Protocol):
    """A method that learns from training crops."""

    @classmethod
    def fit(cls, train: "Crops", seed: int) -> Self:
        """Learn from the training crops alone."""

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a matcher from its `weights`."""

    def weights(self) -> Arrays:
        """Return all that was learnt."""

    def describe(self, crops: "Crops") -> Arrays:
        """Return arrays whose first axis is the crops."""


class Cosine:
    """Scores the unit vectors described under "embedding"."""

    names = ("cosine",)

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        return {"cosine": cosines(described["embedding"], a, b)}


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A zero row stays zero, and so scores 0."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), np.float32)


def cosines(vectors: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(vectors[a] @ vectors[b].T)
