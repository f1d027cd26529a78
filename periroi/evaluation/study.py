"""The results of some runs on one protocol, and their form in metrics.json."""

import dataclasses
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from periroi import store
from periroi.experiment import Experiment
from periroi.rows import PERSON, read_manifest, read_rejected
from periroi.scoring.assessment import Assessment, Groups
from periroi.scoring.counting import Result
from periroi.scoring.trials import ONE, Trials

FORMAT_VERSION = 1
EER_RULE = "where the ROC, linearly interpolated between its points, meets FMR = FNMR"


class Outcome(NamedTuple):
    """One run's assessment of each repeat. `main` is its main score, and `files` the first repeat's crops.

    `attributes` holds each repeat's accuracies, and `history` the first repeat's epochs of training.
    """

    name: str
    main: str
    cut_again: bool
    weights_hash: str
    files: pl.Series
    repeats: list[Assessment]
    attributes: list[dict[str, dict[str, float]]]
    history: list[dict[str, Any]]

    def attribute_means(self) -> dict[str, dict[str, float]]:
        return {name: spread([r[name] for r in self.attributes if name in r])[0] for name in self.attributes[0]}


class Line(NamedTuple):
    """One score of one run in one view: a line of a table or a plot. `result` is the first repeat's."""

    run: str
    score: str
    view: str
    is_main: bool
    result: Result
    mean: dict[str, float]
    deviation: dict[str, float]
    folds: list[float]


@dataclasses.dataclass(frozen=True)
class Study:
    """`trials` and `groups` are the first repeat's."""

    experiment: Experiment
    trials: Trials
    groups: Groups
    outcomes: list[Outcome]

    def lines(self, view: str) -> Iterator[Line]:
        for outcome in self.outcomes:
            first = outcome.repeats[0]
            for score, result in first.results.get(view, {}).items():
                repeats = [r.results[view][score].metrics.figures() for r in outcome.repeats if view in r.results]
                mean, deviation = spread(repeats)
                folds = first.folds.get(view, {}).get(score, [])
                yield Line(outcome.name, score, view, score == outcome.main, result, mean, deviation, folds)

    def label(self, line: Line) -> str:
        return f"{line.run}: {line.score}" if len(self.outcomes) > 1 else line.score

    def covariates(self) -> dict[str, list[dict[str, Any]]]:
        """For each column, each run's groups with their sizes. A group without both kinds of pair has no result."""
        columns: dict[str, list[dict[str, Any]]] = {}
        tested = ~self.trials.gallery[self.trials.group] | (self.experiment.world == "open")
        for outcome in self.outcomes:
            for (column, value), members in self.groups.items():
                rows = members & tested
                size = {"people": len(set(self.trials.person[rows])), "eyes": int(rows.sum())}
                result = outcome.repeats[0].groups.get((column, value))
                columns.setdefault(column, []).append({"run": outcome.name, "value": value, **size, "result": result})
        return columns

    def failures(self) -> dict[str, int]:
        """Count what failed to acquire. Rejected photos have no subject, so those counts are the whole data set's."""
        test, dataset = self.experiment.repeats[0]["test"], self.experiment.dataset
        sides = test.group_by(*PERSON, "photo").agg(pl.col("side").n_unique())["side"]
        counts = {"test_photographs": len(sides), "test_photographs_with_one_eye": int((sides == 1).sum())}
        if (listed := self.experiment.listed) is not None:
            counts["listed_pairs_without_crops"] = listed.filter(~pl.col("usable")).height
        if (dataset / store.REJECTED).is_file() and (dataset / store.MANIFEST).is_file():
            cropped = set(read_manifest(dataset / store.MANIFEST)["source"])
            rejected = set(read_rejected(dataset / store.REJECTED)["source"])
            counts |= {
                "dataset_photos": len(cropped | rejected),
                "dataset_photos_without_a_crop": len(rejected - cropped),
            }
            counts["dataset_photos_with_a_rejected_eye"] = len(rejected & cropped)
        return counts

    def to_json(self, failures: dict[str, int]) -> dict[str, Any]:
        runs: dict[str, Any] = {
            o.name: {"main_score": o.main, "cut_again": o.cut_again, "weights_hash": o.weights_hash}
            | {"attributes": o.attribute_means()}
            for o in self.outcomes
        }
        for outcome in self.outcomes:
            for view in outcome.repeats[0].results:
                runs[outcome.name][view] = {
                    line.score: {
                        **line.mean,
                        "deviation": line.deviation,
                        "fold_accuracies": line.folds,
                        "repeats": [_plain(r.results[view][line.score]) for r in outcome.repeats if view in r.results],
                    }
                    for line in self.lines(view)
                    if line.run == outcome.name
                }
        covariates = {
            column: [group | {"result": group["result"] and _plain(group["result"])} for group in groups]
            for column, groups in self.covariates().items()
        }
        head = {"format": "periroi-metrics", "format_version": FORMAT_VERSION, "eer_rule": EER_RULE}
        about = {"protocol": self.experiment.name, "world": self.experiment.world, "failed_to_acquire": failures}
        return head | about | self.headline() | {"runs": runs, "covariates": covariates}

    def headline(self) -> dict[str, Any]:
        """The first run's main figures for one eye."""
        mean = next(line.mean for line in self.lines(ONE) if line.is_main)
        return {name: mean.get(name) for name in ("eer", "auc", "rank1")}


def _plain(result: Result) -> dict[str, Any]:
    return dataclasses.asdict(result.metrics)


def spread(repeats: Sequence[dict[str, float]]) -> tuple[dict[str, float], dict[str, float]]:
    """Return the mean and the sample deviation of the figures that every repeat has."""
    values = {name: [figures[name] for figures in repeats] for name in repeats[0] if all(name in f for f in repeats)}
    deviation = {name: statistics.stdev(found) for name, found in values.items()} if len(repeats) > 1 else {}
    return {name: statistics.fmean(found) for name, found in values.items()}, deviation
