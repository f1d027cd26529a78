"""Searches a photo for faces, coarse to fine, and picks its subject."""

from periroi.io.photos import Photo
from periroi.locate import mtcnn
from periroi.locate.eyes import CERTAIN, Pair, locate_pair
from periroi.locate.nets import Nets
from periroi.locate.pairs import find_pair, find_strip
from periroi.locate.people import LIKELY, SURE_TURNED, Person, confirm, person_around

_SHRINK = 0.5**0.5  # From one pyramid level to the next.
_TURNS = (1j, -1j, -1)
_SMALL = 1 / 12  # Smaller faces, as a share of the shorter side, are slow to search for.
_EDGE = 0.36  # How far from the centre, in frames, the edge begins.
_STRIP = 1.9  # The ratio of width to height from which a photo is first tried as a strip.


def find_people(photo: Photo, nets: Nets, min_face: float, everybody: bool = False) -> list[Person]:
    """Return the faces seen, the most prominent first.

    Unless `everybody` is set, the search ends once no smaller face could be the subject.
    """
    search = _Search(photo, nets, min_face, everybody)
    if photo.width > _STRIP * photo.height:
        search.add_pair(find_strip(photo, nets.eye))
    sizes = _face_sizes(photo, min_face)
    large = [size for size in sizes if size >= _SMALL * min(photo.width, photo.height)]
    search.scan(large)
    if search.may_miss_subject():
        search.add_pair(find_pair(photo, nets.eye))
    search.scan(sizes[len(large) :], together=1)
    return search.people


def find_annotated(
    photo: Photo, nets: Nets, centres: tuple[complex, complex], min_face: float, everybody: bool = False
) -> list[Person]:
    """As `find_people`, but the subject is at the annotated eye centres, in either order, detected or not."""
    first, second = sorted(centres, key=lambda centre: centre.real)
    subject = person_around(locate_pair(photo, nets.eye, first, second))
    if subject.pair.clarity < CERTAIN:
        upside_down = person_around(locate_pair(photo, nets.eye, second, first))
        subject = max(subject, upside_down, key=lambda person: person.evidence)

    search = _Search(photo, nets, min_face, everybody)
    if subject.settled:
        search.add(subject)
    search.scan(_face_sizes(photo, min_face if everybody else max(min_face, subject.size / 2)))
    others = []
    for person in search.people:
        if not subject.holds(person.centre, person.size):
            others.append(person)
        elif subject.pair.clarity < CERTAIN and person.evidence > subject.evidence:
            subject = person
    return [subject, *others]


def is_bystander(photo: Photo, person: Person) -> bool:
    """Whether a face is small and at the frame's edge. A standing subject's head may be at the top's middle."""
    offset = person.centre - photo.centre
    upright = complex(offset.real / photo.width, offset.imag / photo.height) / person.turn
    across = abs(upright.real)
    is_in_top_corner = upright.imag < -_EDGE and across > 0.25
    is_at_edge = across > _EDGE or upright.imag > _EDGE or is_in_top_corner
    return is_at_edge and person.size < 0.3 * min(photo.width, photo.height)


class _Search:
    """The people found so far in a photo, the most prominent first."""

    def __init__(self, photo: Photo, nets: Nets, min_face: float, everybody: bool) -> None:
        self.people: list[Person] = []
        self._photo = photo
        self._nets = nets
        self._min_face = min_face
        self._everybody = everybody

    def scan(self, sizes: list[float], together: int = 3) -> None:
        """Run MTCNN on falling face sizes, the first few together. Turned faces are rarer, and come a step behind."""
        if not sizes:
            return
        steps = [sizes[:together], *([size] for size in sizes[together:])]
        self._run(steps[0], 1)
        for index, step in enumerate(steps):
            if index + 1 < len(steps):
                self._run(steps[index + 1], 1)
            for turn in _TURNS:
                self._run(step, turn)

    def may_miss_subject(self) -> bool:
        """Whether the foremost face is in doubt, or lies so far out that a face which MTCNN missed would beat it."""
        if not self.people:
            return True
        best = self.people[0]
        is_face = best.is_upright or (best.score > CERTAIN and best.turn == 1)
        return not is_face or self._prominence(best) < 0.4 * best.size

    def add_pair(self, pair: Pair | None) -> None:
        """Add the face round two eyes, if there are any."""
        if pair:
            person = person_around(pair)
            if person.size >= self._min_face:
                self.add(person)

    def add(self, new: Person) -> None:
        """Add a face, keeping the clearer view where it was already seen."""
        same = [old for old in self.people if old.holds(new.centre, new.size) or new.holds(old.centre, old.size)]
        if all(new.evidence > old.evidence for old in same):
            others = [old for old in self.people if old not in same]
            self.people = sorted([*others, new], key=self._prominence, reverse=True)

    def _run(self, sizes: list[float], turn: complex) -> None:
        if not self._is_worth_running(sizes[0], turn):
            return
        for proposal in mtcnn.propose(self._photo, self._nets, sizes, turn):
            known = [seen for seen in self.people if seen.holds(proposal.centre, proposal.size)]
            if any(seen.settled for seen in known):
                continue
            is_rival = self._could_be_wanted(proposal)
            if not is_rival and proposal.score < LIKELY:
                continue
            persist = is_rival and not any(seen.score > CERTAIN for seen in known)
            if person := confirm(self._photo, self._nets, proposal, persist):
                self.add(person)

    def _is_worth_running(self, size: float, turn: complex) -> bool:
        if not self.people:
            return True
        best = self.people[0]
        if turn == best.turn:
            return self._everybody or self._prominence(best) < 1.2 * size
        if best.score > SURE_TURNED and turn != -best.turn:  # MTCNN is this sure of no face on its side.
            return False
        return not best.is_upright and size > best.size / 2

    def _could_be_wanted(self, proposal: mtcnn.Proposal) -> bool:
        if self._everybody or not self.people:
            return True
        return self._prominence(proposal) > 0.7 * self._prominence(self.people[0])

    def _prominence(self, face: Person | mtcnn.Proposal) -> float:
        """A face's size, halved where it lies a quarter of the frame from the centre."""
        offset = face.centre - self._photo.centre
        across = offset.real / self._photo.width
        down = offset.imag / self._photo.height
        return face.size / (1 + 16 * (across**2 + down**2))


def _face_sizes(photo: Photo, min_face: float) -> list[float]:
    sizes = [0.8 * min(photo.width, photo.height)]
    while sizes[-1] * _SHRINK >= min_face:
        sizes.append(sizes[-1] * _SHRINK)
    if sizes[-1] > 1.15 * min_face:
        sizes.append(min_face)
    return sizes
