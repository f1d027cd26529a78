"""Eyes, and windows onto a photo.

Coordinates are pixels of the upright photo: x to the right, y down, and whole numbers at pixel
centres. Inside periroi a point is the complex number x + yj, so that one multiplication turns and
scales it.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

Side = Literal["right", "left"]
SIDES: tuple[Side, Side] = ("right", "left")
Point = tuple[float, float]


def point(z: complex) -> Point:
    """Return z as (x, y), at the precision that manifests store."""
    return round(z.real, 2), round(z.imag, 2)


def roll_between(right: complex, left: complex) -> float:
    """Return the clockwise angle in degrees of the line from the right eye to the left."""
    return round(math.degrees(cmath.phase(left - right)), 2)


@dataclass(frozen=True)
class Eye:
    """The landmarks of one eye. Points are (x, y), in pixels of the upright photo.

    Attributes:
        side: "right" or "left", as the subject would say: the right eye is on the image's left.
        outer: The corner nearer the temple.
        inner: The corner nearer the nose.
        iris: The centre of the iris.
        iris_radius: The radius of the iris, in pixels.
        confidence: From 0 to 1, how sure the locator is that an upright eye is in view.
        roll: The clockwise angle in degrees of the line between the face's two eyes, or 0 where only one is seen.
        corner_error: How far the locator expects its corners to be from the true ones, as a share of the eye's
            width. It is None where the corners are annotated.
    """

    side: Side
    outer: Point
    inner: Point
    iris: Point
    iris_radius: float
    confidence: float = 1.0
    roll: float = 0.0
    corner_error: float | None = None

    @property
    def centre(self) -> complex:
        """The midpoint of the two corners."""
        return (complex(*self.outer) + complex(*self.inner)) / 2

    @property
    def width(self) -> float:
        """The distance between the two corners."""
        return math.dist(self.outer, self.inner)


class Window(NamedTuple):
    """A rectangle of width x height output pixels, laid on a photo.

    `step` is the move in the photo for one output pixel to the right: its length is the scale,
    and its angle the turn.
    """

    centre: complex
    step: complex
    width: int
    height: int
    mirrored: bool = False

    def to_photo(self, offset: complex) -> complex:
        """Map an offset from the window's centre, in output pixels, to the photo."""
        return self.centre + self.step * (-offset.conjugate() if self.mirrored else offset)

    def from_photo(self, position: complex) -> complex:
        """The inverse of `to_photo`."""
        offset = (position - self.centre) / self.step
        return -offset.conjugate() if self.mirrored else offset

    def corners(self) -> list[complex]:
        """Return the rectangle's outline in the photo."""
        x = self.width / 2
        y = self.height / 2
        return [self.to_photo(complex(*corner)) for corner in ((-x, -y), (x, -y), (x, y), (-x, y))]


def opposite(side: Side) -> Side:
    return "left" if side == "right" else "right"
