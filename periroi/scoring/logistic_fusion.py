"""One score from several methods' scores, by logistic regression."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from periroi.compute.parallel import map_threads
from periroi.protocols.fusion import Scores
from periroi.protocols.trials import ONE, Compare, Tile, Trials
from periroi.scoring.scorer import Scorer

LOGISTIC = "logistic"
_MOST_PAIRS = 200_000  # About this many are plenty for a handful of weights.


class LogisticFusion(NamedTuple):
    """The log-odds that a pair is genuine, at equal priors: a weight for each method's main score, and a bias."""

    weights: np.ndarray
    bias: float

    @classmethod
    def fit(cls, trials: Trials, scorers: Sequence[Scorer], workers: int | None) -> Self:
        """Fit on the pairs of one eye. Where there are many, an evenly spaced sample stands for them."""
        from sklearn.linear_model import LogisticRegression

        most_of_a_tile = max(1, _MOST_PAIRS // len(trials.tiles) // 2)

        compare = _main_scores(scorers)

        def sample(tile: Tile) -> list[np.ndarray]:
            """Return rows of the methods' scores, and last whether the pair is genuine."""
            tables = []
            for pairs in filter(lambda pairs: pairs.view == ONE, tile.score(compare)):
                table = np.column_stack([*pairs.scores.values(), np.full(len(pairs.probes), pairs.genuine)])
                most = _MOST_PAIRS if pairs.genuine else most_of_a_tile
                tables.append(table[np.linspace(0, len(table) - 1, min(len(table), most)).astype(int)])
            return tables

        table = np.concatenate([part for parts in map_threads(sample, trials.tiles, workers) for part in parts])
        scores = table[:, :-1].astype(float)
        centre = scores.mean(axis=0)
        scale = np.maximum(scores.std(axis=0), 1e-12)
        model = LogisticRegression(class_weight="balanced").fit((scores - centre) / scale, table[:, -1])
        weights = model.coef_[0] / scale
        return cls(weights, float(model.intercept_[0] - weights @ centre))

    def scorer(self, scorers: Sequence[Scorer]) -> Scorer:
        def combine(scores: Scores) -> Scores:
            terms = (weight * matrix for weight, matrix in zip(self.weights.tolist(), scores.values(), strict=True))
            return {LOGISTIC: np.asarray(sum(terms) + self.bias)}

        return Scorer((LOGISTIC,), _main_scores(scorers), combine)


def _main_scores(scorers: Sequence[Scorer]) -> Compare:
    def compare(probes: np.ndarray, references: np.ndarray) -> Scores:
        return {str(number): own.compare(probes, references)[own.main] for number, own in enumerate(scorers)}

    return compare
