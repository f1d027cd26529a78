"""The MTCNN cascade (Zhang et al. 2016), run on chosen face sizes and one orientation.

A box is a row (x, y, size): a square and its centre. Boxes lie in the turned frame: the
photo seen through `turn`, which is 1, 1j, -1 or -1j, with the origin at the photo's centre.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from periroi.geometry import Window
from periroi.io.photos import Photo
from periroi.locate.nets import Net, Nets

PNET_THRESHOLD = 0.6
RNET_THRESHOLD = 0.1
_CELL = 12  # P-Net's view, in pixels; it moves by 2.
_MARGIN = 2  # Pixels added round each level, for faces that the frame cuts.
_TILE = 256  # P-Net runs on tiles, and R-Net in batches, to bound memory.
_BATCH = 128


class Proposal(NamedTuple):
    """A square of the photo that P-Net and R-Net take for a face."""

    centre: complex
    size: float
    turn: complex
    score: float


class Face(NamedTuple):
    """A face's box and score, in photo coordinates. The eyes are rough centres."""

    centre: complex
    size: float
    score: float
    right_eye: complex
    left_eye: complex


def propose(photo: Photo, nets: Nets, sizes: Sequence[float], turn: complex = 1) -> list[Proposal]:
    """Stages one and two: find what may be a face of about one of `sizes` pixels, likeliest first."""
    # P-Net scans each level of the pyramid.
    passed = [cells for size in sizes for cells in _scan(photo, nets.pnet, size, turn)]
    if not passed:
        return []
    cells = np.concatenate(passed)
    boxes = _corrected(cells[:, :3], cells[:, 5:])
    scores = _probability(cells[:, 4] - cells[:, 3])
    boxes = boxes[_suppress(boxes, scores, 0)]

    # R-Net looks at each box that is left.
    windows = [Window(photo.centre + turn * complex(x, y), turn * size / 24, 24, 24) for x, y, size in boxes.tolist()]
    batches = (windows[start : start + _BATCH] for start in range(0, len(windows), _BATCH))
    output = np.concatenate([nets.rnet(np.array([photo.patch(window) for window in batch])) for batch in batches])
    boxes = _corrected(boxes, output[:, 2:])
    scores = _probability(output[:, 1] - output[:, 0])
    kept = list(_suppress(boxes, scores, RNET_THRESHOLD))
    return [
        Proposal(photo.centre + turn * complex(x, y), size, turn, score)
        for (x, y, size), score in zip(boxes[kept].tolist(), scores[kept].tolist(), strict=True)
    ]


def inspect(photo: Photo, nets: Nets, proposal: Proposal) -> Face:
    """Stage three: score a proposal, and place its box and eyes."""
    axis = proposal.turn * proposal.size
    output = nets.onet(photo.patch(Window(proposal.centre, axis / 48, 48, 48))[None])[0]
    left, top, right, bottom, *landmarks = output[2:].tolist()
    right_eye, left_eye = (proposal.centre + axis * complex(landmarks[k] - 0.5, landmarks[k + 5] - 0.5) for k in (0, 1))
    return Face(
        centre=proposal.centre + axis * complex(left + right, top + bottom) / 2,
        size=proposal.size * math.sqrt(abs((1 + right - left) * (1 + bottom - top))),
        score=float(_probability(output[1] - output[0])),
        right_eye=right_eye,
        left_eye=left_eye,
    )


def typical_face(proposal: Proposal) -> Face:
    """Return what stage three makes of a typical proposal, without running it."""
    axis = proposal.turn * proposal.size
    return Face(
        centre=proposal.centre,
        size=0.88 * proposal.size,
        score=proposal.score,
        right_eye=proposal.centre + axis * (-0.14 - 0.08j),
        left_eye=proposal.centre + axis * (0.19 - 0.08j),
    )


def _scan(photo: Photo, pnet: Net, size: float, turn: complex) -> Iterator[np.ndarray]:
    """For each tile of one pyramid level, yield the cells that P-Net passes: a box, then the net's six outputs."""
    scale = size / _CELL
    width, height = (photo.height, photo.width) if turn.imag else (photo.width, photo.height)
    for y, rows in _tiles(height / scale):
        for x, columns in _tiles(width / scale):
            window = Window(photo.centre + turn * scale * complex(x, y), turn * scale, columns, rows)
            output = pnet(photo.patch(window)[None])[0]
            row, column = np.nonzero(output[1] - output[0] > math.log(PNET_THRESHOLD / (1 - PNET_THRESHOLD)))
            if len(row):
                cells = np.full((len(row), 9), float(size))
                cells[:, 0] = scale * (2 * column + (x + (_CELL - columns) / 2))
                cells[:, 1] = scale * (2 * row + (y + (_CELL - rows) / 2))
                cells[:, 3:] = output[:, row, column].T
                yield cells


def _tiles(length: float) -> Iterator[tuple[float, int]]:
    """Yield the centre and length of tiles along one axis, overlapping so that no cell is lost."""
    total = max(_CELL, 2 * round(length / 2 + _MARGIN))
    for start in range(0, total - _CELL + 1, _TILE - _CELL + 2):
        side = min(_TILE, total - start)
        yield start + (side - total) / 2, side


def _corrected(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Apply a net's moves of the (left, top, right, bottom) edges, and make the boxes square again."""
    sizes = boxes[:, 2:]
    centres = boxes[:, :2] + sizes * (moves[:, :2] + moves[:, 2:]) / 2
    growth = (moves[:, 2:] - moves[:, :2]).max(1, keepdims=True)
    return np.concatenate([centres, sizes * (1 + growth)], axis=1)


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> Sequence[int]:
    """Return, best first, the boxes above `threshold` that no better box overlaps by more than half."""
    rectangles = [(x - size / 2, y - size / 2, size, size) for x, y, size in boxes.tolist()]
    return cv2.dnn.NMSBoxes(rectangles, scores.tolist(), threshold, 0.5)
