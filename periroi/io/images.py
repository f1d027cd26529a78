"""Image files to RGB pixels, and back."""

import io
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import simplejpeg
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from periroi.errors import Rejected

Pixels = NDArray[np.uint8]

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "GIF", "JPEG2000", "AVIF")

# libjpeg only warns of these faults, and fills what it could not decode with grey.
_LOST_PIXELS = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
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
    """An image whose header has been read and checked. Its pixels are decoded on request."""

    def __init__(self, data: bytes) -> None:
        with _rejecting_faults():
            self._image = Image.open(io.BytesIO(data), formats=FORMATS)
            width, height = self._image.size
            if width * height > MAX_PIXELS:
                raise Rejected("too_large", f"{width}x{height} pixels: {_TOO_LARGE}")
            # Pillow turns a TIFF upright itself, and reports the upright size.
            exif = {} if self._image.format == "TIFF" else self._image.getexif()
            self.orientation = exif.get(ExifTags.Base.Orientation, 1)
        self.size = width, height
        self._data = data

    def decode(self, level: int) -> tuple[int, Pixels]:
        """Decode with each side halved up to `level` times, without applying the orientation.

        Returns the number of halvings that the format allowed, and the pixels.
        """
        with _rejecting_faults():
            if self._image.format not in ("JPEG", "MPO"):
                return 0, _rgb(self._image)
            level = min(level, 3, min(self.size).bit_length() // 4)
            width, height = (-(-side // 2**level) for side in self.size)
            try:
                return level, simplejpeg.decode_jpeg(self._data, min_width=width, min_height=height)
            except ValueError as fault:
                if _LOST_PIXELS.search(str(fault)):
                    raise
            # The first warning was an oddity, such as padding, that Pillow reads past. It may hide a later one.
            pixels = _rgb(self._image)
            if (pixels[-1, -16:] == 128).all():
                raise ValueError("its end decodes as filler")
            return 0, pixels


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
    if image.mode.startswith(("I", "F")):
        # Cameras store 10- and 12-bit samples in 16-bit files, so the peak gives the true depth.
        grey = np.nan_to_num(np.asarray(image)).clip(0)
        peak = float(grey.max())
        white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if peak < 2**bits), peak)
        image = Image.fromarray(np.rint(grey * np.float32(255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def _rejecting_faults() -> Iterator[None]:
    try:
        yield
    except Rejected:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Rejected("too_large", _TOO_LARGE) from None
    except UnidentifiedImageError:
        raise Rejected("unsupported", f"not an image in one of these formats: {', '.join(FORMATS)}") from None
    except MemoryError:
        raise
    except Exception as fault:  # Decoders raise many types on a damaged file.
        raise Rejected("corrupt", f"truncated or damaged: {fault}") from None
