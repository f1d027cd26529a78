"""Small pictures for a page, as data URLs, so that the page needs no other file."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import simplejpeg

from periroi.data.columns import eye_of
from periroi.errors import Rejected
from periroi.geometry import Window
from periroi.io.images import read_file
from periroi.io.photos import Photo
from periroi.roi import Roi

WIDTH, HEIGHT = 160, 120


class CropLandmarks(NamedTuple):
    """An eye's landmarks in its crop's pixels, measured from the crop's top left edge."""

    size: tuple[int, int]
    outer: complex
    inner: complex
    iris: complex
    radius: float


def thumbnail(path: Path) -> str:
    """Return an image shrunk to fit 160x120, or nothing where it cannot be read."""
    try:
        photo = Photo.from_bytes(read_file(path))
        step = max(photo.width / WIDTH, photo.height / HEIGHT)
        width, height = (max(1, round(side / step)) for side in (photo.width, photo.height))
        pixels = photo.cut(Window(photo.centre, step, width, height))
    except Rejected:
        return ""
    return "data:image/jpeg;base64," + base64.b64encode(simplejpeg.encode_jpeg(pixels, 85)).decode()


def landmarks_in_crop(row: Mapping[str, str], roi: Roi | None) -> CropLandmarks | None:
    """Carry a row's landmarks from the photo into its crop, where the row has them and the ROI is known."""
    if not (roi and (eye := eye_of(row))):
        return None
    window = roi.window(eye)
    middle = complex(*roi.size) / 2
    outer, inner, iris = (window.from_photo(complex(*point)) + middle for point in (eye.outer, eye.inner, eye.iris))
    return CropLandmarks(roi.size, outer, inner, iris, eye.iris_radius / abs(window.step))
