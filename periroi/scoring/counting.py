"""Counts one score's pairs as they come, for its error rates and its probes' ranks."""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from periroi.protocols.trials import Pairs, Trials
from periroi.scoring.curves import Curve, supported_fmrs
from periroi.scoring.tally import Metrics, Tally

MOST_EXACT = 2**15  # Past this many genuine pairs, FNMR moves in steps of 0.003 points.


class Result(NamedTuple):
    metrics: Metrics
    curve: Curve

    def thresholds(self) -> dict[str, float]:
        """The thresholds that reach this result's EER and each supported FMR."""
        places = {"eer": self.curve.index_of_eer()}
        places |= {f"fmr_{fmr:g}": self.curve.index_of_fmr(fmr) for fmr in supported_fmrs(self.metrics.impostor)}
        finite = self.curve.thresholds.clip(self.curve.thresholds[1], self.curve.thresholds[-2])
        return {name: float(finite[place]) for name, place in places.items()}


class ScoreCounter:
    """The tally of the score `name`, and its probes' ranks. It starts from `first`, which holds every genuine pair.

    With `members`, it counts only the pairs among those rows, and ranks nothing.
    """

    def __init__(
        self,
        trials: Trials,
        first: list[Pairs],
        name: str,
        thresholds: Mapping[str, float],
        members: np.ndarray | None = None,
    ) -> None:
        self._person = trials.person
        self._name = name
        self._members = members
        genuine, impostor_sample = scores_of(first, name)
        probes = np.concatenate([pairs.probes for pairs in first if pairs.genuine])
        references = np.concatenate([pairs.references for pairs in first if pairs.genuine])
        people = int(trials.person.max()) + 1
        self._tally = Tally(genuine, impostor_sample, trials.person[probes], people, thresholds, MOST_EXACT)
        self._ranks = _Ranks(trials.gallery, genuine, probes, references) if members is None else None

    @property
    def has_impostors(self) -> bool:
        return self._tally.impostors > 0

    def add(self, impostors: Pairs) -> None:
        pairs = impostors if self._members is None else impostors.among(self._members)
        if pairs is None:
            return
        scores = pairs.scores[self._name]
        self._tally.add(scores, self._person.take(pairs.probes), self._person.take(pairs.references))
        if self._ranks:
            self._ranks.add(scores, pairs.probes, pairs.references)

    def result(self) -> Result:
        if self._ranks is None:
            return Result(self._tally.metrics(), self._tally.curve())
        mated = self._ranks.mated
        return Result(self._tally.metrics(self._ranks.ranks[mated], self._person[mated]), self._tally.curve())


class _Ranks:
    """Each probe's rank: one more than the gallery's impostors that score at least as its own class does.

    A pair of the open world is scored once, so either of its rows may be the one in the gallery.
    """

    def __init__(self, gallery: np.ndarray, genuine: np.ndarray, probes: np.ndarray, references: np.ndarray) -> None:
        self._gallery = gallery
        self._lock = threading.Lock()
        self._mated_score = np.full(len(gallery), np.nan, np.float32)
        self.ranks = np.ones(len(gallery), np.int64)
        for probe, reference in (probes, references), (references, probes):
            is_enrolled = gallery[reference]
            self._mated_score[probe[is_enrolled]] = genuine[is_enrolled]

    @property
    def mated(self) -> np.ndarray:
        """Marks the probes that make a genuine pair with the gallery."""
        return np.asarray(~np.isnan(self._mated_score))

    def add(self, impostor: np.ndarray, probes: np.ndarray, references: np.ndarray) -> None:
        for probe, reference in (probes, references), (references, probes):
            enrolled = np.flatnonzero(self._gallery.take(reference))
            searching = probe[enrolled]
            beaten = searching[impostor[enrolled] >= self._mated_score[searching]]
            with self._lock:
                np.add.at(self.ranks, beaten, 1)


def scores_of(scored: Sequence[Pairs], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the genuine and the impostor values of one score."""
    empty = np.zeros(0, np.float32)
    genuine = [pairs.scores[name] for pairs in scored if pairs.genuine]
    impostor = [pairs.scores[name] for pairs in scored if not pairs.genuine]
    return np.concatenate([empty, *genuine]), np.concatenate([empty, *impostor])
