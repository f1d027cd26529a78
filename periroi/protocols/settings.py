"""A protocol's settings, and the defaults of the known data sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from periroi.choices import CLASSES, WORLDS, check_choice
from periroi.errors import PeriroiError
from periroi.protocols.filters import parse_filter

FITTED_ON = ("train", "val")
SPLITS = ("train", "val", "test")
MAX_REPEATS = 100

Shares = tuple[float, float, float]

_OPEN_SHARES: dict[str, Shares] = {"ubipr": (60, 10, 30), "ubiris": (0, 0, 100), "frgc": (0, 0, 100)}
# The ADPR paper's FRGC photos. Each filter gives way to a user's filter on any of its columns.
_WHEN = ("season", "day", "session", "source")
_FRGC_FILTERS: dict[str, dict[str, tuple[str, ...]]] = {
    "open": {"day>=2002-269": _WHEN, "day<=2002-317": _WHEN, "side=right": ("side",)},
    "closed": {"season=Spring2004": _WHEN},
}


@dataclass(frozen=True)
class Settings:
    """Everything that shapes a protocol, with the defaults filled in."""

    world: str
    split: Shares
    seed: int
    repeats: int
    classes: str
    min_images: int
    by_session: bool
    where: list[str]

    def __post_init__(self) -> None:
        check_choice("world", self.world, WORLDS)
        check_choice("classes", self.classes, CLASSES)
        if self.seed < 0 or self.min_images < 1 or not 1 <= self.repeats <= MAX_REPEATS:
            raise PeriroiError(f"The seed must be 0 or more, --min-images 1 or more, and --repeats 1 to {MAX_REPEATS}.")
        if self.world == "open" and self.by_session:
            raise PeriroiError("The open world splits by person. --by-session needs --world closed.")
        if self.world == "closed" and not (self.split[0] and self.split[2] and sum(self.split) > 99.99):
            raise PeriroiError("A closed world's split needs train and test, and adds up to 100, such as 70/10/20.")


def shares_for(split: str | Sequence[float] | None, layout: str, world: str) -> Shares:
    """Return the percentages for train, val and test."""
    if split is None:
        return _OPEN_SHARES.get(layout, (70, 10, 20)) if world == "open" else (70, 10, 20)
    text = split if isinstance(split, str) else "/".join(map(str, split))
    if match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text):  # As in 80/20, where val is an eighth of the 80.
        text = f"{int(match[1]) * 7 / 8}/{int(match[1]) / 8}/{match[2]}"
    if match := re.fullmatch("/".join([r"\s*(\d*\.?\d+)\s*%?\s*"] * 3), text):
        train, val, test = map(float, match.groups())
        if 1.001 < train + val + test < 100.001:
            return train, val, test
    raise PeriroiError(
        f"The split {text!r} is not TRAIN/VAL/TEST in percent, adding up to 100 or less, as 70/10/20 is."
    )


def filters_for(where: Sequence[str], layout: str, world: str, all_photos: bool) -> list[str]:
    """Return the user's filters, after the data set's own that they do not replace."""
    given = [*map(parse_filter, where)]
    defaults = _FRGC_FILTERS.get(world, {}) if layout == "frgc" and not all_photos else {}
    kept = [rule for rule, columns in defaults.items() if not any(other.column in columns for other in given)]
    return [*kept, *map(str, given)]
