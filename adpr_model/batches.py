"""Training data, and the seeded order in which it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Samples:
    """Eyes at the model's size, with their labels.

    `pixels` is uint8 RGB of (count, height, width, 3), and may be a memory map. `labels` number the
    classes from 0, and `attributes` the values of each attribute, with -1 where it is unknown.
    """

    pixels: np.ndarray
    labels: np.ndarray
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)


def shuffled(count: int, size: int, seed: Sequence[int]) -> np.ndarray:
    """Return an epoch's batches, a row each. The last is filled up from the first."""
    return np.resize(np.random.default_rng(seed).permutation(count), (-(-count // size), size))


def of_many_classes(labels: np.ndarray, most: int, least_each: int, seed: int) -> np.ndarray:
    """Return up to `most` rows: an even share of each class, or at least `least_each` of some random classes."""
    rng = np.random.default_rng(seed)
    members = _members(labels)
    each = len(labels) if len(labels) <= most else max(least_each, most // len(members))
    return np.concatenate([rng.permutation(members[label])[:each] for label in rng.permutation(len(members))])[:most]


def by_identity(labels: np.ndarray, size: int, per_class: int, seed: Sequence[int]) -> np.ndarray:
    """Return as many batches, made of runs of `per_class` samples of one class.

    A class is drawn by the root of its size, so that those with many photos do not crowd out the rest.
    """
    rng = np.random.default_rng(seed)
    counts = np.bincount(labels)
    members = _members(labels)
    chances = np.sqrt(counts) / np.sqrt(counts).sum()
    runs = -(-size // per_class)

    def batch() -> np.ndarray:
        chosen = rng.choice(len(counts), runs, replace=runs > int(np.count_nonzero(counts)), p=chances)
        return np.concatenate([np.resize(rng.permutation(members[label]), per_class) for label in chosen])[:size]

    return np.array([batch() for _ in range(-(-len(labels) // size))])


def _members(labels: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
