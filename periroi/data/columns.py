"""The columns of manifest.csv and rejected.csv. manifests/README.md explains each."""

from collections.abc import Mapping
from typing import Any

from periroi.data.values import SIDE_NAMES
from periroi.geometry import Eye

FINGERPRINT = "fingerprint"
COPY_GROUP = "copy_group"  # A protocol's splits add it.
CORNERS = ("outer_x", "outer_y", "inner_x", "inner_y")
LANDMARKS = (*CORNERS, "iris_x", "iris_y", "iris_radius")
# The columns that cropping measures for each eye.
MEASURES = (
    *LANDMARKS,
    *("roll", "landmarks", "mended", "confidence", "corner_error", "face", "faces"),
    *("eye_width", "coverage", "sharpness", FINGERPRINT),
)
LATER_COLUMNS = ("corner_error", FINGERPRINT)  # 0.1.0 lacked them. A manifest has them once one of its rows does.
LEAST_COVERAGE = 0.7  # Below this, a crop is largely padding.
LABELS = ("subject", "session", "gender", "ethnicity")  # The columns that a data set or its user supplies.
COLUMNS = (
    *("path", "source", "photo", "source_hash", "population", "subject", "side", "session", "gender", "ethnicity"),
    *MEASURES,
)
REJECTED_COLUMNS = ("source", "side", "reason", "detail")

# Loading adds these: the crop's absolute path, the hash of its bytes, and the folder of the data set that cut it.
FILE, CROP_HASH, ORIGIN = ADDED = ("file", "crop_hash", "#origin")


def landmark_cells(eye: Eye) -> dict[str, float]:
    return dict(zip(LANDMARKS, (*eye.outer, *eye.inner, *eye.iris, eye.iris_radius), strict=True))


def eye_of(row: Mapping[str, Any]) -> Eye | None:
    """Return a row's landmarks, if it has them all."""
    try:
        values = [float(str(row[name]).replace(",", ".")) for name in (*LANDMARKS, "roll")]
    except KeyError, ValueError:
        return None
    outer_x, outer_y, inner_x, inner_y, iris_x, iris_y, radius, roll = values
    side = SIDE_NAMES.get(row["side"], "right")
    eye = Eye(side, (outer_x, outer_y), (inner_x, inner_y), (iris_x, iris_y), radius, roll=roll)
    is_sound = all(abs(value) < 1e6 for value in values) and eye.width > 0 and radius > 0
    return eye if is_sound else None
