"""Labeled Faces in the Wild: First_Last/First_Last_0001.jpg."""

import re
from collections.abc import Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record, mostly, repeated

# A few people have one name. Most have two, which tells LFW from other numbered photos.
_TYPICAL = re.compile(r"(?:^|/)([A-Z][a-z][A-Za-z-]*(?:_[A-Za-z-]+)+)/\1_\d{4}\.\w+$")
_NAME = re.compile(r"([^/]+)_\d{4}\.\w+$")


def is_lfw(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_TYPICAL, [f"{root.name}/{image}" for image in sample])


def read_lfw(root: Path, images: Sequence[str]) -> Reader:
    """Take the subject from the file's name. The funneled and aligned releases repeat the names."""
    in_several_releases = repeated(map(_stem, images))

    def read(source: str) -> Record:
        name = _NAME.search(source)
        labels = {"subject": name[1]} if name else {}
        if _stem(source) in in_several_releases:
            labels["photo"] = _stem(source)
        return Record(source, labels)

    return read


def _stem(image: str) -> str:
    name = _NAME.search(image)
    return name[0].rpartition(".")[0] if name else ""
