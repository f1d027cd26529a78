"""Finds eyes in images that hold no whole face: one eye, or a strip with both."""

from periroi.geometry import SIDES, Eye, Side, opposite
from periroi.io.photos import Photo
from periroi.locate.eyes import CLEAR, Guess, Sighting, are_a_pair, locate_pair, look, settle
from periroi.locate.faces import find_people
from periroi.locate.nets import Net, Nets

# Where to look for one eye: its offset from the centre, in frames, and its width as a share of the frame's.
_LIKELY = [(0j, 0.4), (0j, 0.7)]
_ANYWHERE = [(complex(x, y) / 5, width) for width in (0.25, 0.5) for x in (-1.4, -0.7, 0, 0.7, 1.4) for y in (-1, 0, 1)]
_PAIRED = 0.95  # The confidence that both eyes of a strip need; parts of one large eye can reach CLEAR.
_LEAST_SHARE = 0.25  # A smaller eye may be one of a face's two.


def find_closeup(photo: Photo, nets: Nets, side: Side | None) -> list[Eye]:
    """Return the image's one eye, or both of a strip or a face. A known `side` is the only one returned."""
    if not side and (strip := find_strip(photo, nets.eye)):
        return strip
    seen = _best(photo, nets.eye, side, _LIKELY)
    if seen.confidence < CLEAR:
        seen = max(seen, _best(photo, nets.eye, side, _ANYWHERE), key=lambda seen: seen.confidence)
    if seen.confidence < CLEAR or seen.width < _LEAST_SHARE * photo.width:
        people = find_people(photo, nets, min_face=max(20, min(photo.width, photo.height) / 5))
        if people and (
            people[0].clarity > CLEAR or abs(seen.centre - people[0].centre) < people[0].size / 2 > seen.width
        ):
            return [eye for eye in people[0].eyes if side in (eye.side, None)]
    return [(seen if side else _sided(photo, nets.eye, seen)).to_eye()]


def find_strip(photo: Photo, net: Net) -> list[Eye]:
    """Return the two eyes that lie side by side across an image, or none."""
    for apart, down in ((0.5, 0), (0.38, 0), (0.62, 0), (0.45, 0.2), (0.45, -0.2), (0.28, 0)):
        middle, half = photo.centre + 1j * down * photo.height, apart * photo.width / 2
        eyes = locate_pair(photo, net, middle - half, middle + half)
        whole = all(photo.holds(complex(*eye.outer)) and eye.confidence > _PAIRED for eye in eyes)
        if whole and are_a_pair(*eyes) and abs(eyes[0].roll) < 45:
            return list(eyes)
    return []


def _best(photo: Photo, net: Net, side: Side | None, places: list[tuple[complex, float]]) -> Sighting:
    """Glance at each place, and settle on the most promising glances."""
    guesses = [
        Guess(guess, photo.centre + complex(offset.real * photo.width, offset.imag * photo.height), share * photo.width)
        for guess in ([side] if side else SIDES)
        for offset, share in places
    ]
    glances = sorted(look(photo, net, guesses), key=_merit, reverse=True)[:2]
    return max((_settled(photo, net, glance.side, glance) for glance in glances), key=_merit)


def _sided(photo: Photo, net: Net, seen: Sighting) -> Sighting:
    """Tell the side from the picture, by viewing the eye both ways round."""
    return min(seen, _settled(photo, net, opposite(seen.side), seen), key=lambda seen: seen.other_side)


def _settled(photo: Photo, net: Net, side: Side, seen: Sighting) -> Sighting:
    return settle(photo, net, [Guess(side, seen.centre, max(seen.width, 1))])[0]


def _merit(seen: Sighting) -> float:
    return seen.confidence * (2 - seen.other_side)
