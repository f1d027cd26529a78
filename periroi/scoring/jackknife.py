"""Leaves each person out in turn. That needs only each person's counts at a few hundred thresholds."""

import threading
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from periroi.scoring import curves
from periroi.scoring.intervals import Estimate, Estimates

_AT_ONCE = 512  # People left out, to bound memory.


class CountsByPerson:
    """One kind of score, genuine or impostor. `add` may be called from several threads.

    A person's row of `table` holds their count between each two `edges`, and then the sum and the
    sum of squares of their scores less `origin`.
    """

    def __init__(self, people: int, edges: np.ndarray, origin: float) -> None:
        self.table = np.zeros((people, len(edges) + 1))
        self._edges = edges
        self._origin = origin
        self._ends = 1
        self._lock = threading.Lock()

    def add(self, scores: np.ndarray, ends: Sequence[np.ndarray]) -> None:
        """Count each score for the person at each of its pair's `ends`."""
        self._ends = len(ends)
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
    genuine_pairs = genuine.table[people, :-2].sum(axis=1)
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
    whole = _figures(all_genuine, all_impostor, all_hits)
    for start in range(0, len(people), _AT_ONCE):
        some = people[start : start + _AT_ONCE]
        without = _figures(
            all_genuine - genuine.table[some], all_impostor - impostor.table[some], all_hits - hits[some]
        )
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
            **{f"fnmr@{rate:g}": curves.crossing(rate - fmr, fnmr) for rate in {*curves.FMRS, *curves.FPIRS}},
        }


def _share_below(counts: np.ndarray) -> np.ndarray:
    """Return the share of each row's scores below each edge."""
    below = np.cumsum(np.c_[np.zeros(len(counts)), counts[:, :-2]], axis=1)
    return np.asarray(below / below[:, -1:])


def _moments(counts: np.ndarray) -> np.ndarray:
    return np.asarray(np.c_[counts[:, :-2].sum(axis=1), counts[:, -2:]])
