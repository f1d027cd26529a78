"""Counts one score's pairs as they come, for its error rates and its probes' ranks."""

from collections.abc import Mapping, Sequence

import numpy as np

from periroi.protocols.trials import Pairs, Trials
from periroi.scoring.searches import Searches
from periroi.scoring.tally import Result, Tally

MOST_EXACT = 2**15  # Past this many genuine pairs, FNMR moves in steps of 0.003 points.


class ScoreCounter:
    """The tally of the score `name`, and its probes' ranks. It starts from `first`, which holds every genuine pair.

    A group's counter is not `ranked`.
    """

    def __init__(
        self,
        trials: Trials,
        first: list[Pairs],
        name: str,
        thresholds: Mapping[str, float],
        ranked: bool = True,
    ) -> None:
        self._person = trials.person
        self._name = name
        genuine, impostor_sample = scores_of(first, name)
        probes = np.concatenate([pairs.probes for pairs in first if pairs.genuine])
        references = np.concatenate([pairs.references for pairs in first if pairs.genuine])
        people = int(trials.person.max()) + 1
        self._tally = Tally(genuine, impostor_sample, trials.person[probes], people, thresholds, MOST_EXACT)
        is_searched = ranked and trials.gallery.any()
        self._searches = Searches(trials, genuine, probes, references) if is_searched else None

    @property
    def has_impostors(self) -> bool:
        return self._tally.impostors > 0

    def add(self, pairs: Pairs) -> None:
        scores = pairs.scores[self._name]
        self._tally.add(scores, self._person.take(pairs.probes), self._person.take(pairs.references))
        if self._searches:
            self._searches.add(scores, pairs.probes, pairs.references)

    def result(self) -> Result:
        if self._searches is None:
            return self._tally.result()
        return self._searches.with_open_set(self._tally.result(*self._searches.ranks()))


def scores_of(scored: Sequence[Pairs], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the genuine and the impostor values of one score."""
    empty = np.zeros(0, np.float32)
    genuine = [pairs.scores[name] for pairs in scored if pairs.genuine]
    impostor = [pairs.scores[name] for pairs in scored if not pairs.genuine]
    return np.concatenate([empty, *genuine]), np.concatenate([empty, *impostor])
