"""A folder per person, and flat folders whose names mean nothing."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from periroi.data.values import SIDE_NAMES, clean_label
from periroi.datasets.record import Reader, Record
from periroi.geometry import Side
from periroi.locate.hints import Hints

# Folders with these names group people or photos; they are not people.
_GROUPS = {
    *("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing", "gallery", "probe"),
    *("probes", "male", "female", "images", "photos", *SIDE_NAMES),
}
_SESSION = re.compile(r"(session|day|visit)[ _-]?\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
# left, or L as in 001_L or S1001L01. A leading L or R before digits is a camera's prefix.
_SIDE = re.compile(r"(?<![a-z])(left|right|(?!^[lr]\d\d\d)[lr])(?:eye)?(?![a-z])")


def is_folders(root: Path, sample: Sequence[str]) -> bool:
    return any("/" in image for image in sample)


def read_folders(root: Path, images: Sequence[str]) -> Reader:
    """Read PERSON/photo or PERSON/SESSION/photo, below any folders that only wrap or group them."""
    folders = {image.rpartition("/")[0] for image in images} - {""}
    names = _without_groups(folders)
    while (
        all(len(path) > 1 and not _SESSION.fullmatch(path[1]) for path in names.values())
        and len({path[0] for path in names.values()}) == 1
    ):
        names = {folder: path[1:] for folder, path in names.items()}

    # Men and women are often numbered apart, as male/01 and female/01.
    genders = defaultdict(set)
    for folder, path in names.items():
        genders[path[0]].add(_gender(folder))
    for folder, path in names.items():
        if {"male", "female"} <= genders[path[0]]:
            path[0] = f"{_gender(folder)}/{path[0]}"

    def read(image: str) -> Record:
        labels = zip(("subject", "session"), names.get(image.rpartition("/")[0], []), strict=False)
        return Record(
            image, {column: clean_label(column, name) for column, name in labels}, Hints(side=side_in_name(image))
        )

    return read


def read_flat(root: Path, images: Sequence[str]) -> Reader:
    """Read photos of unknown people."""
    return lambda image: Record(image, hints=Hints(side=side_in_name(image)))


def _without_groups(folders: Collection[str]) -> dict[str, list[str]]:
    """Split each folder's path, dropping the levels at which every sibling is a group. Val beside Bob is a person."""
    paths = {folder: tuple(folder.split("/")) for folder in folders}
    named = {path[:depth] for path in paths.values() for depth, name in enumerate(path) if name.lower() not in _GROUPS}
    kept = {
        folder: [name for depth, name in enumerate(path) if path[:depth] in named] for folder, path in paths.items()
    }
    return {folder: path for folder, path in kept.items() if path}


def _gender(folder: str) -> str:
    return next((name for name in folder.lower().split("/") if name in ("male", "female")), "")


def side_in_name(image: str) -> Side | None:
    """Return the side that a file's name or one of its folders states."""
    *folders, stem = image.lower().rpartition(".")[0].split("/")
    sides = {SIDE_NAMES[word] for word in (*_SIDE.findall(stem), *folders) if word in SIDE_NAMES}
    return sides.pop() if len(sides) == 1 else None
