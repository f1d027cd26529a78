"""Periocular recognition: from face photos to eye-corner regions and labelled manifests."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from periroi.checking import CheckSummary, check
    from periroi.checking.findings import Finding
    from periroi.cropping import CropSummary, crop
    from periroi.cropping.eyes import EyeCrop, find_eyes
    from periroi.errors import PeriroiError
    from periroi.geometry import Eye
    from periroi.protocols import ProtocolSummary, protocol
    from periroi.reports.inspection import InspectSummary, inspect
    from periroi.roi import Roi, cut_roi

__all__ = [
    "CheckSummary",
    "CropSummary",
    "Eye",
    "EyeCrop",
    "Finding",
    "InspectSummary",
    "PeriroiError",
    "ProtocolSummary",
    "Roi",
    "check",
    "crop",
    "cut_roi",
    "find_eyes",
    "inspect",
    "protocol",
]

# Names load on first use, so that `periroi --help` imports no image library.
_HOMES = {
    "CheckSummary": "checking",
    "CropSummary": "cropping",
    "Eye": "geometry",
    "EyeCrop": "cropping.eyes",
    "Finding": "checking.findings",
    "InspectSummary": "reports.inspection",
    "PeriroiError": "errors",
    "ProtocolSummary": "protocols",
    "Roi": "roi",
    "check": "checking",
    "crop": "cropping",
    "cut_roi": "roi",
    "find_eyes": "cropping.eyes",
    "inspect": "reports.inspection",
    "protocol": "protocols",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'periroi' has no attribute {name!r}")
    return getattr(importlib.import_module(f"periroi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
