"""From scores to metrics. All that this package knows of a method is the `Scorer` interface."""

from typing import Protocol

import numpy as np

Arrays = dict[str, np.ndarray]


class Scorer(Protocol):
    """Compares described crops. `names` are the scores that it gives; the last is its main one."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        """Return a float32 matrix for each name, of rows `a` against rows `b`. Higher is more alike."""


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
