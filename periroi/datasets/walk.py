"""Lists the images below a folder, and finds the metadata near it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from periroi.store import enclosing_dataset, is_dataset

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
    return sorted(_walk(root, "", {root.resolve()}))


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
            elif PurePath(entry.name).suffix.lower() in SUFFIXES:
                yield prefix + entry.name
