"""Counts one score's pairs as they come, for its error rates and its probes' ranks."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from periroi.scoring.curves import Curve, supported_fmrs
from periroi.scoring.tally import Metrics, Tally
from periroi.scoring.trials import Pairs, Trials

MOST_EXACT = 2**15  # Past this many genuine pairs, FNMR moves in steps of 0.003 points.


class Result(NamedTuple):
    metrics: Metrics
    curve: Curve

    def thresholds(self) -> dict[str, float]:
        """The thresholds that reach this result's EER and each supported FMR."""
        places = {f"fmr_{fmr:g}": self.curve.index_of_fmr(fmr) for fmr in supported_fmrs(self.metrics.impostor)}
        finite = self.curve.thresholds.clip(self.curve.thresholds[1], self.curve.thresholds[-2])
        return {name: float(finite[at]) for name, at in {"eer": self.curve.index_of_eer(), **places}.items()}


class Counter:
    """One score's tally, and its probes' ranks. With `members`, only pairs among those rows count."""

    def __init__(
        self,
        trials: Trials,
        near: list[Pairs],
        name: str,
        marks: Mapping[str, float],
        members: np.ndarray | None = None,
    ) -> None:
        self.marks, self._trials, self._name, self._members = marks, trials, name, members
        genuine = [pairs for pairs in near if pairs.genuine]
        scores, a, b = (
            np.concatenate(parts) for parts in zip(*((p.scores[name], p.a, p.b) for p in genuine), strict=True)
        )
        sample = np.concatenate([scores[:0], *(pairs.scores[name] for pairs in near if not pairs.genuine)])
        self.tally = Tally(scores, sample, trials.person[a], int(trials.person.max()) + 1, marks, MOST_EXACT)

        # A probe's mate is its score against its own class in the gallery. Groups are not ranked.
        self._mate, self._lock = np.full(len(trials.person), np.nan, np.float32), threading.Lock()
        self._ranks = np.ones(len(trials.person), np.int64)
        for probe, enrolled in ((a, b), (b, a)) if members is None else ():
            self._mate[probe[trials.gallery[enrolled]]] = scores[trials.gallery[enrolled]]

    def add(self, given: Pairs) -> None:
        if not (pairs := given if self._members is None else among(given, self._members)):
            return
        scores, trials = pairs.scores[self._name], self._trials
        self.tally.add(scores, trials.person.take(pairs.a), trials.person.take(pairs.b))
        for probe, enrolled in ((pairs.a, pairs.b), (pairs.b, pairs.a)) if self._members is None else ():
            rivals = np.flatnonzero(trials.gallery.take(enrolled))
            ahead = probe[rivals][scores[rivals] >= self._mate[probe[rivals]]]  # A tie counts against the probe.
            with self._lock:
                np.add.at(self._ranks, ahead, 1)

    def result(self, seed: int) -> Result:
        probes = ~np.isnan(self._mate)
        return Result(self.tally.metrics(seed, self._ranks[probes], self._trials.person[probes]), self.tally.curve())


def among(pairs: Pairs, members: np.ndarray) -> Pairs | None:
    kept = np.flatnonzero(members.take(pairs.a) & members.take(pairs.b))
    if not len(kept):
        return None
    return pairs._replace(a=pairs.a[kept], b=pairs.b[kept], scores={name: s[kept] for name, s in pairs.scores.items()})
