"""Thresholds for one comparison of two people, at any false match rate that some impostor pairs can show."""

from typing import NamedTuple

import numpy as np

from periroi.compute.parallel import map_threads
from periroi.protocols.trials import VIEWS, Trials
from periroi.scoring.scorer import Scorer

# The rates that a tail keeps: seven for each power of ten.
_RATES = np.outer(10.0 ** np.arange(-8, 0), [1, 1.5, 2, 3, 4, 5, 7]).ravel()


class Decision(NamedTuple):
    """Impostors score above `threshold` at the rate `fmr`."""

    fmr: float
    threshold: float


Tail = list[Decision]  # By rising rate.


def impostor_tails(trials: Trials, scorer: Scorer, workers: int | None) -> dict[str, Tail]:
    """Return the tail of the main score's impostor pairs, by view."""
    scores: dict[str, list[np.ndarray]] = {view: [] for view in VIEWS}
    for scored in map_threads(lambda tile: tile.score(scorer.compare), trials.tiles, workers):
        for pairs in scored:
            if not pairs.genuine:
                scores[pairs.view].append(pairs.scores[scorer.main])
    return {view: tail_of(np.concatenate(parts)) for view, parts in scores.items() if parts}


def tail_of(impostor: np.ndarray) -> Tail:
    """A new impostor beats the k-th highest of n scores with chance k / (n + 1)."""
    highest_first = np.sort(impostor)[::-1]
    chances = len(impostor) + 1
    ranks = np.unique(np.floor(_RATES * chances).clip(1).astype(int))
    return [Decision(rank / chances, float(highest_first[rank - 1])) for rank in ranks.tolist()]


def decision_at(tail: Tail, fmr: float) -> Decision:
    """Return the highest rate up to `fmr`, or else the least that there is."""
    return max((decision for decision in tail if decision.fmr <= fmr), default=tail[0])
