"""Image files to RGB pixels, and back."""

import io
import stat
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from periroi.errors import Rejected
from periroi.io.formats import COMMON_FORMATS, all_formats
from periroi.io.jpeg import LOST_PIXELS, decode_jpeg

Pixels = NDArray[np.uint8]

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000

_PNG_BIT_DEPTH = 24  # The place of that byte in the file.
_LESS_ROW_ABOVE = 2  # The number of PNG's "Up" filter.
_TOO_LARGE = f"the limit is {MAX_PIXELS // 10**6} megapixels; shrink the image first"


def read_file(path: Path) -> bytes:
    """Return the bytes of an image file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Rejected("unreadable", "not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise Rejected("too_large", f"{status.st_size} bytes: the limit is {MAX_FILE_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise Rejected("unreadable", str(error.strerror)) from None


class ImageFile:
    """An image whose header has been read and checked. Its pixels are decoded on request.

    `whites` gives the sample value that stands for white, by `depth_kind`.
    """

    def __init__(self, data: bytes, whites: Mapping[str, float] | None = None) -> None:
        with _rejecting_faults():
            self._image = _open(data)
            width, height = self._image.size
            if width * height > MAX_PIXELS:
                raise Rejected("too_large", f"{width}x{height} pixels: {_TOO_LARGE}")
            # Pillow turns a TIFF upright itself, and reports the upright size.
            exif = {} if self._image.format == "TIFF" else self._image.getexif()
            self.orientation = exif.get(ExifTags.Base.Orientation, 1)
        self.size = width, height
        self._data = data
        self._whites = whites or {}

    @property
    def depth_kind(self) -> str:
        """Such as "PNG I;16" for a file with more than 8 bits a sample, and empty for any other."""
        if self._image.mode.startswith(("I", "F")) or self._is_deep_colour():
            return f"{self._image.format} {self._image.mode}"
        return ""

    def white(self) -> float:
        """Return the least of the usual full scales that holds every sample of a deep file."""
        with _rejecting_faults():
            return _full_scale(self._deep_samples())

    def decode(self, level: int, rows: int | None = None) -> tuple[int, Pixels]:
        """Decode with each side halved up to `level` times, without applying the orientation.

        Where `rows` is given, the result may end after that many of the file's rows.

        Returns:
            The number of halvings that the format allowed, and the pixels.
        """
        with _rejecting_faults():
            if self.depth_kind:
                samples = self._deep_samples()
                white = max(self._whites.get(self.depth_kind, 0), _full_scale(samples))
                return 0, _rgb(Image.fromarray(np.rint(samples * np.float32(255 / white)).astype(np.uint8)))
            if self._image.format not in ("JPEG", "MPO"):
                return 0, _rgb(self._image)
            level = min(level, 3, min(self.size).bit_length() // 4)
            try:
                return level, decode_jpeg(self._data, self.size, level, rows)
            except ValueError as fault:
                if LOST_PIXELS.search(str(fault)):
                    raise
            # The first warning was an oddity, such as padding, that Pillow reads past. It may hide a later one.
            pixels = _rgb(self._image)
            if (pixels[-1, -16:] == 128).all():
                raise ValueError("its end decodes as filler")
            return 0, pixels

    def _is_deep_colour(self) -> bool:
        if self._image.mode != "RGB":
            return False
        if isinstance(self._image, PngImageFile):
            return self._data[_PNG_BIT_DEPTH] == 16
        bits = getattr(self._image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample)
        return bits == (16, 16, 16)

    def _deep_samples(self) -> np.ndarray:
        """Pillow keeps only the high byte of deep colour, so OpenCV reads that. It too turns a TIFF upright."""
        if not self._is_deep_colour():
            return np.asarray(np.nan_to_num(np.asarray(self._image)).clip(0))
        samples = cv2.imdecode(np.frombuffer(self._data, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise ValueError("its 16-bit samples cannot be read")
        return np.ascontiguousarray(samples[..., 2::-1])


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=COMMON_FORMATS)
    except UnidentifiedImageError:
        return Image.open(io.BytesIO(data), formats=all_formats())


def _full_scale(samples: np.ndarray) -> float:
    """Cameras store 10- and 12-bit samples in 16-bit files, so the peak gives the true depth."""
    peak = float(samples.max())
    return next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if peak < 2**bits), peak)


def encode_png(pixels: Pixels) -> bytes:
    """Return RGB pixels as a PNG file. ISA-L compresses it several times faster than libpng's zlib."""
    height, width, _ = pixels.shape
    rows = np.full((height, 1 + 3 * width), _LESS_ROW_ABOVE, np.uint8)
    rows[:, 1:] = pixels.reshape(height, -1)
    rows[1:, 1:] -= pixels.reshape(height, -1)[:-1]
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # 8-bit RGB, not interlaced.
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(rows.data, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(_framed, chunks))


def _framed(chunk: bytes) -> bytes:
    """Put a PNG chunk, which starts with its four-letter type, between its length and its checksum."""
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))


def _rgb(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def _rejecting_faults() -> Iterator[None]:
    try:
        yield
    except Rejected:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise Rejected("too_large", _TOO_LARGE) from None
    except UnidentifiedImageError:
        raise Rejected("unsupported", "not an image that Pillow reads; convert camera raw to TIFF or PNG") from None
    except MemoryError:
        raise
    except Exception as fault:  # Decoders raise many types on a damaged file.
        raise Rejected("corrupt", f"truncated or damaged: {fault}") from None
