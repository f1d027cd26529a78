"""SIFT's ratio test for whole blocks of crops, by matrix products.

Descriptors are small whole numbers, so float32 gives their squared distances exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

Keypoints = Sequence[np.ndarray] | np.ndarray  # For each crop, 128 bytes for each of its keypoints.

RATIO = 0.8
_BLOCK = 512  # Keypoints on each side of one product, which then stays in the processor's cache.
_FAR = 1e9  # The squared length of padding.


class _Group(NamedTuple):
    """Crops with similar numbers of keypoints, padded to (keypoint, crop, 128)."""

    members: np.ndarray
    vectors: np.ndarray
    squares: np.ndarray


def match_scores(probes: Keypoints, references: Keypoints) -> np.ndarray:
    """Return for each pair the share of both crops' keypoints that pass the ratio test in the other.

    The test needs two neighbours, so a crop with fewer than two keypoints scores 0.
    """
    is_symmetric = probes is references
    matches = np.zeros((len(probes), len(references)), np.float32)
    # With two extra columns each, the product of a left and a right row is their squared distance.
    rights = [
        (group.members, np.dstack([group.vectors, np.ones_like(group.squares), group.squares]))
        for group in _groups(references)
    ]
    for number, group in enumerate(_groups(probes)):
        left = np.dstack([-2 * group.vectors, group.squares, np.ones_like(group.squares)])
        for members, right in rights[number:] if is_symmetric else rights:
            distances = left.reshape(-1, 130) @ right.reshape(-1, 130).T
            # NumPy reduces quickly only across long rows, which is worth a transposed copy.
            forward = _passing(cv2.transpose(distances), len(right), *left.shape[:2])
            backward = _passing(distances, len(left), *right.shape[:2])
            matches[np.ix_(group.members, members)] = forward.T + backward
    if is_symmetric:
        matches = np.maximum(matches, matches.T)
    totals = np.add.outer([*map(len, probes)], [*map(len, references)])
    return matches / np.maximum(totals, 1, dtype=np.float32)


def _passing(distances: np.ndarray, neighbours: int, queries: int, crops: int) -> np.ndarray:
    """Count, for each crop of the rows and each of the columns, the latter's keypoints that pass the test.

    One passes when its nearest neighbour is under RATIO times as far as every other. Padding never does.
    """
    distances = distances.reshape(neighbours, -1)
    reach = distances.min(0) / np.float32(RATIO**2)
    passed = (distances <= reach).view(np.uint8).sum(0, dtype=np.uint8) == 1
    return np.asarray(passed.reshape(-1, queries, crops).sum(1))


def _groups(crops: Keypoints) -> Iterator[_Group]:
    counts = np.array([*map(len, crops)])
    order = np.argsort(-counts, kind="stable")[: (counts >= 2).sum()]
    while len(order):
        longest = counts[order[0]]
        members, order = np.split(order, [_BLOCK // longest])
        vectors = np.zeros((longest, len(members), 128), np.float32)
        for place, member in enumerate(members.tolist()):
            vectors[: counts[member], place] = crops[member]
        real = np.arange(longest)[:, None] < counts[members]
        yield _Group(members, vectors, np.where(real, np.square(vectors).sum(2), np.float32(_FAR)))
