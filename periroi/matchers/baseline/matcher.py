"""The baseline as a matcher: three scores, and two fusions of them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from periroi.errors import PeriroiError
from periroi.io.images import Pixels
from periroi.matchers.baseline.descriptors import VERSION, describe
from periroi.matchers.baseline.fusion import fit_fusions, fused
from periroi.matchers.baseline.sift import match_scores
from periroi.matchers.extraction import extract, scorer_of
from periroi.matchers.interface import Features, Matcher, TrainingData, Weights
from periroi.protocols.fusion import Scores
from periroi.protocols.labelled import LabelledCrops
from periroi.protocols.trials import ONE
from periroi.scoring.scorer import Scorer, unit

_HISTOGRAMS = ("hog", "lbp")
# These are plenty for two means and the fusions' few weights.
_MOST_CROPS = 3000
_PAIRS_OF_EACH_KIND = 20_000
_TILE = 64  # Photos. Small tiles round the genuine pairs hold enough impostor pairs.


class Unfused(Matcher):
    """The three descriptors' own scores. Histograms are compared by cosine, about the means in `weights`."""

    score_names: tuple[str, ...] = ("hog", "lbp", "sift")
    cache_name = f"descriptors-{VERSION}"
    libraries = ("cv2", "scipy", "sklearn")

    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    def extract(self, crops: Pixels, left: np.ndarray) -> Features:
        hog, lbp, sift = zip(*map(describe, crops), strict=True)
        return {"hog": np.array(hog), "lbp": np.array(lbp), "sift": np.fromiter(sift, object, len(sift))}

    def compare(self, probes: Features, references: Features) -> Scores:
        scores = {name: self._centred(probes, name) @ self._centred(references, name).T for name in _HISTOGRAMS}
        return scores | {"sift": match_scores(probes["sift"], references["sift"])}

    def embed(self, features: Features) -> np.ndarray:
        """The cosine of two of these vectors is the mean of the HOG and LBP scores. SIFT has no vector."""
        return unit(np.hstack([self._centred(features, name) for name in _HISTOGRAMS]))

    def _centred(self, features: Features, name: str) -> np.ndarray:
        return unit(features[name] - self._weights[name])


class Baseline(Unfused):
    """Adds two fusions: logistic regression, and a 3-3-1 MLP with sigmoid hidden units and a linear output."""

    score_names = (*Unfused.score_names, "linear", "mlp")

    def compare(self, probes: Features, references: Features) -> Scores:
        scores = super().compare(probes, references)
        return scores | fused(np.dstack([scores[name] for name in Unfused.score_names]), self._weights)

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        seed = data.settings["seed"]
        train = data.train.sample(seed, _MOST_CROPS)
        features = extract(Unfused({}), train.crops, data.workers)
        means = {name: features[name].mean(axis=0) for name in _HISTOGRAMS}

        rng = np.random.default_rng(seed)
        genuine, impostor = (_drawn(pairs, rng) for pairs in _pair_scores(train, scorer_of(Unfused(means), features)))
        is_genuine = np.repeat([1, 0], _PAIRS_OF_EACH_KIND)
        weights = means | fit_fusions(np.vstack([genuine, impostor]).astype(float), is_genuine, seed)
        return cls({name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()})

    @classmethod
    def load(cls, weights: Weights, about: Mapping[str, Any], device: str) -> Self:
        return cls(weights)

    def weights(self) -> Weights:
        return self._weights


def _pair_scores(train: LabelledCrops, scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores, a column each, of all genuine pairs and of some impostor pairs."""
    kinds: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for tile in train.pairs(tile=_TILE).tiles:
        for pairs in tile.score(scorer.compare) if tile.has_genuine else ():
            if pairs.view == ONE:
                kinds[pairs.genuine].append(np.column_stack([pairs.scores[name] for name in scorer.names]))
    if not all(kinds.values()):
        raise PeriroiError(
            "Fitting needs genuine and impostor pairs in train: two people, one with two photographs of the same eye. "
            "Enlarge train with periroi protocol --split, or fit on another protocol and evaluate --on this one."
        )
    return np.vstack(kinds[True]), np.vstack(kinds[False])


def _drawn(pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(pairs[rng.choice(len(pairs), _PAIRS_OF_EACH_KIND, replace=len(pairs) < _PAIRS_OF_EACH_KIND)])
