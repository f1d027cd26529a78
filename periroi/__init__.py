"""Periocular recognition: from face photos to eye-corner regions and labelled manifests."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from periroi.checking import CheckSummary, check
    from periroi.checking.findings import Finding
    from periroi.cropping import CropSummary, crop
    from periroi.cropping.eyes import EyeCrop, find_eyes
    from periroi.errors import PeriroiError
    from periroi.evaluating import EvaluationSummary, evaluate
    from periroi.evaluation.assessment import embedding_metrics
    from periroi.evaluation.scores import FileMetrics, metrics, score_metrics
    from periroi.evaluation.tally import Metrics
    from periroi.fitting import RunSummary, baseline
    from periroi.geometry import Eye
    from periroi.protocols import ProtocolSummary, protocol
    from periroi.reports.inspection import InspectSummary, inspect
    from periroi.roi import Roi, cut_roi

__all__ = [
    "CheckSummary",
    "CropSummary",
    "EvaluationSummary",
    "Eye",
    "EyeCrop",
    "FileMetrics",
    "Finding",
    "InspectSummary",
    "Metrics",
    "PeriroiError",
    "ProtocolSummary",
    "Roi",
    "RunSummary",
    "baseline",
    "check",
    "crop",
    "cut_roi",
    "embedding_metrics",
    "evaluate",
    "find_eyes",
    "inspect",
    "metrics",
    "protocol",
    "score_metrics",
]

# Names load on first use, so that `periroi --help` imports no image library.
_HOMES = {
    "CheckSummary": "checking",
    "CropSummary": "cropping",
    "EvaluationSummary": "evaluating",
    "Eye": "geometry",
    "EyeCrop": "cropping.eyes",
    "FileMetrics": "evaluation.scores",
    "Finding": "checking.findings",
    "InspectSummary": "reports.inspection",
    "Metrics": "evaluation.tally",
    "PeriroiError": "errors",
    "ProtocolSummary": "protocols",
    "Roi": "roi",
    "RunSummary": "fitting",
    "baseline": "fitting",
    "check": "checking",
    "crop": "cropping",
    "cut_roi": "roi",
    "embedding_metrics": "evaluation.assessment",
    "evaluate": "evaluating",
    "find_eyes": "cropping.eyes",
    "inspect": "reports.inspection",
    "metrics": "evaluation.scores",
    "protocol": "protocols",
    "score_metrics": "evaluation.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'periroi' has no attribute {name!r}")
    return getattr(importlib.import_module(f"periroi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
