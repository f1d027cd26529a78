"""Cues to the kind of image that an eye comes from, and the range of each over some eyes."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import polars as pl

from periroi.compute.parallel import map_threads
from periroi.data.columns import eye_of
from periroi.data.crops import Crops
from periroi.io.images import Pixels

Cues = dict[str, np.ndarray]  # By name, a value for each eye. It is NaN where it is unknown.
Ranges = dict[str, tuple[float, float]]

LOOK = "look"  # This cue has no range. It is a vector that tells one sitting's light and camera from another's.

_OUTLIERS = 0.02  # This share of eyes at each end is too few to have shaped a threshold.


class _End(NamedTuple):
    """One end of a cue's range: the `leeway` that a value has beyond it, and what one further out `shows`."""

    leeway: float
    shows: str


# Each cue's low and high end. All but the last two are logarithms, so a leeway of 0.2 is about a fifth.
_CUES = {
    "eye_width": (_End(0.45, "smaller eyes"), _End(0.2, "larger eyes")),
    "detail": (_End(0.15, "less fine detail"), _End(0.15, "more fine detail")),
    "colour": (_End(0.4, "less colour"), _End(0.4, "more colour")),
    "brightness": (_End(0.4, "less light"), _End(0.3, "more light")),
    "contrast": (_End(0.4, "less contrast"), _End(0.3, "more contrast")),
    "cheek_brightness": (_End(0.25, "a darker edge below the eye"), _End(0.4, "a lighter edge below the eye")),
    "cheek_colour": (_End(0.27, "less skin colour below the eye"), _End(0.8, "more colour below the eye")),
    "side": (_End(0, "a right eye"), _End(0, "a left eye")),
}


def cues_of(crops: Pixels, left: np.ndarray, eye_widths: np.ndarray) -> Cues:
    """Measure RGB crops. `eye_widths` are in pixels of their photos."""
    measured = [_measure(crop[:, ::-1] if is_left else crop) for crop, is_left in zip(crops, left, strict=True)]
    cues = {name: np.array([values[name] for values in measured]) for name in measured[0]}
    return cues | {"eye_width": np.log(eye_widths), "side": left.astype(float)}


def read_cues(rows: pl.DataFrame, crops: Crops, workers: int | None) -> Cues:
    """Measure the crops of a manifest's rows."""
    widths = eye_widths_of(rows)

    def of_batch(batch: slice) -> Cues:
        return cues_of(crops[batch].pixels(), crops.left[batch], widths[batch])

    batches = [*map_threads(of_batch, [slice(start, start + 64) for start in range(0, len(crops), 64)], workers)]
    cues = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    cues["side"][(rows["side"] == "").to_numpy()] = np.nan
    return cues


def eye_widths_of(rows: pl.DataFrame) -> np.ndarray:
    """Return each row's eye width, or NaN where it has no landmarks."""
    return np.array([eye.width if eye else np.nan for eye in map(eye_of, rows.iter_rows(named=True))])


def ranges_of(cues: Cues) -> Ranges:
    """Return the values that count as like these eyes'. A cue that none of them has gets no range."""
    ranges = {}
    for name, (below, above) in _CUES.items():
        if not np.isnan(cues[name]).all():
            low, high = np.nanquantile(cues[name], [_OUTLIERS, 1 - _OUTLIERS], method="nearest").tolist()
            ranges[name] = low - below.leeway, high + above.leeway
    return ranges


def differences(cues: Cues, ranges: Ranges, odd_share: float = 0) -> list[str]:
    """Say how some eyes lie outside the ranges, the commonest way first. It is empty if at most `odd_share` do."""
    outside: dict[str, np.ndarray] = {}
    for name, (low, high) in ranges.items():
        below, above = _CUES[name]
        outside[below.shows] = cues[name] < low
        outside[above.shows] = cues[name] > high
    if np.any([*outside.values()], axis=0).mean() <= odd_share:
        return []
    ways = [way for way, eyes in outside.items() if eyes.any()]
    return sorted(ways, key=lambda way: -outside[way].sum())


def _measure(crop: Pixels) -> dict[str, Any]:
    """Measure a right eye. The small sums that are added keep grey and flat crops from dividing by zero."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
    softened = cv2.GaussianBlur(grey, (0, 0), 1)
    blurred = cv2.GaussianBlur(grey, (0, 0), 3)
    fine = np.abs(grey - softened).mean()
    coarse = np.abs(softened - blurred).mean()

    # In a small CIELAB copy, the last row is cheek, unless a mask covers it or the photo ends.
    small = cv2.resize(crop, (16, 12), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2LAB) - np.array([0.0, 128, 128])
    skin = np.median(lab[:9], axis=(0, 1))
    cheek = lab[-1].mean(axis=0)
    skin_chroma = np.linalg.norm(skin[1:])
    cheek_along_skin = cheek[1:] @ skin[1:] / (skin_chroma + 1e-3)

    cues = {
        "detail": np.log((fine + 0.05) / (coarse + 0.05)),
        "colour": np.log(np.linalg.norm(lab[..., 1:], axis=2).mean() + 2),
        "brightness": np.log(lab[..., 0].mean() + 20),
        "contrast": np.log(grey.std() + 1),
        "cheek_colour": (cheek_along_skin + 4) / (skin_chroma + 4),
        "cheek_brightness": np.log((cheek[0] + 20) / (skin[0] + 20)),
    }
    quarters = lab.reshape(2, 6, 2, 8, 3).mean(axis=(1, 3))
    return cues | {LOOK: np.r_[[*cues.values()], quarters.ravel() / 50]}
