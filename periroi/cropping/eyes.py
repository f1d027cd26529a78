"""Finds the eyes of one photo, and says why any are missing."""

import os
from pathlib import Path
from typing import NamedTuple

from periroi.choices import MIN_CONFIDENCE, MIN_FACE
from periroi.cropping.settings import CropSettings
from periroi.errors import PeriroiError, Rejected
from periroi.geometry import Eye
from periroi.io.files import AnyPath
from periroi.io.images import Pixels, read_file
from periroi.io.photos import Photo
from periroi.locate.annotated import complete
from periroi.locate.closeups import find_closeup, find_strip
from periroi.locate.eyes import WIDTH_PER_DISTANCE
from periroi.locate.faces import Person, find_annotated, find_people
from periroi.locate.hints import Hints
from periroi.locate.nets import Nets, load_nets
from periroi.roi import Roi

_TYPICAL_EYE = 1 / 20  # An eye's width in a head-and-shoulders portrait, as a share of the shorter side.
_TYPICAL_CLOSEUP = 0.35  # And in an image of one eye, as a share of the width.
MIN_EYE_WIDTH = 3


class Found(NamedTuple):
    """An eye of face number `face`, where the subject is 0. `fault` says why it must not be cropped."""

    eye: Eye
    face: int
    landmarks: str
    mended: str
    fault: Rejected | None


class EyeCrop(NamedTuple):
    """An eye's landmarks and its region as RGB pixels. `face` is 0 for the subject, then 1, 2... for others."""

    eye: Eye
    pixels: Pixels
    face: int


def find_eyes(
    image: AnyPath | Pixels,
    roi: Roi | None = None,
    *,
    input: str = "faces",
    faces: str = "subject",
    min_face: int = MIN_FACE,
    min_confidence: float = MIN_CONFIDENCE,
    device: str = "cpu",
) -> list[EyeCrop]:
    """Return the eyes of an image file or a uint8 RGB or grey array, each face's right eye first.

    Eyes that `crop` would reject are left out, so an image with no face gives an empty list.

    Args:
        image: A file, or an array.
        roi: The rule for the region, by default `Roi()`.
        input: What the image shows: "faces" or "eyes".
        faces: Whose eyes to return: the "subject"'s, or "all" that are seen.
        min_face: The smallest face to look for, in pixels.
        min_confidence: Eyes below this are left out.
        device: Where the nets run: "cpu", "cuda" or "cuda:N".

    Raises:
        PeriroiError: The file cannot be read.
    """
    settings, nets = CropSettings(roi or Roi(), faces, min_face, min_confidence, input), load_nets(device)
    try:
        photo = (
            Photo.from_bytes(read_file(Path(image)))
            if isinstance(image, str | os.PathLike)
            else Photo.from_array(image)
        )
        eyes, _ = locate(photo, Hints(), settings, nets)
        return [EyeCrop(f.eye, photo.cut(settings.roi.window(f.eye)), f.face) for f in eyes if not f.fault]
    except Rejected as rejection:
        raise PeriroiError(f"{image}: {rejection}") from None


def locate(photo: Photo, hints: Hints, settings: CropSettings, nets: Nets) -> tuple[list[Found], int]:
    """Return the eyes that the settings ask for, and the number of faces seen."""
    if hints.annotations:
        _decode_for_eye(photo, settings.roi, min(abs(eye.outer - eye.inner) for eye in hints.annotations))
        annotated = complete(photo, nets.eye, hints)
        eyes = [Found(eye, 0, "annotated", mended, _fault(photo, eye, 0)) for eye, mended in annotated]
        if not (settings.detect and any(found.fault for found in eyes)):
            return eyes, int(settings.input == "faces")
    if settings.input == "eyes":
        _decode_for_eye(photo, settings.roi, _TYPICAL_CLOSEUP * photo.width)
        faces, seen = [find_closeup(photo, nets, hints.side)], 0
    else:
        people = _people(photo, hints, settings, nets)
        faces, seen = [list(person.eyes) for person in people], len(people)
        unsure = not (people and people[0].settled)
        if unsure and not hints.centres and photo.width > 1.5 * photo.height and (strip := find_strip(photo, nets.eye)):
            faces, seen = [strip], 0
    return [
        Found(eye, face, "detected", "", _fault(photo, eye, settings.min_confidence))
        for face, pair in enumerate(faces if settings.faces == "all" else faces[:1])
        for eye in pair
    ], seen


def _people(photo: Photo, hints: Hints, settings: CropSettings, nets: Nets) -> list[Person]:
    everybody = settings.faces == "all"
    if hints.centres and all(map(photo.holds, hints.centres)):
        width = WIDTH_PER_DISTANCE * abs(hints.centres[0] - hints.centres[1])
        if width >= MIN_EYE_WIDTH:
            _decode_for_eye(photo, settings.roi, width)
            return find_annotated(photo, nets, hints.centres, settings.min_face, everybody)
    _decode_for_eye(photo, settings.roi, _TYPICAL_EYE * min(photo.width, photo.height))
    return find_people(photo, nets, settings.min_face, everybody)


def _decode_for_eye(photo: Photo, roi: Roi, width: float) -> None:
    """Decode once, as coarsely as the crop of an eye of this width allows."""
    unit = width / 5 if roi.reference == "iris" else width
    photo.decode_for(unit * roi.extent[0] / roi.size[0])


def _fault(photo: Photo, eye: Eye, min_confidence: float) -> Rejected | None:
    if not photo.holds(eye.centre) or eye.width > 2 * max(photo.width, photo.height):
        return Rejected("outside_photo", f"corners {eye.outer} and {eye.inner} in a {photo.width}x{photo.height} photo")
    if eye.confidence < min_confidence:
        return Rejected("low_confidence", f"{eye.confidence} is below {min_confidence}: the eye is hidden or unclear")
    if eye.width < MIN_EYE_WIDTH or not eye.iris_radius:
        return Rejected("eye_too_small", f"{eye.width:.1f} pixels wide; the least is {MIN_EYE_WIDTH}")
    return None
