"""Harder scenes made from annotated photos. The accuracy benchmark and the tests share them.

They share no code with the locator's training samples, so they show how it copes with what it never saw.
Points are complex numbers, x + yj. `corners` is [[right outer, right inner], [left outer, left inner]].
"""

import cmath
import csv

import cv2
import numpy as np

NON_EYES = ("mouth", "nose", "brow", "ear", "turned eye", "segmentation mask")
COVERS = ("painted out", "skin", "plaster", "eye patch", "mosaic")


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
    nose = rng.uniform(0.15, 0.4)
    cheek = rng.uniform(0.35, 0.6)
    half = rng.uniform(0.95, 1.2)
    chin = rng.uniform(1.7, 2.0)
    side = np.array(
        [0.2 + 1j * (nose + 0.03), 0.55 + 1j * cheek, half + 1j * cheek, 0.9 * half + 1.3j, 0.4 + 1j * chin]
    )
    shape = (right + left) / 2 + (left - right) * np.r_[1j * nose, side, -side[::-1].conj()]
    inside = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [np.int32(np.c_[shape.real, shape.imag])], 1) > 0
    colour = rng.choice([(140, 190, 225), (240, 240, 240), (20, 20, 22), rng.uniform(0, 255, 3)])
    rows = np.arange(len(image))[:, None, None] / abs(left - right)
    pleats = 1 - rng.choice([0, 0.1, 0.3]) * (np.sin(rows * rng.uniform(15, 30)) > 0.5)
    return np.where(inside[..., None], colour * pleats, image).astype(np.uint8)


def tight_face(image, corners, rng):
    """Return a face alone, 70 to 160 pixels wide and cut near the brows, and its corners. Some are blurred."""
    right, left = corners.mean(1)
    width = int(rng.uniform(70, 160))
    distance = width / rng.uniform(1.65, 2.5)
    height = int(width * rng.uniform(0.95, 1.35))
    factor = cmath.rect(distance, rng.normal(0, 0.1)) / (left - right)
    above_eyes = distance * rng.uniform(0.3, 0.8)
    centre = (right + left) / 2 + complex(rng.normal(0, 0.03 * width), height / 2 - above_eyes) / factor
    image, corners = moved(image, corners, factor, centre, (width, height))
    if rng.random() < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), distance * rng.uniform(0.01, 0.03))
    return compressed(image, rng), corners


def capped(image, corners, rng):
    """Pull a knitted cap down to the brows."""
    right, left = corners.mean(1)
    distance = abs(left - right)
    centre = (right + left) / 2 - 1j * distance * rng.uniform(1.22, 1.45)
    cap = cv2.ellipse(
        np.zeros(image.shape[:2], np.uint8), _pixel(centre), _pixel(distance * (1.8 + 1j)), 0, 0, 360, 1, -1
    )
    ribs = 0.8 + 0.2 * np.cos(np.arange(image.shape[1]) / distance * 50)[:, None]
    return np.where(cap[..., None], ribs * rng.uniform(10, 160, 3), image).astype(np.uint8)


def compressed(image, rng):
    """Return the image after saving it as a JPEG file."""
    _, file = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(65, 95))])
    return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)


def darkened(image, rng):
    """Return the image at 3% to 10% of its exposure, with a sensor's noise."""
    exposed = image * rng.uniform(0.03, 0.1) + rng.normal(1, 0.7, image.shape)
    return exposed.round().clip(0, 255).astype(np.uint8)


def closeup(image, points, rng, shares=(0.3, 0.9)):
    """Return a 400x300 image of an eye, and the points, which start with its corners.

    The eye's width, as a share of the image's, lies between the two `shares`.
    """
    share = rng.uniform(*shares)
    factor = cmath.rect(400 * share / abs(points[0] - points[1]), rng.normal(0, 0.07))
    leeway = 400 * max(0.05, 0.4 - share / 2)
    off_centre = complex(rng.uniform(-leeway, leeway), rng.uniform(-40, 30))
    return moved(image, points, factor, points[:2].mean() + off_centre / factor, (400, 300))


def in_daylight(image, iris, radius, rng):
    """Give some close-ups a window's reflection, and turn some grey."""
    if rng.random() < 0.3:
        corner = iris + radius * complex(rng.uniform(-0.7, 0.2), rng.uniform(-0.7, -0.1))
        size = radius * complex(*rng.uniform(0.25, 0.65, 2))
        window = cv2.rectangle(image.copy(), _pixel(corner), _pixel(corner + size), (255, 255, 255), -1)
        image = cv2.addWeighted(image, 0.3, window, 0.7, 0)
    if rng.random() < 0.3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return compressed(image, rng)


def in_infrared(image, iris, radius, rng):
    """Imitate an iris camera: flat pale skin, an iris with radial fibres, a black pupil and a row of lamps."""
    grey = cv2.bilateralFilter(image[..., 0], 7, 25, 5).astype(float)
    grey = np.interp(
        grey, np.percentile(grey, [0, 8, 50, 100]), [20, *np.sort(rng.uniform((80, 150), (130, 200))), 230]
    )
    rows, columns = np.indices(grey.shape)
    offsets = (columns + 1j * rows - iris) / radius
    below_lid = offsets.imag > rng.uniform(-1.05, -0.6) + 0.12 * offsets.real**2
    fibres = np.interp(np.angle(offsets), np.linspace(-np.pi, np.pi, 90), rng.normal(0, 7, 90))
    stroma = rng.uniform(80, 140) + fibres + 0.15 * (grey - 80)
    pupil = abs(offsets.real + 1j * offsets.imag * rng.uniform(0.93, 1.07)) < rng.uniform(0.22, 0.65)
    for region, tone, blur in ((abs(offsets) < 1, stroma, 0.05), (pupil, rng.uniform(5, 40), 0.015)):
        weight = cv2.GaussianBlur((region & below_lid).astype(float), (0, 0), blur * radius)
        grey += weight * (tone - grey)
    for lamp in range(rng.integers(1, 5)):
        grey[abs(offsets - complex(0.17 * lamp - 0.25, 0.12)) < 0.055] = 255
    vignette = 1 - rng.uniform(0, 0.35) * ((2 * columns / grey.shape[1] - 1) ** 2)
    return compressed((grey * vignette + rng.normal(0, 3, grey.shape)).clip(0, 255).astype(np.uint8), rng)


def non_eye(image, corners, kind, rng):
    """Return a close-up of one of NON_EYES."""
    right, left = corners.mean(1)
    if kind == "turned eye":
        picture, _ = closeup(image, corners[rng.integers(2)], rng)
        return np.rot90(picture, rng.integers(1, 4))
    if kind == "segmentation mask":
        return _segmentation_mask(rng)
    # Each part's centre and the frame's width, in distances between the eyes.
    parts = {"mouth": (1.12j, 1.2), "nose": (0.68j, 0.9), "brow": (-0.5 - 0.55j, 0.85), "ear": (1.25 + 0.35j, 0.75)}
    place, span = parts[kind]
    factor = 400 / (span * rng.uniform(0.8, 1.15) * (left - right))
    return moved(image, corners, factor, (right + left) / 2 + place * (left - right), (400, 300))[0]


def _segmentation_mask(rng):
    x, y = np.meshgrid(np.arange(400) - rng.uniform(170, 230), np.arange(300) - rng.uniform(130, 170))
    half_width = rng.uniform(70, 180)
    lid = half_width * rng.uniform(0.3, 0.5) * (1 - (x / half_width) ** 2)
    opening = (y > -lid) & (y < 0.7 * lid)
    distance = np.hypot(x - rng.normal(0, 12), y + 5) / half_width
    classes = opening * (1 + (distance < 0.42) + (distance < 0.17))
    palettes = [[0, 255, 0, 0], [0, 0, 255, 0], [0, 255, 255, 255], [0, 85, 170, 255], [128, 255, 64, 0]]
    palettes.append([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)])
    return np.uint8(palettes[rng.integers(len(palettes))])[classes]


def covered(image, eye, kind, rng):
    """Hide the eye with these two corners under one of COVERS."""
    width = abs(eye[0] - eye[1])
    centre = eye.mean() - 0.05j * width
    half_size = width * complex(rng.uniform(0.68, 0.9), rng.uniform(0.4, 0.6))
    left, top = _pixel(centre - half_size)
    right, bottom = _pixel(centre + half_size)
    image = image.copy()
    box = image[top:bottom, left:right]
    oval = cv2.ellipse(np.zeros(box.shape[:2], np.uint8), _pixel(half_size), _pixel(0.94 * half_size), 0, 0, 360, 1, -1)
    if kind == "painted out":
        box[:] = cv2.inpaint(box, oval, 3, cv2.INPAINT_TELEA)
    elif kind == "skin":
        box[:] = image[bottom : 2 * bottom - top, left:right][::-1]
    elif kind == "plaster":
        box[:] = rng.normal((225, 200, 175), 6, box.shape).clip(0, 255)
        box[2::5, 2::5] = 150
    elif kind == "eye patch":
        cv2.line(image, _pixel(centre - width * (1.5 - 0.6j)), _pixel(centre + width * (2 - 0.8j)), (25, 25, 25), 3)
        box[oval > 0] = rng.uniform(10, 60, 3)
    else:
        blocks = cv2.resize(box, (3, 2), interpolation=cv2.INTER_AREA)
        box[:] = cv2.resize(blocks, box.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return image


def with_bystander(image, other, other_corners, rng):
    """Put another photo's face, small, at the left or right edge of an image."""
    size = int(min(image.shape[:2]) * rng.uniform(0.15, 0.25))
    right, left = other_corners.mean(1)
    face, _ = moved(other, other_corners, 0.3 * size / (left - right), (right + left) / 2, (size, size))
    top = rng.integers(len(image) - size)
    start = rng.choice([0, image.shape[1] - size])
    image = image.copy()
    image[top : top + size, start : start + size] = face
    return image


def _pixel(point):
    return round(point.real), round(point.imag)


def strip(image, corners, rng):
    """Return a band across both eyes, and their corners."""
    right, left = corners.mean(1)
    width = rng.uniform(1.6, 2.8) * abs(left - right)
    height = rng.uniform(0.45, 1.0) * abs(left - right)
    centre = (right + left) / 2 + complex(rng.uniform(-0.04, 0.04) * width, rng.uniform(-0.2, 0.1) * height)
    return moved(image, corners, 1 + 0j, centre, (int(width), int(height)))
