"""A folder per person, and flat folders whose names mean nothing."""

import re
from collections.abc import Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record
from periroi.geometry import Side
from periroi.hints import Hints
from periroi.values import SIDE_NAMES

# Folders with these names group people or photos; they are not people.
_GROUPS = {
    *("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing", "gallery", "probe"),
    *("probes", "male", "female", "images", "photos", *SIDE_NAMES),
}
# left, or L as in 001_L or S1001L01. A leading L or R before digits is a camera's prefix.
_SIDE = re.compile(r"(?<![a-z])(left|right|(?!^[lr]\d\d\d)[lr])(?:eye)?(?![a-z])")


def is_folders(root: Path, sample: Sequence[str]) -> bool:
    return any("/" in image for image in sample)


def read_folders(root: Path, images: Sequence[str]) -> Reader:
    """Read PERSON/photo or PERSON/SESSION/photo, below any folders that only wrap or group them."""
    paths = [*filter(None, map(_names, {image.rpartition("/")[0] for image in images}))]
    wrappers = 0
    while all(len(path) > wrappers + 1 for path in paths) and len({path[wrappers] for path in paths}) == 1:
        wrappers += 1

    def read(image: str) -> Record:
        names = _names(image.rpartition("/")[0])[wrappers:]
        return Record(image, dict(zip(("subject", "session"), names, strict=False)), Hints(side=_side(image)))

    return read


def read_flat(root: Path, images: Sequence[str]) -> Reader:
    """Read photos of unknown people."""
    return lambda image: Record(image, hints=Hints(side=_side(image)))


def _names(folder: str) -> list[str]:
    return [name for name in folder.split("/") if name and name.lower() not in _GROUPS]


def _side(image: str) -> Side | None:
    """Return the side that a file's name or one of its folders states."""
    *folders, stem = image.lower().rpartition(".")[0].split("/")
    sides = {SIDE_NAMES[word] for word in (*_SIDE.findall(stem), *folders) if word in SIDE_NAMES}
    return sides.pop() if len(sides) == 1 else None
