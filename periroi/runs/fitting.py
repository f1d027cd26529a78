"""From a protocol to a run, for any matcher: fit on train, and set thresholds on val."""

import dataclasses
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from periroi.choices import FMR
from periroi.compute.cores import limited_threads
from periroi.data.columns import CROP_HASH
from periroi.data.crops import Crops
from periroi.data.dataset import LargelyPadding
from periroi.data.identity import IDENTITY, people
from periroi.data.manifest import joined
from periroi.errors import PeriroiError
from periroi.io.files import digest, relative
from periroi.io.outputs import Existing, claim, locked
from periroi.io.records import as_json, versions_of
from periroi.matchers.extraction import prepare_trials, take
from periroi.matchers.interface import Features, Matcher, TrainingData
from periroi.matchers.registry import KINDS
from periroi.protocols.labelled import LabelledCrops
from periroi.protocols.loading import Protocol
from periroi.protocols.settings import FITTED_ON
from periroi.protocols.trials import ONE
from periroi.protocols.world import Splits
from periroi.roi import Roi
from periroi.runs.calibration import Calibration, calibration_of, calibration_sample
from periroi.runs.calibration_files import (
    VAL,
    CalibrationRecord,
    calibration_file,
    calibration_folder,
    calibrations_in_force,
)
from periroi.runs.cues import read_cues
from periroi.runs.folder import UNFINISHED, Fit, RunPlan, RunRecord, existing_runs, save_run, unfinished
from periroi.runs.run import Run, crop_size, load_run, notes_of
from periroi.runs.sources import Sources, without_lone_photos
from periroi.scoring.assessment import assess
from periroi.wording import command

_DATA_PREFIX = "0.1.0"  # Every stored run's hash of its data starts from this text, so it must never change.


@dataclass(frozen=True)
class RunSummary:
    """What `baseline` or `train` wrote. The counts, `attributes` and `val_eer` describe the first repeat.

    `val_eer` is by score, for one eye. A run that was `up_to_date` was left as it was.
    It is `calibrated` if some calibration shows the default false match rate. Of train's `people`,
    this fit `left_out` some for having only one photograph. `notes` tell where the fit departed from its settings.
    """

    run: Path
    protocol: Path
    repeats: int
    people: int
    eyes: int
    attributes: list[str]
    val_eer: dict[str, float]
    calibrated: bool
    up_to_date: bool
    seconds: float
    left_out: int = 0
    notes: list[str] = dataclasses.field(default_factory=list)


class _Validation(NamedTuple):
    """What val showed of one repeat: its thresholds, each score's EER, and a calibration if it holds strangers."""

    fit: Fit
    eers: dict[str, float]
    calibration: Calibration | None


@dataclass(frozen=True)
class Fitting:
    """Makes a run.

    Attributes:
        kind: Its matcher's name in the registry.
        protocol: What it is fitted on.
        out: Its folder.
        settings: The matcher's own, with a `seed`.
        extent: Where it is given, the eyes are cut again with it.
        workers: The cores to use, or None for all.
        device: Where a network runs.
        progress: Is told how far the matcher's fit is.
        once: Where several processes fit together, this does some work in one and gives all its result.
        others: Protocols whose train splits are added to its own.
        start: A run whose matcher is fitted further, by `tune`. All that it has seen counts as seen.
        tune: Fits a matcher of `start` to new data.
        skips_lone_photos: Whether people of one photograph are left out of a fit for strangers.
        released_settings: The `settings` that an earlier release gave the same command.
    """

    kind: str
    protocol: Protocol
    out: Path
    settings: Mapping[str, Any]
    extent: tuple[float, float] | None = None
    workers: int | None = None
    device: str = "cpu"
    progress: Callable[[Any], object] = lambda status: None
    once: Callable[[Callable[[], Any]], Any] = lambda work: work()
    others: Sequence[Protocol] = ()
    start: Run | None = None
    tune: Callable[[Any, TrainingData], Matcher] | None = None
    skips_lone_photos: bool = False
    released_settings: Mapping[str, Any] | None = None

    def run(self, force: bool, started: float) -> RunSummary:
        self._check()
        repeats = [*map(self._with_val_sampled, self.protocol.repeats)]
        plan = self._plan()
        with limited_threads(self.workers), ExitStack() as stack:
            summary: RunSummary | None = self.once(lambda: self._begin(stack, plan, force))
            if summary is None:
                matchers = [self._fit(plan, repeat, splits) for repeat, splits in enumerate(repeats)]
                summary = self.once(lambda: self._finish(plan, matchers, repeats))
        assert summary is not None
        return dataclasses.replace(summary, seconds=round(time.monotonic() - started, 2))

    def _check(self) -> None:
        if not 0 <= self.settings["seed"] < 2**32:
            raise PeriroiError(f"The seed must be 0 to {2**32 - 1}, not {self.settings['seed']}.")
        if not all("train" in splits for splits in self.protocol.repeats):
            fit = command(KINDS[self.kind].command, "manifests/OTHER/open", "--out", self.out)
            test = command("evaluate", self.out, "--on", self.protocol.folder)
            raise PeriroiError(
                f"{self.protocol.folder} has no training split. "
                f"Fit on a protocol of other people, and test on this one:\n  {fit}\n  {test}"
            )
        self._sources.check()

    def _with_val_sampled(self, splits: Splits) -> Splits:
        if "val" not in splits:
            return splits
        return splits | {"val": self.protocol.world.validation_rows(splits["val"], self.settings["seed"])}

    @property
    def _sources(self) -> Sources:
        return Sources(self.protocol, self.others, self.start)

    @property
    def _repeats(self) -> range:
        return range(len(self.protocol.repeats))

    def _learnt_from(self, repeat: int) -> pl.DataFrame:
        train = self._sources.train(repeat)
        return without_lone_photos(train) if self.skips_lone_photos and self.protocol.world.tests_strangers else train

    @functools.cached_property
    def _roi(self) -> Roi | None:
        data = self.protocol.data(joined(map(self._sources.fitted, self._repeats)))
        own = data.common_roi()
        if own and self.start and self.start.roi and not (self.extent or data.has_foreign_crops):
            return self.start.roi  # Its network has learnt where in the crop to look.
        if not self.extent or (own and tuple(self.extent) == own.extent):
            return own
        if not own or data.has_foreign_crops:
            raise PeriroiError(
                "--extent cuts the eyes again from their photos, so it needs a data set that periroi cropped."
            )
        return Roi(own.reference, self.extent, None, own.level)

    def _plan(self) -> RunPlan:
        roi = self._roi.as_json() if self._roi else None
        sources = {
            "protocol": relative(self.protocol.folder, self.out),
            "other_protocols": [relative(other.folder, self.out) for other in self.others] or None,
            "from": self.start
            and (self.start.argument if self.start.is_builtin else relative(self.start.folder, self.out)),
        }
        settings = as_json({**sources, **self.settings, "roi": roi})
        return RunPlan(kind=self.kind, world=self.protocol.world.name, settings=settings, data=self._data_hash())

    def _data_hash(self) -> str:
        """Hash all that a fit learns from, so that a stale run or checkpoint is never taken for this one."""
        columns = {*IDENTITY, "photo", "side", "session", CROP_HASH, *self.settings.get("attributes", ())}
        tables = [splits[name] for splits in self.protocol.repeats for name in FITTED_ON if name in splits]
        tables += [splits["train"] for other in self.others for splits in other.repeats]
        hashes = [digest(rows.select(sorted(columns & {*rows.columns})).write_csv().encode()) for rows in tables]
        if self.protocol.world.val_rule:
            hashes.append(self.protocol.world.val_rule)
        if self.start:
            hashes.append(self.start.record.fingerprint)
        return digest(f"{_DATA_PREFIX} {self.protocol.world.classes} {self.protocol.seed} {hashes}".encode())

    def _begin(self, stack: ExitStack, plan: RunPlan, force: bool) -> RunSummary | None:
        """Claim the folder until `stack` closes. Return a summary if there is nothing to do."""
        stack.enter_context(locked(self.out))
        for existing in existing_runs(self.out):
            if not claim(self.out, existing, self._chosen(plan, existing), plan.data, force=force):
                run = load_run(self.out)
                return self._summary([fit.matcher for fit in run.fits], run.record, up_to_date=True)
            force = True  # To carry an unfinished run on is to replace the finished one below it.
        stack.enter_context(unfinished(self.out, plan))
        return None

    def _chosen(self, plan: RunPlan, existing: Existing) -> dict[str, Any]:
        """Return what this command chose, in the terms of the release that made an `existing` run."""
        released = plan.chosen() | as_json(self.released_settings or {})
        stored = existing.settings or {}
        return released if all(stored.get(name) == value for name, value in released.items()) else plan.chosen()

    def _fit(self, plan: RunPlan, repeat: int, splits: Splits) -> Matcher:
        def labelled(rows: pl.DataFrame) -> LabelledCrops:
            return LabelledCrops(self.once(lambda: self._crops(plan, rows)), rows)

        data = TrainingData(
            train=labelled(self._learnt_from(repeat)),
            val=labelled(splits["val"]) if "val" in splits else None,
            classes=self.protocol.world.classes,
            classes_are_known=not self.protocol.world.tests_strangers,
            settings=self.settings,
            folder=self.out / UNFINISHED / str(repeat + 1),
            workers=self.workers,
            device=self.device,
            progress=self.progress,
        )
        if self.start and self.tune:
            return self.tune(self._sources.first_matcher(repeat), data)
        return KINDS[self.kind].matcher().fit(data)

    def _finish(self, plan: RunPlan, matchers: list[Matcher], repeats: list[Splits]) -> RunSummary:
        validations = [self._validate(plan, matcher, splits) for matcher, splits in zip(matchers, repeats, strict=True)]
        seen = [*map(self._sources.seen, self._repeats)]
        plan = plan.replace(versions=versions_of("numpy", *matchers[0].libraries))
        record = save_run(self.out, plan, [found.fit for found in validations], seen, validations[0].eers)
        for repeat, found in enumerate(validations, 1):
            if found.calibration:
                stored = CalibrationRecord(
                    run=record.fingerprint, calibration=found.calibration, versions=plan.versions
                )
                stored.save(calibration_file(self.out, repeat, VAL))
        return self._summary(matchers, record, up_to_date=False)

    def _validate(self, plan: RunPlan, matcher: Matcher, splits: Splits) -> _Validation:
        if "val" not in splits:
            return _Validation(Fit(matcher, {}), {}, None)
        data, trials = self.protocol.trials(splits, "val")
        crops = self._crops(plan, data.rows)
        scorer, features = prepare_trials(matcher, crops, trials, self.workers)
        assessment = assess(trials, scorer, workers=self.workers)
        fit = Fit(matcher, assessment.thresholds())
        eers = {name: result.metrics.eer for name, result in assessment.results[ONE].items()}
        if not self.protocol.world.tests_strangers:  # People who were trained on say nothing about strangers.
            return _Validation(fit, eers, None)
        return _Validation(fit, eers, self._calibrate(matcher, data.rows, crops, features))

    def _calibrate(self, matcher: Matcher, val: pl.DataFrame, crops: Crops, features: Features) -> Calibration | None:
        sample = calibration_sample(val)
        cues = read_cues(val[sample], crops[sample], self.workers)
        calibration = calibration_of(matcher, val[sample], take(features, sample), cues, self.workers)
        return calibration if calibration.tails else None

    def _crops(self, plan: RunPlan, rows: pl.DataFrame) -> Crops:
        least_coverage = plan.common().least_coverage
        try:
            return self.protocol.data(rows).crops(self._roi, crop_size(self._roi), self.workers, least_coverage)
        except LargelyPadding as padding:
            raise PeriroiError(f"{padding} Pass a smaller --extent.") from None

    def _summary(self, matchers: list[Matcher], record: RunRecord, up_to_date: bool) -> RunSummary:
        train = self._sources.train(0)
        calibrations = calibrations_in_force(calibration_folder(self.out, 1), record.fingerprint)
        return RunSummary(
            run=self.out,
            protocol=self.protocol.folder,
            repeats=len(self.protocol.repeats),
            people=people(train).height,
            eyes=train.height,
            attributes=matchers[0].attributes(),
            val_eer=record.val_eer,
            calibrated=any(calibration.shows(FMR) for calibration in calibrations.values()),
            up_to_date=up_to_date,
            seconds=0,
            left_out=0 if up_to_date else people(train).height - people(self._learnt_from(0)).height,
            notes=notes_of(matchers),
        )
