"""Lists the images below a folder, and finds the metadata near it."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from periroi.data.folder import enclosing_dataset, is_dataset
from periroi.errors import PeriroiError

MAX_IMAGES = 10_000_000
# Formats that cannot be decoded, such as HEIC and camera raw, are listed too, to be rejected by name.
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pnm", ".jp2", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def list_images(root: Path) -> list[str]:
    """Return the images' paths from `root`, with "/", in an order that is the same on any machine.

    Hidden files and periroi's own data sets are passed over. Links are followed, except in a circle.
    """
    images = sorted(itertools.islice(_walk(root, "", {root.resolve()}), MAX_IMAGES + 1))
    if len(images) > MAX_IMAGES:
        raise PeriroiError(f"{root} holds more than the limit of {MAX_IMAGES:,} images. Crop its folders one by one.")
    return images


def find_near(root: Path, places: Sequence[str], pattern: str) -> list[Path]:
    """Return the nearest files that match in one of `places`: in the root, just below it, or up to four above."""
    bases = [(root, ""), (root, "*/"), *((parent, "") for parent in root.parents[:4])]
    searches = (sorted(base.glob(f"{below}{place}/{pattern}")) for base, below in bases for place in places)
    return [file for file in next(filter(None, searches), []) if not file.name.startswith(".")]


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            if entry.is_symlink() and enclosing_dataset(Path(os.path.realpath(entry))):
                continue
            if os.path.isdir(entry):
                real = Path(entry).resolve()
                if real not in above and not is_dataset(real):
                    yield from _walk(real, f"{prefix}{entry.name}/", above | {real})
            elif os.path.splitext(entry.name)[1].lower() in SUFFIXES:
                yield prefix + entry.name
