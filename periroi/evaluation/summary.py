"""What `evaluate` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from periroi.evaluation.breakdowns import MatrixResult
from periroi.evaluation.differences import Difference
from periroi.evaluation.findings import Findings
from periroi.evaluation.results import Line, MethodResult
from periroi.evaluation.transfer import Transfer


@dataclass(frozen=True)
class ProtocolResult:
    """The figures on one protocol. Each is a mean over the `repeats`, which may be folds.

    Attributes:
        protocol: Its folder.
        verdict: Which method won, by how much, and whether that is significant.
        eer: That of the first method's main score, on one eye. So are `auc`, `rank1` and `deviation`.
        genuine: The pairs of one eye in the first repeat, like `impostor`.
        results: The figures by method, view and score.
        intervals: Their 95% intervals, in the same order.
        kinds: What each method is, such as "run" or "embeddings".
        shown: Each method's scores that the report's tables and plots show.
        differences: Each pair of methods.
        matrix: For a protocol with one, the EER by method and by each of two conditions.
        attributes: The accuracies by method and attribute.
        transfers: For each method that has thresholds, where they were set and whether they held.
        cut_again: The methods for which the eyes were cut again with their own region.
        unchecked: The methods whose training people are unknown, so that no leak check was possible.
        notes: What else the reader should know of each method.
    """

    protocol: Path
    verdict: str
    eer: float
    auc: float
    rank1: float | None
    genuine: int
    impostor: int
    repeats: int
    deviation: dict[str, float]
    results: dict[str, dict[str, dict[str, dict[str, float]]]]
    intervals: dict[str, dict[str, dict[str, dict[str, tuple[float, float]]]]]
    kinds: dict[str, str]
    shown: dict[str, list[str]]
    differences: list[Difference]
    matrix: dict[str, dict[str, dict[str, float]]]
    attributes: dict[str, dict[str, dict[str, float]]]
    transfers: dict[str, Transfer]
    failed_to_acquire: dict[str, int]
    cut_again: list[str]
    unchecked: list[str]
    notes: dict[str, list[str]]


@dataclass(frozen=True)
class EvaluationSummary(ProtocolResult):
    """What `evaluate` wrote. Its figures are those of the first protocol, and `tests` holds each one's by name."""

    folder: Path
    page: Path
    metrics: Path
    table: Path
    tests: dict[str, ProtocolResult]
    scores_exported: str
    seconds: float


def result_of(findings: Findings) -> ProtocolResult:
    evaluation = findings.evaluation
    methods = evaluation.methods
    headline = evaluation.headline
    return ProtocolResult(
        protocol=evaluation.protocol.folder,
        verdict=findings.verdict(),
        eer=headline.mean["eer"],
        auc=headline.mean["auc"],
        rank1=headline.mean.get("rank1"),
        genuine=headline.first.metrics.genuine,
        impostor=headline.first.metrics.impostor,
        repeats=len(headline.repeats),
        deviation=headline.pooled.deviation,
        results={method.name: _by_view_and_score(method, lambda line: line.mean) for method in methods},
        intervals={method.name: _by_view_and_score(method, lambda line: line.pooled.intervals) for method in methods},
        kinds={method.name: method.about.kind for method in methods},
        shown=findings.shown,
        differences=findings.differences,
        matrix={name: _eers(own.matrix) for name, own in findings.breakdowns.items() if own.matrix},
        attributes={method.name: method.attribute_means() for method in methods},
        transfers={method.name: method.first.transfer for method in methods if method.first.transfer},
        failed_to_acquire=evaluation.failures,
        cut_again=[method.name for method in methods if method.about.cut_again],
        unchecked=[method.name for method in methods if not method.about.leak_checked],
        notes={method.name: method.about.notes for method in methods},
    )


def _by_view_and_score[Picked](method: MethodResult, pick: Callable[[Line], Picked]) -> dict[str, dict[str, Picked]]:
    picked: dict[str, dict[str, Picked]] = {}
    for line in method.lines:
        picked.setdefault(line.view, {})[line.score] = pick(line)
    return picked


def _eers(matrix: MatrixResult) -> dict[str, dict[str, float]]:
    return {
        one: {other: matrix.cells[one, other].mean["eer"] for other in matrix.values if (one, other) in matrix.cells}
        for one in matrix.values
    }
