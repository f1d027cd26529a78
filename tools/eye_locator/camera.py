"""What a camera and its frame do to a patch."""

import math
from random import choice, gauss, randint, uniform

import cv2
import numpy as np
from drawing import HEIGHT, WIDTH, chance, noise, rgb


def frame_round(centre, width, tight):
    """Return the left, top, right and bottom of a photo's frame round an eye. A tight one can cut off corners."""
    if tight:
        across = width * choice([uniform(0.5, 0.95), uniform(0.7, 1.5)])
        down = max(across * uniform(0.55, 0.95), 0.44 * width)
        middle = centre + width * complex(gauss(0, 0.08), gauss(-0.04, 0.04))
        return middle.real - across / 2, middle.imag - down / 2, middle.real + across / 2, middle.imag + down / 2
    return (
        centre.real - width * uniform(0.4, 1.8),
        centre.imag - width * uniform(0.28, 1.3),
        centre.real + width * uniform(0.4, 1.8),
        centre.imag + width * uniform(0.28, 1.4),
    )


def cut_to_frame(patch, frame):
    """Repeat the frame's edges, as periroi does past a photo. A few photos have a plain border of their own."""
    left = min(max(round(frame[0]), 0), WIDTH - 2)
    top = min(max(round(frame[1]), 0), HEIGHT - 2)
    right = max(min(round(frame[2]), WIDTH), left + 1)
    bottom = max(min(round(frame[3]), HEIGHT), top + 1)
    border = cv2.BORDER_CONSTANT if chance(0.08) else cv2.BORDER_REPLICATE
    margins = top, HEIGHT - bottom, left, WIDTH - right
    return cv2.copyMakeBorder(patch[top:bottom, left:right], *margins, border, value=[choice([0, 0, 128, 255])] * 3)


def expose(patch, eye_width, gently=False):
    """Vary focus, colour, light and noise, and return bytes. The network itself removes brightness and contrast."""
    patch = _focus(patch, eye_width, 0.3 if gently else 1)
    if chance(0.15):
        red = uniform(0.2, 0.8)
        patch = rgb(cv2.transform(patch, np.float32([[red, 0.7 * (1 - red), 0.3 * (1 - red)]])))
    patch = cv2.pow(np.maximum(patch, 1) / 255, math.exp(gauss(0, 0.3)))
    light = rgb(np.exp(gauss(-0.08, 0.22) + choice([0.1, 0.3]) * noise(28)))
    patch = cv2.transform(patch * light, np.diag([255 * math.exp(gauss(0, 0.06)) for _ in range(3)]))
    if not gently and chance(0.2):  # Dim light leaves few grey levels. Periroi brightens some such photos.
        gain = uniform(0.06, 0.3)
        grain = uniform(1, 2.5)
        sensor = cv2.merge([noise(grain) for _ in range(3)]) if chance(0.5) else rgb(noise(grain))
        patch = np.rint(patch * gain + uniform(0, 9) * gain * sensor) * choice([1, 1 / gain])
    elif chance(0.3):
        patch += rgb(uniform(0, 6) * noise(uniform(1, 2)))
    return cv2.convertScaleAbs(np.maximum(patch, 0))


def _focus(patch, eye_width, strength):
    if chance(0.1 * strength):  # A small face in a JPEG file.
        scale = min(1, uniform(7, 18) / eye_width)
        small = cv2.resize(cv2.convertScaleAbs(patch), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        _, file = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, randint(50, 95)])
        small = cv2.imdecode(file, cv2.IMREAD_COLOR)
        return cv2.resize(small, (WIDTH, HEIGHT)).astype(np.float32)
    if chance(0.2 * strength):
        return cv2.GaussianBlur(patch, (0, 0), uniform(0.4, 1.7))
    if chance(0.04 * strength):
        return cv2.blur(patch, choice([(5, 1), (7, 1), (1, 3), (1, 5)]))
    if chance(0.2):
        return cv2.addWeighted(patch, 2, cv2.GaussianBlur(patch, (5, 5), 1.2), -1, 0)
    return patch
