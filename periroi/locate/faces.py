"""Searches a photo for faces, coarse to fine, and picks its subject.

MTCNN proposes and the eye locator confirms. Two clear eyes make a face of a candidate that MTCNN
doubts, as it does under a mask. A face that MTCNN is sure of counts without them, so that a subject
in sunglasses is rejected rather than replaced by a bystander.
"""

from collections.abc import Iterator
from typing import NamedTuple

from periroi.geometry import Eye
from periroi.locate import mtcnn
from periroi.locate.eyes import locate_pair
from periroi.locate.nets import Nets
from periroi.photo import Photo

_SHRINK = 0.5**0.5  # From one pyramid level to the next.
_TURNS = (1j, -1j, -1)
_SURE = 0.93  # The O-Net score above which a face needs no eyes.
_CLEAR = 0.8  # The locator's confidence above which an eye is clear.
_SIZE_PER_DISTANCE = 2.5  # A typical face's size, in distances between its eyes.


class Person(NamedTuple):
    """A face with its right and left eye. `turn` is the orientation in which it was found."""

    centre: complex
    size: float
    turn: complex
    eyes: tuple[Eye, Eye]

    @property
    def clarity(self) -> float:
        return min(eye.confidence for eye in self.eyes)

    def holds(self, centre: complex, size: float) -> bool:
        """Whether a box is another view of this face, or of a part of it."""
        return abs(centre - self.centre) < 0.45 * self.size and size < 2 * self.size


def find_people(photo: Photo, nets: Nets, min_face: float, everybody: bool = False) -> list[Person]:
    """Return the faces seen, the subject first.

    Unless `everybody` is set, the search ends once no smaller face could be the subject.
    """
    people: list[Person] = []
    for sizes, turn in _passes(photo, min_face):
        if people and not _worth_searching(photo, people[0], sizes, turn, everybody):
            continue
        for candidate in mtcnn.candidates(photo, nets, sizes, turn):
            if any(seen.clarity > _CLEAR and seen.holds(candidate.centre, candidate.size) for seen in people):
                continue
            if person := _confirm(photo, nets, candidate):
                people = _merged(people, person)
        people.sort(key=lambda person: -prominence(photo, person))
    return people


def find_annotated(
    photo: Photo, nets: Nets, centres: tuple[complex, complex], min_face: float, everybody: bool = False
) -> list[Person]:
    """As `find_people`, but the subject is at the annotated eye centres, in either order, detected or not."""
    first, second = sorted(centres, key=lambda centre: centre.real)
    subject = _between(photo, nets, first, second)
    if subject.clarity < _CLEAR:
        subject = max(subject, _between(photo, nets, second, first), key=lambda person: person.clarity)
    others = []
    for person in find_people(photo, nets, min_face if everybody else max(min_face, subject.size / 2), everybody):
        if not subject.holds(person.centre, person.size):
            others.append(person)
        elif subject.clarity < min(_CLEAR, person.clarity):
            subject = person
    return [subject, *others]


def prominence(photo: Photo, person: Person) -> float:
    """A face's size, halved where it lies a quarter of the frame from the centre."""
    offset = person.centre - photo.centre
    return person.size / (1 + 16 * ((offset.real / photo.width) ** 2 + (offset.imag / photo.height) ** 2))


def _passes(photo: Photo, min_face: float) -> Iterator[tuple[list[float], complex]]:
    """Yield face sizes and an orientation. Turned faces are rarer, so their search runs one step behind."""
    sizes = [0.8 * min(photo.width, photo.height)]
    while sizes[-1] * _SHRINK >= min_face:
        sizes.append(sizes[-1] * _SHRINK)
    if sizes[-1] > 1.15 * min_face:
        sizes.append(min_face)
    steps = [sizes[:3], *([size] for size in sizes[3:])]
    yield steps[0], 1
    for index, step in enumerate(steps):
        yield from ((finer, 1) for finer in steps[index + 1 : index + 2])
        yield from ((step, turn) for turn in _TURNS)


def _worth_searching(photo: Photo, best: Person, sizes: list[float], turn: complex, everybody: bool) -> bool:
    if turn == best.turn:
        return everybody or prominence(photo, best) < 1.2 * sizes[0]
    # MTCNN also fires on faces that are the wrong way up, and then the eyes are unclear.
    return best.clarity < _CLEAR and sizes[0] > best.size / 2


def _confirm(photo: Photo, nets: Nets, candidate: mtcnn.Candidate) -> Person | None:
    face = mtcnn.inspect(photo, nets, candidate)
    if face.score < 0.01 and candidate.score < 0.7:
        return None
    right, left = eyes = locate_pair(photo, nets.eye, face.right_eye, face.left_eye, 0.16 * face.size)
    person = Person(face.centre, face.size, candidate.turn, eyes)
    distance = abs(left.centre - right.centre)
    paired = 0.2 * face.size < distance < 0.7 * face.size and all(0.25 < eye.width / distance < 0.75 for eye in eyes)
    return person if face.score > _SURE or (paired and person.clarity > _CLEAR) else None


def _merged(people: list[Person], new: Person) -> list[Person]:
    """Add a face, keeping the clearer view where it was already seen."""
    same = [old for old in people if old.holds(new.centre, new.size) or new.holds(old.centre, old.size)]
    if any(old.clarity + 0.1 > new.clarity for old in same):
        return people
    return [*(old for old in people if old not in same), new]


def _between(photo: Photo, nets: Nets, right: complex, left: complex) -> Person:
    along = left - right
    centre = (right + left) / 2 + 0.35j * along
    return Person(centre, _SIZE_PER_DISTANCE * abs(along), 1, locate_pair(photo, nets.eye, right, left))
