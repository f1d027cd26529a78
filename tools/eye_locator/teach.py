"""Label eyes for the locator's training, with two MediaPipe models as teachers.

Usage: python tools/eye_locator/teach.py DATA MEDIAPIPE_WHEEL LABELS.npz

Even-numbered London and IMM people are the test, so they are never read here.
"""

import cmath
import csv
import multiprocessing
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np

from periroi.geometry import SIDES, Window
from periroi.io.photos import Photo
from periroi.locate import mtcnn
from periroi.locate.faces import find_people
from periroi.locate.nets import load_nets

DATA, WHEEL, OUT = map(Path, sys.argv[1:])
# London's and IMM's annotators put the corners in different places. The locator learns one convention
# between them, so that its corners do not move with a camera's look.
CONVENTION = {"london": 0.92, "imm": 0.08}


def teacher(name):
    model = zipfile.ZipFile(WHEEL).read(f"mediapipe/modules/{name}/{name}.tflite")
    net = cv2.dnn.readNetFromTFLite(np.frombuffer(model, np.uint8))

    def run(photo, window):
        """Return the points of each output, in the photo."""
        net.setInput(photo.cut(window).transpose(2, 0, 1)[None] / np.float32(255))
        outputs = [o.reshape(-1, 3) for o in net.forward(net.getUnconnectedOutLayersNames()) if o.size > 1]
        middle = (window.width - 1) / 2
        return [window.to_photo(o[:, 0] - middle + 1j * (o[:, 1] - middle)) for o in outputs]

    return run


cv2.setNumThreads(1)
face_teacher = teacher("face_landmark")
iris_teacher = teacher("iris_landmark")


def label_face(photo, face):
    """Return the labels of a face's right and left eye."""
    turn = cmath.rect(1, cmath.phase(face.left_eye - face.right_eye))
    meshes = []
    for mirrored in (False, True):
        window = Window(face.centre, turn * face.size * 1.55 / 192, 192, 192, mirrored)
        corners = face_teacher(photo, window)[0][[[33, 133], [263, 362]]]
        meshes.append(corners[::-1] if mirrored else corners)
    return label_eyes(photo, np.mean(meshes, 0))


def label_eyes(photo, rough_corners):
    """Return for each eye its outer corner, inner corner, iris centre, iris radius and 16 points round the lids."""
    turn = cmath.rect(1, cmath.phase(rough_corners[1].mean() - rough_corners[0].mean()))
    eyes = []
    for side, corners in zip(SIDES, rough_corners, strict=True):
        views = []
        for tilt in (-0.08, 0.08):
            step = turn * cmath.rect(2.6 * abs(corners[0] - corners[1]) / 64, tilt)
            outline, iris = iris_teacher(photo, Window(corners.mean(), step, 64, 64, side == "left"))
            lids = [*outline[:9], *outline[15:8:-1]]  # From the outer corner along the lower lid, and back above.
            views.append([outline[0], outline[8], iris[0], abs(iris[1:] - iris[0]).mean(), *lids])
        eye = np.mean(views, 0)
        eye[:2] = 0.6 * eye[:2] + 0.4 * corners
        eyes.append(eye)
    return eyes


def label_portrait(photo):
    """Return the labels of the central face, in a list that is empty if there is none."""
    nets = load_nets()
    sizes = [photo.height * 0.8 * 0.707**level for level in range(5)]
    faces = [mtcnn.inspect(photo, nets, proposal) for proposal in mtcnn.propose(photo, nets, sizes)]
    faces = [face for face in faces if face.score > 0.7]
    if not faces:
        return []
    face = min(faces, key=lambda face: abs(face.centre - photo.centre) / face.size)
    if abs(face.centre - photo.centre) >= 0.5 * face.size + 10:
        return []
    return [label_face(photo, face)]


def label_masked(photo):
    """Return the labels of each clear face. A mask misleads the face teacher, so the shipped locator stands in."""
    labels = []
    for person in find_people(photo, load_nets(), min_face=40, everybody=True):
        if person.settled and min(eye.width for eye in person.eyes) >= 9:
            corners = np.array([[complex(*eye.outer), complex(*eye.inner)] for eye in person.eyes])
            labels.append(label_eyes(photo, corners))
    return labels


def label_photo(source):
    photo = Photo.from_bytes((DATA / source).read_bytes())
    photo.decode_for(1)
    return label_masked(photo) if source.startswith("real-masks/") else label_portrait(photo)


def shift_between(eyes, corners):
    """Return the mean move from the eyes' corners to `corners`, in eye widths and as for a right eye."""
    moves = (corners - eyes[..., :2]) / (eyes[..., 1:2] - eyes[..., :1])
    return (moves[:, 0].mean(0) + moves[:, 1].mean(0).conj()) / 2


def shifted(eyes, shift):
    moved = eyes.copy()
    moved[..., :2] += (eyes[..., 1:2] - eyes[..., :1]) * np.array([shift, shift.conj()])
    return moved


def annotations(name):
    faces = {}
    with open(DATA / f"{name}-landmarks.csv", newline="") as file:
        for row in csv.DictReader(file):
            corners = [complex(float(row[f"{corner}_x"]), float(row[f"{corner}_y"])) for corner in ("outer", "inner")]
            faces.setdefault(f"{name}/{row['source']}", {})[row["side"]] = corners
    return {source: [eyes[side] for side in SIDES] for source, eyes in faces.items()}


def main():
    patterns = ("lfw/*/*.jpg", "london/*[13579]/*.jpg", "imm/*[13579]/*.jpg", "real-masks/*.jpg")
    photos = sorted(path.relative_to(DATA).as_posix() for pattern in patterns for path in DATA.glob(pattern))
    with multiprocessing.Pool() as pool:
        labels = pool.map(label_photo, photos, 32)
    sources = [source for source, faces in zip(photos, labels, strict=True) for _ in faces]
    taught = np.array([face for faces in labels for face in faces])

    annotated = {}
    shifts = {}
    for name in CONVENTION:
        known = annotations(name)
        rows = [row for row, source in enumerate(sources) if source in known]
        annotated[name] = rows, np.array([known[sources[row]] for row in rows])
        shifts[name] = shift_between(taught[rows], annotated[name][1])
    convention = sum(share * shifts[name] for name, share in CONVENTION.items())

    eyes = shifted(taught, convention)
    for name, (rows, corners) in annotated.items():
        distance = abs(corners[:, 0].mean(1) - corners[:, 1].mean(1))[:, None, None]
        error = 100 * np.mean(abs(eyes[rows, :, :2] - corners) / distance)
        print(f"{name}: teachers' corner error on {len(rows)} training photos is {error:.2f}% of eye distance")
        eyes[rows, :, :2] = shifted(corners, convention - shifts[name])
    np.savez(OUT, sources=sources, eyes=eyes)
    print(f"Labelled {len(sources)} faces in {len(photos)} photos")


if __name__ == "__main__":
    main()
