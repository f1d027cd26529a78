"""Random training patches for the eye locator."""

import cmath
import csv
import math
from collections import defaultdict
from pathlib import Path
from random import choice, choices, gauss, randrange, uniform
from typing import NamedTuple

import camera
import cv2
import decoys
import eyeballs
import numpy as np
import occlusions
import skimage.data
from drawing import MIDDLE, Layout, chance
from splits import held_out

from periroi.geometry import Window
from periroi.io.photos import Photo
from periroi.locate.eyes import EYE_PIXELS, HEIGHT, WIDTH

SET_SHARES = {"lfw": 0.6, "profile": 0.08, "london": 0.17, "imm": 0.1, "real-masks": 0.05}
CLOSE_UP_SHARES = {"lfw": 0.5, "london": 0.33, "imm": 0.12, "real-masks": 0.05}  # LFW's eyes are small.
LOOK_SHARES = {"plain": 0.64, "infrared": 0.22, "sharp": 0.08, "made up": 0.06}
NON_EYE_SHARES = {
    "face part": 0.27,
    "whole face": 0.03,
    "turned": 0.12,
    "covered": 0.18,
    "sunglasses": 0.05,
    "picture": 0.17,
    "cut-out": 0.07,
    "diagram": 0.025,
    "round object": 0.025,
    "bowl": 0.03,
    "animal": 0.03,
}
# Parts of a face that resemble an eye: their place from between the eyes and their width, in eye distances.
FACE_PARTS = {
    "mouth": (1.1j, 0.7),
    "mouth's corner": (0.35 + 1.1j, 0.35),
    "lower lip": (1.35j, 0.5),
    "nose": (0.65j, 0.55),
    "nostril": (0.16 + 0.72j, 0.2),
    "nose's wing": (0.2 + 0.68j, 0.3),
    "brow": (0.5 - 0.38j, 0.45),
    "ear": (1.15 + 0.35j, 0.4),
}
# scikit-image's textures and objects that are free of copyright. Its cat and cup are kept for measuring.
PICTURES = ("brick", "grass", "gravel", "coins", "clock", "rocket", "text", "cell", "retina", "hubble_deep_field")

with open(Path(__file__).with_name("sunglasses.csv"), newline="") as _file:
    SUNGLASSES = {row["source"]: row["lenses"] for row in csv.DictReader(_file)}


class Sample(NamedTuple):
    """A patch and what it shows. `landmarks` are the network's first seven outputs.

    `weight` scales the sample's loss. It is lower for a far view, which only has to lead to a nearer one.
    """

    patch: np.ndarray
    landmarks: list
    visible: bool
    mirrored: bool
    weight: float


def one_of(shares):
    return choices(list(shares), list(shares.values()))[0]


def load(path):
    photo = Photo.from_bytes(path.read_bytes())
    photo.decode_for(1)
    return photo


def group_of(source, eyes):
    """Return a face's data set, or its rare kind: opaque or tinted lenses, or a profile."""
    if source in SUNGLASSES:
        return SUNGLASSES[source]
    widths = abs(eyes[:, 0] - eyes[:, 1])
    return "profile" if widths.min() < 0.75 * widths.max() else source.split("/")[0]


class Samples:
    """Draws patches from the training people or, with `validation`, from the held-out ones."""

    def __init__(self, data, labels, validation=False):
        self.pictures = [Photo.from_array(getattr(skimage.data, name)()) for name in PICTURES]
        self.faces = defaultdict(list)
        with np.load(labels) as file:
            for source, eyes in zip(file["sources"], file["eyes"].astype(complex), strict=True):
                if held_out(source) == validation and (source.startswith("lfw/") or not validation):
                    self.faces[group_of(source, eyes)].append((load(data / source), eyes))

    def eye(self, look=None, view=None):
        """Return an eye in a "near" window, a "far" one that barely shows it, or a close-up's "tight" frame."""
        view = view or one_of({"near": 0.54, "far": 0.26, "tight": 0.2})
        look = look or ("infrared" if view == "tight" and chance(0.3) else one_of(LOOK_SHARES))
        far = view == "far" or (view == "tight" and chance(0.4))
        mirrored = chance(0.12 if view == "near" else 0.35)
        photo, eyes = self.face(one_of(CLOSE_UP_SHARES if view == "tight" else SET_SHARES))
        side = randrange(2)
        window = eye_window(eyes, side, far, mirrored, widest=1.3 if view == "tight" else 2.1)
        patch, eye = self.dressed(*cut(photo, eyes[side], window), look)

        is_soft = abs(window.step) < 0.7
        gently = chance(0.6 if is_soft or view == "tight" else 0.3)
        patch = camera.expose(patch, eye.width, gently)
        if view == "tight" or chance(0.45 if far else 0.2):
            patch = camera.cut_to_frame(patch, camera.frame_round(eye.centre, eye.width, view == "tight"))

        corners = (eye.inner, eye.outer) if mirrored else (eye.outer, eye.inner)
        points = np.array([*corners, eye.iris]) - MIDDLE
        landmarks = np.append(points.view(float), eye.radius) / EYE_PIXELS
        return Sample(patch, landmarks, True, mirrored, 0.4 if far else 1.0)

    def non_eye(self, kind=None):
        """Return a patch that shows no upright human eye."""
        kind = kind or one_of(NON_EYE_SHARES)
        patch = camera.expose(self.decoy(kind), EYE_PIXELS, gently=chance(0.6))
        if chance(0.12 if kind in ("covered", "sunglasses") else 0.45):
            frame = camera.frame_round(MIDDLE, EYE_PIXELS * uniform(0.8, 1.4), tight=chance(0.45))
            patch = camera.cut_to_frame(patch, frame)
        return as_non_eye(patch)

    def decoy(self, kind):
        if kind == "picture":
            return self.scene()
        if kind == "round object":
            return decoys.round_object(self.scene())
        if kind == "bowl":
            return decoys.bowl(self.scene())
        if kind == "cut-out":
            return decoys.cut_out([self.scene(), self.scene()])
        if kind == "animal":
            return decoys.animal_eye()
        real_lenses = kind == "sunglasses" and chance(0.2)
        photo, eyes = self.face("opaque" if real_lenses else one_of(CLOSE_UP_SHARES))
        if kind == "face part":
            return face_part(photo, eyes)
        side = randrange(2)
        window = eye_window(eyes, side, far=chance(0.25), mirrored=chance(0.3))
        if kind == "whole face":
            window = window._replace(step=window.step / abs(window.step) * distance(eyes) / uniform(4, 14))
        elif kind == "covered" and chance(0.45):  # From a cover, the network drifts to its edges and to the brow.
            drift = EYE_PIXELS * complex(gauss(0, 0.2), uniform(-0.85, 0.1))
            window = window._replace(centre=window.to_photo(drift), step=window.step * uniform(0.6, 1.1))
        patch, eye = cut(photo, eyes[side], window)
        if kind == "turned":
            return self.turned(photo, eyes[side], window)
        if kind == "diagram":
            return decoys.diagram(eye)
        if kind == "covered":
            occlusions.cover(patch, eye, skin(photo, eyes, side, window), self.scene())
        elif kind == "sunglasses" and not real_lenses:
            occlusions.glasses(patch, eye, uniform(0.96, 1), self.scene())
        if kind != "whole face" and chance(0.15):
            occlusions.face_mask(patch, eye, self.scene())
        return patch

    def turned(self, photo, labels, window):
        """Return an eye on its side or upside down."""
        angle = choice([1, 2, 2, 3]) * math.pi / 2 + gauss(0, 0.15)
        if chance(0.3):  # On its side, a part of the eye can pass for a whole one.
            window = window._replace(step=window.step * uniform(0.35, 0.8))
        patch, eye = cut(photo, labels, window._replace(step=window.step * cmath.rect(1, angle)))
        if chance(0.15):
            patch, _ = eyeballs.infrared(patch, eye, new_eyeball=False)
        return patch

    def dressed(self, patch, eye, look):
        """Give an eye its look, and draw what leaves it in view, so that drawn shapes never mean a hidden eye."""
        is_open = abs(eye.lids[4] - eye.lids[12]) > 0.2 * eye.width
        new_eyeball = is_open and (look == "sharp" or (look == "infrared" and chance(0.6)))
        if new_eyeball:
            patch, eye = stretched(patch, eye, uniform(0.85, 1.55))
        elif chance(0.2):
            patch, eye = stretched(patch, eye, uniform(0.8, 1.25))
        if look == "infrared":
            patch, eye = eyeballs.infrared(patch, eye, new_eyeball)
        elif new_eyeball:
            eye = eyeballs.sharp(patch, eye)
        elif chance(0.12):
            eyeballs.reflection(patch, eye)
        if look == "made up":
            eyeballs.make_up(patch, eye)

        if chance(0.07):
            occlusions.glasses(patch, eye, uniform(0, 0.5), self.scene())
        if chance(0.15 if look == "infrared" else 0.02):
            occlusions.glare(patch, eye)
        if chance(0.16):
            occlusions.face_mask(patch, eye, self.scene())
        if chance(0.05):
            occlusions.cap(patch, eye, self.scene())
        elif chance(0.06):
            occlusions.fringe(patch, eye)
        if look == "infrared":
            patch = cv2.transform(patch, np.full((3, 3), 1 / 3))
        return patch, eye

    def face(self, group):
        return choice(self.faces.get(group) or self.faces["lfw"])

    def scene(self):
        """Return a patch of an object or a texture, or of a photo turned so that no eye in it is upright."""
        if chance(0.25):
            photo = choice(self.pictures)
            turn = choice([1, 1, cmath.rect(1, uniform(0, 6.3))])
        else:
            photo, _ = self.face(choice(["lfw", "real-masks"]))
            turn = choice([1j, -1j, -1])
        centre = photo.centre + complex(gauss(0, 0.22) * photo.width, gauss(0, 0.22) * photo.height)
        scale = max(photo.width, photo.height) / WIDTH * math.exp(uniform(-2.3, 0.4))
        patch = photo.patch(Window(centre, turn * scale, WIDTH, HEIGHT, chance(0.5))).astype(np.float32)
        return 255 - patch if chance(0.15) else patch


def as_non_eye(patch):
    return Sample(patch, np.zeros(7), False, False, 1.0)


def seen_again(patch, landmarks):
    """Return a non-eye that fooled the network, in other light, and often framed on the eye that it saw there."""
    left, right = np.array(landmarks[:4], float).view(complex)
    centre = MIDDLE + complex(gauss(0, 1.5), gauss(0, 1.5))
    scale = math.exp(gauss(0.03, 0.1))
    if chance(0.6):
        centre += EYE_PIXELS * (left + right) / 2
        scale /= min(max(abs(right - left), 0.5), 1.5)
    matrix = cv2.getRotationMatrix2D((centre.real, centre.imag), gauss(0, 5), scale)
    matrix[:, 2] += (MIDDLE - centre).real, (MIDDLE - centre).imag
    moved = cv2.warpAffine(patch, matrix, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    if chance(0.5):
        moved = cv2.flip(moved, 1)
    return as_non_eye(camera.expose(moved.astype(np.float32), EYE_PIXELS, gently=True))


def distance(eyes):
    return abs(eyes[1, :2].mean() - eyes[0, :2].mean())


def eye_window(eyes, side, far, mirrored, widest=2.1):
    """Return a window near the ideal one or, if `far`, anywhere that still shows the eye."""
    centres = (eyes[:, 0] + eyes[:, 1]) / 2
    width = abs(eyes[side, 0] - eyes[side, 1])
    if far:
        zoom = math.exp(uniform(-0.95, math.log(widest)))
        tilt = gauss(0, 0.22)
        shift = complex(uniform(-0.6, 0.6), uniform(-0.5, 0.5)) * choice([0.5, 1])
    else:
        zoom = math.exp(gauss(0, 0.13))
        tilt = gauss(0, choice([0.06, 0.06, 0.2]))
        shift = complex(gauss(0, 0.09), gauss(0, 0.09))
    step = cmath.rect(zoom * width / EYE_PIXELS, tilt + cmath.phase(centres[1] - centres[0]))
    return Window(complex(centres[side] + step * EYE_PIXELS * shift), step, WIDTH, HEIGHT, (side == 1) != mirrored)


def face_part(photo, eyes):
    """Return a patch of a part of a face. An eye below it is cut off, as by the frame of a close-up of the brow."""
    centres = (eyes[:, 0] + eyes[:, 1]) / 2
    along = complex(centres[1] - centres[0])
    while True:
        if chance(0.8):
            place, width = choice(list(FACE_PARTS.values()))
        else:
            place = complex(gauss(0, 0.8), gauss(0.4, 0.9))
            width = 0.45
        place = complex(choice([-1, 1]) * place.real + gauss(0, 0.05), place.imag + gauss(0, 0.06))
        span = along * cmath.rect(width * math.exp(gauss(0, 0.3)), gauss(0, 0.12))  # As wide as the eye sought.
        window = Window(complex(centres.mean() + along * place), span / EYE_PIXELS, WIDTH, HEIGHT, chance(0.5))
        offsets = window.from_photo(centres) / EYE_PIXELS
        if all((abs(offsets.real) > 1.05) | (abs(offsets.imag) > 0.85)):
            turn = choice([1, 1, 1, 1, 1, 1, -1, 1j])
            return photo.patch(window._replace(step=turn * window.step)).astype(np.float32)
        lid = offsets.imag.min() - 0.13 * abs(along / span)
        if lid > 0.1:
            frame = 0, 0, WIDTH, MIDDLE.imag + EYE_PIXELS * uniform(0.05, lid)
            return camera.cut_to_frame(photo.patch(window).astype(np.float32), frame)


def cut(photo, labels, window):
    """Return a window's patch, and the layout in it of an eye's labels."""
    points = MIDDLE + window.from_photo(labels)
    outer, inner, iris = points[:3].tolist()
    layout = Layout(outer, inner, iris, float(labels[3].real) / abs(window.step), points[4:])
    return photo.patch(window).astype(np.float32), layout


def stretched(patch, eye, factor):
    """Open an eye wider or narrow it, by stretching its patch upwards."""
    shift = eye.centre.imag * (1 - factor)

    def moved(point):
        return point.real + 1j * (factor * point.imag + shift)

    matrix = np.array([[1, 0, 0], [0, factor, shift]])
    patch = cv2.warpAffine(patch, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    return patch, Layout(moved(eye.outer), moved(eye.inner), moved(eye.iris), eye.radius, moved(eye.lids))


def skin(photo, eyes, side, window):
    """Return a patch of the same face's cheek or forehead, which can take in a bit of brow, hair, nose or lip."""
    along = complex(eyes[1, :2].mean() - eyes[0, :2].mean())
    centre = complex(eyes[side, :2].mean()) + along * complex(gauss(0, 0.2), choice([-1, 1]) * uniform(0.42, 0.9))
    return photo.patch(window._replace(centre=centre, step=window.step * choice([1, uniform(0.3, 1)]))).astype(
        np.float32
    )
