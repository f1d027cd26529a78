"""Draws things that resemble an eye and are none: segmentation masks, objects and animals' eyes."""

import cmath
from random import choice, gauss, randint, uniform

import cv2
import numpy as np
from drawing import HEIGHT, MIDDLE, ROUND, WIDTH, area, blob, chance, colour, disc, noise, paint, rgb, soften, strokes


def diagram(eye):
    """Return the eye as a segmentation mask or a line drawing."""
    palette = choice([lambda: choice([0, 255]), lambda: uniform(0, 255), colour])
    background = choice([0, 0, 255, palette()])
    patch = np.zeros((HEIGHT, WIDTH, 3), np.float32) + background
    ink = 255 - background
    lids = eye.lids if chance(0.5) else blob(eye.centre, eye.axis, 0.5, uniform(0.13, 0.3))
    if chance(0.25):
        paint(patch, strokes(lids, randint(1, 2), closed=True), ink)
        paint(patch, strokes(eye.iris + eye.radius * ROUND, closed=True), ink)
    else:
        opening = area(lids)
        sclera = choice([ink, ink, palette(), background])
        paint(patch, opening, sclera)
        iris = disc(eye.iris, eye.radius * uniform(0.9, 1.2))
        paint(patch, iris * opening if chance(0.7) else iris, choice([255 - sclera, palette()]))
    if chance(0.5):
        paint(patch, disc(eye.iris, eye.radius * uniform(0.25, 0.6)), choice([background, palette()]))
    if chance(0.25):
        paint(patch, area(blob(eye.at(0, -0.7), eye.axis, 0.7, 0.12)), palette())
    return patch


def round_object(scene):
    """Return rings within rings, such as a cup on its saucer, a wheel, a button or a lens."""
    patch = scene.copy() if chance(0.7) else rgb(1 + 0.05 * noise(uniform(1, 20))) * colour()
    centre = MIDDLE + complex(gauss(0, 3), gauss(0, 3))
    radius = uniform(6, 26)
    squash = choice([1, uniform(0.45, 1)])
    for _ in range(randint(1, 4)):
        ring = centre + radius * (ROUND.real + 1j * squash * ROUND.imag)
        paint(patch, area(ring), rgb(1 + uniform(0, 0.15) * noise(uniform(2, 20))) * colour(choice([90, 255, 255])))
        radius *= uniform(0.45, 0.9)
        centre += complex(gauss(0, 0.5), gauss(0, 1))
    if chance(0.4):
        paint(patch, disc(centre + complex(gauss(0, 2), gauss(-1, 2)), uniform(0.5, 2)), 255)
    return patch


def bowl(scene):
    """Return a cup or a dish seen from above its rim, whose inner wall makes a crescent like an eyelid."""
    patch = round_object(scene) if chance(0.3) else scene.copy()
    centre = MIDDLE + complex(gauss(0, 3), gauss(0, 3))
    rim = cmath.rect(uniform(12, 30), gauss(0, 0.15)) * (ROUND.real + 1j * uniform(0.4, 0.9) * ROUND.imag)
    wall = colour(choice([120, 255, 255]))
    paint(patch, area(centre + rim), wall)
    inside = area(centre + uniform(0.8, 0.95) * rim)
    paint(patch, inside, rgb(1 + 0.15 * noise(20)) * wall * uniform(0.5, 1))
    depth = 1j * uniform(0, 8)
    level = uniform(0.55, 0.85)
    drink = colour()
    paint(patch, inside * area(centre + depth + level * rim), drink * uniform(0.2, 0.9))
    paint(patch, inside * soften(area(centre + depth + 1j * uniform(0, 3) + 0.9 * level * rim), uniform(0.4, 2)), drink)
    return patch


def cut_out(scenes):
    """Return a few ragged shapes and spokes, as of a plant or an animal, on a plain or a pictured ground."""
    patch = np.full_like(scenes[0], choice([255, 255, 0, uniform(0, 255)])) if chance(0.7) else scenes[0].copy()
    for _ in range(randint(1, 5)):
        centre = MIDDLE + complex(gauss(0, 8), gauss(0, 6))
        raggedness = 1 + uniform(0, 0.45) * noise(choice([1, 3]))[0, : len(ROUND)]
        outline = blob(0, cmath.rect(uniform(3, 22), gauss(0, 0.7)), 1, uniform(0.2, 1)) * raggedness
        if chance(0.25):
            mask = strokes(centre + np.outer(outline[:: randint(1, 5)], [0, 1.4]))
        else:
            mask = area(centre + outline)
        fill = choice([scenes[1], rgb(1 + uniform(0, 0.4) * noise(uniform(1, 10))) * colour()])
        paint(patch, mask, fill)
    return patch


def animal_eye():
    """Return fur or scales round an eye that is all iris, with a round or a slit pupil."""
    hairs = cv2.blur(noise(uniform(1, 2)), choice([(1, 4), (4, 1), (2, 2)]))
    coat = np.float32([1, uniform(0.7, 1), uniform(0.45, 0.9)]) * uniform(50, 220)
    patch = rgb(1 + uniform(0.15, 0.45) * hairs + uniform(0.05, 0.3) * noise(uniform(5, 14))) * coat
    centre = MIDDLE + complex(gauss(0, 3), gauss(0, 3))
    axis = cmath.rect(uniform(6, 17), gauss(0, 0.4))
    outline = centre + axis * (ROUND.real + 1j * uniform(0.65, 1) * ROUND.imag * abs(ROUND.imag) ** uniform(0, 0.4))
    paint(patch, soften(area(centre + uniform(1.1, 1.4) * (outline - centre)), uniform(0.5, 2)), uniform(5, 40))
    iris = np.float32([1, uniform(0.55, 1.05), uniform(0.15, 0.6)]) * choice([uniform(15, 80), uniform(80, 210)])
    paint(patch, area(outline), rgb(1 + 0.12 * noise(3)) * iris)
    pupil = centre + abs(axis) * uniform(0.4, 0.65) * (choice([1, uniform(0.2, 0.7)]) * ROUND.real + 1j * ROUND.imag)
    paint(patch, area(pupil), uniform(0, 25))
    if chance(0.8):
        paint(patch, disc(centre + axis * complex(gauss(0, 0.25), gauss(-0.2, 0.15)), uniform(0.5, 2.2)), 255, 0.8)
    return patch
