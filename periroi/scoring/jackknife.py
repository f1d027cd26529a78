"""Leaves each person out in turn. That needs only each person's counts at a few hundred thresholds."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from periroi.scoring import curves
from periroi.scoring.bins import Bins
from periroi.scoring.intervals import Estimate, Estimates

_AT_ONCE = 512  # People left out, to bound memory.
_SLOPE_PEOPLE = 10  # The ROC's slope is measured over a stretch that holds about this many, or more.


class CountsByPerson:
    """One kind of score, genuine or impostor. `add` may be called from several threads.

    A person's row of `table` holds their count in each of the `bins`. A `sample` of the scores says
    what a bin's scores are like, which is near enough for the shifts of their mean and variance.
    """

    def __init__(self, people: int, bins: Bins, sample: np.ndarray, origin: float) -> None:
        self.table = np.zeros((people, len(bins)))
        self._bins = bins
        self._ends = 1
        self._lock = threading.Lock()

        # Each bin's lower edge stands in where the sample has none of its scores.
        floors = bins.edges[:-1].clip(bins.edges[1]).astype(float) - origin
        of_sample = bins.of(sample)
        centred = sample.astype(float) - origin
        counts = np.bincount(of_sample, minlength=len(bins))
        means = (np.bincount(of_sample, centred**power, len(bins)) / np.maximum(counts, 1) for power in range(3))
        self._powers = np.where(counts[:, None] > 0, np.column_stack([*means]), floors[:, None] ** np.arange(3))

    def add(self, scores: np.ndarray, ends: Sequence[np.ndarray]) -> None:
        """Count each score for the person at each of its pair's `ends`."""
        self._ends = len(ends)
        bins = self._bins.of(scores)
        width = len(self._bins)
        for people in ends:
            first = int(people.min())
            span = int(people.max()) - first + 1
            counts = np.bincount((people - first) * width + bins, minlength=span * width).reshape(span, width)
            with self._lock:
                self.table[first : first + span] += counts

    def moments(self, counts: np.ndarray) -> np.ndarray:
        """Return the number, the sum and the sum of squares of the scores in each row of counts."""
        return np.asarray(counts @ self._powers)

    def totals(self) -> np.ndarray:
        """Return the counts of everybody together as one row, with each pair in it once."""
        return np.asarray(self.table.sum(0, keepdims=True) / self._ends)


def estimates_of(
    figures: Mapping[str, float], genuine: CountsByPerson, impostor: CountsByPerson, hits: np.ndarray
) -> Estimates:
    """Return each figure's estimate. `hits` holds each person's probes found at rank 1, and all their probes."""
    people = np.flatnonzero(genuine.table.any(1) | impostor.table.any(1))
    if not len(people):
        return {}
    parts = [*_shifts(genuine, impostor, hits, people)]
    genuine_pairs = genuine.table[people].sum(axis=1)
    return {
        name: Estimate(
            value=value,
            people=people,
            shifts=np.concatenate([part[name] for part in parts]),
            trials=hits[people, 1] if name == "rank1" else genuine_pairs,
            is_rate=name != "d_prime",
        )
        for name, value in figures.items()
    }


def rate_estimate(errors: np.ndarray, pairs: np.ndarray, ends: int) -> Estimate:
    """Estimate a rate from each person's `errors` and `pairs`. Each pair is counted at so many of its `ends`."""
    people = np.flatnonzero(pairs)
    all_errors = errors.sum() / ends
    all_pairs = pairs.sum() / ends
    rate = float(all_errors / all_pairs)
    with np.errstate(all="ignore"):
        without = (all_errors - errors[people]) / (all_pairs - pairs[people])
    return Estimate(rate, people, without - rate, pairs[people].astype(float), is_rate=True)


def _shifts(
    genuine: CountsByPerson, impostor: CountsByPerson, hits: np.ndarray, people: np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    """Yield, for some people at a time, how far each figure moves when one of them is left out."""
    all_genuine = genuine.totals()
    all_impostor = impostor.totals()
    all_hits = hits.sum(0, keepdims=True)

    eer = _smooth_eer(*_rates(all_genuine, all_impostor), people=int(genuine.table.any(axis=1).sum()))

    def figures(genuine_counts: np.ndarray, impostor_counts: np.ndarray, found: np.ndarray) -> dict[str, np.ndarray]:
        """Return the figures of each row of counts. They are NaN where a row lacks a kind of pair."""
        with np.errstate(all="ignore"):
            fmr, fnmr = _rates(genuine_counts, impostor_counts)
            return {
                "eer": eer(fmr, fnmr),
                "auc": curves.auc(fmr, fnmr),
                "d_prime": curves.d_prime(genuine.moments(genuine_counts), impostor.moments(impostor_counts)),
                "rank1": found[:, 0] / found[:, 1],
                **{f"fnmr@{rate:g}": curves.crossing(rate - fmr, fnmr) for rate in {*curves.FMRS, *curves.FPIRS}},
            }

    whole = figures(all_genuine, all_impostor, all_hits)
    for start in range(0, len(people), _AT_ONCE):
        some = people[start : start + _AT_ONCE]
        without = figures(all_genuine - genuine.table[some], all_impostor - impostor.table[some], all_hits - hits[some])
        yield {name: without[name] - whole[name] for name in whole}


def _smooth_eer(fmr: np.ndarray, fnmr: np.ndarray, people: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return the EER of curves that lie near this one, as if the ROC were straight where it crosses FMR = FNMR.

    A real ROC is a staircase. Its own crossing would move by the one step that it lies on, and so tell little.
    """
    gap = fnmr - fmr
    reach = min(max(float(curves.eer(fmr, fnmr)[0]), _SLOPE_PEOPLE / people), 0.5)
    rise = float((curves.crossing(gap - reach, fnmr) - curves.crossing(gap + reach, fnmr))[0])
    weight_of_fmr = rise / (2 * reach)

    def eer(near_fmr: np.ndarray, near_fnmr: np.ndarray) -> np.ndarray:
        return curves.crossing(gap, weight_of_fmr * near_fmr + (1 - weight_of_fmr) * near_fnmr)

    return eer


def _rates(genuine: np.ndarray, impostor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the FMR and the FNMR of each row of counts, at each edge."""
    return (1 - _share_below(impostor)).clip(0, 1), _share_below(genuine)


def _share_below(counts: np.ndarray) -> np.ndarray:
    """Return the share of each row's scores below each edge."""
    below = np.cumsum(np.c_[np.zeros(len(counts)), counts], axis=1)
    return np.asarray(below / below[:, -1:])
