"""95% intervals, by a jackknife over people. It needs only each person's counts at a few hundred thresholds.

Leaving each person out in turn gives a figure's variance. A few people with many photos can hold most
of the pairs, so Student's t takes its degrees of freedom from the effective number of people. A rate
then gets Wilson's interval, which is lopsided near 0 and 1 and never empty.

A small test tends to miss the rare person who makes many errors, and then its variance is too low as
well. So a rate's inner end, towards one half, is the more cautious of the two.

benchmarks/intervals.py measures the coverage. The constants were chosen by other simulations.
"""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from periroi.scoring import curves

Interval = tuple[float, float]

LEAST_PEOPLE = 5  # With fewer, an interval misses far more often than it says.
_AT_ONCE = 512  # People left out, to bound memory.
_CLUMPING = 0.375  # With no variance to go by, a person's n trials count as n to this power of independent ones.


class _Caution(NamedTuple):
    """`unseen` weighs a clump of the rarer outcome that the test may have missed.

    t has at least `least_freedom`, since the jackknife errs on the wide side where one person holds most pairs.
    """

    unseen: float
    least_freedom: float


_INNER = _Caution(unseen=0.15, least_freedom=3)
_OUTER = _Caution(unseen=0.001, least_freedom=6)


class CountsByPerson:
    """One kind of score, genuine or impostor. `add` may be called from several threads.

    A person's row of `table` holds their count between each two `edges`, and then the sum and the
    sum of squares of their scores less `origin`.
    """

    def __init__(self, people: int, edges: np.ndarray, origin: float) -> None:
        self.table = np.zeros((people, len(edges) + 1))
        self._edges = edges
        self._origin = origin
        self._lock = threading.Lock()

    def add(self, scores: np.ndarray, ends: Sequence[np.ndarray]) -> None:
        """Count each score for the person at each of its pair's `ends`."""
        bins = np.searchsorted(self._edges[1:], scores, "right")
        centred = scores.astype(float) - self._origin
        width = self.table.shape[1]
        for people in ends:
            first = int(people.min())
            span = int(people.max()) - first + 1
            rows = (people - first).astype(np.intp)
            counts = np.bincount(rows * width + bins, minlength=span * width).reshape(span, width).astype(float)
            counts[:, -2] = np.bincount(rows, centred, span)
            counts[:, -1] = np.bincount(rows, centred**2, span)
            with self._lock:
                self.table[first : first + span] += counts


def intervals_of(
    figures: Mapping[str, float], genuine: CountsByPerson, impostor: CountsByPerson, hits: np.ndarray
) -> dict[str, Interval]:
    """Return the interval of each figure. `hits` holds each person's probes found at rank 1, and all their probes."""
    present = np.flatnonzero(genuine.table.any(1) | impostor.table.any(1))
    if len(present) < LEAST_PEOPLE:
        return {}
    parts = [*_shifts(genuine.table, impostor.table, hits, present)]
    genuine_pairs = genuine.table[:, :-2].sum(axis=1)

    intervals = {}
    for name, value in figures.items():
        shifts = np.concatenate([part[name] for part in parts])
        trials = hits[:, 1] if name == "rank1" else genuine_pairs
        if np.count_nonzero(trials) > 1 and np.isfinite(shifts).all():
            interval = _around if name == "d_prime" else _around_rate
            low, high = interval(value, shifts, trials[trials > 0])
            intervals[name] = min(value, round(low, 9)), max(value, round(high, 9))
    return intervals


def _shifts(
    genuine: np.ndarray, impostor: np.ndarray, hits: np.ndarray, people: np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    """Yield, for some people at a time, how far each figure moves when one of them is left out."""
    all_genuine = genuine.sum(0, keepdims=True)
    all_impostor = impostor.sum(0, keepdims=True) / 2  # Each pair was counted at both its ends.
    all_hits = hits.sum(0, keepdims=True)
    whole = _figures(all_genuine, all_impostor, all_hits)
    for start in range(0, len(people), _AT_ONCE):
        some = people[start : start + _AT_ONCE]
        without = _figures(all_genuine - genuine[some], all_impostor - impostor[some], all_hits - hits[some])
        yield {name: without[name] - whole[name] for name in whole}


def _figures(genuine: np.ndarray, impostor: np.ndarray, hits: np.ndarray) -> dict[str, np.ndarray]:
    """Return the figures of each row of counts. They are NaN where a row lacks a kind of pair."""
    with np.errstate(all="ignore"):
        fnmr = _share_below(genuine)
        fmr = (1 - _share_below(impostor)).clip(0, 1)
        return {
            "eer": curves.eer(fmr, fnmr),
            "auc": curves.auc(fmr, fnmr),
            "d_prime": curves.d_prime(_moments(genuine), _moments(impostor)),
            "rank1": hits[:, 0] / hits[:, 1],
            **{f"fnmr@{rate:g}": curves.crossing(rate - fmr, fnmr) for rate in curves.FMRS},
        }


def _around(value: float, shifts: np.ndarray, trials: np.ndarray) -> Interval:
    """Return Student's interval, for a figure that cannot be negative. `trials` counts each person's."""
    reach = _student(_satterthwaite(shifts, trials), _INNER, len(trials)) * math.sqrt(shifts @ shifts)
    return max(0.0, value - reach), value + reach


def _around_rate(rate: float, shifts: np.ndarray, trials: np.ndarray) -> Interval:
    """Return Wilson's interval, for as many independent trials as would have the jackknife's variance."""
    rate = min(max(rate, 0.0), 1.0)  # Rounding can leave an AUC just above 1.
    variance = float(shifts @ shifts)
    shares = trials / trials.sum()
    clump = float((shares**2 / trials**_CLUMPING).sum())  # The share of the trials that fail together.

    def end(direction: int) -> float:
        is_inner = direction * (0.5 - rate) >= 0
        caution = _INNER if is_inner else _OUTER
        freedom = _satterthwaite(shifts, trials) if is_inner else _effective(trials) - 1
        independent = (rate * (1 - rate) + caution.unseen * clump) / (variance + caution.unseen * clump**2)
        pull = _student(freedom, caution, len(trials)) ** 2 / independent
        reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        return (rate + pull / 2 + direction * reach) / (1 + pull)

    return max(0.0, end(-1)), min(1.0, end(+1))


def _satterthwaite(shifts: np.ndarray, trials: np.ndarray) -> float:
    """Return the variance's degrees of freedom: by people's shares of the trials or, if fewer, by their shifts."""
    expected = _effective(trials**2)
    return min(expected, 2 * _effective(shifts**2)) if abs(shifts).max() > 1e-12 else expected


def _effective(weights: np.ndarray) -> float:
    """Return Kish's effective number of some weights."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _student(freedom: float, caution: _Caution, people: int) -> float:
    """Return t's 97.5% point."""
    return float(stdtrit(min(max(freedom, caution.least_freedom), people - 1), 0.975))


def _share_below(counts: np.ndarray) -> np.ndarray:
    """Return the share of each row's scores below each edge."""
    below = np.cumsum(np.c_[np.zeros(len(counts)), counts[:, :-2]], axis=1)
    return np.asarray(below / below[:, -1:])


def _moments(counts: np.ndarray) -> np.ndarray:
    return np.asarray(np.c_[counts[:, :-2].sum(axis=1), counts[:, -2:]])
