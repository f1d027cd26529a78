"""Which pairs a method gets wrong, at the threshold where the whole test has a stated false match rate."""

from typing import NamedTuple

import numpy as np

from periroi.protocols.trials import ONE, Pairs


class Ends(NamedTuple):
    """The two rows of each of some pairs."""

    probes: np.ndarray
    references: np.ndarray


class Errors(NamedTuple):
    """`rejected` marks the `genuine` pairs that score below the `threshold`."""

    threshold: float
    false_matches: Ends
    genuine: Ends
    rejected: np.ndarray


class _Scored(NamedTuple):
    scores: np.ndarray
    probes: np.ndarray
    references: np.ndarray


class ErrorFinder:
    """Sees every pair once, from one thread. It keeps the genuine pairs, and only the highest impostors.

    The threshold is the lowest at which the score `name` makes at most `allowed` false matches with one eye.
    """

    def __init__(self, name: str, allowed: int) -> None:
        self._name = name
        self._allowed = allowed
        self._genuine: list[_Scored] = []
        self._highest: list[_Scored] = []
        self._held = 0
        self._bar = -np.inf  # More than `allowed` impostors score this much or more.

    def add(self, pairs: Pairs) -> None:
        if pairs.view != ONE:
            return
        scored = _Scored(pairs.scores[self._name], pairs.probes, pairs.references)
        if pairs.genuine:
            self._genuine.append(scored)
            return
        self._highest.append(self._above_bar(scored))
        self._held += len(self._highest[-1].scores)
        if self._held > 2 * self._allowed:
            self._raise_bar()

    def errors(self) -> Errors:
        self._raise_bar()
        false_matches = _joined(self._highest)
        genuine = _joined(self._genuine)
        return Errors(
            threshold=float(np.nextafter(genuine.scores.dtype.type(self._bar), np.inf)),
            false_matches=Ends(false_matches.probes, false_matches.references),
            genuine=Ends(genuine.probes, genuine.references),
            rejected=genuine.scores <= self._bar,
        )

    def _raise_bar(self) -> None:
        held = _joined(self._highest)
        if len(held.scores) > self._allowed:
            self._bar = np.partition(held.scores, -self._allowed - 1)[-self._allowed - 1]
        self._highest = [self._above_bar(held)]
        self._held = len(self._highest[0].scores)

    def _above_bar(self, scored: _Scored) -> _Scored:
        kept = np.flatnonzero(scored.scores > self._bar)
        return _Scored(*(values[kept] for values in scored))


def _joined(parts: list[_Scored]) -> _Scored:
    return _Scored(*map(np.concatenate, zip(*parts, strict=True)))
