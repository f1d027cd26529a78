"""Runs the eye locator, which docs/eye-locator.md describes.

The net sees a 64x48 window in which a right eye would be level and 28 pixels wide; a left eye is
mirrored first. Its eleven outputs are:

- the window's left corner, its right corner and the iris's centre as (x, y), and the iris's radius,
  all in units of 28 pixels from the window's centre;
- the log-odds that an upright eye is in view, and that it is of the other side;
- the logarithms of the errors that it expects in the corners and in the radius.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from periroi.geometry import Eye, Side, Window, opposite, point
from periroi.io.photos import Photo
from periroi.locate.nets import Net

WIDTH = 64
HEIGHT = 48
EYE_PIXELS = 28
WIDTH_PER_DISTANCE = 0.45  # A typical eye's width, as a share of the distance between the eyes.
CLEAR = 0.8  # The confidence above which an eye counts as evidence of a face.
CERTAIN = 0.99  # And above which it needs no other evidence.
HOPELESS = 0.02  # Below this, a closer look is not worth its time.
_MAX_PASSES = 4


class Guess(NamedTuple):
    """Where to look for an eye. `axis` is as long as the eye is wide, and points to the face's image-right."""

    side: Side
    centre: complex
    axis: complex


class Sighting(NamedTuple):
    """The locator's answer to a guess.

    `eye_odds` are the log-odds that there is an eye, and `other_side_odds` that the guess had the wrong side.
    The expected errors are shares of the eye's width and of the iris's radius.
    """

    side: Side
    outer: complex
    inner: complex
    iris: complex
    iris_radius: float
    eye_odds: float
    other_side_odds: float
    corner_error: float
    radius_error: float

    @property
    def centre(self) -> complex:
        return (self.outer + self.inner) / 2

    @property
    def width(self) -> float:
        return abs(self.outer - self.inner)

    @property
    def confidence(self) -> float:
        return probability(self.eye_odds)

    def next_guess(self) -> Guess:
        """Return a level view of this eye, as the side that it seems to be."""
        side = opposite(self.side) if self.other_side_odds > 0 else self.side
        return Guess(side, self.centre, max(self.width, 1))

    def to_eye(self, roll: float = 0.0) -> Eye:
        """Return the public record, at the precision that manifests store."""
        return Eye(
            side=self.side,
            outer=point(self.outer),
            inner=point(self.inner),
            iris=point(self.iris),
            iris_radius=round(self.iris_radius, 2),
            confidence=round(self.confidence, 3),
            roll=roll,
            corner_error=round(self.corner_error, 4),
        )


class Pair(NamedTuple):
    """A face's two eyes. `expected` is the line from the right to the left, as it was guessed."""

    right: Sighting
    left: Sighting
    expected: complex

    @property
    def along(self) -> complex:
        """The line from the right eye to the left, as it was seen."""
        return self.left.centre - self.right.centre

    @property
    def clarity(self) -> float:
        """The confidence of the less clear eye."""
        return probability(min(self.right.eye_odds, self.left.eye_odds))

    @property
    def best_confidence(self) -> float:
        return probability(max(self.right.eye_odds, self.left.eye_odds))

    @property
    def is_in_proportion(self) -> bool:
        """Whether the eyes have the widths that their distance calls for."""
        distance = abs(self.along)
        narrower, wider = sorted((self.right.width, self.left.width))
        return narrower > 0.25 * distance and wider < 0.75 * distance


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def look(photo: Photo, net: Net, guesses: Sequence[Guess]) -> list[Sighting]:
    """Run the locator once on each guess."""
    windows = [Window(g.centre, g.axis / EYE_PIXELS, WIDTH, HEIGHT, g.side == "left") for g in guesses]
    outputs = net(np.array([photo.patch(window) for window in windows])).tolist()
    return [_sighting(window, output) for window, output in zip(windows, outputs, strict=True)]


def settle(photo: Photo, net: Net, guesses: Sequence[Guess]) -> list[Sighting]:
    """Look again from each answer until the eye is well framed, which is where the net is most exact.

    `guesses` is one eye, or a face's right and left eye; a pair is also levelled.
    """
    sightings = look(photo, net, guesses)
    latest = list(guesses)
    for _ in range(_MAX_PASSES - 1):
        along = latest[0].axis
        if len(sightings) == 2 and min(seen.eye_odds for seen in sightings) > 0:
            along = sightings[1].centre - sightings[0].centre or along
        better = [Guess(seen.side, seen.centre, along / abs(along) * max(seen.width, 1)) for seen in sightings]
        unsettled = [k for k, seen in enumerate(sightings) if _worth_another_look(seen, latest[k], better[k])]
        if not unsettled:
            break
        for k, seen in zip(unsettled, look(photo, net, [better[k] for k in unsettled]), strict=True):
            sightings[k] = seen
            latest[k] = better[k]
    return sightings


def locate_pair(photo: Photo, net: Net, right: complex, left: complex, least_width: float = 1) -> Pair:
    """Locate a face's right and left eye from their rough centres."""
    along = left - right or 1
    axis = along / abs(along) * max(abs(along) * WIDTH_PER_DISTANCE, least_width)
    right_eye, left_eye = settle(photo, net, [Guess("right", right, axis), Guess("left", left, axis)])
    return Pair(right_eye, left_eye, along)


def _sighting(window: Window, output: list[float]) -> Sighting:
    outer, inner, iris = (window.to_photo(EYE_PIXELS * complex(output[k], output[k + 1])) for k in (0, 2, 4))
    radius, eye_odds, other_side_odds, log_corner_error, log_radius_error = output[6:]
    return Sighting(
        side="left" if window.mirrored else "right",
        outer=outer,
        inner=inner,
        iris=iris,
        iris_radius=abs(radius * EYE_PIXELS * window.step),
        eye_odds=eye_odds,
        other_side_odds=other_side_odds,
        corner_error=math.exp(min(log_corner_error, 0)),
        radius_error=math.exp(min(log_radius_error, 0)),
    )


def _worth_another_look(seen: Sighting, old: Guess, new: Guess) -> bool:
    """An eye in any doubt is framed more closely, since a better view may settle it."""
    confidence = seen.confidence
    if confidence < HOPELESS:
        return False
    slack = 0.2 if confidence > 0.95 else 0.12
    is_centred = abs(new.centre - old.centre) < slack * abs(new.axis)
    is_to_scale = abs(old.axis / new.axis - 1) < 1.25 * slack
    return not (is_centred and is_to_scale)
