"""The scales on which networks take pixels."""

import numpy as np

from periroi.io.images import Pixels

DEFAULT_SCALE = "0..1"
# What is taken from a pixel of 0 to 255, and what it is then divided by.
_SCALES = {
    "0..1": (0, 255),
    "0..255": (0, 1),
    "-1..1": (127.5, 127.5),
    "imagenet": (255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])),
}


def scaled(crops: Pixels, scale: str) -> np.ndarray:
    """Return RGB crops as float32."""
    centre, spread = (np.asarray(values, np.float32) for values in _SCALES[scale])
    return np.asarray((crops - centre) / spread)
