"""The ROI normalizer (Padole and Proença 2012, section 5.2)."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import msgspec

from periroi.choices import REFERENCES, check_choice
from periroi.errors import PeriroiError
from periroi.geometry import Eye, Window

MAX_SIDE = 2048
MAX_EXTENT = 50
RADII_PER_EYE = 5  # A typical eye's width, in iris radii.


@dataclass(frozen=True, init=False)
class Roi:
    """How a region is cut round an eye.

    Args:
        reference: What sets the centre and the scale: "corners", "iris", "iris-width" or "corners-iris-y".
        extent: (width, height) in eye widths, by default (2.4, 1.8). For "iris" it is in iris radii,
            by default (8, 6).
        size: The crop's (width, height) in pixels, by default 160 wide. A region is never squeezed:
            where only one of `extent` and `size` is given, the other's height follows its shape.
        level: Whether to make the line between the two eyes horizontal.
    """

    reference: str
    extent: tuple[float, float]
    size: tuple[int, int]
    level: bool

    def __init__(
        self,
        reference: str = "corners",
        extent: tuple[float, float] | None = None,
        size: tuple[int, int] | None = None,
        level: bool = True,
    ) -> None:
        check_choice("reference", reference, REFERENCES)
        if extent and not all(0.1 <= side <= MAX_EXTENT for side in extent):
            raise PeriroiError(f"The extent's width and height must each be 0.1 to {MAX_EXTENT}, not {extent}.")
        if not size:
            shape = extent or (4, 3)
            size = 160, round(160 * shape[1] / shape[0])
        if not all(8 <= side <= MAX_SIDE and side == int(side) for side in size):
            raise PeriroiError(f"The size's width and height must each be 8 to {MAX_SIDE} whole pixels, not {size}.")
        if not extent:
            across = 8 if reference == "iris" else 2.4
            extent = across, round(across * size[1] / size[0], 6)
        height = size[0] * extent[1] / extent[0]
        if abs(height - size[1]) > 1:
            raise PeriroiError(
                f"An extent of {extent[0]:g}x{extent[1]:g} would be squeezed to fit {size[0]}x{size[1]} pixels. "
                f"Use the size {size[0]}x{round(height)}, or give only one of the two."
            )
        vars(self).update(
            reference=reference, extent=tuple(map(float, extent)), size=tuple(map(int, size)), level=level
        )

    @property
    def extent_text(self) -> str:
        """The extent as --extent takes it."""
        return f"{self.extent[0]:g}x{self.extent[1]:g}"

    @property
    def width_in_eyes(self) -> float:
        """About how many eye widths the region spans."""
        return self.extent[0] / RADII_PER_EYE if self.reference == "iris" else self.extent[0]

    def as_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items()}

    def window(self, eye: Eye) -> Window:
        """Lay the region on the photo."""
        # Without levelling, a face on its side is still turned upright, by whole quarter turns.
        turn = cmath.rect(1, math.radians(eye.roll if self.level else 90 * round(eye.roll / 90)))
        midpoint = eye.centre
        iris = complex(*eye.iris)
        centre, unit = {
            "corners": (midpoint, eye.width),
            "iris": (iris, eye.iris_radius),
            "iris-width": (iris, eye.width),
            "corners-iris-y": (turn * complex((midpoint / turn).real, (iris / turn).imag), eye.width),
        }[self.reference]
        if not (0 < unit < math.inf and cmath.isfinite(centre)):
            raise PeriroiError(f"{eye} has no size. It needs two distinct corners and an iris radius above 0.")
        return Window(centre, turn * unit * self.extent[0] / self.size[0], *self.size)


class StoredRoi(msgspec.Struct, frozen=True, kw_only=True):
    """What `Roi.as_json` gives, as part of a stored record."""

    reference: str
    extent: tuple[float, float]
    size: tuple[int, int]
    level: bool

    def to_roi(self) -> Roi:
        return Roi(self.reference, self.extent, self.size, self.level)
