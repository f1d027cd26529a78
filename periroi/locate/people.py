"""Confirms that what MTCNN proposes is a person, and places their eyes.

Two clear eyes make a face of a proposal that MTCNN doubts, as it does under a mask. A face that MTCNN
is sure of counts without them, so that a subject in sunglasses is rejected rather than replaced by a bystander.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from periroi.geometry import Eye, roll_between
from periroi.io.photos import Photo
from periroi.locate import mtcnn
from periroi.locate.eyes import CERTAIN, CLEAR, WIDTH_PER_DISTANCE, Pair, Sighting, locate_pair
from periroi.locate.nets import Nets

LIKELY = 0.7  # The R-Net score from which a proposal is always inspected.
_OBVIOUS = 0.99  # And from which its eyes are tried before O-Net, which costs more than they do.
_CONVINCING = 0.95  # The confidence above which two eyes make a face.
_SURE = 0.97  # The O-Net score above which an upright face needs no eyes.
SURE_TURNED = 0.999  # And above which a turned one does.
_PLAUSIBLE = 0.3  # The score of R-Net or O-Net that earns a proposal with unclear eyes a second look.
# That look tries these heights above the box's centre, in box sizes. A mask pulls MTCNN's box about.
_EYE_LINES = (0.12, 0.32, -0.08)
_SIZE_PER_DISTANCE = 2.5  # A typical face's size, in distances between its eyes.
_SMALL_FACE = 120  # In pixels. Its eyes are about 20 wide.
_BENEFIT = 1.5  # Added to the log-odds of a small face's eyes.
_HIGHEST_STANDARD = 3.5  # The most that is taken off those of a large face's.


@dataclass(frozen=True)
class Person:
    """A face with its right and left eye. `turn` is the orientation in which it was found, and `score` MTCNN's."""

    centre: complex
    size: float
    turn: complex
    score: float
    pair: Pair

    @cached_property
    def eyes(self) -> tuple[Eye, Eye]:
        """The right and left eye, each with its confidence in the light of the whole face."""
        right, left, expected = self.pair
        right = right._replace(eye_odds=self._odds_in_face(right, fellow=left))
        left = left._replace(eye_odds=self._odds_in_face(left, fellow=self.pair.right))
        # A hidden eye's landmarks mean nothing, so the face sets the level.
        along = self.pair.along if min(right.eye_odds, left.eye_odds) > 0 else expected
        roll = roll_between(0, along)
        return right.to_eye(roll), left.to_eye(roll)

    @cached_property
    def settled(self) -> bool:
        """Whether no other view could be better. MTCNN also fires on faces that are the wrong way up."""
        needed = CLEAR if self.score > CERTAIN else CERTAIN
        return self.pair.clarity > needed and self.pair.is_in_proportion

    @cached_property
    def is_upright(self) -> bool:
        """Whether the face is surely the right way up, which one convincing eye shows."""
        return self.settled or (self.score > _SURE and self.pair.best_confidence > _CONVINCING)

    @cached_property
    def evidence(self) -> float:
        """The log-odds of the eyes and, at half weight, of the face."""
        odds = _log_odds(self.pair.clarity) + _log_odds(self.pair.best_confidence) + _log_odds(self.score) / 2
        return odds + 5 if self.pair.is_in_proportion else odds

    @property
    def eyes_fit(self) -> bool:
        """Whether the eyes suit each other and the face's size."""
        share = abs(self.pair.along) / self.size
        return share > 0.2 and share < 0.7 and self.pair.is_in_proportion

    def holds(self, centre: complex, size: float) -> bool:
        """Whether a box is another view of this face, or of a part of it."""
        return abs(centre - self.centre) < 0.45 * self.size and size < 2 * self.size

    def _odds_in_face(self, eye: Sighting, fellow: Sighting) -> float:
        """A small face's eyes are dim to the net, and get the benefit of the doubt.

        In a large face with one plain eye, the other should be as plain. If it is not, it is likely a cover's shadow.
        """
        largeness = min(max(math.log2(self.size / _SMALL_FACE) / 0.7, 0), 1)
        standard = min(max(fellow.eye_odds - 3, 0), _HIGHEST_STANDARD)
        return eye.eye_odds + (1 - largeness) * _BENEFIT - largeness * standard


def person_around(pair: Pair) -> Person:
    """Return the person whose face is known only by its eyes."""
    centre = (pair.right.centre + pair.left.centre) / 2 + 0.35j * pair.expected
    return Person(centre, _SIZE_PER_DISTANCE * abs(pair.expected), turn=1, score=1, pair=pair)


def confirm(photo: Photo, nets: Nets, proposal: mtcnn.Proposal, persist: bool) -> Person | None:
    """Return the proposal as a person if it is one. With `persist`, unclear eyes are sought in more places."""
    if proposal.score > _OBVIOUS:
        person = _view(photo, nets, proposal.turn, mtcnn.typical_face(proposal))
        if person.pair.clarity > _CONVINCING and person.eyes_fit:
            return person

    face = mtcnn.inspect(photo, nets, proposal)
    if face.score < 0.01 and proposal.score < LIKELY:
        return None
    person = _view(photo, nets, proposal.turn, face)
    if persist and max(face.score, proposal.score) > _PLAUSIBLE:
        person = _second_look(photo, nets, face, person)

    is_sure_face = face.score > (_SURE if proposal.turn == 1 else SURE_TURNED)
    needed = _CONVINCING if face.size > 48 else CERTAIN  # Specks pass for tiny eyes.
    has_clear_eyes = person.pair.clarity > needed and person.eyes_fit
    return person if is_sure_face or has_clear_eyes else None


def _view(photo: Photo, nets: Nets, turn: complex, face: mtcnn.Face) -> Person:
    pair = locate_pair(photo, nets.eye, face.right_eye, face.left_eye, least_width=0.16 * face.size)
    return Person(face.centre, face.size, turn, face.score, pair)


def _second_look(photo: Photo, nets: Nets, face: mtcnn.Face, first: Person) -> Person:
    """Seek the eyes at other heights. Many tries give chance its chances, so only certain eyes replace the first."""

    def view(right: complex, left: complex) -> Person:
        return _view(photo, nets, first.turn, face._replace(right_eye=right, left_eye=left))

    if first.settled:
        return first
    axis = first.turn * face.size
    for height in _EYE_LINES:
        middle = face.centre - 1j * height * axis
        views = [view(middle - 0.2 * axis, middle + 0.2 * axis)]
        if centres := _from_one_eye(max(first, *views, key=lambda person: person.evidence)):
            views.append(view(*centres))
        for person in views:
            if person.pair.clarity > CERTAIN and person.eyes_fit:
                return person
    return first


def _from_one_eye(person: Person) -> tuple[complex, complex] | None:
    """Where just one eye is certain, guess both centres from it."""
    certain = [eye for eye in (person.pair.right, person.pair.left) if eye.confidence > CERTAIN]
    if len(certain) != 1:
        return None
    [eye] = certain
    along = person.turn * eye.width / WIDTH_PER_DISTANCE
    if eye.side == "right":
        return eye.centre, eye.centre + along
    return eye.centre - along, eye.centre


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-3) / (1.001 - chance))
