"""A calibration: thresholds, and the people and kind of image that they hold for."""

from collections import defaultdict
from collections.abc import Sequence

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
from periroi.runs.cues import Cues, Ranges, ranges_of
from periroi.scoring.cohort import Cohort
from periroi.scoring.decisions import Decision, Impostors, Tail, decision_at, stretched, tail_of, unstretched
from periroi.scoring.scorer import Scorer

MOST_CROPS = 3000  # They give about two million pairs.
_MOST_PHOTOS = 8  # Of each person, so that nobody outweighs the others.
_MOST_VALUES = 12  # A column with more is no label.
_WEIGHT = 1.3  # Of nearness. At 1, look-alike groups such as women still match more often than others.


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
    tails: dict[str, Tail]
    fnmr: dict[str, float]

    def shows(self, fmr: float) -> bool:
        """Whether its people are enough for a rate."""
        return ONE in self.tails and self.rate(ONE, fmr) <= fmr

    def rate(self, view: str, fmr: float) -> float:
        """Return the highest rate up to `fmr` that it has a threshold for, or else the least that it has."""
        return self._decision(view, fmr).fmr

    def thresholds(self, pairs: Sequence[np.ndarray], fmr: float) -> np.ndarray:
        """Return the threshold of each pair, which is given as the embeddings of its two eyes, or of its four."""
        starts = np.cumsum([len(eyes) for eyes in pairs])[:-1]
        nearness = [eyes.mean() for eyes in np.split(self.cohort.nearness(np.vstack(pairs)), starts)]
        base = [self._decision(ONE if len(eyes) == 2 else BOTH, fmr).threshold for eyes in pairs]
        return unstretched(np.array(base) + self.slope * np.array(nearness), self.ceiling)

    def _decision(self, view: str, fmr: float) -> Decision:
        """Without photos of both eyes, one eye's threshold serves. A mean of two scores passes it less often."""
        return decision_at(self.tails.get(view) or self.tails[ONE], fmr)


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
    impostor, genuine = _score(scorer, embeddings, cohort, trials, workers)
    ceiling = _ceiling(scorer, rows.height, impostor)
    slope = _slope(impostor[ONE], ceiling) if ONE in impostor else 0.0

    def levelled(pairs: Pairs) -> np.ndarray:
        return np.asarray(stretched(pairs.scores["main"], ceiling) - slope * pairs.scores["nearness"])

    groups = _groups(rows)
    tails = {
        view: tail_of(Impostors(levelled(pairs), pairs.probes, pairs.references), trials.person, groups.values())
        for view, pairs in impostor.items()
    }
    fnmr = {
        view: float((levelled(genuine[view]) <= decision_at(tails[view], FMR).threshold).mean())
        for view in (ONE, BOTH)
        if view in genuine and view in tails
    }
    return Calibration(
        people=len(np.unique(trials.person)),
        eyes=rows.height,
        groups={name: len(np.unique(trials.person[members])) for name, members in groups.items()},
        ranges=ranges_of(cues),
        cohort=cohort,
        ceiling=ceiling,
        slope=slope,
        tails=tails,
        fnmr=fnmr,
    )


def _score(
    scorer: Scorer, embeddings: np.ndarray, cohort: Cohort, trials: Trials, workers: int | None
) -> tuple[dict[str, Pairs], dict[str, Pairs]]:
    """Return the impostor and the genuine pairs by view, with each one's "main" score, "cosine" and "nearness"."""
    nearness = cohort.nearness_as_strangers(embeddings, trials.person)

    def compare(probes: np.ndarray, references: np.ndarray) -> Scores:
        of_probes = nearness[np.ix_(probes, trials.person[references])]
        of_references = nearness[np.ix_(references, trials.person[probes])].T
        return {
            "main": scorer.compare(probes, references)[scorer.main],
            "cosine": embeddings[probes] @ embeddings[references].T,
            "nearness": (of_probes + of_references) / 2,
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
