"""Turns annotations into eyes: mends swapped corners and wrong sides, and fills in the iris."""

import dataclasses
from collections.abc import Sequence

from periroi.geometry import Eye, opposite, point, roll_between
from periroi.hints import Annotation
from periroi.locate.eyes import Guess, Sighting, look
from periroi.locate.nets import Net
from periroi.photo import Photo


def complete(photo: Photo, net: Net, annotations: Sequence[Annotation]) -> list[tuple[Eye, str]]:
    """Return each eye, with what was mended in its annotation: "side", "corners", both or nothing."""
    mended = _mend_pair(photo, net, *annotations) if len(annotations) == 2 else [_mend_one(photo, net, *annotations)]
    roll = roll_between(*(_centre(eye) for eye in sorted(mended, key=_is_left))) if len(mended) == 2 else 0.0
    eyes = []
    for given, eye, seen in zip(annotations, mended, _look(photo, net, mended), strict=True):
        located = seen.to_eye(roll)
        faults = {"side": eye.side != given.side, "corners": eye.outer != given.outer}
        completed = dataclasses.replace(
            located,
            outer=point(eye.outer),
            inner=point(eye.inner),
            iris=located.iris if eye.iris is None else point(eye.iris),
            iris_radius=eye.iris_radius or located.iris_radius,
        )
        eyes.append((completed, "+".join(fault for fault, found in faults.items() if found)))
    return eyes


def _mend_pair(photo: Photo, net: Net, right: Annotation, left: Annotation) -> list[Annotation]:
    """Inner corners face each other. A right eye on the image's right is mislabelled or upside down."""
    pair = [
        _corners_swapped(eye) if abs(eye.outer - _centre(other)) < abs(eye.inner - _centre(other)) else eye
        for eye, other in ((right, left), (left, right))
    ]
    if abs(roll_between(_centre(right), _centre(left))) < 60:
        return pair
    return max(pair, [*map(_side_swapped, pair)], key=lambda eyes: sum(s.confidence for s in _look(photo, net, eyes)))


def _mend_one(photo: Photo, net: Net, eye: Annotation) -> Annotation:
    """A right eye's outer corner is on the image's left. If not, the picture tells which label is wrong."""
    if _axis(eye).real >= 0:
        return eye
    same_side = _corners_swapped(eye)
    as_given, as_other = _look(photo, net, [same_side, _side_swapped(eye)])
    return same_side if as_given.other_side < as_other.other_side else _side_swapped(eye)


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
