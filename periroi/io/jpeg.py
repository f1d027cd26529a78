"""Decodes a JPEG file at a fraction of its size, and no further down than is needed."""

import re
import struct

import numpy as np
import simplejpeg
from numpy.typing import NDArray

# libjpeg only warns of these faults, and fills what it could not decode with grey.
LOST_PIXELS = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_ROWS_LEFT_OVER = re.compile("extraneous bytes before marker 0xd9", re.IGNORECASE)
_SEQUENTIAL_FRAMES = (b"\xff\xc0", b"\xff\xc1")


def decode_jpeg(data: bytes, size: tuple[int, int], level: int, rows: int | None = None) -> NDArray[np.uint8]:
    """Return RGB pixels with each side halved `level` times: all of them, or at least the first `rows` of the file.

    Raises:
        ValueError: libjpeg failed, or warned.
    """
    header = _frame_header(data) if rows and rows < size[1] else None
    if rows is None or header is None:
        width, height = _halved(size, level)
        return np.asarray(simplejpeg.decode_jpeg(data, min_width=width, min_height=height))

    # Rows are stored from the top, so a decoder that is told of a lower height stops early.
    shortened = b"".join((data[: header + 5], struct.pack(">H", rows), data[header + 7 :]))
    width, height = _halved((size[0], rows), level)
    pixels = np.empty((height, width, 3), np.uint8)
    try:
        simplejpeg.decode_jpeg(shortened, min_width=width, min_height=height, buffer=pixels)
    except ValueError as warning:  # That about the unread rest comes last, when every row has been written.
        if not _ROWS_LEFT_OVER.search(str(warning)):
            return decode_jpeg(data, size, level)
    return pixels


def _halved(size: tuple[int, int], level: int) -> tuple[int, int]:
    width, height = size
    return -(-width // 2**level), -(-height // 2**level)


def _frame_header(data: bytes) -> int | None:
    """Return where the header of a sequential frame starts. A progressive file has none."""
    position = 2
    while data[position : position + 1] == b"\xff" and data[position + 1 : position + 2] != b"\xda":
        if data[position : position + 2] in _SEQUENTIAL_FRAMES:
            return position
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return None
