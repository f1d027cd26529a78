"""The one step that makes one score of several: of a template's samples, and of a photo's two eyes."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

Scores = dict[str, np.ndarray]  # An array for each of a matcher's scores, by name. Higher is more alike.
SampleFusion = Literal["best", "mean"]
Combine = Callable[[Scores], Scores]  # From a pair's scores to others, as from several methods' to their fusion.


def as_they_are(scores: Scores) -> Scores:
    return scores


def fuse_samples(scores: Mapping[str, np.ndarray], sizes: np.ndarray, rule: SampleFusion) -> Scores:
    """A template scores as its "best" sample does, or as their "mean". Its samples are the next `sizes` columns."""
    starts = sizes.cumsum() - sizes
    if rule == "best":
        return {name: np.maximum.reduceat(matrix, starts, axis=1) for name, matrix in scores.items()}
    divisors = sizes.astype(np.float32)
    return {name: np.add.reduceat(matrix, starts, axis=1) / divisors for name, matrix in scores.items()}


def fuse_eyes(right: Mapping[str, np.ndarray], left: Mapping[str, np.ndarray]) -> Scores:
    """Two eyes score as their mean does."""
    return {name: (right[name] + left[name]) / 2 for name in right}
