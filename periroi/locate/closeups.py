"""Finds the eye in an image of one eye, and tells its side from the picture."""

from typing import NamedTuple

from periroi.geometry import SIDES, Eye, Side
from periroi.io.photos import Photo
from periroi.locate.eyes import HOPELESS, Guess, Sighting, look, settle
from periroi.locate.lighting import adapted
from periroi.locate.nets import Net, Nets

# Where to look: an offset from the centre, in frames, and the eye's width as a share of the frame's.
_CENTRAL = [(0j, 0.42), (0j, 0.85)]
_ELSEWHERE = [
    *((complex(x, y), 0.5) for x in (-0.22, 0.22) for y in (-0.18, 0.18)),
    *((complex(x, y), 0.25) for x in (-0.26, 0, 0.26) for y in (-0.25, 0, 0.25)),
]
_UNVOUCHED = 1.5  # Taken off the log-odds of an eye that no face vouches for.
_SPECK = 3.0  # And off those of a small one, as an image has many small parts that might pass for an eye.
_LARGE = 0.25  # The share of the frame's width from which an eye is not small.
_CLEAR_SIDE = 3.0  # The log-odds from which the picture clearly shows a side.


class CloseUp(NamedTuple):
    """One eye, read as a right eye and as a left eye. `is_large` is whether it spans what a close-up's eye does."""

    as_right: Sighting
    as_left: Sighting
    is_large: bool = True

    @property
    def left_odds(self) -> float:
        """The log-odds that it is a left eye. Two readings cancel the net's bias to the side it expects."""
        return (self.as_right.other_side_odds - self.as_left.other_side_odds) / 2

    @property
    def pictured_side(self) -> Side | None:
        """The side that the picture clearly shows, if it does."""
        if abs(self.left_odds) < _CLEAR_SIDE or self.eye().confidence < 0.5:
            return None
        return "left" if self.left_odds > 0 else "right"

    def eye(self, named: Side | None = None) -> Sighting:
        """Return the eye. Its side is the one that the picture clearly shows, or else the named or the likelier one."""
        side: Side = "left" if self.left_odds > 0 else "right"
        if named and not self.pictured_side:
            side = named
        reading = self.as_left if side == "left" else self.as_right
        eye_odds = (self.as_right.eye_odds + self.as_left.eye_odds) / 2 - _UNVOUCHED
        if not self.is_large:
            eye_odds -= _SPECK
        return reading._replace(eye_odds=eye_odds)


def find_closeup(photo: Photo, nets: Nets, side: Side | None) -> list[Eye]:
    """Return the one eye of an image that can show nothing else, such as a crop, however unclear it is."""
    net = adapted(nets, photo).eye
    return [find_any_eye(photo, net, find_central_eye(photo, net)).eye(side).to_eye()]


def find_central_eye(photo: Photo, net: Net) -> CloseUp:
    """Return the best view of an eye near the frame's centre, where nearly every close-up has it."""
    return _best(photo, net, _CENTRAL, leads=1)


def find_any_eye(photo: Photo, net: Net, central: CloseUp) -> CloseUp:
    """Return the best view of an eye anywhere in the frame, given that at the centre."""
    return max(central, _best(photo, net, _ELSEWHERE, leads=2), key=lambda closeup: closeup.eye().eye_odds)


def _best(photo: Photo, net: Net, places: list[tuple[complex, float]], leads: int) -> CloseUp:
    """Glance at each place, settle on the most promising glances, and read the best both ways round."""
    guesses = [
        Guess(
            "right", photo.centre + complex(offset.real * photo.width, offset.imag * photo.height), share * photo.width
        )
        for offset, share in places
    ]
    glances = sorted(look(photo, net, guesses), key=_merit, reverse=True)
    if glances[0].confidence < HOPELESS:
        return CloseUp(glances[0], _as_left(glances[0]))
    settled = [settle(photo, net, [glance.next_guess()])[0] for glance in glances[:leads]]
    best = max(settled, key=_merit).next_guess()
    as_right, as_left = look(photo, net, [best._replace(side=side) for side in SIDES])
    return CloseUp(as_right, as_left, is_large=as_right.width >= _LARGE * photo.width)


def _merit(seen: Sighting) -> float:
    """Prefer the view that is both likelier an eye and surer of its corners."""
    return seen.confidence - seen.corner_error


def _as_left(right: Sighting) -> Sighting:
    return right._replace(side="left", outer=right.inner, inner=right.outer)
