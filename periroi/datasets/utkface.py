"""UTKFace: AGE_GENDER_RACE_DATE.jpg. It names no people."""

import re
from collections.abc import Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record, mostly

# A few names lack one code. Which one is not known, so they give only the age.
_NAME = re.compile(r"(?:^|/)(\d{1,3})_(?:([01])_([0-4])|[\d_]{1,3})_\d{15,17} ?\.[\w.]+$")
_GENDERS = ("male", "female")
_RACES = ("White", "Black", "Asian", "Indian", "Others")


def is_utkface(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_NAME, sample)


def read_utkface(root: Path, images: Sequence[str]) -> Reader:
    def read(source: str) -> Record:
        if not (name := _NAME.search(source)):
            return Record(source)
        codes = {"gender": _GENDERS[int(name[2])], "ethnicity": _RACES[int(name[3])]} if name[2] else {}
        return Record(source, {"age": name[1], **codes})

    return read
