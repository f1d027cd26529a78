"""A calibration: thresholds, and the people and kind of image that they hold for."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from periroi.choices import FMR
from periroi.compute.parallel import map_threads
from periroi.data.columns import ADDED, COLUMNS
from periroi.data.identity import PERSON
from periroi.data.keys import random_keys, sample_people
from periroi.data.values import PERSONAL
from periroi.io.tables import ROW
from periroi.matchers.extraction import scorer_of
from periroi.matchers.interface import Features, Matcher
from periroi.protocols.fusion import Scores
from periroi.protocols.open_world import open_trials
from periroi.protocols.trials import BOTH, ONE, Pairs, Trials
from periroi.runs.cues import LOOK, Cues, Ranges, ranges_of
from periroi.scoring.cohort import Cohort
from periroi.scoring.decisions import Impostors, Tail, decision_at, stretched, tail_of, unstretched
from periroi.scoring.scorer import Scorer

MOST_CROPS = 3000  # They give about two million pairs.
_MOST_PHOTOS = 8  # Of each person, so that nobody outweighs the others.
_MOST_VALUES = 12  # A column with more is no label.
_WEIGHT = 1.3  # Of nearness. At 1, look-alike groups such as women still match more often than others.
_ALIKE = 0.02  # The share of impostor pairs that count as taken alike.
_LEAST_VARIANCE = 4e-4  # Of a look, in any direction. Grey images have none in some.


class Eyes(NamedTuple):
    """What a threshold depends on, with a row for each eye. The two ends of a pair list their sides alike."""

    embeddings: np.ndarray
    looks: np.ndarray

    def at(self, places: list[int]) -> Eyes:
        return Eyes(self.embeddings[places], self.looks[places])


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """Thresholds, and what they hold for.

    Attributes:
        people: How many set it.
        eyes: How many of their eyes.
        groups: The number of people in each labelled group, such as "gender=female".
        ranges: The kind of image, as a range for each cue.
        cohort: The people, to measure an eye's nearness to.
        ceiling: The highest score, which an eye has with itself. Scores are stretched below it.
        slope: How much a pair's stretched threshold rises with the mean nearness of its eyes.
        whitening: It turns looks into vectors whose squared distance is comparable in every direction.
        alike: By view, that distance for pairs that were taken more alike than nearly all of its own.
        tails: By view, the stretched thresholds of a pair whose nearness is 0. One person alone gives none.
        fnmr: By view, the share of these people's genuine pairs that fail at the default rate.
    """

    people: int
    eyes: int
    groups: dict[str, int]
    ranges: Ranges
    cohort: Cohort
    ceiling: float
    slope: float
    whitening: list[list[float]]
    alike: dict[str, float]
    tails: dict[str, Tail]
    fnmr: dict[str, float]

    def shows(self, fmr: float) -> bool:
        """Whether its people are enough for a rate."""
        return ONE in self.tails and self.rate(ONE, fmr) <= fmr

    def rate(self, view: str, fmr: float) -> float:
        """Return the highest rate up to `fmr` that it has a threshold for, or else the least that it has."""
        return decision_at(self.tails[self._serving(view)], fmr).fmr

    def threshold(self, probe: Eyes, reference: Eyes, fmr: float) -> float:
        view = BOTH if len(probe.embeddings) == 2 else ONE
        nearness = self.cohort.nearness(np.vstack([probe.embeddings, reference.embeddings])).mean()
        distance = np.square((probe.looks - reference.looks) @ self.whitening).sum(axis=1).mean()
        return float(self.thresholds(view, fmr, nearness, distance))

    def thresholds(self, view: str, fmr: float, nearness: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Return the thresholds of pairs, from the mean nearness of their eyes and the distance of their looks.

        Strangers in one studio match far more often than strangers at large. So a pair that was taken alike is
        held to a rate that would hold for such pairs even if they made all the false matches.
        """
        view = self._serving(view)
        usual = decision_at(self.tails[view], fmr).threshold
        strict = decision_at(self.tails[view], fmr * _ALIKE).threshold
        base = np.where(distance < self.alike[view], strict, usual)
        return unstretched(base + self.slope * nearness, self.ceiling)

    def _serving(self, view: str) -> str:
        """Without photos of both eyes, one eye's threshold serves. A mean of two scores passes it less often."""
        return view if view in self.tails else ONE


def calibration_sample(rows: pl.DataFrame, most: int = MOST_CROPS) -> np.ndarray:
    """Draw a few photos each of many people, up to about `most` rows. Return the rows' numbers."""
    photo = rows["photo"].rank("dense").to_numpy()
    keys = rows.select(PERSON).with_row_index().with_columns(order=random_keys(rows.height + 1, 0)[photo])
    few_each = keys.filter(pl.col("order").rank("dense").over(PERSON) <= _MOST_PHOTOS)
    return few_each["index"].gather(sample_people(few_each, 0, most)).to_numpy()


def calibration_of(
    matcher: Matcher, rows: pl.DataFrame, features: Features, cues: Cues, workers: int | None
) -> Calibration:
    """Compare every two of some rows, whose people the matcher was not trained on, and set thresholds by them."""
    trials = open_trials(rows, seed=0)
    scorer = scorer_of(matcher, features)
    embeddings = matcher.embed(features)
    cohort = Cohort.of(embeddings, trials.person, (rows["side"] == "left").to_numpy())
    whitening = _whitening(cues[LOOK])
    nearness = cohort.nearness_as_strangers(embeddings, trials.person)
    impostor, genuine = _score(scorer, embeddings, cues[LOOK] @ whitening, nearness, trials, workers)
    ceiling = _ceiling(scorer, rows.height, impostor)
    slope = _slope(impostor[ONE], ceiling) if ONE in impostor else 0.0

    groups = _groups(rows)
    tails = {}
    for view, pairs in impostor.items():
        levelled = stretched(pairs.scores["main"], ceiling) - slope * pairs.scores["nearness"]
        tails[view] = tail_of(Impostors(levelled, pairs.probes, pairs.references), trials.person, groups.values())

    calibration = Calibration(
        people=len(np.unique(trials.person)),
        eyes=rows.height,
        groups={name: len(np.unique(trials.person[members])) for name, members in groups.items()},
        ranges=ranges_of(cues),
        cohort=cohort,
        ceiling=ceiling,
        slope=slope,
        whitening=whitening.tolist(),
        alike={view: float(np.quantile(pairs.scores["distance"], _ALIKE)) for view, pairs in impostor.items()},
        tails=tails,
        fnmr={},
    )
    fnmr = {view: float(1 - _matches(calibration, genuine[view]).mean()) for view in tails if view in genuine}
    return msgspec.structs.replace(calibration, fnmr=fnmr)


def is_refuted(
    calibration: Calibration, matcher: Matcher, rows: pl.DataFrame, features: Features, cues: Cues, workers: int | None
) -> bool:
    """Whether the people of some rows match each other over twice as often as a calibration says, and not just once."""
    trials = open_trials(rows, seed=0)
    embeddings = matcher.embed(features)
    looks = cues[LOOK] @ calibration.whitening
    nearness = calibration.cohort.nearness(embeddings)[:, None].repeat(trials.person.max() + 1, axis=1)
    impostor, _ = _score(scorer_of(matcher, features), embeddings, looks, nearness, trials, workers)
    return any(
        _matches(calibration, pairs).sum() > 2 * calibration.rate(view, FMR) * len(pairs.probes) + 1
        for view, pairs in impostor.items()
    )


def _whitening(looks: np.ndarray) -> np.ndarray:
    centred = looks - looks.mean(axis=0)
    covariance = centred.T @ centred / len(looks) + _LEAST_VARIANCE * np.eye(looks.shape[1])
    return np.asarray(np.linalg.cholesky(np.linalg.inv(covariance)))


def _matches(calibration: Calibration, pairs: Pairs) -> np.ndarray:
    thresholds = calibration.thresholds(pairs.view, FMR, pairs.scores["nearness"], pairs.scores["distance"])
    return np.asarray(pairs.scores["main"] > thresholds)


def _score(
    scorer: Scorer, embeddings: np.ndarray, looks: np.ndarray, nearness: np.ndarray, trials: Trials, workers: int | None
) -> tuple[dict[str, Pairs], dict[str, Pairs]]:
    """Return the impostor and the genuine pairs by view, with the four scores that `compare` here gives.

    `looks` are whitened, and `nearness` holds each row's when it meets each person.
    """
    squares = np.square(looks).sum(axis=1)

    def compare(probes: np.ndarray, references: np.ndarray) -> Scores:
        of_probes = nearness[np.ix_(probes, trials.person[references])]
        of_references = nearness[np.ix_(references, trials.person[probes])].T
        return {
            "main": scorer.compare(probes, references)[scorer.main],
            "cosine": embeddings[probes] @ embeddings[references].T,
            "nearness": (of_probes + of_references) / 2,
            "distance": squares[probes, None] + squares[references] - 2 * looks[probes] @ looks[references].T,
        }

    impostor: dict[str, list[Pairs]] = defaultdict(list)
    genuine: dict[str, list[Pairs]] = defaultdict(list)
    for scored in map_threads(lambda tile: tile.score(compare), trials.tiles, workers):
        for pairs in scored:
            (genuine if pairs.genuine else impostor)[pairs.view].append(pairs)
    return _joined(impostor), _joined(genuine)


def _joined(by_view: dict[str, list[Pairs]]) -> dict[str, Pairs]:
    return {
        view: parts[0]._replace(
            probes=np.concatenate([part.probes for part in parts]),
            references=np.concatenate([part.references for part in parts]),
            scores={name: np.concatenate([part.scores[name] for part in parts]) for name in parts[0].scores},
        )
        for view, parts in by_view.items()
    }


def _ceiling(scorer: Scorer, rows: int, impostor: dict[str, Pairs]) -> float:
    """Return the highest score of some eyes with themselves, and of any impostor pair."""
    some = np.arange(min(rows, 32))
    scores = [scorer.compare(some, some)[scorer.main], *(pairs.scores["main"] for pairs in impostor.values())]
    return max(float(values.max()) for values in scores)


def _slope(impostor: Pairs, ceiling: float) -> float:
    """Nearness is a cosine, and the main score may be on another scale. Least squares turns one into the other."""
    cosine = stretched(impostor.scores["cosine"]).astype(float)
    covariance = np.mean((cosine - cosine.mean()) * stretched(impostor.scores["main"], ceiling))
    return _WEIGHT * max(0.0, float(covariance / (cosine.var() + 1e-12)))


def _groups(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """Mark the rows of each value of each column that has a few: the labels, the population and any covariate."""
    covariates = [name for name in rows.columns if name not in (*COLUMNS, *ADDED, ROW)]
    groups: dict[str, np.ndarray] = {}
    for column in (*PERSONAL, "population", *covariates):
        cells = rows[column].fill_null("")
        values = cells.filter(cells != "").unique().sort()
        if cells.n_unique() > 1 and len(values) <= _MOST_VALUES:
            groups |= {f"{column}={value}": (cells == value).to_numpy() for value in values}
    return groups
