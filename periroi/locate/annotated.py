"""Turns annotations into eyes: mends swapped corners and wrong sides, and fills in the iris."""

import dataclasses
from collections.abc import Sequence

from periroi.geometry import Eye, Side, opposite, point, roll_between
from periroi.io.photos import Photo
from periroi.locate.eyes import Guess, Sighting, look
from periroi.locate.hints import Annotation, Hints
from periroi.locate.nets import Net

_VOTE = 30  # The odds by which one label's word outweighs the picture's.


def complete(photo: Photo, net: Net, hints: Hints) -> list[tuple[Eye, str]]:
    """Return each annotated eye, with what was mended in it: "side", "corners", both or nothing."""
    annotations = hints.annotations
    if len(annotations) == 2:
        mended, filed_as = _mend_pair(photo, net, *annotations), None
    else:
        mended, filed_as = [_mend_one(photo, net, annotations[0], hints.side)], hints.side
    roll = roll_between(*(_centre(eye) for eye in sorted(mended, key=_is_left))) if len(mended) == 2 else 0.0
    eyes = []
    for given, eye, seen in zip(annotations, mended, _look(photo, net, mended), strict=True):
        located = seen.to_eye(roll)
        faults = {"side": opposite(eye.side) in (given.side, filed_as), "corners": eye.outer != given.outer}
        completed = dataclasses.replace(
            located,
            outer=point(eye.outer),
            inner=point(eye.inner),
            iris=located.iris if eye.iris is None else point(eye.iris),
            iris_radius=eye.iris_radius or located.iris_radius,
        )
        eyes.append((completed, "+".join(fault for fault, found in faults.items() if found)))
    return sorted(eyes, key=lambda pair: pair[0].side == "left")


def _mend_pair(photo: Photo, net: Net, right: Annotation, left: Annotation) -> list[Annotation]:
    """Inner corners face each other. A right eye on the image's right is mislabelled or upside down."""
    pair = [
        _corners_swapped(eye) if abs(eye.outer - _centre(other)) < abs(eye.inner - _centre(other)) else eye
        for eye, other in ((right, left), (left, right))
    ]
    if abs(roll_between(_centre(right), _centre(left))) < 60:
        return pair
    return max(pair, [*map(_side_swapped, pair)], key=lambda eyes: sum(s.confidence for s in _look(photo, net, eyes)))


def _mend_one(photo: Photo, net: Net, eye: Annotation, filed_as: Side | None) -> Annotation:
    """A right eye's outer corner is on the image's left. Where the labels disagree, the picture votes too."""
    votes = [eye.side, "right" if eye.outer.real <= eye.inner.real else "left", filed_as]
    if opposite(eye.side) not in votes:
        return eye
    readings = [option if _axis(option).real >= 0 else _corners_swapped(option) for option in (eye, _side_swapped(eye))]
    doubts = [seen.other_side + 1e-4 for seen in _look(photo, net, readings)]
    return min(zip(readings, doubts, strict=True), key=lambda pair: pair[1] / _VOTE ** votes.count(pair[0].side))[0]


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
