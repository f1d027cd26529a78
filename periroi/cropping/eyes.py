"""Finds the eyes of one photo, and says why any are missing."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from periroi.choices import MIN_CONFIDENCE, MIN_FACE
from periroi.cropping.faults import MIN_EYE_WIDTH, annotated_fault, close_up_fault, detected_fault
from periroi.cropping.settings import CropSettings
from periroi.errors import PeriroiError, Rejected
from periroi.geometry import Eye, Side
from periroi.io.files import AnyPath
from periroi.io.images import Pixels, read_file
from periroi.io.photos import Photo
from periroi.locate.annotated import complete
from periroi.locate.closeups import CloseUp
from periroi.locate.eyes import WIDTH_PER_DISTANCE
from periroi.locate.faces import find_annotated, find_people, is_bystander
from periroi.locate.hints import Hints
from periroi.locate.lighting import adapted
from periroi.locate.nets import Nets, load_nets
from periroi.locate.people import Person
from periroi.locate.subjects import find_expected_eye, find_subject
from periroi.roi import Roi

_TYPICAL_EYE = 1 / 20  # An eye's width in a head-and-shoulders portrait, as a share of the shorter side.
_TYPICAL_CLOSE_UP = 0.35  # And in an image of one eye, as a share of the width.
_LEAST_SAMPLED_FACE = 1 / 25  # The smallest face that `recognise` looks for, as a share of the shorter side.
_NO_SUBJECT = "no_subject"


class Found(NamedTuple):
    """An eye of face number `face`, where the subject is 0. `fault` says why it must not be cropped.

    `pictured_side` is the side that an image of one detected eye clearly shows, and None for all others.
    """

    eye: Eye
    face: int
    landmarks: str
    mended: str
    fault: Rejected | None
    pictured_side: Side | None = None


class Scene(NamedTuple):
    """What an image shows, and those of its subject's eyes that would be cropped. `pictured_side` is as in `Found`."""

    kind: Literal["face", "strip", "eye", "nothing"]
    eyes: list[Eye]
    pictured_side: Side | None = None


class EyeCrop(NamedTuple):
    """One eye of an image, with its region cut out.

    Attributes:
        eye: The landmarks, in the image's pixels.
        pixels: The region, as a uint8 RGB array of shape (height, width, 3).
        face: Whose eye it is: 0 for the subject, then 1, 2... for other people.
    """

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
    """Find the eyes in one image, and cut out their regions.

    Args:
        image: An image file, or a uint8 array of RGB or grey pixels.
        roi: The region to cut round each eye. The default is that of `crop`.
        input: What the image shows. "faces" is for whole faces and for strips of both eyes, and "eyes" for a
            close-up of one eye. "auto" tells them apart.
        faces: "subject" for the most prominent person's eyes, or "all" for everybody's.
        min_face: The size of the smallest face to look for, in pixels.
        min_confidence: The confidence, from 0 to 1, below which an eye is left out.
        device: "cpu", "cuda" or "cuda:N".

    Returns:
        The eyes, each face's right eye first. Those that `crop` would reject are left out, so an image
        with no clear eye gives an empty list.

    Raises:
        PeriroiError: The file cannot be read, or an option is wrong.
    """
    roi = roi or Roi()
    settings = CropSettings(roi=roi, faces=faces, min_face=min_face, min_confidence=min_confidence, input=input)
    nets = load_nets(device)
    try:
        if isinstance(image, str | os.PathLike):
            photo = Photo.from_bytes(read_file(Path(image)))
        else:
            photo = Photo.from_array(image)
        eyes, _ = locate(photo, Hints(), settings, nets)
        return [EyeCrop(found.eye, photo.cut(roi.window(found.eye)), found.face) for found in eyes if not found.fault]
    except Rejected as rejection:
        if rejection.reason == _NO_SUBJECT:
            return []
        raise PeriroiError(f"{image}: {rejection}") from None


def locate(photo: Photo, hints: Hints, settings: CropSettings, nets: Nets) -> tuple[list[Found], int]:
    """Return the eyes that the settings ask for, and the number of faces seen.

    Raises `Rejected` where the only faces are bystanders', unless the settings ask for all faces.
    """
    if hints.annotations:
        eyes = _annotated_eyes(photo, hints, settings.roi, nets)
        if not (settings.detect and any(found.fault for found in eyes)):
            is_face = settings.input == "faces" or (settings.input == "auto" and len(eyes) == 2)
            return eyes, int(is_face)
    if settings.input == "eyes":
        return _close_up_eyes(photo, hints.side, settings, nets), 0

    everybody = settings.faces == "all"
    if centres := _usable_centres(photo, hints):
        _decode_for_eye(photo, settings.roi, WIDTH_PER_DISTANCE * abs(centres[0] - centres[1]))
        people = find_annotated(photo, adapted(nets, photo), centres, settings.min_face, everybody)
        return _eyes_of(photo, people, settings), len(people)

    _decode_for_eye(photo, settings.roi, _TYPICAL_EYE * min(photo.width, photo.height))
    search = find_subject if settings.input == "auto" else find_people
    seen = search(photo, adapted(nets, photo), settings.min_face, everybody)
    if isinstance(seen, CloseUp):
        return [_lone_eye(photo, seen, hints.side, settings.min_confidence)], 0
    if not seen:
        return [], 0
    if not is_bystander(photo, seen[0]):
        return _eyes_of(photo, seen, settings), 0 if _is_strip(photo, seen) else len(seen)
    if everybody:
        return _eyes_of(photo, seen, settings, first_face=1), len(seen)
    raise Rejected(
        _NO_SUBJECT,
        f"the foremost face is {seen[0].size:.0f} pixels wide and at the frame's edge, so it may be a bystander's; "
        "--faces all crops it without the subject's labels",
    )


def recognise(photo: Photo, nets: Nets) -> Scene:
    """Tell whether an image shows a face, a strip of both eyes, one eye, or none of these."""
    shorter_side = min(photo.width, photo.height)
    _decode_for_eye(photo, Roi(), _TYPICAL_EYE * shorter_side)
    seen = find_subject(photo, adapted(nets, photo), max(MIN_FACE, _LEAST_SAMPLED_FACE * shorter_side))
    if isinstance(seen, CloseUp):
        found = _lone_eye(photo, seen, None, MIN_CONFIDENCE)
        return Scene("eye", [] if found.fault else [found.eye], found.pictured_side)
    if not seen:
        return Scene("nothing", [])
    if is_bystander(photo, seen[0]):
        return Scene("face", [])
    eyes = [eye for eye in seen[0].eyes if not detected_fault(photo, eye, MIN_CONFIDENCE)]
    return Scene("strip" if _is_strip(photo, seen) else "face", eyes)


def _annotated_eyes(photo: Photo, hints: Hints, roi: Roi, nets: Nets) -> list[Found]:
    _decode_for_eye(photo, roi, min(abs(eye.outer - eye.inner) for eye in hints.annotations))
    annotated = complete(photo, adapted(nets, photo).eye, hints)
    return [Found(eye, 0, "annotated", mended, annotated_fault(photo, eye)) for eye, mended in annotated]


def _close_up_eyes(photo: Photo, named: Side | None, settings: CropSettings, nets: Nets) -> list[Found]:
    """Return the eye of an image that should show one. If it shows two, a named side chooses between them."""
    _decode_for_eye(photo, settings.roi, _TYPICAL_CLOSE_UP * photo.width)
    seen = find_expected_eye(photo, adapted(nets, photo))
    if isinstance(seen, CloseUp):
        return [_lone_eye(photo, seen, named, settings.min_confidence)]
    return [found for found in _eyes_of(photo, seen, settings) if named in (found.eye.side, None)]


def _lone_eye(photo: Photo, closeup: CloseUp, named: Side | None, min_confidence: float) -> Found:
    seen = closeup.eye(named)
    mended = "side" if named and seen.side != named else ""
    fault = close_up_fault(photo, seen, min_confidence)
    return Found(seen.to_eye(), 0, "detected", mended, fault, closeup.pictured_side)


def _eyes_of(photo: Photo, people: list[Person], settings: CropSettings, first_face: int = 0) -> list[Found]:
    wanted = people if settings.faces == "all" else people[:1]
    return [
        Found(eye, face, "detected", "", detected_fault(photo, eye, settings.min_confidence))
        for face, person in enumerate(wanted, first_face)
        for eye in person.eyes
    ]


def _usable_centres(photo: Photo, hints: Hints) -> tuple[complex, complex] | None:
    if not hints.centres or not all(map(photo.holds, hints.centres)):
        return None
    width = WIDTH_PER_DISTANCE * abs(hints.centres[0] - hints.centres[1])
    return hints.centres if width >= MIN_EYE_WIDTH else None


def _is_strip(photo: Photo, people: list[Person]) -> bool:
    """Whether the frame holds one person's eyes, and ends above the tip of their nose."""
    right, left = (eye.centre for eye in people[0].eyes)
    below_nose = (right + left) / 2 + 0.8j * (left - right)
    return len(people) == 1 and photo.width > photo.height and not photo.holds(below_nose)


def _decode_for_eye(photo: Photo, roi: Roi, width: float) -> None:
    """Decode once, as coarsely as the crop of an eye of this width allows."""
    unit = width / 5 if roi.reference == "iris" else width
    photo.decode_for(unit * roi.extent[0] / roi.size[0])
