"""Figures over the repeats or folds of a test."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from periroi.scoring.curves import Rates
from periroi.scoring.intervals import Estimates, Interval, intervals_of, mean_of

Figures = dict[str, float]


class Pooled(NamedTuple):
    """Each figure's `mean`, its 95% interval, and over several repeats its sample `deviation`."""

    mean: Figures
    deviation: Figures
    intervals: dict[str, Interval]
    estimates: Estimates


def pool(repeats: Sequence[Estimates], of_every_repeat: bool = True) -> Pooled:
    """Pool the figures that every repeat has or, for a small group, each over those repeats that have it."""
    names = dict.fromkeys(name for estimates in repeats for name in estimates)
    found = {name: [estimates[name] for estimates in repeats if name in estimates] for name in names}
    if of_every_repeat:
        found = {name: own for name, own in found.items() if len(own) == len(repeats)}
    means = {name: mean_of(own) for name, own in found.items()}
    deviation = {name: statistics.stdev(one.value for one in own) for name, own in found.items() if len(own) > 1}
    return Pooled({name: mean.value for name, mean in means.items()}, deviation, intervals_of(means), means)


def mean_and_deviation(repeats: Sequence[Figures]) -> tuple[Figures, Figures]:
    """Return the mean and the sample deviation of the figures that every repeat has."""
    names = [name for name in repeats[0] if all(name in figures for figures in repeats)]
    values = {name: [figures[name] for figures in repeats] for name in names}
    mean = {name: statistics.fmean(found) for name, found in values.items()}
    deviation = {name: statistics.stdev(found) for name, found in values.items()} if len(repeats) > 1 else {}
    return mean, deviation


def mean_curve(curves: Sequence[Rates]) -> Rates:
    """Average, at each false positive rate, the lowest false negative rate that each curve reaches within it."""
    if len(curves) == 1:
        return curves[0]
    least = min(curve.least_false_positive for curve in curves)
    false_positive = np.r_[np.geomspace(1, least, 400), 0]
    lowest = [curve.false_negative[np.searchsorted(-curve.false_positive, -false_positive)] for curve in curves]
    return Rates(np.r_[false_positive, 0], np.r_[np.mean(lowest, axis=0), 1])


def mean_cmc(curves: Sequence[Sequence[float]]) -> np.ndarray:
    """A curve ends where it reaches its last value."""
    last = max(2, *map(len, curves))
    return np.asarray(np.mean([np.pad(curve, (0, last - len(curve)), mode="edge") for curve in curves], axis=0))
