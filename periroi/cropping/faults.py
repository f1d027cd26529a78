"""Says why an eye must not be cropped. docs/eye-locator.md gives the evidence for each limit."""

from periroi.errors import Rejected
from periroi.geometry import Eye
from periroi.io.photos import Photo
from periroi.locate.eyes import Sighting

MIN_EYE_WIDTH = 8  # In pixels, for a detected eye.
_MIN_ANNOTATED_WIDTH = 3
# The expected error of a close-up's iris radius, as a share of it, by the number of corners outside the frame.
_MAX_RADIUS_ERROR = (1, 0.1, 0.075)
_MAY_BE_AN_EYE = 0.1  # Below this confidence, the place of the corners means nothing.


def annotated_fault(photo: Photo, eye: Eye) -> Rejected | None:
    """An annotated eye is taken on trust, if a region can be cut round it."""
    return _outside(photo, eye) or _too_small(eye, _MIN_ANNOTATED_WIDTH)


def detected_fault(photo: Photo, eye: Eye, min_confidence: float) -> Rejected | None:
    """A detected eye must also be clear, and large enough to recognise."""
    return _outside(photo, eye) or _unclear(eye, min_confidence) or _too_small(eye, MIN_EYE_WIDTH)


def close_up_fault(photo: Photo, seen: Sighting, min_confidence: float) -> Rejected | None:
    """Where the frame cuts off a corner, the iris alone gives the eye's size, so it must be beyond doubt."""
    eye = seen.to_eye()
    corners_outside = sum(not photo.holds(corner) for corner in (seen.outer, seen.inner))
    is_size_doubtful = seen.radius_error > _MAX_RADIUS_ERROR[corners_outside] or eye.confidence < min_confidence
    if corners_outside and is_size_doubtful and eye.confidence > min(min_confidence, _MAY_BE_AN_EYE):
        return Rejected("corners_out_of_frame", "the frame cuts off the eye's corners, and its size is in doubt")
    if fault := _unclear(eye, min_confidence):
        return fault
    return detected_fault(photo, eye, min_confidence)


def _outside(photo: Photo, eye: Eye) -> Rejected | None:
    if photo.holds(eye.centre) and eye.width <= 2 * max(photo.width, photo.height):
        return None
    return Rejected("outside_photo", f"corners {eye.outer} and {eye.inner} in a {photo.width}x{photo.height} photo")


def _unclear(eye: Eye, min_confidence: float) -> Rejected | None:
    if eye.confidence >= min_confidence:
        return None
    return Rejected("low_confidence", f"{eye.confidence} is below {min_confidence}: the eye is hidden or unclear")


def _too_small(eye: Eye, least: float) -> Rejected | None:
    if eye.width >= least and eye.iris_radius:
        return None
    return Rejected("eye_too_small", f"{eye.width:.1f} pixels wide; the least is {least}")
