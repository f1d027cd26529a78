"""The one step that makes one score of several: of a template's samples, and of a photo's two eyes."""

from collections.abc import Mapping

import numpy as np

Scores = dict[str, np.ndarray]  # An array for each of a matcher's scores, by name. Higher is more alike.


def fuse_samples(scores: Mapping[str, np.ndarray], starts: np.ndarray) -> Scores:
    """A template scores as its best sample does. Each template's columns begin at one of `starts`."""
    return {name: np.maximum.reduceat(matrix, starts, axis=1) for name, matrix in scores.items()}


def fuse_eyes(right: Mapping[str, np.ndarray], left: Mapping[str, np.ndarray]) -> Scores:
    """Two eyes score as their mean does."""
    return {name: (right[name] + left[name]) / 2 for name in right}
