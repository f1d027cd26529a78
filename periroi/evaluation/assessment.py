"""Scores a protocol's trials tile by tile, and keeps only counts."""

import functools
import heapq
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from periroi.errors import PeriroiError
from periroi.evaluation.curves import Curve, supported_fmrs
from periroi.evaluation.tally import Metrics, Tally
from periroi.evaluation.trials import ONE, VIEWS, Pairs, Tile, Trials, open_trials
from periroi.matchers import Arrays, Cosine, Scorer, unit
from periroi.parallel import map_threads

WORST = 12
_MOST_EXACT = 2**15  # Past this many genuine pairs, FNMR moves in steps of 0.003 points.

Thresholds = Mapping[str, Mapping[str, Mapping[str, float]]]  # By view, score and name, such as "eer" or "fmr_0.01".
Groups = Mapping[tuple[str, str], np.ndarray]  # The rows that have each value of each column.


class Result(NamedTuple):
    metrics: Metrics
    curve: Curve

    def thresholds(self) -> dict[str, float]:
        """The thresholds that reach this result's EER and each supported FMR."""
        places = {f"fmr_{fmr:g}": self.curve.index_of_fmr(fmr) for fmr in supported_fmrs(self.metrics.impostor)}
        finite = self.curve.thresholds.clip(self.curve.thresholds[1], self.curve.thresholds[-2])
        return {name: float(finite[at]) for name, at in {"eer": self.curve.index_of_eer(), **places}.items()}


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
        (view, name): _Counter(trials, found, name, (thresholds or {}).get(view, {}).get(name, {}))
        for view, found in views.items()
        for name in scorer.names
        if any(pairs.genuine for pairs in found)
    }
    shared = counters[ONE, main].marks or _estimated_threshold(views[ONE], main)
    by_group = {}
    for key, members in (groups or {}).items():
        among = [*filter(None, (_among(pairs, members) for pairs in views[ONE]))]
        if any(pairs.genuine for pairs in among):
            by_group[key] = _Counter(trials, among, main, shared, members)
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


def embedding_metrics(
    embeddings: ArrayLike, subjects: ArrayLike, *, seed: int = 0, workers: int | None = None
) -> Metrics:
    """Return the metrics of the cosines of all pairs of rows. Each row counts as a photograph of its own."""
    vectors, names = np.asarray(embeddings, np.float32), pl.Series(np.asarray(subjects).astype(str).ravel())
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size or not np.isfinite(vectors).all():
        raise PeriroiError(
            f"Pass a finite row for each of the {len(names):,} subjects, not an array of {vectors.shape}."
        )
    row, empty = (
        pl.int_range(pl.len()).cast(pl.String),
        ("population", "source_hash", "side", "session", "gender", "ethnicity"),
    )
    rows = pl.DataFrame({"subject": names}).with_columns(
        *(pl.lit("").alias(name) for name in empty), path=row, photo=row
    )
    assessment = assess(
        open_trials(rows, seed, tile=1024), Cosine(), {"embedding": unit(vectors)}, seed, workers=workers
    )
    return assessment.results[ONE]["cosine"].metrics


class _Counter:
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
        self.tally = Tally(scores, sample, trials.person[a], int(trials.person.max()) + 1, marks, _MOST_EXACT)

        # A probe's mate is its score against its own class in the gallery. Groups are not ranked.
        self._mate, self._lock = np.full(len(trials.person), np.nan, np.float32), threading.Lock()
        self._ranks = np.ones(len(trials.person), np.int64)
        for probe, enrolled in ((a, b), (b, a)) if members is None else ():
            self._mate[probe[trials.gallery[enrolled]]] = scores[trials.gallery[enrolled]]

    def add(self, given: Pairs) -> None:
        if not (pairs := given if self._members is None else _among(given, self._members)):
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


def _among(pairs: Pairs, members: np.ndarray) -> Pairs | None:
    kept = np.flatnonzero(members.take(pairs.a) & members.take(pairs.b))
    if not len(kept):
        return None
    return pairs._replace(a=pairs.a[kept], b=pairs.b[kept], scores={name: s[kept] for name, s in pairs.scores.items()})


def _kinds(found: list[Pairs], name: str) -> list[np.ndarray]:
    """Return the genuine and the impostor scores."""
    empty = np.zeros(0, np.float32)
    return [np.concatenate([empty, *(p.scores[name] for p in found if p.genuine == kind)]) for kind in (True, False)]


def _estimated_threshold(near: list[Pairs], name: str) -> dict[str, float]:
    """For a run without val, a threshold near the test's own EER gives the groups one to share."""
    genuine, impostor = _kinds(near, name)
    if not len(impostor):
        return {}
    tally = Tally(genuine, impostor, most_exact=_MOST_EXACT)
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
