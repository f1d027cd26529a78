"""Turns any number of impostor scores into exact metrics, without keeping them.

FNMR changes only at a genuine score. So the genuine scores come first, and impostor scores are then
only counted against them. Counts per person, at fewer thresholds, give the intervals.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from periroi.scoring import curves
from periroi.scoring.bins import Bins
from periroi.scoring.intervals import Estimates, intervals_of
from periroi.scoring.jackknife import CountsByPerson, estimates_of

MAX_RANK = 100
_WAITING_PER_THRESHOLD = 16


@dataclass(frozen=True)
class OperatingPoint:
    """The error rates reached at a threshold that was set elsewhere."""

    threshold: float
    fmr: float
    fnmr: float


@dataclass
class Metrics:
    """The figures of one set of scores. Rates are fractions.

    `fnmr` is keyed by the FMRs that the number of impostor pairs supports. `cmc` is the share of probes
    found by rank 1, 2 and so on. `fnir` is keyed likewise by FPIR, in tests of strangers. `intervals` are 95%
    ranges by a jackknife over people.
    """

    genuine: int
    impostor: int
    eer: float
    auc: float
    d_prime: float | None
    fnmr: dict[str, float]
    rank1: float | None = None
    cmc: list[float] = field(default_factory=list)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    at_thresholds: dict[str, OperatingPoint] = field(default_factory=dict)
    fnir: dict[str, float] = field(default_factory=dict)

    def figures(self) -> dict[str, float]:
        """The single numbers, under the names that `intervals` uses."""
        named = {"eer": self.eer, "auc": self.auc, "d_prime": self.d_prime, "rank1": self.rank1}
        named |= {f"fnmr@{fmr}": value for fmr, value in self.fnmr.items()}
        named |= {f"fnir@{fpir}": value for fpir, value in self.fnir.items()}
        return {name: value for name, value in named.items() if value is not None}


class Result(NamedTuple):
    """`estimates` has an entry for each figure. `open_set` is FNIR against FPIR, where strangers search a gallery."""

    metrics: Metrics
    curve: curves.Curve
    estimates: Estimates
    open_set: curves.Curve | None = None

    def thresholds(self) -> dict[str, float]:
        """The thresholds that reach this result's EER and each supported FMR."""
        fmrs = curves.supported_fmrs(self.metrics.impostor)
        places = {"eer": self.curve.index_of_eer()} | {f"fmr_{fmr:g}": self.curve.index_of_fmr(fmr) for fmr in fmrs}
        finite = self.curve.thresholds.clip(self.curve.thresholds[1], self.curve.thresholds[-2])
        return {name: float(finite[place]) for name, place in places.items()}


class Tally:
    """Counts for one set of scores. `add` may be called from several threads.

    Args:
        genuine: Every genuine score.
        sample: Some impostor scores, which place further thresholds where those lie. They are not counted.
        owners: The person of each genuine score, from 0. Without them there are no intervals.
        people: How many people there are.
        thresholds: Named thresholds, at which the error rates are given too.
        most_exact: Past this many genuine scores, that many evenly spaced ones serve as thresholds.
    """

    def __init__(
        self,
        genuine: np.ndarray,
        sample: np.ndarray,
        owners: np.ndarray | None = None,
        people: int = 0,
        thresholds: Mapping[str, float] | None = None,
        most_exact: int | None = None,
    ) -> None:
        self._genuine = np.sort(genuine)
        self._thresholds = dict(thresholds or {})
        self.impostors = 0
        self._people = people
        self._origin = float(self._genuine[len(genuine) // 2])  # Moments about it lose no precision.
        sample = np.sort(sample[:: len(sample) // 2**20 + 1])
        named = np.array(list(self._thresholds.values()), genuine.dtype)

        exact = _spread(self._genuine, most_exact or len(genuine))
        self._edges = _edges(exact, named, _spread(sample, 2000, tail=500))
        self._impostors_below = np.zeros(len(self._edges), np.int64)
        self._impostor_moments = np.zeros(3)
        self._waiting: list[np.ndarray] = []
        self._lock = threading.Lock()

        bins = Bins(_edges(_spread(self._genuine, 100), named, _spread(sample, 20, tail=70)))
        self._genuine_by_person = CountsByPerson(people, bins, genuine, self._origin)
        self._impostor_by_person = CountsByPerson(people, bins, _spread(sample, 2**14), self._origin)
        if owners is not None:
            self._genuine_by_person.add(genuine, [owners])

    def add(self, scores: np.ndarray, *owners: np.ndarray) -> None:
        """Count impostor scores. `owners` are the people at the pairs' two ends."""
        if not len(scores):
            return
        if owners:
            self._impostor_by_person.add(scores, owners)
        # Looking up every threshold costs as much for a few scores as for many, so they wait for more.
        with self._lock:
            self._waiting.append(scores)
            self.impostors += len(scores)
            is_due = sum(map(len, self._waiting)) >= _WAITING_PER_THRESHOLD * len(self._edges)
        if is_due:
            self._count_waiting()

    def curve(self) -> curves.Curve:
        self._count_waiting()
        fmr = (self.impostors - self._impostors_below) / self.impostors
        fnmr = np.searchsorted(self._genuine, self._edges) / len(self._genuine)
        return curves.Curve(self._edges, fmr, fnmr)

    def metrics(self, ranks: np.ndarray | None = None, rank_owners: np.ndarray | None = None) -> Metrics:
        return self.result(ranks, rank_owners).metrics

    def result(
        self,
        ranks: np.ndarray | None = None,
        rank_owners: np.ndarray | None = None,
        fmrs: Sequence[float] = curves.FMRS,
    ) -> Result:
        """Return the figures. `ranks` holds the rank of each probe's own class, and `rank_owners` its person."""
        curve = self.curve()
        fmrs = curves.supported_fmrs(self.impostors, fmrs)
        d_prime = float(curves.d_prime(self._moments_of(self._genuine), self._impostor_moments))
        metrics = Metrics(
            genuine=len(self._genuine),
            impostor=self.impostors,
            eer=float(curves.eer(curve.fmr, curve.fnmr)),
            auc=float(curves.auc(curve.fmr, curve.fnmr)),
            d_prime=round(d_prime, 9) if np.isfinite(d_prime) else None,
            fnmr={f"{fmr:g}": float(curve.fnmr[curve.index_of_fmr(fmr)]) for fmr in fmrs},
        )
        for name, threshold in self._thresholds.items():
            place = np.searchsorted(self._edges, self._edges.dtype.type(threshold))
            metrics.at_thresholds[name] = OperatingPoint(threshold, float(curve.fmr[place]), float(curve.fnmr[place]))

        hits = np.zeros((self._people, 2))
        if ranks is not None and len(ranks):
            metrics.cmc = (np.bincount(ranks).cumsum()[1 : MAX_RANK + 1] / len(ranks)).tolist()
            metrics.rank1 = metrics.cmc[0]
            if rank_owners is not None:
                hits[:, 0] = np.bincount(rank_owners, ranks == 1, self._people)
                hits[:, 1] = np.bincount(rank_owners, minlength=self._people)
        estimates = estimates_of(metrics.figures(), self._genuine_by_person, self._impostor_by_person, hits)
        metrics.intervals = intervals_of(estimates)
        return Result(metrics, curve, estimates)

    def _count_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        scores = np.concatenate(waiting)
        moments = self._moments_of(scores)
        scores.sort()
        below = np.searchsorted(scores, self._edges)
        with self._lock:
            self._impostors_below += below
            self._impostor_moments += moments

    def _moments_of(self, scores: np.ndarray) -> np.ndarray:
        centred = scores.astype(float) - self._origin
        return np.array([len(scores), centred.sum(), centred @ centred])


def _spread(ordered: np.ndarray, count: int, tail: int = 0) -> np.ndarray:
    """Pick evenly spaced scores from sorted ones, and `tail` more that crowd towards the highest."""
    if len(ordered) <= count:
        return ordered
    places = np.r_[np.linspace(0, len(ordered) - 1, count), len(ordered) - np.geomspace(1, len(ordered), tail)]
    return np.asarray(ordered[places.round().astype(int)])


def _edges(*scores: np.ndarray) -> np.ndarray:
    """Return thresholds at and just above the scores, which tells ties apart, between the two infinities."""
    values = np.concatenate(scores)
    return np.unique(np.concatenate([values, np.nextafter(values, np.inf), [-np.inf, np.inf]], dtype=values.dtype))
