"""Scores a protocol's trials tile by tile, and keeps only counts."""

import functools
import heapq
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from periroi.compute.parallel import map_threads
from periroi.errors import PeriroiError
from periroi.scoring import Arrays, Scorer
from periroi.scoring.counting import MOST_EXACT, Counter, Result, among
from periroi.scoring.tally import Tally
from periroi.scoring.trials import ONE, VIEWS, Pairs, Tile, Trials

WORST = 12


Thresholds = Mapping[str, Mapping[str, Mapping[str, float]]]  # By view, score and name, such as "eer" or "fmr_0.01".
Groups = Mapping[tuple[str, str], np.ndarray]  # The rows that have each value of each column.


class Mistake(NamedTuple):
    score: float
    a: int
    b: int


@dataclass
class Assessment:
    """Results by view and score. Groups and mistakes are for one eye and the main score.

    `folds` holds a pair list's accuracy on each fold, at the threshold that is best on the others.
    """

    results: dict[str, dict[str, Result]]
    groups: dict[tuple[str, str], Result]
    lowest_genuine: list[Mistake]
    highest_impostor: list[Mistake]
    folds: dict[str, dict[str, list[float]]]


def assess(
    trials: Trials,
    scorer: Scorer,
    described: Arrays,
    seed: int = 0,
    thresholds: Thresholds | None = None,
    groups: Groups | None = None,
    workers: int | None = None,
    export: Callable[[Pairs], object] = lambda pairs: None,
) -> Assessment:
    """Score every trial. The tiles with genuine pairs go first, since their scores set the tallies' thresholds."""
    compare, main = functools.partial(scorer.score, described), scorer.names[-1]
    near = [
        p
        for found in map_threads(lambda t: [*t.run(compare)], [t for t in trials.tiles if t.near], workers)
        for p in found
    ]
    views = {view: [pairs for pairs in near if pairs.view == view] for view in VIEWS}
    if not any(pairs.genuine for pairs in views[ONE]):
        raise PeriroiError("There is no genuine pair to score, which takes two photographs of one person's same eye.")
    counters = {
        (view, name): Counter(trials, found, name, (thresholds or {}).get(view, {}).get(name, {}))
        for view, found in views.items()
        for name in scorer.names
        if any(pairs.genuine for pairs in found)
    }
    shared = counters[ONE, main].marks or _estimated_threshold(views[ONE], main)
    by_group = {}
    for key, members in (groups or {}).items():
        inside = [*filter(None, (among(pairs, members) for pairs in views[ONE]))]
        if any(pairs.genuine for pairs in inside):
            by_group[key] = Counter(trials, inside, main, shared, members)
    listening = {view: [counter for key, counter in counters.items() if key[0] == view] for view in VIEWS}
    listening[ONE] += by_group.values()

    def score_and_count(work: Tile | Pairs) -> list[Pairs]:
        found = [*work.run(compare)] if isinstance(work, Tile) else [work]
        for pairs in found:
            for counter in () if pairs.genuine else listening[pairs.view]:
                counter.add(pairs)
        return found

    pending: list[Tile | Pairs] = [*near, *(tile for tile in trials.tiles if not tile.near)]
    worst: dict[bool, list[Mistake]] = {True: [], False: []}
    for found in map_threads(score_and_count, pending, workers):
        for pairs in found:
            export(pairs)
            if pairs.view == ONE:
                worst[pairs.genuine] = _worst(worst[pairs.genuine], pairs, main)
    if not counters[ONE, main].tally.impostors:
        raise PeriroiError("There is no impostor pair to score, which takes the same eye of two people.")

    results: dict[str, dict[str, Result]] = {}
    for (view, name), counter in counters.items():
        if counter.tally.impostors:
            results.setdefault(view, {})[name] = counter.result(seed)
    listed = len({pairs.fold for pairs in near}) > 1
    folds = {
        view: {name: _fold_accuracies(views[view], name) for name in named} for view, named in results.items() if listed
    }
    grouped = {key: counter.result(seed) for key, counter in by_group.items() if counter.tally.impostors}
    return Assessment(results, grouped, worst[True], worst[False], folds)


def _kinds(found: list[Pairs], name: str) -> list[np.ndarray]:
    """Return the genuine and the impostor scores."""
    empty = np.zeros(0, np.float32)
    return [np.concatenate([empty, *(p.scores[name] for p in found if p.genuine == kind)]) for kind in (True, False)]


def _estimated_threshold(near: list[Pairs], name: str) -> dict[str, float]:
    """For a run without val, a threshold near the test's own EER gives the groups one to share."""
    genuine, impostor = _kinds(near, name)
    if not len(impostor):
        return {}
    tally = Tally(genuine, impostor, most_exact=MOST_EXACT)
    tally.add(impostor)
    return {"test_eer": Result(tally.metrics(), tally.curve()).thresholds()["eer"]}


def _worst(known: list[Mistake], pairs: Pairs, name: str) -> list[Mistake]:
    sign = -1 if pairs.genuine else 1
    badness = sign * pairs.scores[name]
    bar = sign * known[-1].score if len(known) == WORST else -np.inf
    above = np.flatnonzero(badness > bar)
    above = above[np.argsort(-badness[above], kind="stable")[:WORST]]
    new = map(Mistake, pairs.scores[name][above].tolist(), pairs.a[above].tolist(), pairs.b[above].tolist())
    return heapq.nlargest(WORST, [*known, *new], key=lambda mistake: sign * mistake.score)


def _fold_accuracies(found: list[Pairs], name: str) -> list[float]:
    accuracies = []
    for fold in sorted({pairs.fold for pairs in found}):
        genuine, impostor = map(np.sort, _kinds([pairs for pairs in found if pairs.fold != fold], name))
        options = np.r_[genuine, np.inf]
        threshold = options[np.argmin(np.searchsorted(genuine, options) - np.searchsorted(impostor, options))]
        genuine, impostor = _kinds([pairs for pairs in found if pairs.fold == fold], name)
        accuracies.append(float(np.r_[genuine >= threshold, impostor < threshold].mean()))
    return accuracies
