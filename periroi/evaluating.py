"""From runs and a protocol to a report: refuse leaks, score, count, write."""

import itertools
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from periroi.choices import MANIFESTS, SCORE_EXPORTS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation import exports
from periroi.evaluation.assessment import Groups, assess
from periroi.evaluation.attributes import attribute_results
from periroi.evaluation.covariates import groups_of
from periroi.evaluation.leaks import refuse_leaks
from periroi.evaluation.setups import matcher_for, trials_of
from periroi.evaluation.study import FORMAT_VERSION, Outcome, Study
from periroi.evaluation.trials import ONE, VIEWS, Trials
from periroi.experiment import Experiment, load_experiment
from periroi.files import AnyPath, locked, read_versioned, replacing_files, write_json
from periroi.reports.results import write_report
from periroi.rows import relative
from periroi.runs import WEIGHTS, Fit, Run, load_run
from periroi.wording import changes

METRICS, PAGE = "metrics.json", "report.html"
_FEW_CROPS = 3000  # Up to this many test crops, which is a few million pairs, the main scores are exported unasked.


@dataclass(frozen=True)
class EvaluationSummary:
    """What `evaluate` wrote. `eer`, `auc` and `rank1` are the first run's main score on one eye.

    `results` holds the figures by run, view and score, and `attributes` the accuracies by run and
    attribute. All are means over the repeats, and `deviation` is the spread of the first run's main figures.
    """

    folder: Path
    page: Path
    metrics: Path
    protocol: Path
    eer: float
    auc: float
    rank1: float | None
    genuine: int
    impostor: int
    results: dict[str, dict[str, dict[str, dict[str, float]]]]
    attributes: dict[str, dict[str, dict[str, float]]]
    failed_to_acquire: dict[str, int]
    repeats: int
    deviation: dict[str, float]
    cut_again: list[str]
    scores_exported: str
    seconds: float


def evaluate(
    *runs: AnyPath,
    on: AnyPath | None = None,
    out: AnyPath | None = None,
    by: str | Sequence[str] = (),
    scores: str | None = None,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> EvaluationSummary:
    """Test one or more runs on the same pairs, and write metrics.json, a report, figures and exports.

    The options are those of `periroi evaluate`. A mistake or a leak raises `PeriroiError`.
    """
    started, by = time.monotonic(), [by] if isinstance(by, str) else list(by)
    with reporting_io():
        loaded = _named([*map(load_run, runs)])
        experiment = load_experiment(on or _own_protocol([*loaded.values()]), Path(manifests), photos)
        plans = {name: _plan(run, experiment) for name, run in loaded.items()}
        trials = [trials_of(experiment, splits, "test") for splits in experiment.repeats]
        groups = groups_of(trials[0], by, experiment.world == "closed")
        scores = scores or ("main" if experiment.repeats[0]["test"].height <= _FEW_CROPS else "none")
        check_choice("scores", scores, SCORE_EXPORTS)

        folder = Path(out) if out else _default_folder(loaded, experiment)
        settings = {
            "runs": [relative(run.folder, folder) for run in loaded.values()],
            "on": relative(experiment.folder, folder),
            "scores": scores,
        }
        old_files = _replaceable(folder, settings, force)
        with locked(folder), replacing_files(folder, old_files) as draft:
            outcomes = [
                _test(
                    name, run, plans[name], experiment, trials, groups, scores, draft / "scores" / name, workers, device
                )
                for name, run in loaded.items()
            ]
            study = Study(experiment, trials[0], groups, outcomes)
            failures = study.failures()
            write_report(draft, PAGE, study, failures)
            _export_protocols(draft / "bob", experiment, trials)
            files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
            write_json(draft / METRICS, study.to_json(failures) | {"settings": settings, "files": files})

    results: dict[str, dict[str, dict[str, dict[str, float]]]] = {name: {} for name in loaded}
    for line in (line for view in VIEWS for line in study.lines(view)):
        results[line.run].setdefault(line.view, {})[line.score] = line.mean
    first = next(study.lines(ONE)).result.metrics
    return EvaluationSummary(
        folder=folder,
        page=folder / PAGE,
        metrics=folder / METRICS,
        protocol=experiment.folder,
        **study.headline(),
        genuine=first.genuine,
        impostor=first.impostor,
        results=results,
        attributes={outcome.name: outcome.attribute_means() for outcome in outcomes},
        failed_to_acquire=failures,
        repeats=len(outcomes[0].repeats),
        deviation=next(line.deviation for line in study.lines(ONE) if line.is_main),
        cut_again=[outcome.name for outcome in outcomes if outcome.cut_again],
        scores_exported=scores,
        seconds=round(time.monotonic() - started, 2),
    )


def measure(run: AnyPath, photos: AnyPath | None, workers: int | None, device: str) -> Study:
    """Test a run on its own protocol, and write nothing."""
    loaded = load_run(run)
    experiment = load_experiment(loaded.protocol, Path(MANIFESTS), photos)
    plan, trials = _plan(loaded, experiment), [trials_of(experiment, splits, "test") for splits in experiment.repeats]
    outcome = _test("run", loaded, plan, experiment, trials, {}, "none", loaded.folder, workers, device)
    return Study(experiment, trials[0], {}, [outcome])


def _test(
    name: str,
    run: Run,
    plan: list[tuple[Fit, int]],
    experiment: Experiment,
    trials: list[Trials],
    groups: Groups,
    scores: str,
    folder: Path,
    workers: int | None,
    device: str,
) -> Outcome:
    """Assess each of a run's fits on its repeat, exporting `scores` into `folder`."""
    assessments, attributes, files = [], [], []
    for number, (fit, repeat) in enumerate(plan, 1):
        rows, matcher = trials[repeat].rows, matcher_for(fit.matcher, experiment, experiment.repeats[repeat])
        crops = experiment.crops(rows, run.roi, workers, run.narrower, device)
        described, names = matcher.describe(crops), matcher.names
        wanted = {"none": [], "main": [(ONE, names[-1])], "all": [*itertools.product(VIEWS, names)]}[scores]
        place = folder / f"repeat-{number}" if len(plan) > 1 else folder
        with exports.score_writer(place, trials[repeat], _by_eye(experiment), wanted) as export:
            assessment = assess(
                trials[repeat],
                matcher,
                described,
                seed=experiment.seed,
                thresholds=fit.thresholds,
                groups=groups if number == 1 else None,
                workers=workers,
                export=export,
            )
        assessments.append(assessment)
        attributes.append(attribute_results(experiment.repeats[repeat]["test"], matcher.predict(described)))
        files.append(crops.rows["file"])
    cut_again = bool(run.roi and experiment.roi and run.roi != experiment.roi)
    weights, history = run.description["files"][WEIGHTS], run.fits[0].matcher.about().get("history", [])
    return Outcome(name, names[-1], cut_again, weights, files[0], assessments, attributes, history)


def _named(runs: list[Run]) -> dict[str, Run]:
    """Name each run after its folder, numbering those of one name."""
    if not runs:
        raise PeriroiError("Name at least one run, such as runs/baseline.")
    names = [run.folder.resolve().name for run in runs]
    return {
        f"{name}-{n}" if names.count(name) > 1 else name: run
        for n, (name, run) in enumerate(zip(names, runs, strict=True), 1)
    }


def _own_protocol(runs: list[Run]) -> Path:
    if len({run.protocol for run in runs}) > 1:
        raise PeriroiError("These runs were fitted on different protocols. Pass --on with the one to test them on.")
    if not runs[0].protocol.is_dir():
        raise PeriroiError(f"The run's protocol, {runs[0].protocol}, is not there. Pass --on with the one to test on.")
    return Path(relative(runs[0].protocol, Path()))


def _plan(run: Run, experiment: Experiment) -> list[tuple[Fit, int]]:
    """Pair the run's fits with the protocol's repeats, and refuse any pair that leaks."""
    fits, repeats = len(run.fits), len(experiment.repeats)
    if 1 < fits != repeats > 1:
        raise PeriroiError(
            f"{run.folder} has {fits} repeats and {experiment.folder} has {repeats}. They must match, or one be 1."
        )
    plan = [(run.fits[n % fits], n % repeats) for n in range(max(fits, repeats))]
    for fit, repeat in plan:
        if "test" not in experiment.repeats[repeat]:
            raise PeriroiError(f"{experiment.folder} has no test split. Pass --on with a protocol that has one.")
        refuse_leaks(run, fit, experiment, experiment.repeats[repeat]["test"])
    return plan


def _by_eye(experiment: Experiment) -> bool:
    """Whether a person's two eyes are different classes in the scores. The open world never compares them."""
    return experiment.world == "closed" and experiment.classes == "eye"


def _default_folder(runs: dict[str, Run], experiment: Experiment) -> Path:
    (_, first), *others = runs.items()
    name = "report" + "".join(f"-vs-{name}" for name, _ in others)
    if first.protocol != experiment.folder.resolve():
        name += "-on-" + re.sub(r"[/\\]", "-", experiment.name)
    return first.folder / name[:200]


def _replaceable(folder: Path, settings: Mapping[str, object], force: bool) -> list[str]:
    """Return the files of the earlier report, unless the same command would not have written it."""
    if (folder / METRICS).is_file() and b'"periroi-metrics"' in (folder / METRICS).read_bytes():
        old = read_versioned(folder / METRICS, FORMAT_VERSION, {"settings": dict, "files": [str]})
        more = old["settings"].get("scores") == "none" or settings["scores"] == "all"  # Then no export is lost.
        before = old["settings"] | ({"scores": settings["scores"]} if more else {})
        problem = (changed := changes(before, settings)) and f"was made with other settings ({changed})"
    else:
        old = {"files": []}
        problem = "holds other files" if folder.is_dir() and any(n[0] != "." for n in os.listdir(folder)) else ""
    if problem and not force:
        raise PeriroiError(f"{folder} {problem}. Pass --force to write there, or another --out.")
    return list(old["files"])


def _export_protocols(folder: Path, experiment: Experiment, tests: list[Trials]) -> None:
    """bob compares every probe with every enrolled class, so a pair list has no form there."""
    for number, (splits, test) in enumerate(zip(experiment.repeats, tests, strict=True), 1):
        if experiment.listed is None:
            groups = {"dev": trials_of(experiment, splits, "val"), "eval": test} if "val" in splits else {"dev": test}
            by_eye = experiment.world == "open" or _by_eye(experiment)
            place = folder / (f"repeat-{number}" if len(tests) > 1 else "default")
            exports.write_bob_protocol(place, experiment.dataset, splits.get("train"), groups, by_eye)
