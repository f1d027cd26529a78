"""Periocular recognition: from face photos to eye-corner regions, protocols, models and reports."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from periroi.ablation import AblationSummary, Variant, ablate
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
    from periroi.training import train
    from periroi.using.deciding import Candidate, Comparison, Identification, compare, identify
    from periroi.using.embedding import EmbedSummary, ExportSummary, embed, export, load_model

__all__ = [
    "AblationSummary",
    "Candidate",
    "CheckSummary",
    "Comparison",
    "CropSummary",
    "EmbedSummary",
    "EvaluationSummary",
    "ExportSummary",
    "Eye",
    "EyeCrop",
    "FileMetrics",
    "Finding",
    "Identification",
    "InspectSummary",
    "Metrics",
    "PeriroiError",
    "ProtocolSummary",
    "Roi",
    "RunSummary",
    "Variant",
    "ablate",
    "baseline",
    "check",
    "compare",
    "crop",
    "cut_roi",
    "embed",
    "embedding_metrics",
    "evaluate",
    "export",
    "find_eyes",
    "identify",
    "inspect",
    "load_model",
    "metrics",
    "protocol",
    "score_metrics",
    "train",
]

# Names load on first use, so that `periroi --help` imports no image library.
_HOMES = {
    "ablation": ["AblationSummary", "Variant", "ablate"],
    "checking": ["CheckSummary", "check"],
    "checking.findings": ["Finding"],
    "cropping": ["CropSummary", "crop"],
    "cropping.eyes": ["EyeCrop", "find_eyes"],
    "errors": ["PeriroiError"],
    "evaluating": ["EvaluationSummary", "evaluate"],
    "evaluation.assessment": ["embedding_metrics"],
    "evaluation.scores": ["FileMetrics", "metrics", "score_metrics"],
    "evaluation.tally": ["Metrics"],
    "fitting": ["RunSummary", "baseline"],
    "geometry": ["Eye"],
    "protocols": ["ProtocolSummary", "protocol"],
    "reports.inspection": ["InspectSummary", "inspect"],
    "roi": ["Roi", "cut_roi"],
    "training": ["train"],
    "using.deciding": ["Candidate", "Comparison", "Identification", "compare", "identify"],
    "using.embedding": ["EmbedSummary", "ExportSummary", "embed", "export", "load_model"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"periroi.{home}"), name)
    raise AttributeError(f"module 'periroi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
