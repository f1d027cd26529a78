"""A report's folder, and the metrics.json that describes it."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from periroi.evaluation.results import Evaluation, GroupResult, RunResult
from periroi.io.outputs import Existing, claim
from periroi.io.records import StoredRecord, as_json, versions_of
from periroi.protocols.loading import Protocol
from periroi.runs.run import Run

METRICS, PAGE = "metrics.json", "report.html"
EER_RULE = "where the ROC, linearly interpolated between its points, meets FMR = FNMR"


class ReportSettings(msgspec.Struct, frozen=True):
    """The runs and the protocol, by their paths from the report's folder, and which scores were exported."""

    runs: list[str]
    on: str
    scores: str


class MetricsRecord(StoredRecord, frozen=True, kw_only=True):
    """metrics.json, which docs/evaluation.md describes. `files` lists the rest of the report."""

    FORMAT: ClassVar[str] = "periroi-metrics"

    eer_rule: str
    protocol: str
    world: str
    failed_to_acquire: dict[str, int]
    eer: float
    auc: float
    rank1: float | None
    runs: dict[str, dict[str, Any]]
    covariates: dict[str, list[dict[str, Any]]]
    settings: ReportSettings
    files: list[str]


def default_folder(runs: Mapping[str, Run], protocol: Protocol) -> Path:
    (_, first), *others = runs.items()
    name = "report" + "".join(f"-vs-{name}" for name, _ in others)
    if first.protocol != protocol.folder.resolve():
        name += "-on-" + re.sub(r"[/\\]", "-", protocol.name)
    return first.folder / name[:200]


def claim_report(folder: Path, settings: ReportSettings, force: bool) -> list[str]:
    """Return the files of an earlier report that may be replaced. A report is always computed afresh."""
    if not MetricsRecord.is_at(folder / METRICS):
        has_files = folder.is_dir() and any(not name.startswith(".") for name in os.listdir(folder))
        claim(folder, Existing(loss="holds other files") if has_files else None, {}, force=force)
        return []
    record = MetricsRecord.read(folder / METRICS)
    before = as_json(record.settings)
    if record.settings.scores == "none" or settings.scores == "all":  # Then no export is lost.
        before["scores"] = settings.scores
    claim(folder, Existing(settings=before), as_json(settings), force=force)
    return record.files


def write_metrics(folder: Path, evaluation: Evaluation, failures: dict[str, int], settings: ReportSettings) -> None:
    """Describe an evaluation, whose other files are in `folder`."""
    figures = evaluation.headline.mean
    record = MetricsRecord(
        eer_rule=EER_RULE,
        protocol=evaluation.protocol.name,
        world=evaluation.protocol.world.name,
        failed_to_acquire=failures,
        eer=figures["eer"],
        auc=figures["auc"],
        rank1=figures.get("rank1"),
        runs={run.name: _run_as_json(evaluation, run) for run in evaluation.runs},
        covariates={column: [*map(_group_as_json, groups)] for column, groups in evaluation.covariates().items()},
        settings=settings,
        files=sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()),
        versions=versions_of("cv2", "numpy", "onnxruntime"),
    )
    record.write(folder / METRICS)


def _run_as_json(evaluation: Evaluation, run: RunResult) -> dict[str, Any]:
    content: dict[str, Any] = {
        "main_score": run.main,
        "cut_again": run.cut_again,
        "weights_hash": run.weights_hash,
        "attributes": run.attribute_means(),
        "transfer": run.transfer and dataclasses.asdict(run.transfer),
    }
    for view in run.repeats[0].results:
        content[view] = {
            line.score: {
                **line.mean,
                "deviation": line.deviation,
                "fold_accuracies": line.folds,
                "repeats": [*map(dataclasses.asdict, line.repeats)],
            }
            for line in evaluation.lines(view)
            if line.run == run.name
        }
    return content


def _group_as_json(group: GroupResult) -> dict[str, Any]:
    return group._asdict() | {"result": group.result and dataclasses.asdict(group.result.metrics)}
