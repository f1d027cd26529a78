"""Which files are images, and which of Pillow's decoders may read them."""

import functools

from PIL import Image

COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM")  # Pillow loads these at once, and the others in 50 ms.
_COMMON_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"}
_NO_IMAGES = {".txt", ".csv", ".xml", ".json", ""}
# Pillow has no decoder of its own for these, or would start another program for them.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These cannot be decoded either. They are photos all the same, and so are listed, to be rejected by name.
_OTHER_PHOTOS = {".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}


def is_image_suffix(suffix: str) -> bool:
    """Whether a file name's ending, such as ".JPG", is an image's."""
    suffix = suffix.lower()
    if suffix in _NO_IMAGES:
        return False
    return suffix in _COMMON_SUFFIXES or suffix in _all_suffixes()


@functools.cache
def all_formats() -> tuple[str, ...]:
    """Load every decoder, that of HEIC too, and return their names."""
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener()
    return tuple(name for name in Image.ID if name not in _NOT_DECODED)


@functools.cache
def _all_suffixes() -> set[str]:
    formats = {*all_formats(), "MPO"}
    return {suffix for suffix, name in Image.registered_extensions().items() if name in formats} | _OTHER_PHOTOS
