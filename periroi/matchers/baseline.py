"""HOG, LBP and SIFT, fused at score level (Padole and Proença 2012, sections 4 and 5.1)."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl

from periroi.crops import Crops, some_people
from periroi.errors import PeriroiError
from periroi.matchers import Task
from periroi.matchers.cache import descriptors_of
from periroi.matchers.fusion import fit_fusions, fused
from periroi.matchers.sift import match_scores
from periroi.scoring import Arrays, cosines, unit
from periroi.scoring.trials import ONE, open_trials

_HISTOGRAMS = ("hog", "lbp")
_MOST_CROPS, _MOST_PAIRS = 3000, 20_000  # These are plenty for two means and the fusion's few weights.


class Separate:
    """The three descriptors' own scores. Histograms are compared by cosine, about the training mean."""

    names: tuple[str, ...] = ("hog", "lbp", "sift")

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = dict(weights)

    def describe(self, crops: Crops) -> Arrays:
        found = descriptors_of(crops)
        described = {
            name: unit(np.array([getattr(d, name) for d in found]) - self._weights[name]) for name in _HISTOGRAMS
        }
        return described | {"sift": np.fromiter((d.sift for d in found), object, len(found))}

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        keypoints = described["sift"][a]
        sift = match_scores(keypoints, keypoints if np.array_equal(a, b) else described["sift"][b])
        return {name: cosines(described[name], a, b) for name in _HISTOGRAMS} | {"sift": sift}


class Baseline(Separate):
    """Adds two fusions: logistic regression, and a 3-3-1 MLP with sigmoid hidden units and a linear output."""

    names = (*Separate.names, "linear", "mlp")

    @classmethod
    def fit(cls, task: Task) -> Self:
        seed = task.settings["seed"]
        train = dataclasses.replace(task.train, rows=some_people(task.train.rows, seed, _MOST_CROPS))
        found = descriptors_of(train)
        weights = {name: np.mean([getattr(d, name) for d in found], 0) for name in _HISTOGRAMS}
        separate, rng = Separate(weights), np.random.default_rng(seed)
        kinds = _training_pairs(train, separate, separate.describe(train))
        kinds = [pairs[rng.choice(len(pairs), _MOST_PAIRS, replace=len(pairs) < _MOST_PAIRS)] for pairs in kinds]
        weights |= fit_fusions(np.vstack(kinds).astype(float), np.repeat([1, 0], _MOST_PAIRS), seed)
        return cls({name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()})

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Self:
        return cls(weights)

    def weights(self) -> Arrays:
        return self._weights

    def about(self) -> dict[str, Any]:
        return {}

    def embed(self, described: Arrays) -> np.ndarray:
        """The cosine of two of these vectors is the mean of the HOG and LBP scores. SIFT has no vector."""
        return unit(np.hstack([described[name] for name in _HISTOGRAMS]))

    def predict(self, described: Arrays) -> Arrays:
        return {}

    def among(self, train: pl.DataFrame, classes: str) -> Self:
        return self

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        scores = super().score(described, a, b)
        return scores | fused(np.dstack([scores[name] for name in Separate.names]), self._weights)


def _training_pairs(train: Crops, scorer: Separate, described: Arrays) -> list[np.ndarray]:
    """Return the scores, a column each, of all genuine pairs and of some impostor pairs."""
    tiles = [tile for tile in open_trials(train.rows, 0, tile=64).tiles if tile.near]
    pairs = [
        found for tile in tiles for found in tile.run(functools.partial(scorer.score, described)) if found.view == ONE
    ]
    kinds = [
        [np.column_stack([*p.scores.values()]) for p in pairs if p.genuine == genuine] for genuine in (True, False)
    ]
    if not all(kinds):
        raise PeriroiError(
            "Fitting needs genuine and impostor pairs in train: two people, one with two photographs of the same eye. "
            "Enlarge train with periroi protocol --split, or fit on another protocol and evaluate --on this one."
        )
    return [*map(np.vstack, kinds)]
