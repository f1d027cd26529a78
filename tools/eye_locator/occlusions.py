"""Draws sunglasses, covers, face masks and reflections on an eye's patch.

`eye` is the corners' midpoint in the patch and `axis` the vector between them, as complex numbers.
"""

import cv2
import numpy as np

_ROUND = np.exp(1j * np.linspace(0, 2 * np.pi, 24, endpoint=False))


def outline(rng, centre, axis, half_width, half_height):
    """Return a random shape between an ellipse and a rectangle."""
    power = rng.uniform(0.45, 1)
    x, y = (np.sign(part) * abs(part) ** power for part in (_ROUND.real, _ROUND.imag))
    return centre + axis * (half_width * x * (1 + rng.uniform(-0.2, 0.1) * y) + 1j * half_height * y)


def paint(patch, shape, fill, opacity=1.0, line=0):
    """Blend `fill`, a colour or an image, into the patch inside a shape or along its line."""
    mask = np.zeros(patch.shape[:2], np.uint8)
    points = [np.rint(16 * np.c_[shape.real, shape.imag]).astype(np.int32)]
    if line:
        cv2.polylines(mask, points, True, 255, line, cv2.LINE_AA, 4)
    else:
        cv2.fillPoly(mask, points, 255, cv2.LINE_AA, 4)
    patch += (fill - patch) * (cv2.blur(mask, (2, 2))[..., None] * np.float32(opacity / 255))


def colour(rng, brightest=255):
    return np.float32(rng.uniform(0, brightest) * (1 - rng.random() * rng.random(3)))


def glasses(rng, patch, eye, axis, opacity, scene):
    """Draw two lenses and their frame. Lenses are dark, graded or mirror `scene`."""
    half_width, half_height = rng.uniform(0.72, 1.05), rng.uniform(0.42, 0.9)
    centre = eye + axis * complex(rng.normal(0, 0.06), rng.uniform(-0.05, half_height - 0.35))
    lens = outline(rng, centre, axis, half_width, half_height)
    ramp = np.linspace(0, 1, len(patch), dtype=np.float32)[:, None, None]
    fill = colour(rng, 50) + ramp * colour(rng, 60) + scene * np.float32(rng.choice([0.02, 0.1, 0.25, 0.6]))
    frame, line = colour(rng, rng.choice([50, 255])), int(rng.integers(1, 2 + abs(axis) // 14))
    for shape in (lens, lens + 2.2 * axis):
        paint(patch, shape, fill, opacity)
        paint(patch, shape, frame, rng.uniform(0.3, 1), line)


def cover(rng, patch, centre, axis, scene):
    """Hide the eye behind another part of a photo, or a plain patch or bar."""
    shape = outline(rng, centre, axis, rng.uniform(0.7, 2.5), rng.uniform(0.45, 1.2))
    paint(patch, shape, scene if rng.random() < 0.7 else colour(rng))


def face_mask(rng, patch, eye, axis, scene):
    """Draw a mask whose edge rises from the cheek to the nose. The nose lies along `axis`."""
    cheek, nose = rng.uniform(0.5, 1.1), rng.uniform(0.1, 0.7)
    edge = np.array([-1.2 + 1j * (cheek + 0.1), 1j * cheek, 1.1 + 1j * nose, 2.2 + 1j * cheek, 4 + 4j, -1 + 4j])
    paint(patch, eye + axis * edge, colour(rng) + scene * np.float32(rng.choice([0, 0.1, 0.4])))


def reflection(rng, patch, iris, axis):
    """Draw a lamp's or a window's highlight on the cornea."""
    centre = iris + axis * complex(*rng.normal(0, 0.08, 2))
    paint(patch, outline(rng, centre, axis, *rng.uniform(0.02, 0.13, 2)), np.float32(255), rng.uniform(0.3, 1))
