"""Brightens what the nets see of a dark photo. The photo itself, and so its crops, stay as they are."""

import math
from typing import cast

import cv2
import numpy as np

from periroi.geometry import Window
from periroi.io.images import Pixels
from periroi.io.photos import Photo
from periroi.locate.nets import Net, Nets

_DARK = 60  # A photo is dark if nine tenths of it are below this level.
_THUMBNAIL = 32


def adapted(nets: Nets, photo: Photo) -> Nets:
    """Return nets that see a dark photo as if it were well lit, or the same nets for any other photo."""
    scale = max(photo.width, photo.height) / _THUMBNAIL
    window = Window(photo.centre, scale, math.ceil(photo.width / scale), math.ceil(photo.height / scale))
    levels = photo.patch(window)
    if np.count_nonzero(levels >= _DARK) > levels.size / 10:
        return nets
    curve = _tone_curve(levels)
    return Nets(*(_through(curve, net) for net in nets))


def _tone_curve(levels: Pixels) -> Pixels:
    """Stretch the levels in use. Where a lamp takes the top of that range, also lift the shadows."""
    black = float(levels.min())
    white = min(255, 1.3 * float(levels.max()) + 4)  # A thumbnail understates the highlights.
    bright = (float(np.percentile(levels, 90)) - black) / (white - black)
    power = math.log(0.4) / math.log(min(max(bright, 0.16), 0.4))
    shares = np.clip((np.arange(256) - black) / (white - black), 0, 1)
    return np.asarray(np.rint(255 * shares**power), np.uint8)


def _through(curve: Pixels, net: Net) -> Net:
    def run(patches: Pixels) -> np.ndarray:
        brightened = cv2.LUT(patches.reshape(len(patches), -1), curve)
        return net(cast(Pixels, brightened.reshape(patches.shape)))

    return run
