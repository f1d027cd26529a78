"""HOG, LBP and SIFT of one crop (Padole and Proença 2012, section 4)."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage.feature import hog, local_binary_pattern

from periroi.images import Pixels
from periroi.photo import read_crop

VERSION = 1  # Cached descriptors of another version are not used.
ROWS, COLUMNS = 6, 8
HOG_BINS, LBP_BINS, KEYPOINTS = 8, 32, 200


def _lbp_bins() -> np.ndarray:
    """Bin the 256 codes by the direction of their brighter neighbours (8), and by how many there are (4)."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    eighths = np.angle(np.round(bits @ np.exp(2j * np.pi * np.arange(8) / 8), 6) + 0) / (np.pi / 4)
    return np.asarray(4 * (np.floor(eighths + 0.25).astype(int) % 8) + np.digitize(bits.sum(1), [4, 5, 6]))


_BIN_OF_CODE = _lbp_bins()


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


def describe_files(size: tuple[int, int], files: Sequence[str]) -> list[bytes]:
    return [describe(read_crop(Path(file), size)).to_bytes() for file in files]


def describe(pixels: Pixels) -> Descriptors:
    """Describe an RGB crop."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height, width = grey.shape[0] // ROWS, grey.shape[1] // COLUMNS
    grid = grey[: ROWS * height, : COLUMNS * width]

    gradients = hog(grid, HOG_BINS, (height, width), cells_per_block=(1, 1), block_norm="L1-sqrt")
    cells = np.arange(ROWS * height)[:, None] // height * COLUMNS + np.arange(COLUMNS * width) // width
    bins = cells * LBP_BINS + _BIN_OF_CODE[local_binary_pattern(grid, 8, 1).astype(int)]
    patterns = np.sqrt(np.bincount(bins.ravel(), minlength=ROWS * COLUMNS * LBP_BINS) / (height * width))

    # OpenCV keeps keypoints that tie with the last, and its descriptors hold whole numbers up to 255.
    keypoints, found = cv2.SIFT.create(KEYPOINTS).detectAndCompute(grey, None)
    strongest = np.argsort([-point.response for point in keypoints], kind="stable")[:KEYPOINTS]
    sift = np.asarray(found)[strongest] if keypoints else np.zeros((0, 128))
    return Descriptors(gradients.astype("<f4"), patterns.astype("<f4"), sift.astype(np.uint8))
