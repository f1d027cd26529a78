"""A photo that is sampled through windows, and decoded no finer than they need."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, cast

import cv2
import numpy as np

from periroi.errors import PeriroiError, Rejected
from periroi.geometry import Eye, Window
from periroi.io.images import ImageFile, Pixels, read_file
from periroi.roi import Roi

# EXIF orientation: whether to swap x and y, then flip x, then flip y, to get from upright to stored.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


class Photo:
    """A lazy pyramid in which level k has each side halved k times.

    Pixels stay as the file stores them. The EXIF orientation is part of each warp.
    """

    def __init__(
        self, stored_size: tuple[int, int], decode: Callable[[int], tuple[int, Pixels]], orientation: int = 1
    ) -> None:
        self._stored_size = stored_size
        self._decode = decode
        self._swap, self._flip_x, self._flip_y = _ORIENTATIONS.get(orientation, (False, False, False))
        self._levels: dict[int, Pixels] = {}
        self.width, self.height = stored_size[::-1] if self._swap else stored_size
        self.centre = complex(self.width - 1, self.height - 1) / 2

    @classmethod
    def from_bytes(cls, data: bytes, whites: Mapping[str, float] | None = None, rows: int | None = None) -> Self:
        """Open the contents of an image file. `ImageFile` explains `whites`.

        With `rows`, only that many need be decoded. Below them, the last may repeat.
        """
        file = ImageFile(data, whites)
        is_stored_upright = file.orientation == 1
        return cls(
            file.size, functools.partial(file.decode, rows=rows if is_stored_upright else None), file.orientation
        )

    @classmethod
    def from_array(cls, image: Pixels) -> Self:
        """Wrap a uint8 array of grey (height, width) or RGB (height, width, 3) pixels."""
        pixels = np.ascontiguousarray(image)
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
            raise PeriroiError(
                f"The image is a {pixels.dtype} array of shape {pixels.shape}. "
                "Pass uint8 pixels, as grey (height, width) or RGB (height, width, 3)."
            )
        return cls((pixels.shape[1], pixels.shape[0]), lambda _: (0, pixels))

    def outline(self) -> Self:
        """Return a photo of this size without the pixels, which still knows what it holds and covers."""
        return type(self)((self.width, self.height), lambda _: (0, np.zeros((1, 1), np.uint8)))

    def decode_for(self, scale: float) -> None:
        """Decode now for windows that take `scale` or more photo pixels per output pixel.

        Coarser windows then cost no second decoding. Finer ones still work.
        """
        level = _level_for(scale)
        if not any(held <= level for held in self._levels):
            decoded, pixels = self._decode(level)
            self._levels[decoded] = pixels

    def patch(self, window: Window) -> Pixels:
        """Sample a window quickly, as RGB for a network."""
        level = _level_for(abs(window.step))
        patch = _warp(self._level(level), self._matrix(window, level), window, cv2.INTER_LINEAR)
        return patch if patch.ndim == 3 else cast(Pixels, cv2.cvtColor(patch, cv2.COLOR_GRAY2RGB))

    def cut(self, window: Window) -> Pixels:
        """Sample a window with one anti-aliased bicubic warp. Past the photo, its edge repeats."""
        scale = abs(window.step)
        self.decode_for(scale)
        level = max(min(self._levels), _level_for(scale) - 1)
        pixels = self._level(level)
        matrix = self._matrix(window, level)
        # Take a pixel's own blur as half its width, and add what the wider output pixel lacks.
        sigma = 0.5 * math.sqrt(max(0, (scale / 2**level) ** 2 - 1))
        # Blur only the part that the window lies on.
        columns = _span(matrix[0], window, 4 * sigma + 4, pixels.shape[1])
        rows = _span(matrix[1], window, 4 * sigma + 4, pixels.shape[0])
        matrix[:, 2] -= columns.start, rows.start
        region = pixels[rows, columns]
        if sigma:
            region = cast(Pixels, cv2.GaussianBlur(region, (0, 0), sigma))
        warped = _warp(region.astype(np.float32), matrix, window, cv2.INTER_CUBIC)  # Floats warp faster than bytes.
        return cast(Pixels, cv2.convertScaleAbs(np.maximum(warped, 0, out=warped)))

    def holds(self, position: complex) -> bool:
        """Whether a point lies inside the photo."""
        offset = position - self.centre
        return abs(offset.real) <= self.width / 2 and abs(offset.imag) <= self.height / 2

    def coverage(self, window: Window) -> float:
        """Return the share of a window's area that lies inside the photo."""
        if all(map(self.holds, window.corners())):
            return 1.0
        corners = [corner - self.centre for corner in window.corners()]
        x = self.width / 2
        y = self.height / 2
        outline = np.array([(corner.real, corner.imag) for corner in corners], np.float32)
        frame = np.array([(-x, -y), (x, -y), (x, y), (-x, y)], np.float32)
        return min(1.0, max(0.0, cv2.intersectConvexConvex(outline, frame)[0]) / cv2.contourArea(outline))

    def _level(self, level: int) -> Pixels:
        self.decode_for(2**level)
        if level not in self._levels:
            finer = self._level(level - 1)
            if min(finer.shape[:2]) == 1:
                finer = np.pad(finer, [(0, 1), (0, 1), (0, 0)][: finer.ndim], mode="edge")
            self._levels[level] = cast(Pixels, cv2.resize(finer, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return self._levels[level]

    def _matrix(self, window: Window, level: int) -> np.ndarray:
        """Return the affine map from a window's pixels to the stored pixels of a level."""
        origin = window.to_photo(complex(1 - window.width, 1 - window.height) / 2)
        across = -window.step if window.mirrored else window.step
        down = window.step * 1j
        x = (across.real, down.real, origin.real + 0.5)
        y = (across.imag, down.imag, origin.imag + 0.5)
        if self._swap:
            x, y = y, x
        if self._flip_x:
            x = -x[0], -x[1], self._stored_size[0] - x[2]
        if self._flip_y:
            y = -y[0], -y[1], self._stored_size[1] - y[2]
        k = 0.5**level
        return np.array([(k * x[0], k * x[1], k * x[2] - 0.5), (k * y[0], k * y[1], k * y[2] - 0.5)])


def cut_roi(image: Pixels, eye: Eye, roi: Roi | None = None) -> Pixels:
    """Cut one eye's region from a uint8 array, grey or with three channels, in one anti-aliased warp.

    Where the region leaves the image, the image's edge repeats. Crops are never mirrored.

    Args:
        image: Pixels of (height, width) or (height, width, 3), in any channel order.
        eye: The landmarks, in the image's pixels.
        roi: The rule for the region, by default `Roi()`.

    Returns:
        The crop, with the image's channels.
    """
    return Photo.from_array(image).cut((roi or Roi()).window(eye))


def read_crop(path: Path, size: tuple[int, int]) -> Pixels:
    """Return a crop as RGB at `size`. One of another shape is scaled to that width, and cut or padded in height."""
    try:
        file = ImageFile(read_file(path))
        if file.size == size and file.orientation == 1:
            return file.decode(0)[1]
        photo = Photo(file.size, file.decode, file.orientation)
        window = Window(photo.centre, photo.width / size[0], *size)
        return photo.patch(window) if window.step == 1 else photo.cut(window)
    except Rejected as fault:
        raise PeriroiError(f"The crop {path} cannot be read: {fault}. Crop it again, or remove its row.") from None


def _span(axis: np.ndarray, window: Window, margin: float, length: int) -> slice:
    """Return the pixels that a window covers along one `axis`, which is a row of its affine map."""
    across = float(axis[0]) * window.width / 2
    down = float(axis[1]) * window.height / 2
    middle = float(axis[2]) + across + down
    reach = abs(across) + abs(down) + margin
    first, last = (min(max(int(end), 0), length - 1) for end in (middle - reach, middle + reach))
    return slice(first, last + 1)


def _level_for(scale: float) -> int:
    """Return the coarsest level that has a pixel for each output pixel."""
    return max(0, int(scale).bit_length() - 1)


def _warp(pixels: np.ndarray, matrix: np.ndarray, window: Window, method: int) -> np.ndarray:
    size = (window.width, window.height)
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
