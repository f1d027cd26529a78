"""Identification: each probe's search of the gallery, counted from pairs as they come."""

import threading

import numpy as np

from periroi.protocols.trials import Trials
from periroi.scoring.curves import FPIRS, Curve
from periroi.scoring.intervals import intervals_of
from periroi.scoring.tally import Result, Tally


class Searches:
    """Starts from every genuine pair. A probe's mate is its own reference in the gallery, and the others are rivals.

    A pair of the open world is scored once, so either of its rows may be the one in the gallery.
    """

    def __init__(self, trials: Trials, genuine: np.ndarray, probes: np.ndarray, references: np.ndarray) -> None:
        self._trials = trials
        self._lock = threading.Lock()
        self._mate = np.full(len(trials.gallery), np.nan, genuine.dtype)
        self._best_rival = np.full(len(trials.gallery), -np.inf, genuine.dtype)
        self._ranks = np.ones(len(trials.gallery), np.int64)
        for probe, reference in (probes, references), (references, probes):
            is_search = trials.gallery[reference] & trials.is_probe[probe]
            self._mate[probe[is_search]] = genuine[is_search]
        self._mated = np.flatnonzero(~np.isnan(self._mate))

    def add(self, impostor: np.ndarray, probes: np.ndarray, references: np.ndarray) -> None:
        for probe, reference in (probes, references), (references, probes):
            enrolled = np.flatnonzero(self._trials.gallery.take(reference))
            searching = probe[enrolled]
            rivals = impostor[enrolled]
            beaten = searching[rivals >= self._mate[searching]]
            with self._lock:
                np.add.at(self._ranks, beaten, 1)
                np.maximum.at(self._best_rival, searching, rivals)

    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rank of each mate, which is behind the rivals that score at least as much, and its person."""
        return self._ranks[self._mated], self._trials.person[self._mated]

    def with_open_set(self, result: Result) -> Result:
        """Add FNIR against FPIR. With its mate taken out of the gallery, a probe is a person who is not enrolled.

        That does not hold in a closed world, whose people a matcher may have learnt.
        """
        trials = self._trials
        unenrolled = np.flatnonzero(trials.is_probe & ~trials.gallery & np.isfinite(self._best_rival))
        if trials.enrolled_classes or not len(unenrolled) or not len(self._mated):
            return result

        # This is verification by other names, where a mate that is not first fails at any threshold.
        rivals = self._best_rival[unenrolled]
        lowest = min(rivals.min(), self._mate[self._mated].min())
        failure = lowest - abs(lowest) - 1
        mates = np.where(self._ranks == 1, self._mate, failure)[self._mated]
        tally = Tally(mates, rivals, trials.person[self._mated], int(trials.person.max()) + 1)
        tally.add(rivals, trials.person[unenrolled])
        found = tally.result(fmrs=FPIRS)

        estimates = {f"fnir@{fpir}": found.estimates[f"fnmr@{fpir}"] for fpir in found.metrics.fnmr}
        result.metrics.fnir = found.metrics.fnmr
        result.metrics.intervals |= intervals_of(estimates)
        curve = Curve(*(values[found.curve.thresholds >= lowest] for values in found.curve))
        return result._replace(estimates=result.estimates | estimates, open_set=curve)
