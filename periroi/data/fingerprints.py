"""A photo's fingerprint: a short text that stays nearly the same when it is resized, re-encoded or trimmed.

It reads SIZE:EYES:FRAME, such as "640x480" and two views, of which either may be empty. A view is a
small grey window, kept as 96 of its cosine transform's middle frequencies, each as one of 64 letters.
The view of the whole frame survives resizing best. The view of the eyes follows them, so it survives a trim.
"""

import cmath
import math
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from periroi.geometry import Eye, Window

if TYPE_CHECKING:
    from periroi.io.photos import Photo

LENGTH = 96
LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "_."
MIDDLE = (len(LETTERS) - 1) / 2  # The letter number that stands for 0.

_WIDTH, _HEIGHT = 64, 48
_SHARED_BY_FACES = 20  # The lowest frequencies show only that there are eyes, and how the light falls.
_FLATTENING = 0.6  # The power that keeps a few strong frequencies from deciding alone.
_LEAST_CONTRAST = 20  # Of the strongest frequency. Blank images are all alike, and copies of nothing.
_FREQUENCY = np.hypot(*np.meshgrid(np.arange(_WIDTH), np.arange(_HEIGHT) * _WIDTH / _HEIGHT)).ravel()
_KEPT = np.argsort(_FREQUENCY, kind="stable")[_SHARED_BY_FACES:][:LENGTH]
_ALPHABET = np.frombuffer(LETTERS.encode(), np.uint8)


def fingerprint(photo: Photo, eyes: Sequence[Eye], with_frame: bool) -> str:
    frame = Window(photo.centre, photo.width / _WIDTH, _WIDTH, _HEIGHT)
    eyes_view = _view(photo.patch(_window_on(eyes))) if eyes else ""
    frame_view = _view(photo.patch(frame)) if with_frame else ""
    return f"{photo.width}x{photo.height}:{eyes_view}:{frame_view}"


def _window_on(eyes: Sequence[Eye]) -> Window:
    if len(eyes) == 1:
        eye = eyes[0]
        return Window(eye.centre, cmath.rect(1.2 * eye.width / _WIDTH, math.radians(eye.roll)), _WIDTH, _HEIGHT)
    right, left = (eye.centre for eye in sorted(eyes, key=lambda eye: eye.side == "left"))
    across = left - right
    return Window((right + left) / 2 + 0.2j * across, 2 * across / _WIDTH, _WIDTH, _HEIGHT)


def _view(pixels: np.ndarray) -> str:
    import cv2  # Comparing fingerprints does without it.

    spectrum = cv2.dct(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)).ravel()[_KEPT]
    weighted = spectrum * _FREQUENCY[_KEPT]
    if abs(weighted).max() < _LEAST_CONTRAST:
        return ""
    flattened = np.sign(weighted) * abs(weighted) ** _FLATTENING
    numbers = np.rint(MIDDLE * (1 + flattened / abs(flattened).max())).astype(int)
    return bytes(_ALPHABET[numbers]).decode()
