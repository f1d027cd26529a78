"""From a protocol to a run, for any matcher: fit on train, and set thresholds on val."""

import dataclasses
import functools
import json
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from periroi import runs
from periroi.choices import MANIFESTS
from periroi.crops import Crops, some_people
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.setups import matcher_for, trials_of
from periroi.experiment import Experiment, Splits, load_experiment
from periroi.io.files import AnyPath, digest, locked
from periroi.matchers import Matcher, Task
from periroi.protocols.groups import keys_of
from periroi.protocols.pairs import open_pairs
from periroi.protocols.settings import FITTED_ON
from periroi.roi import Roi
from periroi.rows import IDENTITY, people, relative
from periroi.scoring.assessment import assess
from periroi.scoring.decisions import impostor_tails
from periroi.scoring.trials import ONE
from periroi.wording import command

_MOST_FOR_DECISIONS = 3000  # Crops, which give about two million pairs.


@dataclass(frozen=True)
class RunSummary:
    """What `baseline` or `train` wrote. The counts, `attributes` and `val_eer` describe the first repeat.

    `val_eer` is by score, for one eye. A run that was `up_to_date` was left as it was.
    """

    run: Path
    protocol: Path
    repeats: int
    people: int
    eyes: int
    attributes: list[str]
    val_eer: dict[str, float]
    up_to_date: bool
    seconds: float


def baseline(
    protocol: AnyPath,
    *,
    out: AnyPath = "runs/baseline",
    extent: tuple[float, float] | None = None,
    photos: AnyPath | None = None,
    seed: int = 0,
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> RunSummary:
    """Fit the HOG, LBP and SIFT baseline and its two fusions on a protocol's train split, once for each repeat.

    The options are those of `periroi baseline`. A mistake raises `PeriroiError`.
    """
    started = time.monotonic()
    with reporting_io():
        experiment = load_experiment(protocol, Path(manifests), photos, FITTED_ON)
        return Fitting("baseline", experiment, Path(out), {"seed": seed}, extent, workers).run(force, started)


@dataclass(frozen=True)
class Fitting:
    """Makes a run of one `kind` in `out`. Where several processes fit together, `once` does work in one for all."""

    kind: str
    experiment: Experiment
    out: Path
    settings: Mapping[str, Any]
    extent: tuple[float, float] | None
    workers: int | None
    device: str = "cpu"
    progress: Callable[[Any], object] = lambda status: None
    once: Callable[[Callable[[], Any]], Any] = lambda work: work()

    def run(self, force: bool, started: float) -> RunSummary:
        self._check()
        description = self._description()
        with ExitStack() as stack:
            if not (summary := self.once(lambda: self._begin(stack, description, force))):
                matchers = [self._fit(number, splits) for number, splits in enumerate(self._repeats, 1)]
                summary = self.once(lambda: self._finish(matchers, description))
        done: RunSummary = dataclasses.replace(summary, seconds=round(time.monotonic() - started, 2))
        return done

    @functools.cached_property
    def _repeats(self) -> list[Splits]:
        """An open val's pairs grow with the square of its size, and millions are plenty, so a large one is sampled."""
        return [
            splits | {"val": some_people(splits["val"], self.settings["seed"])}
            if self.experiment.world == "open" and "val" in splits
            else splits
            for splits in self.experiment.repeats
        ]

    def _check(self) -> None:
        experiment = self.experiment
        if not 0 <= self.settings["seed"] < 2**32:
            raise PeriroiError(f"The seed must be 0 to {2**32 - 1}, not {self.settings['seed']}.")
        for splits in experiment.repeats:
            if "train" not in splits:
                raise PeriroiError(
                    f"{experiment.folder} has no training split. Fit on a protocol of other people, and test on this "
                    f"one:\n  {command(runs.COMMANDS[self.kind], 'manifests/OTHER/open', '--out', self.out)}\n"
                    f"  {command('evaluate', self.out, '--on', experiment.folder)}"
                )
        for splits in self._repeats:
            if experiment.world == "open" and "val" in splits and not all(open_pairs(keys_of(splits["val"]))):
                raise PeriroiError(
                    f"The val split of {experiment.folder} lacks genuine or impostor pairs, so it can set no "
                    "threshold. Add people with two photographs to it, or remove it."
                )

    def _description(self) -> dict[str, Any]:
        """`data` hashes all that a fit learns from, so that a stale run or checkpoint is never taken for this one."""
        experiment, roi = self.experiment, self._roi()
        columns = {*IDENTITY, "photo", "side", "session", "crop_hash", *self.settings.get("attributes", ())}
        tables = [splits[name] for splits in experiment.repeats for name in FITTED_ON if name in splits]
        hashes = [digest(rows.select(sorted(columns & {*rows.columns})).write_csv().encode()) for rows in tables]
        settings = {"protocol": relative(experiment.folder, self.out), **self.settings, "roi": roi and roi.as_json()}
        data = digest(f"{metadata.version('periroi')} {experiment.classes} {experiment.seed} {hashes}".encode())
        return {
            "kind": self.kind,
            "world": experiment.world,
            "settings": json.loads(json.dumps(settings)),
            "data": data,
        }

    def _roi(self) -> Roi | None:
        own = self.experiment.roi
        if not self.extent or (own and tuple(self.extent) == own.extent):
            return own
        if not own:
            raise PeriroiError(
                "--extent cuts the eyes again from their photos, so it needs a data set that periroi cropped."
            )
        return Roi(own.reference, self.extent, None, own.level)

    def _crops(self, rows: pl.DataFrame) -> Crops:
        return self.experiment.crops(rows, self._roi(), self.workers, lambda _: "Pass a smaller --extent.", self.device)

    def _begin(self, stack: ExitStack, description: dict[str, Any], force: bool) -> RunSummary | None:
        """Claim the folder until `stack` closes. Return a summary if there is nothing to do."""
        stack.enter_context(locked(self.out))
        if not force:
            runs.check_replaceable(self.out, self.kind, description["settings"])
        if run := runs.finished_run(self.out, description):
            return self._summary(run.fits[0].matcher, run.description["val_eer"], up_to_date=True)
        stack.enter_context(runs.unfinished(self.out, description))
        return None

    def _fit(self, number: int, splits: Splits) -> Matcher:
        experiment, folder = self.experiment, self.out / runs.UNFINISHED / str(number)
        train, val = self.once(lambda: [self._crops(splits[n]) if n in splits else None for n in FITTED_ON])
        train = dataclasses.replace(train, device=self.device)  # Each process has its own.
        task = Task(train, val, experiment.world, experiment.classes, self.settings, folder, self.progress)
        return runs.matcher_class(self.kind).fit(task)

    def _finish(self, matchers: list[Matcher], description: dict[str, Any]) -> RunSummary:
        fits, eers = zip(*map(self._validate, matchers, self._repeats), strict=True)
        seen = [
            pl.concat([splits[n].with_columns(split=pl.lit(n)) for n in FITTED_ON if n in splits], how="diagonal")
            for splits in self.experiment.repeats
        ]
        runs.save_run(self.out, description | {"val_eer": eers[0]}, fits, seen)
        return self._summary(matchers[0], eers[0], up_to_date=False)

    def _validate(self, matcher: Matcher, splits: Splits) -> tuple[runs.Fit, dict[str, float]]:
        seed = self.settings["seed"]
        if "val" not in splits:
            return runs.Fit(matcher, {}, {}), {}
        trials = trials_of(self.experiment, splits, "val")
        crops = self._crops(trials.rows)
        scorer = matcher_for(matcher, self.experiment, splits)
        described = scorer.describe(crops)
        views = assess(trials, scorer, described, seed, workers=self.workers).results
        thresholds = {
            view: {name: found.thresholds() for name, found in named.items()} for view, named in views.items()
        }

        rows = some_people(trials.rows.with_row_index("#at").tail(splits["val"].height), seed, _MOST_FOR_DECISIONS)
        tails = impostor_tails(rows, matcher, described, self.workers)
        return runs.Fit(matcher, thresholds, tails), {name: r.metrics.eer for name, r in views[ONE].items()}

    def _summary(self, matcher: Matcher, eers: dict[str, float], up_to_date: bool) -> RunSummary:
        repeats, attributes = self.experiment.repeats, [*matcher.about().get("attributes", ())]
        counts = len(repeats), people(repeats[0]["train"]).height, repeats[0]["train"].height
        return RunSummary(self.out, self.experiment.folder, *counts, attributes, eers, up_to_date, 0)
