"""All that scoring knows of a method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from periroi.protocols.fusion import Combine, Scores, as_they_are
from periroi.protocols.trials import Pairs, Tile

COSINE = "cosine"


class Scorer(NamedTuple):
    """`compare` takes the row numbers of probes and of samples, and gives matrices of floats.

    Once each template's samples are fused, `combine` turns those into one for each of `names`.
    """

    names: tuple[str, ...]
    compare: Callable[[np.ndarray, np.ndarray], Scores]
    combine: Combine = as_they_are

    @property
    def main(self) -> str:
        """The last score is the main one."""
        return self.names[-1]

    def score(self, tile: Tile) -> list[Pairs]:
        return tile.score(self.compare, self.combine)

    def main_alone(self) -> Scorer:
        return Scorer((self.main,), self.compare, lambda scores: {self.main: self.combine(scores)[self.main]})


def cosine_scorer(embeddings: np.ndarray, as_references: np.ndarray | None = None) -> Scorer:
    """`as_references` holds the rows' unit vectors at that end of a pair, where those are others."""
    vectors = unit(embeddings)
    enrolled = vectors if as_references is None else as_references
    return Scorer((COSINE,), lambda probes, references: {COSINE: vectors[probes] @ enrolled[references].T})


def template_means(embeddings: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Give each row the unit-length mean of its template's embeddings. `template` names each row's."""
    sums = np.zeros_like(embeddings)
    np.add.at(sums, template, embeddings)
    return np.asarray(unit(sums).take(template, axis=0))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A zero row stays zero, and so scores 0."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
