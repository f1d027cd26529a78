"""Turns any number of impostor scores into exact metrics, without keeping them.

FNMR changes only at a genuine score. So the genuine scores come first, and impostor scores are then
only counted against them. Counts per person, at fewer thresholds, give the bootstrap.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from periroi.scoring import curves

RESAMPLES = 1000
MAX_RANK = 100
LEAST_PEOPLE = 5  # With fewer, a bootstrap interval misses far more often than it says.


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
    found by rank 1, 2 and so on. `intervals` are 95% ranges by bootstrap over people.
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

    def figures(self) -> dict[str, float]:
        """The single numbers, under the names that `intervals` uses."""
        named = {"eer": self.eer, "auc": self.auc, "d_prime": self.d_prime, "rank1": self.rank1}
        named |= {f"fnmr@{fmr}": value for fmr, value in self.fnmr.items()}
        return {name: value for name, value in named.items() if value is not None}


class Tally:
    """Counts for one set of scores. `add` may be called from several threads.

    `owners` are the genuine pairs' people, numbered from 0 up to `people`; with none, there are no
    intervals. `sample` is some impostor scores, which place further thresholds where those lie.
    Past `most_exact` genuine scores, that many evenly spaced ones serve as thresholds.
    """

    def __init__(
        self,
        genuine: np.ndarray,
        sample: np.ndarray,
        owners: np.ndarray | None = None,
        people: int = 0,
        marks: Mapping[str, float] | None = None,
        most_exact: int | None = None,
    ) -> None:
        self._genuine, self._marks, self._people = np.sort(genuine), dict(marks or {}), people
        sample = np.sort(sample[:: len(sample) // 2**20 + 1])
        marked = np.array(list(self._marks.values()), genuine.dtype)
        self._edges = _edges(
            _spread(self._genuine, most_exact or len(genuine)), marked, _spread(sample, 2000, tail=500)
        )
        self._below = np.zeros(len(self._edges), np.int64)
        self._origin = float(self._genuine[len(genuine) // 2])  # Moments about it lose no precision.
        self._moments, self._lock = np.zeros(3), threading.Lock()
        self._coarse = _edges(_spread(self._genuine, 100), marked, _spread(sample, 10, tail=70))
        self._genuine_by_person, self._impostor_by_person = np.zeros((2, people, len(self._coarse) + 2))
        if owners is not None:
            self._count_by_person(self._genuine_by_person, genuine, [owners])

    def add(self, scores: np.ndarray, *owners: np.ndarray) -> None:
        """Count impostor scores. `owners` are the people at the pairs' two ends."""
        if len(scores):
            below, moments = np.searchsorted(np.sort(scores), self._edges), self._moments_of(scores)
            with self._lock:
                self._below += below
                self._moments += moments
            if self._people:
                self._count_by_person(self._impostor_by_person, scores, owners)

    @property
    def impostors(self) -> int:
        return int(self._below[-1])

    def curve(self) -> curves.Curve:
        fnmr = np.searchsorted(self._genuine, self._edges) / len(self._genuine)
        return curves.Curve(self._edges, (self.impostors - self._below) / self.impostors, fnmr)

    def metrics(self, seed: int = 0, ranks: np.ndarray | None = None, rank_owners: np.ndarray | None = None) -> Metrics:
        """Return the figures. `ranks` holds the rank of each probe's own class, and `rank_owners` its person."""
        curve = self.curve()
        d_prime = float(curves.d_prime(self._moments_of(self._genuine), self._moments))
        metrics = Metrics(
            genuine=len(self._genuine),
            impostor=self.impostors,
            eer=float(curves.eer(curve.fmr, curve.fnmr)),
            auc=float(curves.auc(curve.fmr, curve.fnmr)),
            d_prime=round(d_prime, 9) if np.isfinite(d_prime) else None,
            fnmr={
                f"{fmr:g}": float(curve.fnmr[curve.index_of_fmr(fmr)]) for fmr in curves.supported_fmrs(self.impostors)
            },
        )
        for name, threshold in self._marks.items():
            at = np.searchsorted(self._edges, self._edges.dtype.type(threshold))
            metrics.at_thresholds[name] = OperatingPoint(threshold, float(curve.fmr[at]), float(curve.fnmr[at]))
        hits = None
        if ranks is not None and len(ranks):
            metrics.cmc = (np.bincount(ranks).cumsum()[1 : MAX_RANK + 1] / len(ranks)).tolist()
            metrics.rank1 = metrics.cmc[0]
            if rank_owners is not None:
                hits = np.array([np.bincount(rank_owners, hit, self._people) for hit in (ranks == 1, None)]).T
        if self._people:
            metrics.intervals = self._intervals(seed, hits)
        return metrics

    def _moments_of(self, scores: np.ndarray) -> np.ndarray:
        centred = scores.astype(float) - self._origin
        return np.array([len(scores), centred.sum(), centred @ centred])

    def _count_by_person(
        self, table: np.ndarray, scores: np.ndarray, ends: tuple[np.ndarray, ...] | list[np.ndarray]
    ) -> None:
        """A person's row is their count between each two coarse thresholds, a spare, and two moments."""
        bins, width = np.searchsorted(self._coarse[1:], scores, "right"), table.shape[1]
        centred = scores.astype(float) - self._origin
        for owners in ends:
            first, span = int(owners.min()), int(np.ptp(owners)) + 1
            owners = (owners - first).astype(np.intp)
            counts = np.bincount(owners * width + bins, minlength=span * width).reshape(span, width).astype(float)
            counts[:, -2], counts[:, -1] = np.bincount(owners, centred, span), np.bincount(owners, centred**2, span)
            with self._lock:
                table[first : first + span] += counts

    def _intervals(self, seed: int, hits: np.ndarray | None) -> dict[str, tuple[float, float]]:
        """Redraw people with replacement.

        A person drawn w times weighs w in genuine pairs. An impostor pair weighs w_a + w_b - 1, the
        first-order form of w_a * w_b, which needs counts per person rather than per two people.
        """
        present = np.flatnonzero(self._genuine_by_person.any(1) | self._impostor_by_person.any(1))
        if len(present) < LEAST_PEOPLE:
            return {}
        rng, tables = np.random.default_rng(seed), [self._genuine_by_person, self._impostor_by_person]
        table = np.hstack([part[present] for part in (*tables, np.zeros((self._people, 2)) if hits is None else hits)])
        draws = (
            rng.multinomial(len(present), np.full(len(present), 1 / len(present)), 50) for _ in range(RESAMPLES // 50)
        )
        genuine, impostor, ranked = np.hsplit(
            np.vstack([w @ table for w in draws]), np.array([1, 2]) * tables[0].shape[1]
        )
        impostor -= tables[1].sum(0) / 2

        with np.errstate(all="ignore"):  # A draw with no genuine pair gives NaN, and is left out.
            below = [np.cumsum(np.c_[np.zeros(RESAMPLES), part[:, :-3]], 1) for part in (genuine, impostor)]
            fnmr, fmr = below[0] / below[0][:, -1:], (1 - below[1] / below[1][:, -1:]).clip(0, 1)
            moments = (
                np.c_[count[:, -1], part[:, -2:]] for count, part in zip(below, (genuine, impostor), strict=True)
            )
            figures = {"eer": curves.eer(fmr, fnmr), "auc": curves.auc(fmr, fnmr).clip(0, 1)}
            figures |= {"d_prime": curves.d_prime(*moments), "rank1": ranked[:, 0] / ranked[:, 1]}
            figures |= {f"fnmr@{x:g}": curves.crossing(x - fmr, fnmr) for x in curves.supported_fmrs(self.impostors)}
        finite = {name: values[np.isfinite(values)] for name, values in figures.items()}
        ranges = {name: np.quantile(v, [0.025, 0.975]).round(6) for name, v in finite.items() if len(v) > RESAMPLES / 2}
        return {name: (float(low), float(high)) for name, (low, high) in ranges.items()}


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
