"""Thresholds for one comparison of two people, at any false match rate that val can show."""

import functools

import numpy as np
import polars as pl

from periroi.compute.parallel import map_threads
from periroi.scoring import Arrays, Scorer
from periroi.scoring.trials import VIEWS, open_trials

Tail = list[list[float]]  # Pairs of a rate, rising, and the score that impostors exceed at that rate.


def impostor_tails(rows: pl.DataFrame, scorer: Scorer, described: Arrays, workers: int | None) -> dict[str, Tail]:
    """Return the main score's tail by view, over `rows`, whose column #at is their place in `described`.

    A new impostor beats the k-th highest of n with chance k / (n + 1).
    """
    trials, described = open_trials(rows, 0), {name: kept[rows["#at"].to_numpy()] for name, kept in described.items()}
    compare, main = functools.partial(scorer.score, described), scorer.names[-1]
    scores: dict[str, list[np.ndarray]] = {view: [] for view in VIEWS}
    for found in map_threads(lambda tile: [*tile.run(compare)], trials.tiles, workers):
        for pairs in filter(lambda pairs: not pairs.genuine, found):
            scores[pairs.view].append(pairs.scores[main])
    return {view: _tail(np.concatenate(parts)) for view, parts in scores.items() if parts}


def threshold_at(tail: Tail, fmr: float) -> tuple[float, float]:
    """Return the highest rate up to `fmr`, or else the least that there is, and its threshold."""
    rate, threshold = max((point for point in tail if point[0] <= fmr), default=tail[0])
    return rate, threshold


def _tail(scores: np.ndarray) -> Tail:
    ordered, rates = np.sort(scores)[::-1], np.outer(10.0 ** np.arange(-8, 0), [1, 1.5, 2, 3, 4, 5, 7]).ravel()
    ranks = np.unique(np.floor(rates * (len(scores) + 1)).clip(1).astype(int))
    return [[rank / (len(scores) + 1), float(ordered[rank - 1])] for rank in ranks.tolist()]
