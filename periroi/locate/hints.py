"""What a data set or its user already knows about the eyes in a photo."""

from typing import NamedTuple

from periroi.geometry import Side


class Annotation(NamedTuple):
    """One eye's annotated landmarks. The locator fills those that are None."""

    side: Side
    outer: complex
    inner: complex
    iris: complex | None = None
    iris_radius: float | None = None


class Hints(NamedTuple):
    """`annotations` replace detection. `centres`, the subject's two eye centres, guide it.

    `side` is the eye that the image shows, should it show only one.
    """

    annotations: tuple[Annotation, ...] = ()
    centres: tuple[complex, complex] | None = None
    side: Side | None = None
