"""Labeled Faces in the Wild: First_Last/First_Last_0001.jpg."""

import re
from collections.abc import Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record, mostly

# A few people have one name. Most have two, which tells LFW from other numbered photos.
_TYPICAL = re.compile(r"(?:^|/)([A-Z][a-z][A-Za-z-]*(?:_[A-Za-z-]+)+)/\1_\d{4}\.\w+$")
_NAME = re.compile(r"([^/]+)_\d{4}\.\w+$")


def is_lfw(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_TYPICAL, [f"{root.name}/{image}" for image in sample])


def read_lfw(root: Path, images: Sequence[str]) -> Reader:
    """Take the subject from the file's name."""

    def read(source: str) -> Record:
        name = _NAME.search(source)
        return Record(source, {"subject": name[1]} if name else {})

    return read
