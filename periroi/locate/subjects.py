"""Tells what an image shows, whole faces or one eye, where that is not known."""

from periroi.io.photos import Photo
from periroi.locate.closeups import CloseUp, find_any_eye, find_central_eye
from periroi.locate.eyes import CLEAR, HOPELESS
from periroi.locate.faces import find_people
from periroi.locate.nets import Nets
from periroi.locate.pairs import with_partner
from periroi.locate.people import Person, person_around

_BEYOND_DOUBT = 0.97  # Below this confidence faces are sought too, as a distant figure can pass for an eye.
_LEAST_SHARE = 0.15  # An eye that spans less of the frame's width is no close-up.


def find_subject(photo: Photo, nets: Nets, min_face: float, everybody: bool = False) -> CloseUp | list[Person]:
    """Return an image's one eye, or else the people in it. Where it shows neither, that is an empty list."""
    closeup = find_central_eye(photo, nets.eye)
    if found := _plain_close_up(photo, nets, closeup, _BEYOND_DOUBT):
        return found
    # The wider search for one eye is quicker than that for faces, but is wasted on most photos.
    is_promising = closeup.eye().confidence > HOPELESS
    if is_promising:
        closeup = find_any_eye(photo, nets.eye, closeup)
        if found := _plain_close_up(photo, nets, closeup, _BEYOND_DOUBT):
            return found
    people = find_people(photo, nets, min_face, everybody)
    if people and people[0].is_upright:
        return people
    if not is_promising:
        closeup = find_any_eye(photo, nets.eye, closeup)
    eye = closeup.eye()
    if eye.confidence > 0.5 and eye.width > _LEAST_SHARE * photo.width and not _is_in_a_face(closeup, people):
        return closeup
    return people


def find_expected_eye(photo: Photo, nets: Nets) -> CloseUp | list[Person]:
    """As `find_subject`, for an image that should show one eye. Without a face, it gives its best view of one."""
    closeup = find_central_eye(photo, nets.eye)
    if found := _plain_close_up(photo, nets, closeup, CLEAR):
        return found
    closeup = find_any_eye(photo, nets.eye, closeup)
    if found := _plain_close_up(photo, nets, closeup, CLEAR):
        return found
    people = find_people(photo, nets, min_face=max(20, min(photo.width, photo.height) / 5))
    if people and (people[0].is_upright or _is_in_a_face(closeup, people)):
        return people[:1]
    return closeup


def _plain_close_up(photo: Photo, nets: Nets, closeup: CloseUp, needed: float) -> CloseUp | list[Person] | None:
    """Return a large eye of the `needed` confidence, or the person if the frame also holds their other eye."""
    eye = closeup.eye()
    if eye.confidence < needed or not closeup.is_large:
        return None
    if pair := with_partner(photo, nets.eye, eye):
        return [person_around(pair)]
    return closeup


def _is_in_a_face(closeup: CloseUp, people: list[Person]) -> bool:
    if not people:
        return False
    eye = closeup.eye()
    reach = people[0].size / 2
    return abs(eye.centre - people[0].centre) < reach and eye.width < reach
