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
HOG_BINS, LBP_BINS = 8, 32
KEYPOINTS = 200
_CELLS = ROWS * COLUMNS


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


def describe(pixels: Pixels) -> Descriptors:
    """Describe an RGB crop."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height = grey.shape[0] // ROWS
    width = grey.shape[1] // COLUMNS
    grid = grey[: ROWS * height, : COLUMNS * width]
    cells = np.arange(ROWS * height)[:, None] // height * COLUMNS + np.arange(COLUMNS * width) // width
    return Descriptors(_hog(grid, cells), _lbp(grid, cells), _sift(grey))


def _hog(grey: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`cells` numbers the cell of each pixel."""
    orientations, strengths = _gradients(grey)
    sums = np.bincount((cells * HOG_BINS + orientations).ravel(), strengths.ravel(), _CELLS * HOG_BINS)
    means = sums.reshape(_CELLS, HOG_BINS) / (grey.size // _CELLS)
    return np.asarray(np.sqrt(means / (means.sum(1, keepdims=True) + 1e-5)).ravel(), np.float32)


def _lbp(grey: np.ndarray, cells: np.ndarray) -> np.ndarray:
    bins = cells * LBP_BINS + _BIN_OF_CODE.take(_lbp_codes(grey))
    counts = np.bincount(bins.ravel(), minlength=_CELLS * LBP_BINS)
    return np.asarray(np.sqrt(counts / (grey.size // _CELLS)), np.float32)


def _sift(grey: np.ndarray) -> np.ndarray:
    """OpenCV keeps keypoints that tie with the last, and its descriptors hold whole numbers up to 255."""
    keypoints, vectors = cv2.SIFT.create(KEYPOINTS).detectAndCompute(grey, None)
    if not keypoints:
        return np.zeros((0, 128), np.uint8)
    strongest = np.argsort([-point.response for point in keypoints], kind="stable")[:KEYPOINTS]
    return np.asarray(vectors, np.uint8)[strongest]


def _gradients(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's orientation bin and gradient strength, from central differences."""
    values = grey.astype(np.int32)
    down, across = np.zeros((2, *grey.shape), np.int32)
    down[1:-1] = values[2:] - values[:-2]
    across[:, 1:-1] = values[:, 2:] - values[:, :-2]
    index = 511 * down + across + (511 * 255 + 255)
    return _ORIENTATION.take(index), _STRENGTH.take(index)


def _lbp_codes(grey: np.ndarray) -> np.ndarray:
    """Set bit k where the neighbour at k eighths of a turn, one pixel away, is no darker. Outside is black."""
    height, width = grey.shape
    padded = np.pad(grey, 1).astype(float)
    codes = np.zeros(grey.shape, np.uint8)
    for bit, angle in enumerate(np.arange(8) * np.pi / 4):
        dy = round(-np.sin(angle), 5)
        dx = round(np.cos(angle), 5)
        top = 1 + math.floor(dy)
        left = 1 + math.floor(dx)
        if bit % 2:  # Diagonal neighbours lie between four pixels.
            y = (np.arange(height)[:, None] + dy) % 1
            x = (np.arange(width) + dx) % 1
            rows = (1 - x) * padded[:, left : left + width] + x * padded[:, left + 1 : left + 1 + width]
            neighbour = (1 - y) * rows[top : top + height] + y * rows[top + 1 : top + 1 + height]
        else:
            neighbour = padded[top : top + height, left : left + width]
        codes += (neighbour >= padded[1:-1, 1:-1]).view(np.uint8) * np.uint8(1 << bit)
    return codes
