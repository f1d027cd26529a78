"""HOG, LBP and SIFT of one crop (Padole and Proença 2012, section 4).

HOG and LBP give scikit-image's values in a fraction of its time, and leave other threads free to run.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from periroi.io.images import Pixels

VERSION = 1  # Cached descriptors of another version are not used.
ROWS, COLUMNS = 6, 8
HOG_BINS, LBP_BINS, KEYPOINTS = 8, 32, 200


def _lbp_bins() -> np.ndarray:
    """Bin the 256 codes by the direction of their brighter neighbours (8), and by how many there are (4)."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    eighths = np.angle(np.round(bits @ np.exp(2j * np.pi * np.arange(8) / 8), 6) + 0) / (np.pi / 4)
    return np.asarray(4 * (np.floor(eighths + 0.25).astype(int) % 8) + np.digitize(bits.sum(1), [4, 5, 6]))


_BIN_OF_CODE = _lbp_bins()
# Differences of bytes take few values, so every gradient is looked up.
_DOWN, _ACROSS = np.mgrid[-255:256, -255:256].reshape(2, -1)
_ORIENTATION = (np.degrees(np.arctan2(_DOWN, _ACROSS)) % 180 // (180 / HOG_BINS)).astype(np.uint8)
_STRENGTH = np.hypot(_DOWN, _ACROSS)


class Descriptors(NamedTuple):
    """Square-rooted histograms for each cell of the grid, and 128 bytes for each keypoint."""

    hog: np.ndarray
    lbp: np.ndarray
    sift: np.ndarray

    def to_bytes(self) -> bytes:
        return b"".join(part.tobytes() for part in self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Descriptors":
        histograms = np.frombuffer(data, "<f4", ROWS * COLUMNS * (HOG_BINS + LBP_BINS))
        hog, lbp = np.split(histograms, [ROWS * COLUMNS * HOG_BINS])
        return cls(hog, lbp, np.frombuffer(data, np.uint8, offset=histograms.nbytes).reshape(-1, 128))


def describe(pixels: Pixels) -> Descriptors:
    """Describe an RGB crop."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height, width = grey.shape[0] // ROWS, grey.shape[1] // COLUMNS
    grid = grey[: ROWS * height, : COLUMNS * width]
    cells = np.arange(ROWS * height)[:, None] // height * COLUMNS + np.arange(COLUMNS * width) // width

    orientations, strengths = _gradients(grid)
    sums = np.bincount((cells * HOG_BINS + orientations).ravel(), strengths.ravel(), ROWS * COLUMNS * HOG_BINS)
    means = sums.reshape(-1, HOG_BINS) / (height * width)
    gradients = np.sqrt(means / (means.sum(1, keepdims=True) + 1e-5)).ravel()

    bins = cells * LBP_BINS + _BIN_OF_CODE.take(_lbp_codes(grid))
    patterns = np.sqrt(np.bincount(bins.ravel(), minlength=ROWS * COLUMNS * LBP_BINS) / (height * width))

    # OpenCV keeps keypoints that tie with the last, and its descriptors hold whole numbers up to 255.
    keypoints, found = cv2.SIFT.create(KEYPOINTS).detectAndCompute(grey, None)
    strongest = np.argsort([-point.response for point in keypoints], kind="stable")[:KEYPOINTS]
    sift = np.asarray(found)[strongest] if keypoints else np.zeros((0, 128))
    return Descriptors(gradients.astype("<f4"), patterns.astype("<f4"), sift.astype(np.uint8))


def _gradients(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's orientation bin and gradient strength, from central differences."""
    values = grey.astype(np.int32)
    down, across = np.zeros((2, *grey.shape), np.int32)
    down[1:-1], across[:, 1:-1] = values[2:] - values[:-2], values[:, 2:] - values[:, :-2]
    index = 511 * down + across + (511 * 255 + 255)
    return _ORIENTATION.take(index), _STRENGTH.take(index)


def _lbp_codes(grey: np.ndarray) -> np.ndarray:
    """Set bit k where the neighbour at k eighths of a turn, one pixel away, is no darker. Outside is black."""
    height, width = grey.shape
    padded, codes = np.pad(grey, 1).astype(float), np.zeros(grey.shape, np.uint8)
    for bit, angle in enumerate(np.arange(8) * np.pi / 4):
        dy, dx = round(-np.sin(angle), 5), round(np.cos(angle), 5)
        top, left = 1 + math.floor(dy), 1 + math.floor(dx)
        if bit % 2:  # Diagonal neighbours lie between four pixels.
            y, x = (np.arange(height)[:, None] + dy) % 1, (np.arange(width) + dx) % 1
            rows = (1 - x) * padded[:, left : left + width] + x * padded[:, left + 1 : left + 1 + width]
            neighbour = (1 - y) * rows[top : top + height] + y * rows[top + 1 : top + 1 + height]
        else:
            neighbour = padded[top : top + height, left : left + width]
        codes += (neighbour >= padded[1:-1, 1:-1]).view(np.uint8) * np.uint8(1 << bit)
    return codes
