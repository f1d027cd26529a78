"""The side that a file's name states, and the two files of one photograph."""

import re

from periroi.data.values import SIDE_NAMES
from periroi.geometry import Side

# left, or L as in 001_L or S1001L01. A leading L or R before digits is a camera's prefix.
_SIDE = re.compile(r"(?<![a-z])(left|right|(?!^[lr]\d\d\d)[lr])(?:eye)?(?![a-z])", re.IGNORECASE | re.ASCII)
ANY_SIDE = "*"  # What takes the side's place in the name of a photograph.


def side_in_name(image: str) -> Side | None:
    """Return the side that a file's name or one of its folders states."""
    *folders, stem = image.lower().rpartition(".")[0].split("/")
    sides = {SIDE_NAMES[word] for word in (*_SIDE.findall(stem), *folders) if word in SIDE_NAMES}
    return sides.pop() if len(sides) == 1 else None


def without_side(image: str) -> str:
    """Return the name that a file shares with that of the photograph's other eye."""
    *folders, stem = image.rpartition(".")[0].split("/")
    folders = [ANY_SIDE if name.lower() in SIDE_NAMES else name for name in folders]
    return "/".join([*folders, _SIDE.sub(ANY_SIDE, stem)])
