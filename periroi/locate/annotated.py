"""Turns annotations into eyes: mends swapped corners and wrong sides, and fills in the iris."""

import dataclasses
from collections.abc import Sequence

from periroi.geometry import Eye, Side, opposite, point, roll_between
from periroi.io.photos import Photo
from periroi.locate.eyes import Guess, Sighting, look, probability
from periroi.locate.hints import Annotation, Hints
from periroi.locate.nets import Net

_VOTE = 30  # The odds by which one label's word outweighs the picture's.


def complete(photo: Photo, net: Net, hints: Hints) -> list[tuple[Eye, str]]:
    """Return each annotated eye, right first, with what was mended in it: "side", "corners", both or nothing."""
    if len(hints.annotations) == 2:
        filed_as = None
        mended = _mend_pair(photo, net, *hints.annotations)
        right, left = sorted(mended, key=_is_left)
        roll = roll_between(_centre(right), _centre(left))
    else:
        filed_as = hints.side
        mended = [_mend_one(photo, net, hints.annotations[0], filed_as)]
        roll = 0.0
    eyes = [
        (_filled_in(eye, seen.to_eye(roll)), _changes(given, eye, filed_as))
        for given, eye, seen in zip(hints.annotations, mended, _look(photo, net, mended), strict=True)
    ]
    return sorted(eyes, key=lambda pair: pair[0].side == "left")


def _filled_in(annotation: Annotation, located: Eye) -> Eye:
    """The locator supplies what the annotation lacks. Its expected error is that of its own corners, so it goes."""
    return dataclasses.replace(
        located,
        outer=point(annotation.outer),
        inner=point(annotation.inner),
        iris=located.iris if annotation.iris is None else point(annotation.iris),
        iris_radius=annotation.iris_radius or located.iris_radius,
        corner_error=None,
    )


def _changes(given: Annotation, mended: Annotation, filed_as: Side | None) -> str:
    changes = []
    if opposite(mended.side) in (given.side, filed_as):
        changes.append("side")
    if mended.outer != given.outer:
        changes.append("corners")
    return "+".join(changes)


def _mend_pair(photo: Photo, net: Net, right: Annotation, left: Annotation) -> list[Annotation]:
    """Inner corners face each other. A right eye on the image's right is mislabelled or upside down."""
    pair = [_facing(right, left), _facing(left, right)]
    if abs(roll_between(_centre(right), _centre(left))) < 60:
        return pair
    swapped = [_side_swapped(eye) for eye in pair]
    return max(pair, swapped, key=lambda eyes: sum(seen.confidence for seen in _look(photo, net, eyes)))


def _facing(eye: Annotation, other: Annotation) -> Annotation:
    is_backwards = abs(eye.outer - _centre(other)) < abs(eye.inner - _centre(other))
    return _corners_swapped(eye) if is_backwards else eye


def _mend_one(photo: Photo, net: Net, eye: Annotation, filed_as: Side | None) -> Annotation:
    """A right eye's outer corner is on the image's left. Where the labels disagree, the picture votes too."""
    by_corners = "right" if eye.outer.real <= eye.inner.real else "left"
    votes = [eye.side, by_corners, filed_as]
    if opposite(eye.side) not in votes:
        return eye
    readings = [option if _axis(option).real >= 0 else _corners_swapped(option) for option in (eye, _side_swapped(eye))]
    doubts = [
        (probability(seen.other_side_odds) + 1e-4) / _VOTE ** votes.count(seen.side)
        for seen in _look(photo, net, readings)
    ]
    return readings[doubts.index(min(doubts))]


def _look(photo: Photo, net: Net, eyes: Sequence[Annotation]) -> list[Sighting]:
    return look(photo, net, [Guess(eye.side, _centre(eye), _axis(eye)) for eye in eyes])


def _axis(eye: Annotation) -> complex:
    return eye.outer - eye.inner if _is_left(eye) else eye.inner - eye.outer


def _centre(eye: Annotation) -> complex:
    return (eye.outer + eye.inner) / 2


def _is_left(eye: Annotation) -> bool:
    return eye.side == "left"


def _corners_swapped(eye: Annotation) -> Annotation:
    return eye._replace(outer=eye.inner, inner=eye.outer)


def _side_swapped(eye: Annotation) -> Annotation:
    return eye._replace(side=opposite(eye.side))
