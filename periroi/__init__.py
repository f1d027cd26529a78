"""Periocular recognition: from face photos to eye-corner regions and labelled manifests."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from periroi.cropping import CropSummary, crop
    from periroi.cropping.eyes import EyeCrop, find_eyes
    from periroi.errors import PeriroiError
    from periroi.geometry import Eye
    from periroi.roi import Roi, cut_roi

__all__ = ["CropSummary", "Eye", "EyeCrop", "PeriroiError", "Roi", "crop", "cut_roi", "find_eyes"]

# Names load on first use, so that `periroi --help` imports no image library.
_HOMES = {
    "CropSummary": "cropping",
    "Eye": "geometry",
    "EyeCrop": "cropping.eyes",
    "PeriroiError": "errors",
    "Roi": "roi",
    "crop": "cropping",
    "cut_roi": "roi",
    "find_eyes": "cropping.eyes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'periroi' has no attribute {name!r}")
    return getattr(importlib.import_module(f"periroi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
