"""Harder scenes made from annotated photos. The accuracy benchmark and the tests share them.

Points are complex numbers, x + yj. `corners` is [[right outer, right inner], [left outer, left inner]].
"""

import csv

import cv2
import numpy as np


def read_rgb(path):
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def annotated_photos(data, name, parity):
    """Return {path: corners} for the odd-numbered (1) or even-numbered (0) people of london or imm."""
    photos = {}
    with open(data / f"{name}-landmarks.csv", newline="") as file:
        for row in csv.DictReader(file):
            if int(row["source"].split("/")[0]) % 2 == parity:
                corners = photos.setdefault(data / name / row["source"], np.zeros((2, 2), complex))
                corners[int(row["side"] == "left")] = [
                    complex(float(row[f"{corner}_x"]), float(row[f"{corner}_y"])) for corner in ("outer", "inner")
                ]
    return photos


def corners_of(crops):
    """Return the corners of the eyes that periroi.find_eyes gave."""
    return np.array([[complex(*crop.eye.outer), complex(*crop.eye.inner)] for crop in crops])


def moved(image, points, factor, centre, size, border=cv2.BORDER_REPLICATE):
    """Scale and turn an image by a complex factor, with `centre` in the middle of a new frame."""
    if abs(factor) < 1:
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / abs(factor))
    shift = complex(*size) / 2 - factor * centre
    matrix = np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])
    return cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=border), factor * points + shift


def masked(image, corners, rng):
    """Cover nose and mouth with a mask of random colour, cut and pattern."""
    right, left = corners.mean(1)
    nose, cheek, half, chin = rng.uniform((0.15, 0.35, 0.95, 1.7), (0.4, 0.6, 1.2, 2.0))
    side = np.array(
        [0.2 + 1j * (nose + 0.03), 0.55 + 1j * cheek, half + 1j * cheek, 0.9 * half + 1.3j, 0.4 + 1j * chin]
    )
    shape = (right + left) / 2 + (left - right) * np.r_[1j * nose, side, -side[::-1].conj()]
    inside = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [np.int32(np.c_[shape.real, shape.imag])], 1) > 0
    colour = rng.choice([(140, 190, 225), (240, 240, 240), (20, 20, 22), rng.uniform(0, 255, 3)])
    rows = np.arange(len(image))[:, None, None] / abs(left - right)
    pleats = 1 - rng.choice([0, 0.1, 0.3]) * (np.sin(rows * rng.uniform(15, 30)) > 0.5)
    return np.where(inside[..., None], colour * pleats, image).astype(np.uint8)


def closeup(image, eye, rng):
    """Return a 400x300 image of one eye, 30% to 90% as wide, and its corners. Some are grey or have a reflection."""
    share = rng.uniform(0.3, 0.9)
    factor = complex(400 * share / abs(eye[0] - eye[1]))
    off_centre = complex(*rng.uniform(-1, 1, 2) * (400 * max(0.1, 0.4 - share / 2), 40))
    image, eye = moved(image, eye, factor, eye.mean() + off_centre / factor, (400, 300))
    if rng.random() < 0.3:
        spot = eye.mean() + 400 * share * complex(rng.uniform(-0.15, 0.05), rng.uniform(-0.18, -0.05))
        window = (int(spot.real), int(spot.imag), *(rng.uniform(20, 55, 2) * share).astype(int).tolist())
        image = cv2.addWeighted(image, 0.3, cv2.rectangle(image.copy(), window, (255, 255, 255), -1), 0.7, 0)
    return (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if rng.random() < 0.3 else image), eye


def strip(image, corners, rng):
    """Return a band across both eyes, and their corners."""
    right, left = corners.mean(1)
    width, height = rng.uniform((1.6, 0.45), (2.8, 1.0)) * abs(left - right)
    centre = (right + left) / 2 + complex(rng.uniform(-0.04, 0.04) * width, rng.uniform(-0.2, 0.1) * height)
    return moved(image, corners, 1 + 0j, centre, (int(width), int(height)))
