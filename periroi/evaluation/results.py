"""The results of some methods on one protocol."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.data.folder import MANIFEST, REJECTED
from periroi.data.identity import PERSON
from periroi.data.manifest import read_manifest, read_rejected
from periroi.evaluation.methods.method import About, Split
from periroi.evaluation.pooling import Figures, Pooled, mean_and_deviation, pool
from periroi.evaluation.transfer import Transfer
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import ONE
from periroi.scoring.assessment import Assessment, Groups
from periroi.scoring.differentials import GroupPairs, GroupRates
from periroi.scoring.intervals import Estimates
from periroi.scoring.tally import Result


class Repeat(NamedTuple):
    """What all methods share on one repeat. `who` turns its numbers for people into those of all repeats."""

    test: Split
    who: np.ndarray
    groups: Groups
    pairs: GroupPairs
    qualities: dict[str, np.ndarray]


class Outcome(NamedTuple):
    """What one method did on one repeat.

    Attributes:
        repeat: Which that was.
        main: The name of its main score, which all but `assessment` are about.
        assessment: Its results by view and score.
        files: The crops that it saw.
        attributes: How well it predicted each label.
        transfer: How val's threshold fared.
        threshold: The one at which the whole test has the evaluation's FMR.
        rates: The groups' errors at that threshold.
        discards: The error-against-discard curve of each quality column, at that threshold.
        cells: Its result in each cell of the protocol's matrix.
    """

    repeat: Repeat
    main: str
    assessment: Assessment
    files: np.ndarray
    attributes: dict[str, Figures]
    transfer: Transfer | None
    threshold: float
    rates: GroupRates
    discards: dict[str, np.ndarray]
    cells: dict[tuple[str, str], Result]

    def across_repeats(self, estimates: Estimates) -> Estimates:
        return {name: own._replace(people=self.repeat.who[own.people]) for name, own in estimates.items()}


class Line(NamedTuple):
    """One score of one method in one view: a line of a table or a plot. `folds` are a pair list's accuracies."""

    method: str
    score: str
    view: str
    is_main: bool
    repeats: list[Result]
    pooled: Pooled
    folds: list[float]

    @property
    def first(self) -> Result:
        return self.repeats[0]

    @property
    def mean(self) -> Figures:
        return self.pooled.mean


@dataclass(frozen=True)
class MethodResult:
    """A method's outcome on each repeat."""

    name: str
    about: About
    outcomes: list[Outcome]

    @property
    def first(self) -> Outcome:
        return self.outcomes[0]

    @functools.cached_property
    def lines(self) -> list[Line]:
        return [self._line(view, score) for view, scores in self.first.assessment.results.items() for score in scores]

    def line(self, view: str, score: str | None = None) -> Line | None:
        """Return a score's line, by default the main one's. Without photos of both eyes, that view has none."""
        return next((line for line in self.lines if (line.view, line.score) == (view, score or self.first.main)), None)

    def attribute_means(self) -> dict[str, Figures]:
        repeats = [outcome.attributes for outcome in self.outcomes]
        return {name: mean_and_deviation([own[name] for own in repeats if name in own])[0] for name in repeats[0]}

    def _line(self, view: str, score: str) -> Line:
        outcomes = [outcome for outcome in self.outcomes if view in outcome.assessment.results]
        results = [outcome.assessment.results[view][score] for outcome in outcomes]
        pooled = pool([own.across_repeats(result.estimates) for own, result in zip(outcomes, results, strict=True)])
        folds = self.first.assessment.folds.get(view, {}).get(score, [])
        return Line(self.name, score, view, score == self.first.main, results, pooled, folds)


@dataclass(frozen=True)
class Evaluation:
    """`of_people` are the grouping columns that describe people. Groups are judged at the threshold for `fmr`."""

    protocol: Protocol
    repeats: list[Repeat]
    of_people: set[str]
    fmr: float
    methods: list[MethodResult]

    def lines(self, view: str) -> list[Line]:
        return [line for method in self.methods for line in method.lines if line.view == view]

    @property
    def headline(self) -> Line:
        """The first method's main score, for one eye."""
        return next(line for line in self.lines(ONE) if line.is_main)

    @property
    def people(self) -> int:
        """How many are tested, over all repeats."""
        return 1 + max(int(repeat.who.max()) for repeat in self.repeats)

    @functools.cached_property
    def failures(self) -> dict[str, int]:
        """Count what failed to acquire. Rejected photos have no subject, so those counts are the whole data set's."""
        test = self.protocol.repeats[0]["test"]
        sides = test.group_by(*PERSON, "photo").agg(pl.col("side").n_unique())["side"]
        counts = {"test_photographs": len(sides), "test_photographs_with_one_eye": int((sides == 1).sum())}
        unusable = self.protocol.world.unusable_pairs()
        if unusable is not None:
            counts["listed_pairs_without_crops"] = unusable
        dataset = self.protocol.dataset
        if (dataset / REJECTED).is_file() and (dataset / MANIFEST).is_file():
            cropped = set(read_manifest(dataset / MANIFEST)["source"])
            left_out = read_rejected(dataset / REJECTED)
            rejected = set(left_out.filter(pl.col("reason") != "dropped")["source"])
            if dropped := left_out.filter(reason="dropped")["source"].n_unique():
                counts["dataset_photos_with_a_dropped_eye"] = dropped
            counts["dataset_photos"] = len(cropped | rejected)
            counts["dataset_photos_without_a_crop"] = len(rejected - cropped)
            counts["dataset_photos_with_a_rejected_eye"] = len(rejected & cropped)
        return counts
