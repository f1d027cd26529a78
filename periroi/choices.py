"""The values and defaults of options. The command line's help needs these, so they import nothing slow."""

import os
from collections.abc import Collection, Sequence

from periroi.errors import PeriroiError

REFERENCES = ("corners", "iris", "iris-width", "corners-iris-y")
LAYOUTS = ("frgc", "ubipr", "ubiris", "lfw", "celeba", "vggface2", "utkface", "folders", "flat")
INPUTS = ("auto", "faces", "eyes", "crops")
FACES = ("subject", "all")
WORLDS = ("open", "closed")
CLASSES = ("eye", "person")
SCORE_EXPORTS = ("main", "all", "none")
PIXEL_SCALES = ("0..1", "0..255", "-1..1", "imagenet")
RECIPES = ("default", "paper")
IMAGES = INPUTS[1:]
FMR = 0.01
FROZEN_SIZE = (128, 96)
MIN_CONFIDENCE = 0.5
MIN_FACE = 20
MANIFESTS = "manifests"


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise PeriroiError(f"Unknown {option} {value!r}. Choose from: {', '.join(choices)}.")


def listed(values: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[str]:
    """An option that can be repeated also takes one value alone."""
    return [os.fspath(values)] if isinstance(values, str | os.PathLike) else [os.fspath(value) for value in values]


def checked_size(size: Sequence[float]) -> tuple[int, int]:
    """Return a network's input size, as whole numbers."""
    if len(size) != 2 or not all(side == int(side) and 16 <= side <= 1024 for side in size):
        raise PeriroiError("--size takes a width and a height from 16 to 1,024 pixels, such as 128x96.")
    return int(size[0]), int(size[1])
