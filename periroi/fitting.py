"""From a protocol to a run: fit on train, and set thresholds on val."""

import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi import runs
from periroi.choices import MANIFESTS
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.assessment import Assessment, assess
from periroi.evaluation.trials import ONE, closed_trials, open_trials
from periroi.experiment import Crops, Experiment, load_experiment
from periroi.files import AnyPath
from periroi.matchers import Matcher
from periroi.matchers.baseline import Baseline
from periroi.protocols.groups import keys_of
from periroi.protocols.pairs import open_pairs
from periroi.roi import Roi
from periroi.rows import people, relative
from periroi.wording import command


@dataclass(frozen=True)
class RunSummary:
    """What `baseline` wrote. The counts and `val_eer`, which is by score and for one eye, describe the first repeat."""

    run: Path
    protocol: Path
    repeats: int
    people: int
    eyes: int
    val_eer: dict[str, float]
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
    started, out = time.monotonic(), Path(out)
    with reporting_io():
        experiment = load_experiment(protocol, Path(manifests), photos)
        _check_trainable(experiment, out, seed)
        _check_validatable(experiment)
        roi = _roi(experiment, extent)
        settings = {"protocol": relative(experiment.folder, out), "seed": seed, "roi": roi and roi.as_json()}
        if not force:
            runs.check_replaceable(out, "baseline", settings)
        fitted = [_fit(Baseline, experiment, splits, roi, seed, workers) for splits in experiment.repeats]
        description = {"kind": "baseline", "world": experiment.world, "scores": Baseline.names, "settings": settings}
        runs.save_run(out, description, [fit for fit, _ in fitted])

    train, validation = experiment.repeats[0]["train"], fitted[0][1]
    eers = {name: result.metrics.eer for name, result in validation.results[ONE].items()} if validation else {}
    seconds = round(time.monotonic() - started, 2)
    return RunSummary(out, experiment.folder, len(fitted), people(train).height, train.height, eers, seconds)


def _check_trainable(experiment: Experiment, out: Path, seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise PeriroiError(f"The seed must be 0 to {2**32 - 1}, not {seed}.")
    if not all("train" in splits for splits in experiment.repeats):
        raise PeriroiError(
            f"{experiment.folder} has no training split. Fit on a protocol of other people, and test on this one:\n"
            f"  {command('baseline', 'manifests/OTHER/open', '--out', out)}\n"
            f"  {command('evaluate', out, '--on', experiment.folder)}"
        )


def _check_validatable(experiment: Experiment) -> None:
    for splits in experiment.repeats:
        if experiment.world == "open" and "val" in splits and not all(open_pairs(keys_of(splits["val"]))):
            raise PeriroiError(
                f"The val split of {experiment.folder} lacks genuine or impostor pairs, so it can set no threshold. "
                "Add people with two photographs to it, or remove it."
            )


def _roi(experiment: Experiment, extent: tuple[float, float] | None) -> Roi | None:
    own = experiment.roi
    if not extent or (own and tuple(extent) == own.extent):
        return own
    if not own:
        raise PeriroiError(
            "--extent cuts the eyes again from their photos, so it needs a data set that periroi cropped."
        )
    return Roi(own.reference, extent, None, own.level)


def _fit(
    kind: type[Matcher],
    experiment: Experiment,
    splits: dict[str, pl.DataFrame],
    roi: Roi | None,
    seed: int,
    workers: int | None,
) -> tuple[runs.Fit, Assessment | None]:
    def crops(rows: pl.DataFrame) -> Crops:
        return experiment.crops(rows, roi, workers, lambda own: "Pass a smaller --extent.")

    matcher, validation = kind.fit(crops(splits["train"]), seed), None
    if (val := splits.get("val")) is not None:
        closed = experiment.world == "closed"
        trials = (
            closed_trials(splits["train"], val, experiment.classes) if closed else open_trials(val, experiment.seed)
        )
        validation = assess(trials, matcher, matcher.describe(crops(trials.rows)), seed, workers=workers)
    views = validation.results if validation else {}
    thresholds = {view: {name: result.thresholds() for name, result in named.items()} for view, named in views.items()}
    seen = [splits[name].with_columns(split=pl.lit(name)) for name in ("train", "val") if name in splits]
    return runs.Fit(matcher, thresholds, pl.concat(seen, how="diagonal")), validation
