"""What corrections do to a photo's landmarks."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import cast

from periroi.cropping.corrections.table import Correction
from periroi.cropping.faults import annotated_fault
from periroi.data.columns import CORNERS, landmark_cells
from periroi.errors import PeriroiError
from periroi.geometry import SIDES, Eye, Side
from periroi.io.photos import Photo
from periroi.locate.annotated import complete
from periroi.locate.hints import Annotation, Hints
from periroi.locate.lighting import adapted
from periroi.locate.nets import load_nets

Moves = dict[Side, dict[str, float]]

# Both crops are levelled by the line between the eyes. If it turns by more degrees, the other is cut again too.
_SLIGHT_TURN = 2


class Misplaced(PeriroiError):
    """Corrected landmarks give no eye. The message gives the cause and the remedy."""


def moves_of(corrections: Iterable[Correction], detected: Mapping[Side, Eye]) -> Moves:
    """Gather the landmarks that one photo's corrections give, by side, unless they are the detected ones."""
    given: Moves = {}
    for row in corrections:
        if row.landmarks:
            given.setdefault(cast(Side, row.side), {}).update(row.landmarks)
    return {
        side: landmarks
        for side, landmarks in given.items()
        if side not in detected or not landmarks.items() <= landmark_cells(detected[side]).items()
    }


def place_eyes(photo: Photo, detected: Mapping[Side, Eye], moves: Moves, dropped: Collection[str]) -> list[Eye]:
    """Return the eyes that must be cut anew: those that move, and the other if it is no longer level.

    Raises:
        Misplaced: An eye lacks a corner, has no size, or lies outside the photo or on the other one.
    """
    sides = [side for side in SIDES if side in moves or (side in detected and side not in dropped)]
    annotations = tuple(_annotation(side, detected.get(side), moves.get(side, {})) for side in sides)
    _check_places(photo, annotations)
    completed = complete(photo, adapted(load_nets(), photo).eye, Hints(annotations))
    if len(moves) == 1 and any("side" in mended for _, mended in completed):
        raise Misplaced("the corners are those of the other eye. The subject's right eye is on the image's left")

    eyes = []
    for eye, _ in completed:
        before = detected.get(eye.side)
        if len(completed) == 1 and before and abs(eye.centre - before.centre) < before.width:
            eye = dataclasses.replace(eye, roll=before.roll)  # It was levelled by an eye that gave no crop.
        if eye.side in moves:
            eyes.append(eye)
        elif before and abs((eye.roll - before.roll + 180) % 360 - 180) > _SLIGHT_TURN:
            eyes.append(dataclasses.replace(before, roll=eye.roll))
    return eyes


def _annotation(side: Side, detected: Eye | None, moved: Mapping[str, float]) -> Annotation:
    """An empty cell keeps its detected value. An iris that is left outside the new corners is located afresh."""
    values = {**(landmark_cells(detected) if detected else {}), **moved}
    if missing := [name for name in CORNERS if name not in values]:
        raise Misplaced(f"no {side} eye was detected, so both its corners are needed. Fill in {missing[0]}")
    outer = complex(values["outer_x"], values["outer_y"])
    inner = complex(values["inner_x"], values["inner_y"])
    if detected and abs(complex(*detected.iris) - (outer + inner) / 2) > abs(outer - inner) / 2:
        values = dict(moved)
    if ("iris_x" in values) != ("iris_y" in values):
        raise Misplaced("it has only one of iris_x and iris_y. Give both, or neither")
    iris = complex(values["iris_x"], values["iris_y"]) if "iris_x" in values else None
    return Annotation(side, outer, inner, iris, values.get("iris_radius"))


def _check_places(photo: Photo, annotations: tuple[Annotation, ...]) -> None:
    eyes = [
        Eye(side, (outer.real, outer.imag), (inner.real, inner.imag), iris=(0, 0), iris_radius=1)
        for side, outer, inner, _, _ in annotations
    ]
    for eye in eyes:
        if fault := annotated_fault(photo, eye):
            raise Misplaced(f"the {eye.side} eye gives no crop ({fault}). Give its corners in the photo's pixels")
    if len(eyes) == 2 and abs(eyes[0].centre - eyes[1].centre) < min(eye.width for eye in eyes):
        raise Misplaced("the two eyes lie on each other. The subject's right eye is on the image's left")
