"""Brushes for the training patches, which are float32 arrays of 48x64 RGB pixels. Points are complex numbers."""

from random import random, randrange, uniform
from typing import NamedTuple

import cv2
import numpy as np

from periroi.locate.eyes import HEIGHT, WIDTH

MIDDLE = complex(WIDTH - 1, HEIGHT - 1) / 2
GRID = (np.arange(WIDTH) + 1j * np.arange(HEIGHT)[:, None]).astype(np.complex64)
ROUND = np.exp(1j * np.linspace(0, 2 * np.pi, 24, endpoint=False))
_NOISE = np.random.default_rng(0).standard_normal((512, 512), np.float32)


class Layout(NamedTuple):
    """Where an eye lies in a patch. `lids` runs from the outer corner along the lower lid, and back above."""

    outer: complex
    inner: complex
    iris: complex
    radius: float
    lids: np.ndarray

    @property
    def centre(self):
        return (self.outer + self.inner) / 2

    @property
    def axis(self):
        """The vector between the corners that points to the patch's right."""
        along = self.inner - self.outer
        return along if along.real > 0 else -along

    @property
    def width(self):
        return abs(self.inner - self.outer)

    @property
    def upper_lid(self):
        return np.append(self.lids[8:], self.lids[0])

    def at(self, x, y):
        """Return the points that lie x eye widths towards the nose and y down."""
        return self.centre + x * (self.inner - self.outer) + 1j * y * self.axis


def chance(probability):
    return random() < probability


def noise(grain=1.0):
    """Return a patch of noise whose blobs are `grain` pixels wide."""
    width = max(2, round(WIDTH / grain))
    height = max(2, round(HEIGHT / grain))
    left = randrange(512 - width)
    top = randrange(512 - height)
    return cv2.resize(_NOISE[top : top + height, left : left + width], (WIDTH, HEIGHT))


def rgb(plane):
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)


def colour(brightest=255):
    level = uniform(0, brightest)
    saturation = random()
    return np.float32([level * (1 - saturation * random()) for _ in range(3)])


def blob(centre, axis, half_width, half_height):
    """Return a random shape between an ellipse and a rectangle."""
    power = uniform(0.2, 1.1)
    x = np.sign(ROUND.real) * abs(ROUND.real) ** power
    y = np.sign(ROUND.imag) * abs(ROUND.imag) ** power
    return centre + axis * (half_width * x * (1 + uniform(-0.2, 0.1) * y) + 1j * half_height * y)


def _fixed_point(points):
    return (16 * np.ascontiguousarray(points, complex)[..., None].view(float)).astype(np.int32)


def area(shape):
    """Return the share of each pixel that a polygon covers."""
    mask = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [_fixed_point(shape)], 255, cv2.LINE_AA, 4)
    return mask * np.float32(1 / 255)


def strokes(lines, thickness=1, closed=False):
    """Return the share of each pixel that some lines cover. Each row of `lines` is one line's points."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.polylines(mask, _fixed_point(np.atleast_2d(lines)), closed, 255, thickness, cv2.LINE_AA, 4)
    return mask * np.float32(1 / 255)


def disc(centre, radius, softness=1.0):
    """Return the share of each pixel that a disc covers."""
    return inside(abs(GRID - complex(centre)), radius, softness)


def inside(distances, radius, softness=1.0):
    """Return 1 where a distance is within the radius, falling to 0 over `softness` pixels."""
    return np.minimum(np.maximum((float(radius) - distances) / softness + 0.5, 0), 1)


def soften(mask, sigma):
    return cv2.GaussianBlur(mask, (0, 0), sigma)


def paint(patch, mask, fill, opacity=1.0):
    """Blend `fill`, which is a grey level, a colour or an image, into a patch or a grey plane."""
    if np.ndim(fill) == 1:
        fill = np.tile(fill, (HEIGHT, WIDTH, 1))
    weights = mask * float(opacity)
    patch += (fill - patch) * (rgb(weights) if patch.ndim == 3 else weights)


def pixel(patch, position):
    """Return the pixel nearest to a point."""
    row = min(max(round(position.imag), 0), HEIGHT - 1)
    column = min(max(round(position.real), 0), WIDTH - 1)
    return patch[row, column].copy()
