"""A protocol's settings."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec

from periroi.choices import CLASSES, check_choice
from periroi.errors import PeriroiError

FITTED_ON = ("train", "val")
SPLITS = ("train", "val", "test")
MAX_REPEATS = 100

Shares = tuple[float, float, float]  # Percentages for train, val and test.


class Conditions(NamedTuple):
    """What shapes an open test, beyond its people.

    Attributes:
        enrol: The filters that references pass.
        probe: The filters that probes pass.
        templates: The photographs in a template, or 0 where each eye is a reference of its own.
        matrix: The column whose values are tested against each other, if any.
    """

    enrol: tuple[str, ...] = ()
    probe: tuple[str, ...] = ()
    templates: int = 0
    matrix: str = ""


NO_CONDITIONS = Conditions()


class ProtocolSettings(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that shapes a protocol, with the defaults filled in. Files go by their path from its folder.

    With `folds`, each of the `repeats` is a fold. `shared` is the file that the splits were rebuilt from.
    """

    world: str
    split: Shares
    seed: int
    repeats: int
    classes: str
    min_images: int
    by_session: bool
    where: list[str]
    exclude: list[str]
    pairs: str | None
    enrol: list[str] = []
    probe: list[str] = []
    templates: int = 0
    matrix: str = ""
    folds: bool = False
    shared: str | None = None

    @property
    def conditions(self) -> Conditions:
        return Conditions(tuple(self.enrol), tuple(self.probe), self.templates, self.matrix)

    def without_conditions(self) -> Self:
        return msgspec.structs.replace(self, enrol=[], probe=[], templates=0, matrix="")

    def __post_init__(self) -> None:
        check_choice("classes", self.classes, CLASSES)
        if self.seed < 0 or self.min_images < 1 or not 1 <= self.repeats <= MAX_REPEATS:
            raise PeriroiError(f"The seed must be 0 or more, --min-images 1 or more, and --repeats 1 to {MAX_REPEATS}.")
        if self.matrix and (self.enrol or self.probe or self.templates):
            raise PeriroiError("--matrix tests every condition. Leave out --enrol, --probe and --templates.")
        if self.pairs and (any(self.conditions) or self.folds):
            raise PeriroiError("A pair list is the whole test. Leave out --pairs, or the options that shape another.")


def parse_shares(split: str | Sequence[float]) -> Shares:
    """Read a split such as "70/10/20", or "80/20", where val is an eighth of the 80."""
    text = split if isinstance(split, str) else "/".join(map(str, split))
    if match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text):
        text = f"{int(match[1]) * 7 / 8}/{int(match[1]) / 8}/{match[2]}"
    percentage = r"\s*(\d*\.?\d+)\s*%?\s*"
    if match := re.fullmatch(f"{percentage}/{percentage}/{percentage}", text):
        train, val, test = map(float, match.groups())
        if 1.001 < train + val + test < 100.001:
            return train, val, test
    raise PeriroiError(
        f"The split {text!r} is not TRAIN/VAL/TEST in percent, adding up to 100 or less, as 70/10/20 is."
    )
