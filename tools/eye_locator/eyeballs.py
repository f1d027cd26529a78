"""Redraws an eye as other cameras show it: in near infrared, in a sharp close-up, or in make-up."""

import cmath
from random import choice, gauss, randint, uniform

import cv2
import numpy as np
from drawing import GRID, area, blob, chance, colour, disc, inside, noise, paint, pixel, rgb, soften, strokes

_IRIS_COLOURS = np.float32(
    [(45, 28, 20), (25, 18, 16), (100, 65, 35), (110, 105, 65), (100, 125, 145), (140, 150, 150)]
)
_rng = np.random.default_rng(0)


def infrared(patch, eye, new_eyeball):
    """Return the patch in near infrared and its layout: smooth pale skin, a dull sclera, a pale iris, a black pupil."""
    plane = cv2.transform(patch, np.float32([[0.8, 0.2, 0]]))
    if chance(0.5):
        paint(plane, 1 - soften(area(eye.lids), 2), soften(plane, 1.5), uniform(0.3, 1))
    cheek = max(float(pixel(plane, eye.at(0, 0.5))), float(plane.mean()), 10)
    is_washed_out = chance(0.25)
    skin = uniform(220, 290) if is_washed_out else uniform(110, 210)
    plane = skin * cv2.pow(np.maximum(plane, 1) / cheek, uniform(0.3, 1))

    opening = soften(area(eye.lids), uniform(0.4, 0.9))
    sclera = skin * (uniform(0.45, 0.8) if is_washed_out else uniform(0.6, 1.15))
    if new_eyeball:
        eye = _looking_elsewhere(eye)
        paint(plane, opening, sclera * _roundness(eye))
    else:
        paint(plane, opening, sclera, uniform(0, 0.6))

    distances = abs(GRID - complex(eye.iris))
    tone = min(sclera * uniform(0.4, 0.92), skin)
    iris = tone * (1 + choice([0.02, 0.08, 0.18]) * uniform(0, 1) * noise(uniform(1, 3)))
    if chance(0.3):  # The zone round the pupil can be darker or paler than the rest.
        iris *= 1 + uniform(-0.25, 0.2) * inside(distances, eye.radius * uniform(0.5, 0.8), 2)
    iris *= 1 - uniform(-0.1, 0.3) * np.minimum(distances / eye.radius, 1) ** 3
    seen = 1 if chance(0.25) else opening  # Wide-open lids clear the whole iris.
    paint(plane, inside(distances, eye.radius, uniform(1, 2.2)) * seen, iris)
    pupil_centre = eye.iris + eye.radius * complex(gauss(0, 0.04), gauss(0, 0.04))
    pupil_radius = eye.radius * uniform(0.15, 0.7)
    pupil = uniform(170, 255) if chance(0.04) else tone * uniform(0, 0.45)  # A lamp on the lens's axis lights it up.
    paint(plane, disc(pupil_centre, pupil_radius) * seen, pupil)
    _lamps(plane, pupil_centre, pupil_radius, eye.radius)
    if chance(0.7 if new_eyeball else 0.4):
        _lashes(plane, eye, uniform(5, 0.45 * skin))
    return rgb(np.minimum(plane, 255)), eye


def sharp(patch, eye):
    """Draw a crisp eyeball and lashes, which most training photos are too small to show. Return the new layout."""
    eye = _looking_elsewhere(eye)
    skin = patch.mean((0, 1))
    light = min(max(float(skin[0]) / 170, 0.4), 1.2)
    white = (0.6 * 215 * light + 0.4 * skin) * uniform(0.75, 1.2)
    ball = rgb(_roundness(eye)) * white

    distances = abs(GRID - complex(eye.iris))
    shade = (1 + uniform(0, 0.15) * noise(1.3)) * (1 - uniform(0, 0.5) * np.minimum(distances / eye.radius, 1) ** 4)
    iris = rgb(shade) * (choice(_IRIS_COLOURS) * light * uniform(0.7, 1.2))
    paint(ball, inside(distances, eye.radius, uniform(1, 1.6)), iris)
    paint(ball, inside(distances, eye.radius * uniform(0.2, 0.65)), uniform(0, 20))
    if chance(0.8):
        reflection(ball, eye)
    paint(patch, soften(area(eye.lids), uniform(0.4, 0.8)), ball)
    _lashes(patch, eye, uniform(5, 50))
    patch *= rgb(1 + uniform(0, 0.04) * noise())
    return eye


def make_up(patch, eye):
    """Draw eye shadow, liner with a wing, and mascara."""
    if chance(0.6):
        lid = blob(eye.at(-0.05, uniform(-0.25, -0.05)), eye.axis, uniform(0.5, 0.75), uniform(0.2, 0.4))
        shadow = soften(area(lid), uniform(1, 3)) * (1 - area(eye.lids))
        paint(patch, shadow, colour(), uniform(0.3, 0.8))
    liner = np.append(eye.upper_lid, eye.at(uniform(-0.75, -0.5), uniform(-0.2, 0))) - 0.03j * eye.axis
    paint(patch, strokes(liner, randint(1, 1 + int(eye.width / 22))), uniform(0, 40), uniform(0.5, 1))
    if chance(0.5):
        paint(patch, strokes(eye.lids[:9] + 0.03j * eye.axis), uniform(0, 40), uniform(0.3, 0.9))
    _lashes(patch, eye, uniform(0, 25))


def reflection(patch, eye):
    """Draw a lamp's or a window's highlight on the cornea."""
    centre = eye.iris + eye.axis * complex(gauss(0, 0.07), gauss(-0.02, 0.06))
    largest = choice([0.04, 0.13])
    shape = blob(centre, eye.axis, uniform(0.01, largest), uniform(0.01, largest))
    paint(patch, area(shape), 255, uniform(0.3, 1))


def _looking_elsewhere(eye):
    reach = choice([0.05, 0.3])
    gaze = eye.axis * complex(uniform(-reach, reach), gauss(-0.1 * reach, 0.02 + 0.1 * reach))
    return eye._replace(iris=eye.lids.mean() - 0.02j * eye.axis + gaze, radius=eye.radius * uniform(0.82, 1.28))


def _roundness(eye):
    """Return an eyeball's shading, which falls towards the corners and under the upper lid."""
    offsets = (GRID - complex(eye.centre)) / complex(eye.axis)
    shading = 1 - uniform(0.2, 1.6) * offsets.real**2 + uniform(0, 1) * offsets.imag
    return np.maximum(shading, 0.3)


def _lamps(plane, centre, pupil_radius, iris_radius):
    """Draw the reflections of one lamp, a few, or a ring of them."""
    count = choice([0, 1, 1, 2, 2, 4, 8, 8])
    if not count:
        return
    spread = uniform(0.4, 0.8) * pupil_radius if count == 8 else uniform(0, 0.7) * iris_radius
    middle = centre + iris_radius * complex(gauss(0, 0.1), gauss(0, 0.1))
    turn = cmath.rect(1, uniform(0, 6.3))
    lamps = middle + spread * turn * np.exp(2j * np.pi * np.arange(count) / count)
    distances = abs(GRID - lamps.astype(np.complex64)[:, None, None]).min(0)
    radius = iris_radius * uniform(0.02, 0.07 if count > 2 else 0.18)
    paint(plane, inside(distances, radius), 255, uniform(0.5, 1))


def _lashes(patch, eye, tone):
    """Draw the upper lid's edge, lashes that curl up or hang over the eye, and at times the lower ones."""
    count = randint(8, 30)
    places = _rng.uniform(1.5, 8, count)
    roots = np.interp(places, np.arange(9), eye.upper_lid)
    fan = 0.2 * (places - 3.5) + _rng.normal(0, 0.2, count)
    rise = 0.7 if chance(0.25) else -1
    length = uniform(0.05, 0.22) * _rng.uniform(0.5, 1, count)
    tips = roots + length * (fan * (eye.outer - eye.inner) + 1j * rise * eye.axis)
    mask = strokes(np.stack([roots, tips], 1)) * uniform(0.2, 0.8)
    mask = np.maximum(mask, strokes(eye.upper_lid) * uniform(0.3, 0.95))
    if chance(0.5):
        roots = np.interp(places - 1.5, np.arange(9), eye.lids[:9]) + 0.04j * eye.axis
        tips = roots + 0.5j * length * eye.axis
        mask = np.maximum(mask, strokes(np.stack([roots, tips], 1)) * uniform(0.1, 0.45))
    paint(patch, mask, tone)
