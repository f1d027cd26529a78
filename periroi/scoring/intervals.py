"""95% intervals, by a bootstrap over people. It needs only each person's counts at a few hundred thresholds."""

import threading
from collections.abc import Sequence

import numpy as np

from periroi.scoring import curves

RESAMPLES = 1000
LEAST_PEOPLE = 5  # With fewer, a bootstrap interval misses far more often than it says.
_AT_ONCE = 50  # Resamples, to bound memory.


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


def bootstrap(
    genuine: CountsByPerson, impostor: CountsByPerson, hits: np.ndarray, fmrs: Sequence[float], seed: int
) -> dict[str, tuple[float, float]]:
    """Return the interval of each figure. `hits` holds each person's probes found at rank 1, and all their probes.

    A person drawn w times weighs w in genuine pairs. An impostor pair weighs w_a + w_b - 1, the
    first-order form of w_a * w_b, which needs counts per person rather than per two people.
    """
    present = np.flatnonzero(genuine.table.any(1) | impostor.table.any(1))
    if len(present) < LEAST_PEOPLE:
        return {}
    tables = genuine.table[present], impostor.table[present], hits[present]
    drawn_genuine, drawn_impostor, drawn_hits = _resampled(tables, seed)
    drawn_impostor -= impostor.table.sum(0) / 2

    with np.errstate(all="ignore"):  # A draw with no genuine pair gives NaN, and is left out.
        fnmr = _share_below(drawn_genuine)
        fmr = (1 - _share_below(drawn_impostor)).clip(0, 1)
        figures = {
            "eer": curves.eer(fmr, fnmr),
            "auc": curves.auc(fmr, fnmr).clip(0, 1),
            "d_prime": curves.d_prime(_moments(drawn_genuine), _moments(drawn_impostor)),
            "rank1": drawn_hits[:, 0] / drawn_hits[:, 1],
            **{f"fnmr@{rate:g}": curves.crossing(rate - fmr, fnmr) for rate in fmrs},
        }

    intervals = {}
    for name, values in figures.items():
        finite = values[np.isfinite(values)]
        if len(finite) > RESAMPLES / 2:
            low, high = np.quantile(finite, [0.025, 0.975]).round(6)
            intervals[name] = float(low), float(high)
    return intervals


def _resampled(tables: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """Draw people with replacement. Return for each table the sum of its rows in each draw."""
    rng = np.random.default_rng(seed)
    people = len(tables[0])
    sums: list[list[np.ndarray]] = [[] for _ in tables]
    for _ in range(RESAMPLES // _AT_ONCE):
        times_drawn = rng.multinomial(people, np.full(people, 1 / people), _AT_ONCE).astype(float)
        for parts, table in zip(sums, tables, strict=True):
            parts.append(times_drawn @ table)
    return [np.vstack(parts) for parts in sums]


def _share_below(drawn: np.ndarray) -> np.ndarray:
    """Return the share of each draw's scores below each edge."""
    below = np.cumsum(np.c_[np.zeros(len(drawn)), drawn[:, :-2]], axis=1)
    return np.asarray(below / below[:, -1:])


def _moments(drawn: np.ndarray) -> np.ndarray:
    return np.asarray(np.c_[drawn[:, :-2].sum(axis=1), drawn[:, -2:]])
