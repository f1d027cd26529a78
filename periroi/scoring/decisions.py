"""Thresholds for one comparison of two people, at every false match rate that some impostor pairs can show."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from periroi.data.keys import pair_keys

ENOUGH_PEOPLE = 15  # The fewest who make a hundred pairs of people, and so can show a rate of 1%.

# The rates that a tail keeps: seven for each power of ten.
_RATES = [float(f"{step}e{power}") for power in range(-8, 0) for step in (1, 1.5, 2, 3, 4, 5, 7)]
_MARGIN = 0.5  # A threshold aims at this share of its rate, since other people will differ from those who set it.
_REACH = 10  # A tail is carried on to a rate this many times below what its pairs show.
_PEAKS = 20  # The highest pairs of people, whose spread says how fast the tail falls.
_HEADROOM = 1e-4  # It keeps the logarithm finite at the ceiling.


class Decision(NamedTuple):
    """Impostors score above `threshold` at the rate `fmr` or less."""

    fmr: float
    threshold: float


Tail = list[Decision]  # By rising rate.


class Impostors(NamedTuple):
    """Impostor pairs: their `scores`, and the rows of their two ends."""

    scores: np.ndarray
    probes: np.ndarray
    references: np.ndarray


def tail_of(impostors: Impostors, person: np.ndarray, groups: Iterable[np.ndarray] = ()) -> Tail:
    """Return thresholds that hold among all rows, and within each of the `groups`, which mark rows.

    `person` numbers each row's person, from 0.
    """
    order = np.argsort(-impostors.scores)
    scores, probes, references = (values[order] for values in impostors)
    within_groups = [scores[members[probes] & members[references]] for members in groups]
    rankings = [ranking for ranking in (scores, *within_groups) if len(ranking)]
    peaks = _peaks(scores, person[probes], person[references])

    # More photos of the same two people show little more, so it is pairs of people that bound the rate.
    if len(peaks) < math.comb(ENOUGH_PEOPLE, 2):
        least = 1 / (len(peaks) + 1)
        rates = [least, *(rate for rate in _RATES if rate > least)]
        return [Decision(rate, _strictest(rankings, _MARGIN * rate)) for rate in rates]

    # One photo beats the highest score, against some photo of a person, about once in len(peaks) tries.
    photos_each = math.sqrt(len(scores) / len(peaks))
    shown = 1 / (len(peaks) * photos_each)
    spread = float((peaks[:_PEAKS] - peaks[_PEAKS]).mean())

    def threshold(aim: float) -> float:
        if aim >= shown:
            return _strictest(rankings, aim)
        return float(scores[0]) + spread * math.log(shown / aim)  # The tail is taken to fall exponentially.

    return [Decision(rate, threshold(_MARGIN * rate)) for rate in _RATES if rate >= shown / _REACH]


def decision_at(tail: Tail, fmr: float) -> Decision:
    """Return the highest rate up to `fmr`, or else the least that there is."""
    return max((decision for decision in tail if decision.fmr <= fmr), default=tail[0])


def stretched(scores: np.ndarray, ceiling: float = 1) -> np.ndarray:
    """Scores crowd together below their `ceiling`. Minus the logarithm of the gap spreads them out, without bound.

    A threshold can be raised on this scale by any amount, and an image still matches itself.
    """
    return np.asarray(-np.log(_HEADROOM + np.maximum(ceiling - scores, 0)))


def unstretched(values: np.ndarray, ceiling: float) -> np.ndarray:
    return np.asarray(ceiling + _HEADROOM - np.exp(-values))


def _peaks(scores: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the highest score of each pair of people. The scores, given and returned, run from the highest down."""
    _, firsts = np.unique(pair_keys(one, other), return_index=True)
    return np.asarray(scores[np.sort(firsts)])


def _strictest(rankings: list[np.ndarray], rate: float) -> float:
    """A new impostor beats the k-th highest of n scores with chance k / (n + 1)."""
    thresholds = []
    for highest_first in rankings:
        rank = max(1, int(rate * (len(highest_first) + 1)))
        thresholds.append(float(highest_first[rank - 1]))
    return max(thresholds)
