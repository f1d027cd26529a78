"""A report's folder, and the metrics.json that describes it."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from periroi.evaluation.breakdowns import Breakdowns, ColumnResult
from periroi.evaluation.findings import Findings
from periroi.evaluation.methods.method import Method
from periroi.evaluation.methods.runs import RunMethod
from periroi.evaluation.pooling import Pooled
from periroi.evaluation.results import MethodResult
from periroi.io.outputs import Existing, claim
from periroi.io.records import StoredRecord, as_json, versions_of
from periroi.protocols.loading import Protocol
from periroi.scoring.discards import SHARES
from periroi.wording import file_name

METRICS, PAGE, TABLE = "metrics.json", "report.html", "table.tex"
EER_RULE = "where the ROC, linearly interpolated between its points, meets FMR = FNMR"
_REPORTS = Path("reports")  # For methods without a folder of their own.


class ReportSettings(msgspec.Struct, frozen=True):
    """The methods and the protocols, by their paths from the report's folder, and which scores were exported."""

    runs: list[str]
    on: str | list[str]
    scores: str


class MetricsRecord(StoredRecord, frozen=True, kw_only=True):
    """metrics.json, which docs/metrics.md describes. `files` lists the rest of the report.

    The fields from `protocol` to `discards` are the first test's. Where there are several, `tests` has each one's.
    """

    FORMAT: ClassVar[str] = "periroi-metrics"

    eer_rule: str
    protocol: str
    world: str
    verdict: str = ""
    failed_to_acquire: dict[str, int]
    eer: float
    auc: float
    rank1: float | None
    runs: dict[str, dict[str, Any]]
    covariates: dict[str, list[dict[str, Any]]]
    fmr: float | None = None
    differentials: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    matrix: dict[str, Any] = msgspec.field(default_factory=dict)
    discards: dict[str, Any] = msgspec.field(default_factory=dict)
    differences: list[dict[str, Any]] = msgspec.field(default_factory=list)
    tests: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    settings: ReportSettings
    files: list[str]


def default_folder(methods: Mapping[str, Method], protocols: Sequence[Protocol]) -> Path:
    """A report lies in the first method's folder if that is a run's, and otherwise in reports/."""
    (first_name, first), *others = methods.items()
    versus = "".join(f"-vs-{file_name(name)}" for name, _ in others)
    on = "".join("-on-" + re.sub(r"[/\\]", "-", protocol.name) for protocol in protocols)
    if not isinstance(first, RunMethod):
        return _REPORTS / f"{file_name(first_name)}{versus}{on}"[:200]
    is_at_home = len(protocols) == 1 and first.is_at_home(protocols[0])
    return first.run.outputs() / f"report{versus}{'' if is_at_home else on}"[:200]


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


def write_metrics(folder: Path, tests: Sequence[Findings], settings: ReportSettings) -> None:
    """Describe an evaluation, whose other files are in `folder`."""
    described = {findings.name: _test_as_json(findings) for findings in tests}
    record = MetricsRecord(
        eer_rule=EER_RULE,
        **described[tests[0].name],
        differences=[dataclasses.asdict(difference) for findings in tests for difference in findings.differences],
        tests=described if len(tests) > 1 else {},
        settings=settings,
        files=sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()),
        versions=versions_of("cv2", "numpy", "onnxruntime"),
    )
    record.write(folder / METRICS)


def _test_as_json(findings: Findings) -> dict[str, Any]:
    evaluation = findings.evaluation
    figures = evaluation.headline.mean
    covariates: dict[str, list[dict[str, Any]]] = {}
    differentials: dict[str, dict[str, Any]] = {}
    for method in evaluation.methods:
        for column in findings.breakdowns[method.name].columns:
            covariates.setdefault(column.column, []).extend(_groups_as_json(method, column))
            differentials.setdefault(column.column, {})[method.name] = _differentials_as_json(column)
    return {
        "protocol": evaluation.protocol.name,
        "world": evaluation.protocol.world.name,
        "verdict": findings.verdict(),
        "failed_to_acquire": evaluation.failures,
        "eer": figures["eer"],
        "auc": figures["auc"],
        "rank1": figures.get("rank1"),
        "runs": {method.name: _method_as_json(method) for method in evaluation.methods},
        "covariates": covariates,
        "fmr": evaluation.fmr,
        "differentials": differentials,
        "matrix": _matrices_as_json(findings.breakdowns),
        "discards": {
            "shares": SHARES.tolist(),
            "fnmr": {
                name: {column: curve.tolist() for column, curve in own.discards.items()}
                for name, own in findings.breakdowns.items()
            },
        },
    }


def _method_as_json(method: MethodResult) -> dict[str, Any]:
    content: dict[str, Any] = {
        "kind": method.about.kind,
        "main_score": method.first.main,
        "leak_checked": method.about.leak_checked,
        "notes": method.about.notes,
        "cut_again": method.about.cut_again,
        "weights_hash": method.about.weights_hash,
        "attributes": method.attribute_means(),
        "transfer": method.first.transfer and dataclasses.asdict(method.first.transfer),
        "thresholds_for_fmr": [outcome.threshold for outcome in method.outcomes],
    }
    for line in method.lines:
        content.setdefault(line.view, {})[line.score] = {
            **_pooled_as_json(line.pooled),
            "fold_accuracies": line.folds,
            "repeats": [dataclasses.asdict(result.metrics) for result in line.repeats],
        }
    return content


def _pooled_as_json(pooled: Pooled) -> dict[str, Any]:
    return {**pooled.mean, "deviation": pooled.deviation, "intervals": pooled.intervals}


def _groups_as_json(method: MethodResult, column: ColumnResult) -> list[dict[str, Any]]:
    """`people`, `eyes` and `result` are the first repeat's, and `figures` are over all."""
    repeat = method.first.repeat
    groups = []
    for group in column.groups:
        probes = repeat.groups[column.column, group.value] & repeat.test.trials.is_probe
        result = method.first.assessment.groups.get((column.column, group.value))
        groups.append(
            {
                "run": method.name,
                "value": group.value,
                "people": len(set(repeat.test.trials.person[probes])),
                "eyes": int(probes.sum()),
                "result": result and dataclasses.asdict(result.metrics),
                "figures": _pooled_as_json(group.pooled),
            }
        )
    return groups


def _differentials_as_json(column: ColumnResult) -> dict[str, Any]:
    between: dict[str, dict[str, float]] = {}
    for (one, other), fmr in column.between.items():
        between.setdefault(one, {})[other] = fmr
    return {**column.differentials, "fmr_between": between}


def _matrices_as_json(breakdowns: Mapping[str, Breakdowns]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for name, own in breakdowns.items():
        if own.matrix:
            content["column"] = own.matrix.column
            rows = content.setdefault("cells", {}).setdefault(name, {value: {} for value in own.matrix.values})
            for (one, other), pooled in own.matrix.cells.items():
                rows[one][other] = _pooled_as_json(pooled)
    return content
