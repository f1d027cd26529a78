"""Draws what lies over or beside an eye: glasses, covers, face masks, caps and hair.

`scene` is a patch of some other picture, which lends its texture.
"""

from random import choice, gauss, randint, uniform

import cv2
import numpy as np
from drawing import GRID, HEIGHT, WIDTH, area, blob, chance, colour, disc, noise, paint, rgb, soften, strokes

_rng = np.random.default_rng(1)


def glasses(patch, eye, opacity, scene):
    """Draw two lenses and their frame. Lenses are dark, graded or mirror the scene."""
    half_height = uniform(0.42, 0.9)
    centre = eye.at(gauss(0, 0.06), uniform(-0.05, half_height - 0.35))
    lens = blob(centre, eye.axis, uniform(0.72, 1.05), half_height)
    other_lens = lens + 2.2 * (eye.inner - eye.outer)
    fill = colour(50) + rgb(GRID.imag / HEIGHT) * colour(60) + scene * choice([0.02, 0.1, 0.25, 0.6])
    paint(patch, np.maximum(area(lens), area(other_lens)), fill, opacity)
    frame = strokes([lens, other_lens], randint(1, 1 + int(eye.width / 14)), closed=True)
    paint(patch, frame, colour(choice([50, 255])), uniform(0.3, 1))


def glare(patch, eye):
    """Draw the spots that lamps leave on glasses."""
    mask = np.zeros((HEIGHT, WIDTH), np.float32)
    for _ in range(randint(1, 5)):
        spot = disc(eye.at(gauss(0, 0.6), gauss(0, 0.35)), eye.width * uniform(0.02, 0.12), uniform(1, 3))
        mask = np.maximum(mask, spot)
    paint(patch, mask, 255, uniform(0.7, 1))


def cloth(scene):
    """Return plain, pleated, woven or printed cloth."""
    base = choice([colour(), colour(45), np.float32([uniform(200, 255)] * 3), np.float32([140, 185, 220])])
    folds = 1 + choice([0, 0.03, 0.12]) * noise(uniform(1, 12))
    if chance(0.3):
        folds += uniform(0.03, 0.2) * np.sin(uniform(0.4, 2) * (GRID.imag + gauss(0, 0.4) * GRID.real))
    return rgb(folds) * base + (scene - 100) * choice([0, 0, 0.1, 0.5])


def cover(patch, eye, skin, scene):
    """Hide the eye behind skin, cloth, another picture, its own blur, or a smear of what surrounds it."""
    centre = eye.at(gauss(0, 0.06), gauss(-0.03, 0.05))
    half_width = uniform(0.58, choice([0.9, 0.9, 2.5]))
    half_height = uniform(0.28, choice([0.5, 0.5, 1.2]))
    if chance(0.3):
        shape = centre + eye.axis * (half_width * np.array([-1, 1, 1, -1]) + half_height * np.array([-1j, -1j, 1j, 1j]))
    else:
        shape = blob(centre, eye.axis, half_width, half_height)
    mask = area(shape)
    if chance(0.4):
        mask = np.maximum(soften(mask, uniform(0.6, 3)), area(eye.lids))
    material = choice(["skin", "skin", "skin", "cloth", "cloth", "scene", "blur", "surround"])
    if material == "skin":
        fill = skin
    elif material == "cloth":
        fill = cloth(scene)
    elif material == "scene":
        fill = scene
    elif material == "surround":
        outside = 1.00001 - mask
        reach = eye.width * uniform(0.08, 0.3)
        fill = soften(patch * rgb(outside), reach) / rgb(soften(outside, reach))
    else:
        fill = cv2.blur(patch, (int(eye.width) + 1,) * 2)
    paint(patch, mask, fill)


def face_mask(patch, eye, scene):
    """Draw a mask whose edge rises from the cheek to the nose."""
    cheek = uniform(0.3, 1)
    nose = cheek - uniform(0, 0.55)
    temple = cheek + uniform(-0.1, 0.25)
    x = np.array([-1.3, 0, 1.1, 2.2, 3.5, 4, -1.3])
    y = np.array([temple, cheek, nose, cheek, temple, 5, 5])
    paint(patch, soften(area(eye.at(x, y)), uniform(0.3, 0.8)), cloth(scene))


def cap(patch, eye, scene):
    """Draw a cap's brim or a hood over the brows, and its shadow."""
    edge = uniform(-0.9, -0.3)
    x = np.array([-3, -1, 1.1, 4, 4, -3])
    y = np.array([edge + uniform(0, 0.8), edge + 0.1, edge - 0.1, edge + 0.3, -5, -5])
    paint(patch, soften(area(eye.at(x, y + uniform(0.2, 0.8))), 2.5), 0, uniform(0, 0.6))
    paint(patch, area(eye.at(x, y)), cloth(scene))


def fringe(patch, eye):
    """Draw hair that hangs over the brow, with a few strands across the eye."""
    count = randint(25, 90)
    x = _rng.uniform(-1.6, 2, count)
    ends = _rng.normal(uniform(-0.65, -0.3), 0.17, count)
    sweep = gauss(0, 0.4) + _rng.normal(0, 0.12, count)
    strands = np.stack([eye.at(x + sweep, -2.5), eye.at(x + 0.3 * sweep, ends - 0.5), eye.at(x, ends)], 1)
    hair = rgb(1 + 0.2 * noise(2)) * (np.float32([1, 0.8, 0.65]) * uniform(10, choice([50, 170])))
    paint(patch, soften(strokes(strands, randint(1, 2)), 0.6), hair, uniform(0.75, 1))
