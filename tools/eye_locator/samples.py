"""Random training patches for the eye locator."""

import cmath
import csv
import zlib
from pathlib import Path

import cv2
import numpy as np
import occlusions

from periroi.geometry import Window
from periroi.io.photos import Photo
from periroi.locate.eyes import EYE_PIXELS, HEIGHT, WIDTH

MIDDLE = complex(WIDTH - 1, HEIGHT - 1) / 2
SET_SHARES = {"lfw": 0.76, "london": 0.14, "imm": 0.10}
KIND_SHARES = {"near": 0.54, "far": 0.3, "mirrored": 0.05, "absent": 0.03, "turned": 0.02, "hidden": 0.05, "real": 0.01}
NON_EYES = {"absent": 0.6, "turned": 0.3, "hidden": 0.1}

with open(Path(__file__).with_name("sunglasses.csv"), newline="") as _file:
    SUNGLASSES = {row["source"]: row["lenses"] for row in csv.DictReader(_file)}


def held_out(source):
    """Whether a photo shows one of the fifth of LFW's people that training never sees."""
    name, person, _ = source.split("/")
    return name == "lfw" and zlib.crc32(person.encode()) % 5 == 0


class Samples:
    """Draws patches from the training people or, with `validation`, from the held-out ones."""

    def __init__(self, data, labels, validation=False):
        self.rng = np.random.default_rng(0)
        self.faces = {}
        with np.load(labels) as file:
            for source, eyes in zip(file["sources"], file["eyes"].astype(complex), strict=True):
                if held_out(source) == validation:
                    photo = Photo.from_bytes((data / source).read_bytes())
                    photo.decode_for(1)
                    self.faces.setdefault(SUNGLASSES.get(source, source.split("/")[0]), []).append((photo, eyes))

    def batch(self, size, kinds=KIND_SHARES):
        """Return patches, their nine targets, and the weight of each one's landmark loss."""
        drawn = self.rng.choice(list(kinds), size, p=list(kinds.values()))
        sets = self.rng.choice(list(SET_SHARES), size, p=list(SET_SHARES.values()))
        patches, targets, weights = zip(*map(self.sample, drawn, sets), strict=True)
        return np.array(patches), np.float32(targets), np.float32(weights)

    def sample(self, kind, name):
        rng = self.rng
        photo, eyes = self.pick("opaque" if kind == "real" else name)
        side = int(rng.integers(2))
        outer, inner, iris, radius = eyes[side]
        wide = kind == "far" or (kind != "near" and rng.random() < 0.4)
        window = self.frame(eyes, side, kind, wide)
        patch = photo.patch(window).astype(np.float32)

        points = [window.from_photo(z) for z in (outer, inner, iris)]
        eye, axis = MIDDLE + (points[0] + points[1]) / 2, points[1] - points[0]
        if kind == "hidden":
            self.hide(patch, eye, axis)
        elif kind in ("near", "far") or (kind in ("absent", "turned") and abs(eye - MIDDLE) < WIDTH):
            self.distract(patch, eye, axis, MIDDLE + points[2])
        if rng.random() < (0.5 if wide else 0.12):
            cut_to_frame(rng, patch, eye, abs(axis))

        if kind == "mirrored":
            points[:2] = points[1::-1]
        landmarks = np.array([*np.array(points, complex).view(float), radius.real / abs(window.step)]) / EYE_PIXELS
        visible = kind in ("near", "far", "mirrored")
        weight = visible * (0.4 if wide else 1) * EYE_PIXELS / abs(axis)
        return degrade(rng, patch), [*landmarks, visible, kind == "mirrored"], weight

    def pick(self, name):
        faces = self.faces.get(name, self.faces["lfw"])
        return faces[self.rng.integers(len(faces))]

    def frame(self, eyes, side, kind, wide):
        """Return a window near the ideal one or, if `wide`, anywhere that still shows the eye."""
        rng = self.rng
        centres, width = eyes[:, :2].mean(1), abs(eyes[side, 0] - eyes[side, 1])
        if wide:
            zoom, tilt, shift = np.exp(rng.uniform(-0.8, 0.8)), rng.normal(0, 0.22), rng.normal(0, 0.25, 2)
        else:
            zoom, tilt, shift = np.exp(rng.normal(0, 0.13)), rng.normal(0, 0.08), rng.normal(0, 0.09, 2)
        if kind == "turned":
            tilt = rng.choice([rng.uniform(1.3, 2 * np.pi - 1.3), rng.normal(np.pi, 0.2)])
        elif kind == "absent":
            tilt += rng.choice([0, 0, 1, 2, 3]) * np.pi / 2
        step = cmath.rect(zoom * width / EYE_PIXELS, tilt + cmath.phase(centres[1] - centres[0]))
        centre = centres[side] + step * EYE_PIXELS * complex(*shift.clip(-0.6, 0.6))
        while kind == "absent" and abs(centres - centre).min() < width * max(1.05, zoom):
            centre = centres[side] + width * complex(*rng.normal(0, rng.choice([1.2, 3]), 2))
        return Window(centre, step, WIDTH, HEIGHT, (side == 1) != (kind == "mirrored"))

    def scene(self):
        """Return a patch of hair, skin, clothes or background."""
        photo, eyes = self.pick("lfw")
        return photo.patch(self.frame(eyes, 0, "absent", False)).astype(np.float32)

    def hide(self, patch, eye, axis):
        if self.rng.random() < 0.55:
            occlusions.glasses(self.rng, patch, eye, axis, self.rng.uniform(0.96, 1), self.scene())
        else:
            occlusions.cover(self.rng, patch, eye, axis, self.scene())

    def distract(self, patch, eye, axis, iris):
        """Draw what leaves the eye in view, so that drawn shapes alone never mean a hidden eye."""
        rng = self.rng
        if rng.random() < 0.15:
            occlusions.reflection(rng, patch, iris, axis)
        if rng.random() < 0.07:
            occlusions.glasses(rng, patch, eye, axis, rng.uniform(0, 0.55), self.scene())
        if rng.random() < 0.15:
            occlusions.face_mask(rng, patch, eye, axis, self.scene())
        if rng.random() < 0.04:
            occlusions.cover(rng, patch, eye - 1.6j * axis, axis, self.scene())


def cut_to_frame(rng, patch, eye, width):
    """Repeat edges as a close-up's frame does. A corner can fall outside it."""
    left, right = eye.real + width * rng.uniform(0.4, 1.7, 2) * (-1, 1)
    top, bottom = eye.imag + width * rng.uniform(0.3, 1.3, 2) * (-1, 1)
    patch[:] = patch[np.arange(HEIGHT).clip(int(top), int(bottom)).clip(0, HEIGHT - 1)]
    patch[:] = patch[:, np.arange(WIDTH).clip(int(left), int(right)).clip(0, WIDTH - 1)]


def degrade(rng, patch):
    """Vary focus, colour, lighting and noise. The network itself removes brightness and contrast."""
    if rng.random() < 0.25:
        patch = cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.4, 1.6))
    elif rng.random() < 0.2:
        patch = cv2.addWeighted(patch, 2, cv2.GaussianBlur(patch, (0, 0), 1.2), -1, 0)
    if rng.random() < 0.2:
        patch = cv2.transform(patch, np.tile(rng.dirichlet((2, 2, 1)), (3, 1)))
    patch = 255 * cv2.pow(np.maximum(patch, 1) / 255, np.exp(rng.normal(0, 0.3)))
    light = np.exp(rng.normal(-0.1, 0.25) + rng.normal(0, 0.2, (2, 3, 1)) + rng.normal(0, 0.06, 3))
    patch *= cv2.resize(np.float32(light), (WIDTH, HEIGHT))
    if rng.random() < 0.3:
        patch += rng.uniform(0, 5) * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    return patch.clip(0, 255).astype(np.uint8)
