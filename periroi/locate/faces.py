"""Searches a photo for faces, coarse to fine, and picks its subject.

MTCNN proposes and the eye locator confirms. Two clear eyes make a face of a candidate that MTCNN
doubts, as it does under a mask. A face that MTCNN is sure of counts without them, so that a subject
in sunglasses is rejected rather than replaced by a bystander.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from periroi.geometry import Eye
from periroi.io.photos import Photo
from periroi.locate import mtcnn
from periroi.locate.eyes import CLEAR, WIDTH_PER_DISTANCE, are_a_pair, locate_pair
from periroi.locate.nets import Nets

_SHRINK = 0.5**0.5  # From one pyramid level to the next.
_TURNS = (1j, -1j, -1)
_SURE = 0.97  # The O-Net score above which a face needs no eyes.
_CERTAIN = 0.99  # The confidence above which two eyes need no O-Net.
_LIKELY = 0.7  # The R-Net score that a candidate needs if it could not be the subject anyway.
_PLAUSIBLE = 0.3  # The score of R-Net or O-Net that earns a candidate with unclear eyes a second look.
# That look tries these heights above the box's centre, in box sizes. A mask pulls MTCNN's box about.
_EYE_LINES = (0.12, 0.32, -0.08)
_SIZE_PER_DISTANCE = 2.5  # A typical face's size, in distances between its eyes.


class Person(NamedTuple):
    """A face with its right and left eye. `turn` is the orientation in which it was found, and `score` O-Net's."""

    centre: complex
    size: float
    turn: complex
    score: float
    eyes: tuple[Eye, Eye]

    @property
    def clarity(self) -> float:
        return min(eye.confidence for eye in self.eyes)

    @property
    def settled(self) -> bool:
        """Whether no other view could be better. MTCNN also fires on faces that are the wrong way up."""
        return self.clarity > (CLEAR if self.score > _CERTAIN else _CERTAIN) and are_a_pair(*self.eyes)

    @property
    def evidence(self) -> float:
        """The log-odds of the eyes and, at half weight, of the face."""
        right, left, face = (
            math.log((p + 1e-3) / (1.001 - p)) for p in (*(eye.confidence for eye in self.eyes), self.score)
        )
        return right + left + face / 2 + 5 * are_a_pair(*self.eyes)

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
            if any(seen.settled and seen.holds(candidate.centre, candidate.size) for seen in people):
                continue
            rival = everybody or not people or _prominence(photo, candidate) > 0.7 * _prominence(photo, people[0])
            if not rival and candidate.score < _LIKELY:
                continue
            if person := _confirm(photo, nets, candidate, persist=rival):
                people = sorted(_merged(people, person), key=lambda person: -_prominence(photo, person))
    return people


def find_annotated(
    photo: Photo, nets: Nets, centres: tuple[complex, complex], min_face: float, everybody: bool = False
) -> list[Person]:
    """As `find_people`, but the subject is at the annotated eye centres, in either order, detected or not."""
    first, second = sorted(centres, key=lambda centre: centre.real)
    subject = _between(photo, nets, first, second)
    if subject.clarity < _CERTAIN:
        subject = max(subject, _between(photo, nets, second, first), key=lambda person: person.evidence)
    others = []
    for person in find_people(photo, nets, min_face if everybody else max(min_face, subject.size / 2), everybody):
        if not subject.holds(person.centre, person.size):
            others.append(person)
        elif subject.clarity < _CERTAIN and person.evidence > subject.evidence:
            subject = person
    return [subject, *others]


def _prominence(photo: Photo, face: Person | mtcnn.Candidate) -> float:
    """A face's size, halved where it lies a quarter of the frame from the centre."""
    offset = face.centre - photo.centre
    return face.size / (1 + 16 * ((offset.real / photo.width) ** 2 + (offset.imag / photo.height) ** 2))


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
        return everybody or _prominence(photo, best) < 1.2 * sizes[0]
    return not best.settled and sizes[0] > best.size / 2


def _confirm(photo: Photo, nets: Nets, candidate: mtcnn.Candidate, persist: bool) -> Person | None:
    """Return the candidate as a person if it is one. With `persist`, unclear eyes are sought in more places."""
    face = mtcnn.inspect(photo, nets, candidate)
    if face.score < 0.01 and candidate.score < _LIKELY:
        return None

    def view(right: complex, left: complex) -> Person:
        eyes = locate_pair(photo, nets.eye, right, left, 0.16 * face.size)
        return Person(face.centre, face.size, candidate.turn, face.score, eyes)

    def fits(person: Person) -> bool:
        distance = abs(person.eyes[0].centre - person.eyes[1].centre)
        return 0.2 * face.size < distance < 0.7 * face.size and are_a_pair(*person.eyes)

    best = view(face.right_eye, face.left_eye)
    if persist and max(face.score, candidate.score) > _PLAUSIBLE:
        axis = candidate.turn * face.size
        for height in _EYE_LINES:
            if best.settled:
                break
            middle = face.centre - 1j * height * axis
            views = [view(middle - 0.2 * axis, middle + 0.2 * axis)]
            if beside := _from_one_eye(max(best, *views, key=lambda person: person.evidence), candidate.turn):
                views.append(view(*beside))
            # Trying many places gives chance its chances, so only a beyond-doubt result may replace the first.
            best = next((other for other in views if other.clarity > _CERTAIN and fits(other)), best)
    convincing = fits(best) and best.clarity > (0.95 if face.size > 48 else _CERTAIN)  # Specks pass for tiny eyes.
    return best if face.score > (_SURE if candidate.turn == 1 else 0.999) or convincing else None


def _from_one_eye(person: Person, turn: complex) -> tuple[complex, complex] | None:
    """Where just one eye is beyond doubt, guess both centres from it."""
    doubted, clear = sorted(person.eyes, key=lambda eye: eye.confidence)
    if not doubted.confidence < _CERTAIN < clear.confidence:
        return None
    along = turn * clear.width / WIDTH_PER_DISTANCE
    return (clear.centre, clear.centre + along) if clear.side == "right" else (clear.centre - along, clear.centre)


def _merged(people: list[Person], new: Person) -> list[Person]:
    """Add a face, keeping the clearer view where it was already seen."""
    same = [old for old in people if old.holds(new.centre, new.size) or new.holds(old.centre, old.size)]
    if any(old.evidence >= new.evidence for old in same):
        return people
    return [*(old for old in people if old not in same), new]


def _between(photo: Photo, nets: Nets, right: complex, left: complex) -> Person:
    along = left - right
    centre = (right + left) / 2 + 0.35j * along
    return Person(centre, _SIZE_PER_DISTANCE * abs(along), 1, 1, locate_pair(photo, nets.eye, right, left))
