"""Runs the eye locator, which docs/eye-locator.md describes.

The net sees a 64x48 window in which a right eye would be level and 28 pixels wide; a left eye is
mirrored first. Its nine outputs are the outer corner, inner corner and iris centre as (x, y), and
the iris radius, all in units of 28 pixels from the window's centre; then the log-odds that an
upright eye is in view, and that it is of the other side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from periroi.geometry import SIDES, Eye, Side, Window, point, roll_between
from periroi.io.photos import Photo
from periroi.locate.nets import Net

WIDTH, HEIGHT = 64, 48
EYE_PIXELS = 28
WIDTH_PER_DISTANCE = 0.45  # A typical eye's width, as a share of the distance between the eyes.
CLEAR = 0.8  # The confidence above which an eye counts as evidence of a face.
_MAX_PASSES = 4


class Guess(NamedTuple):
    """Where to look for an eye. `axis` is as long as the eye is wide, and points to the face's image-right."""

    side: Side
    centre: complex
    axis: complex


class Sighting(NamedTuple):
    """The locator's answer to a guess. `other_side` is the chance that the guess had the wrong side."""

    side: Side
    outer: complex
    inner: complex
    iris: complex
    iris_radius: float
    confidence: float
    other_side: float

    @property
    def centre(self) -> complex:
        return (self.outer + self.inner) / 2

    @property
    def width(self) -> float:
        return abs(self.outer - self.inner)

    def to_eye(self, roll: float = 0.0) -> Eye:
        """Return the public record, at the precision that manifests store."""
        outer, inner, iris = map(point, (self.outer, self.inner, self.iris))
        return Eye(self.side, outer, inner, iris, round(self.iris_radius, 2), round(self.confidence, 3), roll)


def look(photo: Photo, net: Net, guesses: Sequence[Guess]) -> list[Sighting]:
    """Run the locator once on each guess."""
    windows = [Window(g.centre, g.axis / EYE_PIXELS, WIDTH, HEIGHT, g.side == "left") for g in guesses]
    outputs = net(np.array([photo.patch(window) for window in windows])).tolist()
    sightings = []
    for guess, window, output in zip(guesses, windows, outputs, strict=True):
        outer, inner, iris = (window.to_photo(EYE_PIXELS * complex(*output[k : k + 2])) for k in (0, 2, 4))
        visible, other_side = (0.5 + 0.5 * math.tanh(log_odds / 2) for log_odds in output[7:])
        sightings.append(Sighting(guess.side, outer, inner, iris, abs(output[6] * guess.axis), visible, other_side))
    return sightings


def settle(photo: Photo, net: Net, guesses: Sequence[Guess]) -> list[Sighting]:
    """Look again from each answer until the eye is well framed, which is where the net is most exact.

    `guesses` is one eye, or a face's right and left eye; a pair is also levelled.
    """
    for _ in range(_MAX_PASSES):
        sightings = look(photo, net, guesses)
        along = guesses[0].axis
        if len(sightings) == 2 and min(seen.confidence for seen in sightings) > 0.5:
            along = sightings[1].centre - sightings[0].centre or along
        better = [Guess(seen.side, seen.centre, along / abs(along) * max(seen.width, 1)) for seen in sightings]
        if all(
            seen.confidence < 0.02 or _well_framed(old, new, seen.confidence)
            for seen, old, new in zip(sightings, guesses, better, strict=True)
        ):
            break
        guesses = better
    return sightings


def locate_pair(photo: Photo, net: Net, right: complex, left: complex, least_width: float = 1) -> tuple[Eye, Eye]:
    """Locate a face's right and left eye from their rough centres."""
    along = left - right or 1
    axis = along / abs(along) * max(abs(along) * WIDTH_PER_DISTANCE, least_width)
    first, second = settle(photo, net, [Guess(*eye, axis) for eye in zip(SIDES, (right, left), strict=True)])
    # A hidden eye's landmarks mean nothing, so its rough centre sets the level.
    if min(first.confidence, second.confidence) > 0.1:
        right, left = first.centre, second.centre
    roll = roll_between(right, left)
    return first.to_eye(roll), second.to_eye(roll)


def are_a_pair(right: Eye, left: Eye) -> bool:
    """Whether two eyes have the widths that their distance calls for."""
    distance = abs(left.centre - right.centre)
    return all(0.25 * distance < eye.width < 0.75 * distance for eye in (right, left))


def _well_framed(old: Guess, new: Guess, confidence: float) -> bool:
    """An eye in any doubt is framed more closely, since a better view may settle it."""
    slack = 0.2 if confidence > 0.99 else 0.12
    return abs(new.centre - old.centre) < slack * abs(new.axis) and abs(old.axis / new.axis - 1) < 1.25 * slack
