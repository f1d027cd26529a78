"""Searches for two eyes side by side, where no face shows: a strip, or a face that a mask and the frame hide."""

from collections.abc import Iterator

from periroi.geometry import roll_between
from periroi.io.photos import Photo
from periroi.locate.eyes import WIDTH_PER_DISTANCE, Guess, Pair, Sighting, locate_pair, look, settle
from periroi.locate.nets import Net

_PAIRED = 0.88  # The confidence that both eyes need, as no face vouches for them.
_SURER = 0.96  # And that one of them needs.
_MOST_ROLL = 45
_SHRINK = 0.45  # From one eye width to the next. A glance sees eyes of half to twice the width that it expects.
_LEAST_WIDTH = 9
_GLANCES = 48  # The most at one width.
_LEADS = 4  # How many of them are followed up.


def find_strip(photo: Photo, net: Net) -> Pair | None:
    """Return the two eyes that lie where a strip has them, at the cost of one look."""
    half_distance = min(0.23 * photo.width, photo.height)
    return _checked_pair(photo, net, photo.centre - half_distance, photo.centre + half_distance)


def find_pair(photo: Photo, net: Net) -> Pair | None:
    """Return the largest pair of upright eyes. The search covers the frame for large ones, its middle for small."""
    for width in _widths(photo):
        glances = look(photo, net, _grid(photo, width))
        for lead in _leads(glances):
            [seen] = settle(photo, net, [lead.next_guess()])
            if seen.confidence > 0.5 and (pair := with_partner(photo, net, seen)):
                return pair
    return None


def with_partner(photo: Photo, net: Net, seen: Sighting) -> Pair | None:
    """Return an eye and its fellow, if the frame holds one on either side of it."""
    left_corner, right_corner = sorted((seen.outer, seen.inner), key=lambda corner: corner.real)
    # An eye's own tilt says only a little about the head's.
    tilted = (right_corner - left_corner) / WIDTH_PER_DISTANCE
    for along in (abs(tilted), tilted):
        for right in (seen.centre, seen.centre - along):
            middle = right + along / 2
            has_room = photo.holds(middle - 0.45 * along) and photo.holds(middle + 0.45 * along)
            if has_room and (pair := _checked_pair(photo, net, right, right + along)):
                return pair
    return None


def _checked_pair(photo: Photo, net: Net, right: complex, left: complex) -> Pair | None:
    pair = locate_pair(photo, net, right, left)
    are_clear = pair.clarity > _PAIRED and pair.best_confidence > _SURER
    are_inside = photo.holds(pair.right.centre) and photo.holds(pair.left.centre)
    is_level = abs(roll_between(pair.right.centre, pair.left.centre)) < _MOST_ROLL
    if are_clear and are_inside and is_level and pair.is_in_proportion:
        return pair._replace(expected=pair.along)
    return None


def _widths(photo: Photo) -> Iterator[float]:
    """Yield eye widths, from that of a face as wide as the frame to that of a head and shoulders."""
    width = 0.2 * min(photo.width, 3 * photo.height)
    while width >= max(_LEAST_WIDTH, 0.06 * min(photo.width, photo.height)):
        yield width
        width *= _SHRINK


def _grid(photo: Photo, width: float) -> list[Guess]:
    """Return guesses about an eye's width apart, nearest first to where a portrait has its eyes."""
    columns = min(max(round(photo.width / (1.1 * width)), 1), 40)
    rows = min(max(round(photo.height / (0.9 * width)), 1), 40)
    places = [
        complex((column + 0.5) * photo.width / columns, (row + 0.5) * photo.height / rows)
        for column in range(columns)
        for row in range(rows)
    ]
    likeliest = complex(0.5 * photo.width, 0.35 * photo.height)
    places.sort(key=lambda place: abs(place - likeliest))
    return [Guess("right", place, width) for place in places[:_GLANCES]]


def _leads(glances: list[Sighting]) -> list[Sighting]:
    """Return the most promising glances, one for each place."""
    leads: list[Sighting] = []
    for glance in sorted(glances, key=lambda glance: -glance.eye_odds):
        if glance.confidence > 0.1 and all(abs(glance.centre - lead.centre) > lead.width / 2 for lead in leads):
            leads.append(glance)
    return leads[:_LEADS]
