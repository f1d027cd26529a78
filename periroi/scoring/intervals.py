"""95% intervals, by a jackknife over people.

Leaving each person out in turn gives a figure's variance. A few people with many photos can hold most
of the pairs, so Student's t takes its degrees of freedom from the effective number of people. A rate
then gets Wilson's interval, which is lopsided near 0 and 1 and never empty.

A small test tends to miss the rare person who makes many errors, and then its variance is too low as
well. So a rate's inner end, towards one half, is the more cautious of the two.

benchmarks/intervals.py and differences.py measure the coverage. The constants were chosen by other simulations.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

Interval = tuple[float, float]

LEAST_PEOPLE = 5  # With fewer, an interval misses far more often than it says.
_CLUMPING = 0.375  # With no variance to go by, a person's n trials count as n to this power of independent ones.


class _Caution(NamedTuple):
    """`unseen` weighs a clump of the rarer outcome that the test may have missed.

    t has at least `least_freedom`, since the jackknife errs on the wide side where one person holds most pairs.
    """

    unseen: float
    least_freedom: float


_INNER = _Caution(unseen=0.15, least_freedom=3)
_OUTER = _Caution(unseen=0.001, least_freedom=6)
_PAIRED = _Caution(unseen=0.002, least_freedom=5)


class Estimate(NamedTuple):
    """A figure, and how much it owes to each person.

    Attributes:
        value: The figure.
        people: The numbers of the people who take part in it.
        shifts: How far it moves when each of them is left out.
        trials: How many of its pairs or searches each of them has.
        is_rate: Whether it lies between 0 and 1.
    """

    value: float
    people: np.ndarray
    shifts: np.ndarray
    trials: np.ndarray
    is_rate: bool


Estimates = dict[str, Estimate]  # By the figure's name.


def intervals_of(estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
    """Return the interval of each figure that has enough people for one."""
    intervals = {}
    for name, (value, _, shifts, trials, is_rate) in estimates.items():
        if _has_interval(shifts, trials):
            low, high = (_around_rate if is_rate else _around)(value, shifts, trials[trials > 0])
            intervals[name] = min(value, round(low, 9)), max(value, round(high, 9))
    return intervals


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean over repeats or folds. A person is left out of all of them at once."""
    if len(estimates) == 1:
        return estimates[0]
    total = sum(estimate.value for estimate in estimates)

    def mended(estimate: Estimate) -> Estimate:
        """A fold that cannot do without a person gives way to the mean of the others."""
        others = (total - estimate.value) / (len(estimates) - 1)
        return estimate._replace(
            shifts=np.where(np.isfinite(estimate.shifts), estimate.shifts, others - estimate.value)
        )

    return _weighted_sum([*map(mended, estimates)], [1 / len(estimates)] * len(estimates))


def difference_of(one: Estimate, other: Estimate) -> tuple[float, Interval | None]:
    """Return one figure less another, and its interval. A person is left out of both at once, which pairs them."""
    difference, _, shifts, trials, is_rate = _weighted_sum([one, other], [1, -1])
    if not _has_interval(shifts, trials):
        return difference, None
    trials = trials[trials > 0]
    unseen = _PAIRED.unseen * _clump(trials) ** 2 if is_rate else 0
    reach = _student(_satterthwaite(shifts, trials), _PAIRED, len(trials)) * math.sqrt(shifts @ shifts + unseen)
    return difference, (round(difference - reach, 9), round(difference + reach, 9))


def _weighted_sum(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    people, places = np.unique(np.concatenate([estimate.people for estimate in estimates]), return_inverse=True)
    shifts = np.concatenate([weight * estimate.shifts for weight, estimate in zip(weights, estimates, strict=True)])
    trials = np.zeros(len(people))
    np.maximum.at(trials, places, np.concatenate([estimate.trials for estimate in estimates]))
    value = math.fsum(weight * estimate.value for weight, estimate in zip(weights, estimates, strict=True))
    return Estimate(value, people, np.bincount(places, shifts), trials, estimates[0].is_rate)


def _has_interval(shifts: np.ndarray, trials: np.ndarray) -> bool:
    return bool(len(shifts) >= LEAST_PEOPLE and np.count_nonzero(trials) > 1 and np.isfinite(shifts).all())


def _clump(trials: np.ndarray) -> float:
    """Return the share of the trials that fail together."""
    shares = trials / trials.sum()
    return float((shares**2 / trials**_CLUMPING).sum())


def _around(value: float, shifts: np.ndarray, trials: np.ndarray) -> Interval:
    """Return Student's interval, for a figure that cannot be negative. `trials` counts each person's."""
    reach = _student(_satterthwaite(shifts, trials), _INNER, len(trials)) * math.sqrt(shifts @ shifts)
    return max(0.0, value - reach), value + reach


def _around_rate(rate: float, shifts: np.ndarray, trials: np.ndarray) -> Interval:
    """Return Wilson's interval, for as many independent trials as would have the jackknife's variance."""
    rate = min(max(rate, 0.0), 1.0)  # Rounding can leave an AUC just above 1.
    variance = float(shifts @ shifts)
    clump = _clump(trials)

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
