"""The `evaluate` command: from runs and a protocol to a report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from periroi.choices import MANIFESTS, SCORE_EXPORTS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.exports import write_bob_protocols
from periroi.evaluation.folder import METRICS, PAGE, ReportSettings, claim_report, default_folder, write_metrics
from periroi.evaluation.report import write_report
from periroi.evaluation.results import Evaluation, Figures
from periroi.evaluation.testing import Tester
from periroi.evaluation.transfer import Transfer
from periroi.io.files import AnyPath, relative
from periroi.io.outputs import locked, replacing_files
from periroi.protocols.loading import load_protocol
from periroi.protocols.trials import VIEWS
from periroi.runs.run import Run, load_run

_FEW_CROPS = 3000  # Up to this many test crops, which is a few million pairs, the main scores are exported unasked.


@dataclass(frozen=True)
class EvaluationSummary:
    """What `evaluate` wrote. `eer`, `auc` and `rank1` are the first run's main score on one eye.

    `results` holds the figures by run, view and score, and `attributes` the accuracies by run and
    attribute. All are means over the repeats, and `deviation` is the spread of the first run's main figures.
    `transfers` says, for each run that has thresholds, where they were set and whether they held on the test.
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
    transfers: dict[str, Transfer]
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

    Args:
        runs: The runs' folders.
        on: The protocol to test on, by default the runs' own. Another one's val, if it has one, sets the thresholds.
        out: The report's folder, by default one in the first run's.
        by: The columns to group results by. The default is every label and covariate with a few values.
        scores: Which to export: "main", "all" or "none". The default is "main" for up to 3,000 test crops.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        device: Where a network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a report of other runs or another protocol.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The test holds what a run was fitted on, or a run, the protocol or a setting is wrong.
    """
    started = time.monotonic()
    with reporting_io():
        loaded = _named([load_run(run, device) for run in runs])
        protocol = load_protocol(on or _own_protocol([*loaded.values()]), Path(manifests), photos, ["test"])
        tester = Tester(loaded, protocol, [by] if isinstance(by, str) else by)
        scores = scores or ("main" if protocol.repeats[0]["test"].height <= _FEW_CROPS else "none")
        check_choice("scores", scores, SCORE_EXPORTS)

        folder = Path(out) if out else default_folder(loaded, protocol)
        run_paths = [relative(run.folder, folder) for run in loaded.values()]
        settings = ReportSettings(run_paths, relative(protocol.folder, folder), scores)
        old_files = claim_report(folder, settings, force)
        with locked(folder), replacing_files(folder, old_files) as draft:
            evaluation = tester.evaluate(workers, scores, draft / "scores")
            failures = evaluation.failures()
            write_report(draft, evaluation, failures)
            write_bob_protocols(draft / "bob", protocol, tester.tests)
            write_metrics(draft, evaluation, failures, settings)

    headline = evaluation.headline
    return EvaluationSummary(
        folder=folder,
        page=folder / PAGE,
        metrics=folder / METRICS,
        protocol=protocol.folder,
        eer=headline.mean["eer"],
        auc=headline.mean["auc"],
        rank1=headline.mean.get("rank1"),
        genuine=headline.result.metrics.genuine,
        impostor=headline.result.metrics.impostor,
        results=_means(evaluation),
        attributes={run.name: run.attribute_means() for run in evaluation.runs},
        transfers={run.name: run.transfer for run in evaluation.runs if run.transfer},
        failed_to_acquire=failures,
        repeats=len(evaluation.runs[0].repeats),
        deviation=headline.deviation,
        cut_again=[run.name for run in evaluation.runs if run.cut_again],
        scores_exported=scores,
        seconds=round(time.monotonic() - started, 2),
    )


def _means(evaluation: Evaluation) -> dict[str, dict[str, dict[str, Figures]]]:
    means: dict[str, dict[str, dict[str, Figures]]] = {run.name: {} for run in evaluation.runs}
    for view in VIEWS:
        for line in evaluation.lines(view):
            means[line.run].setdefault(view, {})[line.score] = line.mean
    return means


def _named(runs: list[Run]) -> dict[str, Run]:
    """Name each run after its folder, numbering those of one name."""
    if not runs:
        raise PeriroiError("Name at least one run, such as runs/baseline.")
    names = [run.name for run in runs]
    return {
        f"{run.name}-{number}" if names.count(run.name) > 1 else run.name: run for number, run in enumerate(runs, 1)
    }


def _own_protocol(runs: list[Run]) -> Path:
    if len({run.protocol for run in runs}) > 1:
        raise PeriroiError("These runs were fitted on different protocols. Pass --on with the one to test them on.")
    if not runs[0].protocol.is_dir():
        raise PeriroiError(f"The run's protocol, {runs[0].protocol}, is not there. Pass --on with the one to test on.")
    return Path(relative(runs[0].protocol, Path()))
