"""From runs and a protocol to a report: refuse leaks, score, count, write."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from periroi.choices import MANIFESTS, SCORE_EXPORTS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.examining import Examination
from periroi.evaluation.exports import write_bob_protocols
from periroi.evaluation.folder import METRICS, PAGE, default_folder, replaceable
from periroi.experiment import load_experiment
from periroi.io.files import AnyPath, locked, replacing_files, write_json
from periroi.reports.results import write_report
from periroi.rows import relative
from periroi.runs import Run, load_run
from periroi.scoring.trials import ONE, VIEWS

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
        experiment = load_experiment(on or _own_protocol([*loaded.values()]), Path(manifests), photos, ["test"])
        examination = Examination(loaded, experiment, by)
        scores = scores or ("main" if experiment.repeats[0]["test"].height <= _FEW_CROPS else "none")
        check_choice("scores", scores, SCORE_EXPORTS)

        folder = Path(out) if out else default_folder(loaded, experiment)
        settings = {
            "runs": [relative(run.folder, folder) for run in loaded.values()],
            "on": relative(experiment.folder, folder),
            "scores": scores,
        }
        old_files = replaceable(folder, settings, force)
        with locked(folder), replacing_files(folder, old_files) as draft:
            study = examination.study(workers, device, scores, draft / "scores")
            failures = study.failures()
            write_report(draft, PAGE, study, failures)
            write_bob_protocols(draft / "bob", experiment, examination.trials)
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
        attributes={outcome.name: outcome.attribute_means() for outcome in study.outcomes},
        failed_to_acquire=failures,
        repeats=len(study.outcomes[0].repeats),
        deviation=next(line.deviation for line in study.lines(ONE) if line.is_main),
        cut_again=[outcome.name for outcome in study.outcomes if outcome.cut_again],
        scores_exported=scores,
        seconds=round(time.monotonic() - started, 2),
    )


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
