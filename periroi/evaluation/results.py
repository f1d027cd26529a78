"""The results of some runs on one protocol."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.data.dataset import DataSet
from periroi.data.folder import MANIFEST, REJECTED
from periroi.data.identity import PERSON
from periroi.data.manifest import read_manifest, read_rejected
from periroi.evaluation.transfer import Transfer
from periroi.matchers.interface import Epoch
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import ONE, Trials
from periroi.scoring.assessment import Assessment, Groups
from periroi.scoring.counting import Result
from periroi.scoring.tally import Metrics

Figures = dict[str, float]


class RunResult(NamedTuple):
    """One run's assessment of each repeat. `main` is its main score, and `files` the first repeat's crops.

    `attributes` holds each repeat's accuracies, and `history` the first repeat's epochs of training.
    """

    name: str
    main: str
    cut_again: bool
    region_is_known: bool
    weights_hash: str
    files: np.ndarray
    repeats: list[Assessment]
    attributes: list[dict[str, Figures]]
    transfer: Transfer | None
    history: list[Epoch]

    def attribute_means(self) -> dict[str, Figures]:
        return {
            name: mean_and_deviation([repeat[name] for repeat in self.attributes if name in repeat])[0]
            for name in self.attributes[0]
        }


class Line(NamedTuple):
    """One score of one run in one view: a line of a table or a plot. `result` and `folds` are the first repeat's."""

    run: str
    score: str
    view: str
    is_main: bool
    result: Result
    folds: list[float]
    repeats: list[Metrics]
    mean: Figures
    deviation: Figures


class GroupResult(NamedTuple):
    """One run's main score within one group. A group without both kinds of pair has no `result`."""

    run: str
    value: str
    people: int
    eyes: int
    result: Result | None


@dataclass(frozen=True)
class Evaluation:
    """`data`, `trials` and `groups` are the first repeat's."""

    protocol: Protocol
    data: DataSet
    trials: Trials
    groups: Groups
    runs: list[RunResult]

    def lines(self, view: str) -> Iterator[Line]:
        for run in self.runs:
            first = run.repeats[0]
            for score, result in first.results.get(view, {}).items():
                folds = first.folds.get(view, {}).get(score, [])
                repeats = [repeat.results[view][score].metrics for repeat in run.repeats if view in repeat.results]
                mean, deviation = mean_and_deviation([metrics.figures() for metrics in repeats])
                yield Line(run.name, score, view, score == run.main, result, folds, repeats, mean, deviation)

    @property
    def headline(self) -> Line:
        """The first run's main score, for one eye."""
        return next(line for line in self.lines(ONE) if line.is_main)

    def label(self, line: Line) -> str:
        return f"{line.run}: {line.score}" if len(self.runs) > 1 else line.score

    def covariates(self) -> dict[str, list[GroupResult]]:
        """Return each run's groups, by column."""
        columns: dict[str, list[GroupResult]] = {}
        for run in self.runs:
            for (column, value), members in self.groups.items():
                probes = members & self.trials.is_probe
                people = len(set(self.trials.person[probes]))
                result = run.repeats[0].groups.get((column, value))
                columns.setdefault(column, []).append(GroupResult(run.name, value, people, int(probes.sum()), result))
        return columns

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
            rejected = set(read_rejected(dataset / REJECTED)["source"])
            counts["dataset_photos"] = len(cropped | rejected)
            counts["dataset_photos_without_a_crop"] = len(rejected - cropped)
            counts["dataset_photos_with_a_rejected_eye"] = len(rejected & cropped)
        return counts


def mean_and_deviation(repeats: Sequence[Figures]) -> tuple[Figures, Figures]:
    """Return the mean and the sample deviation of the figures that every repeat has."""
    names = [name for name in repeats[0] if all(name in figures for figures in repeats)]
    values = {name: [figures[name] for figures in repeats] for name in names}
    mean = {name: statistics.fmean(found) for name, found in values.items()}
    deviation = {name: statistics.stdev(found) for name, found in values.items()} if len(repeats) > 1 else {}
    return mean, deviation
