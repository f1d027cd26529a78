"""VGGFace2: n000002/0001_01.jpg, which is a person's first face in their first picture, and identity_meta.csv."""

import re
from collections.abc import Sequence
from pathlib import Path

from periroi.data.values import clean_label
from periroi.datasets.record import Reader, Record, mostly
from periroi.datasets.walk import find_near
from periroi.errors import PeriroiError

_NAME = re.compile(r"(?:^|/)((n\d{6})/\d{4})_\d\d\.\w+$")
_PERSON = re.compile(r"\W*(n\d{6})\W.*\W([01])\W+([mf])\W*", re.IGNORECASE)  # Id, name, count, flag and gender.


def is_vggface2(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_NAME, [f"{root.name}/{image}" for image in sample])


def read_vggface2(root: Path, images: Sequence[str]) -> Reader:
    """Take the subject from the folder and, where the metadata is there, the gender and the set's own partition."""
    people = {}
    for file in find_near(root, (".", "meta"), "identity_meta.csv")[:1]:
        for row in filter(None, map(_PERSON.fullmatch, file.read_text("latin-1").split("\n"))):
            people[row[1]] = {"gender": clean_label("gender", row[3]), "partition": ("test", "train")[int(row[2])]}
        if not people:
            raise PeriroiError(f'{file} has no row like: n000002, "Name", 315, 1, f. Restore it, or move it away.')

    def read(source: str) -> Record:
        name = _NAME.search(f"{root.name}/{source}")
        return Record(source, {"subject": name[2], "photo": name[1], **people.get(name[2], {})} if name else {})

    return read
