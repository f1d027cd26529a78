"""Scores trials tile by tile, and keeps only counts."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from periroi.compute.parallel import map_threads
from periroi.errors import PeriroiError
from periroi.protocols.trials import ONE, VIEWS, Pairs, Tile, Trials
from periroi.scoring.counting import MOST_EXACT, ScoreCounter, scores_of
from periroi.scoring.scorer import Scorer
from periroi.scoring.tally import Result, Tally

WORST = 12

Thresholds = dict[str, dict[str, dict[str, float]]]  # By view, score and name, such as "eer" or "fmr_0.01".
Groups = Mapping[tuple[str, str], np.ndarray]  # Marks the rows that have each value of each column.


class Mistake(NamedTuple):
    score: float
    probe: int
    reference: int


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

    def thresholds(self) -> Thresholds:
        return {
            view: {name: result.thresholds() for name, result in results.items()}
            for view, results in self.results.items()
        }


def assess(
    trials: Trials,
    scorer: Scorer,
    *,
    thresholds: Thresholds | None = None,
    groups: Groups | None = None,
    workers: int | None = None,
    watch: Callable[[Pairs], object] = lambda pairs: None,
) -> Assessment:
    """Score every trial. Error rates are also given at `thresholds`, and `watch` sees each pair once."""
    # The tiles with genuine pairs go first, since their scores say where the counters must count.
    tiles = [tile for tile in trials.tiles if tile.has_genuine]
    first = [pairs for scored in map_threads(scorer.score, tiles, workers) for pairs in scored]
    counters = _Counters(trials, scorer, first, thresholds or {}, groups or {})

    def score_and_count(work: Tile | Pairs) -> list[Pairs]:
        scored = scorer.score(work) if isinstance(work, Tile) else [work]
        counters.add(scored)
        return scored

    # The other tiles are counted as they are scored, and then forgotten.
    rest = [tile for tile in trials.tiles if not tile.has_genuine]
    worst: dict[bool, list[Mistake]] = {True: [], False: []}
    work: list[Tile | Pairs] = [*first, *rest]
    for scored in map_threads(score_and_count, work, workers):
        for pairs in scored:
            watch(pairs)
            if pairs.view == ONE:
                worst[pairs.genuine] = _worst(worst[pairs.genuine], pairs, scorer.main)

    results = counters.results()
    folds = {}
    if len({pairs.fold for pairs in first}) > 1:
        for view, names in results.items():
            folds[view] = {name: _fold_accuracies(_of_view(first, view), name) for name in names}
    return Assessment(results, counters.group_results(), worst[True], worst[False], folds)


def equal_error_rate(trials: Trials, scorer: Scorer, workers: int | None) -> float:
    """Return the EER of the main score, for one eye."""
    return assess(trials, scorer, workers=workers).results[ONE][scorer.main].metrics.eer


class _Counters:
    """A counter for each view and score, and one for each group. `first` holds every genuine pair."""

    def __init__(
        self, trials: Trials, scorer: Scorer, first: list[Pairs], thresholds: Thresholds, groups: Groups
    ) -> None:
        one_eye = _of_view(first, ONE)
        if not _has_genuine(one_eye):
            raise PeriroiError(
                "There is no genuine pair to score, which takes two photographs of one person's same eye."
            )
        self._by_view: dict[str, dict[str, ScoreCounter]] = {}
        for view in VIEWS:
            pairs = _of_view(first, view)
            if _has_genuine(pairs):
                own = thresholds.get(view, {})
                self._by_view[view] = {
                    name: ScoreCounter(trials, pairs, name, own.get(name, {})) for name in scorer.names
                }

        shared = thresholds.get(ONE, {}).get(scorer.main) or _estimated_threshold(one_eye, scorer.main)
        self._main = scorer.main
        self._groups = [*groups]
        # Eight groups share a byte, so that one look-up tells which of them hold both ends of a pair.
        self._memberships = np.packbits([*groups.values()], axis=0, bitorder="little") if groups else ()
        within: dict[tuple[str, str], list[Pairs]] = {key: [] for key in groups}
        for part in one_eye:
            for key, inside in self._within_groups(part):
                within[key].append(inside)
        self._by_group = {
            key: ScoreCounter(trials, inside, scorer.main, shared, ranked=False)
            for key, inside in within.items()
            if _has_genuine(inside)
        }

    def add(self, scored: list[Pairs]) -> None:
        """Count the impostor pairs. The counters began with the genuine ones."""
        for pairs in filter(lambda pairs: not pairs.genuine, scored):
            for counter in self._by_view.get(pairs.view, {}).values():
                counter.add(pairs)
            for key, inside in self._within_groups(pairs) if pairs.view == ONE else ():
                if key in self._by_group:
                    self._by_group[key].add(inside)

    def _within_groups(self, pairs: Pairs) -> Iterator[tuple[tuple[str, str], Pairs]]:
        """Yield each group with the main scores of its pairs, if it has any."""
        pairs = pairs._replace(scores={self._main: pairs.scores[self._main]})
        shared = [byte.take(pairs.probes) & byte.take(pairs.references) for byte in self._memberships]
        for number, key in enumerate(self._groups):
            places = np.flatnonzero(shared[number // 8] & (1 << number % 8) > 0)
            if len(places):
                yield key, pairs.at(places)

    def results(self) -> dict[str, dict[str, Result]]:
        results = {
            view: {name: counter.result() for name, counter in counters.items()}
            for view, counters in self._by_view.items()
            if all(counter.has_impostors for counter in counters.values())
        }
        if ONE not in results:
            raise PeriroiError("There is no impostor pair to score, which takes the same eye of two people.")
        return results

    def group_results(self) -> dict[tuple[str, str], Result]:
        return {key: counter.result() for key, counter in self._by_group.items() if counter.has_impostors}


def _of_view(scored: list[Pairs], view: str) -> list[Pairs]:
    return [pairs for pairs in scored if pairs.view == view]


def _has_genuine(scored: Iterable[Pairs]) -> bool:
    return any(pairs.genuine for pairs in scored)


def _estimated_threshold(scored: list[Pairs], name: str) -> dict[str, float]:
    """For a run without val, a threshold near the test's own EER gives the groups one to share."""
    genuine, impostor = scores_of(scored, name)
    if not len(impostor):
        return {}
    tally = Tally(genuine, impostor, most_exact=MOST_EXACT)
    tally.add(impostor)
    return {"test_eer": tally.result().thresholds()["eer"]}


def _worst(known: list[Mistake], pairs: Pairs, name: str) -> list[Mistake]:
    """Return the lowest genuine or the highest impostor scores, of those `known` and these."""
    sign = -1 if pairs.genuine else 1
    badness = sign * pairs.scores[name]
    to_beat = sign * known[-1].score if len(known) == WORST else -np.inf
    worse = np.flatnonzero(badness > to_beat)
    worse = worse[np.argsort(-badness[worse], kind="stable")[:WORST]]
    scores = pairs.scores[name][worse].tolist()
    new = map(Mistake, scores, pairs.probes[worse].tolist(), pairs.references[worse].tolist(), strict=True)
    return heapq.nlargest(WORST, [*known, *new], key=lambda mistake: sign * mistake.score)


def _fold_accuracies(scored: list[Pairs], name: str) -> list[float]:
    accuracies = []
    for fold in sorted({pairs.fold for pairs in scored}):
        threshold = _most_accurate(*scores_of([pairs for pairs in scored if pairs.fold != fold], name))
        genuine, impostor = scores_of([pairs for pairs in scored if pairs.fold == fold], name)
        accuracies.append(float(np.r_[genuine >= threshold, impostor < threshold].mean()))
    return accuracies


def _most_accurate(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """Return the threshold with the fewest errors."""
    options = np.r_[np.sort(genuine), np.inf]
    false_non_matches = np.searchsorted(np.sort(genuine), options)
    false_matches = len(impostor) - np.searchsorted(np.sort(impostor), options)
    return float(options[np.argmin(false_non_matches + false_matches)])
