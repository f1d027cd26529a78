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
face_teacher, iris_teacher = teacher("face_landmark"), teacher("iris_landmark")


def label_face(photo, face):
    """Return for each eye its outer corner, inner corner, iris centre and iris radius."""
    turn = cmath.rect(1, cmath.phase(face.left_eye - face.right_eye))
    meshes = []
    for mirrored in (False, True):
        window = Window(face.centre, turn * face.size * 1.55 / 192, 192, 192, mirrored)
        corners = face_teacher(photo, window)[0][[[33, 133], [263, 362]]]
        meshes.append(corners[::-1] if mirrored else corners)
    mesh = np.mean(meshes, 0)
    turn = cmath.rect(1, cmath.phase(mesh[1].mean() - mesh[0].mean()))

    eyes = []
    for side, corners in zip(SIDES, mesh, strict=True):
        views = []
        for tilt in (-0.08, 0.08):
            step = turn * cmath.rect(2.6 * abs(corners[0] - corners[1]) / 64, tilt)
            outline, iris = iris_teacher(photo, Window(corners.mean(), step, 64, 64, side == "left"))
            views.append([outline[0], outline[8], iris[0], abs(iris[1:] - iris[0]).mean()])
        eye = np.mean(views, 0)
        eye[:2] = 0.6 * eye[:2] + 0.4 * corners
        eyes.append(eye)
    return eyes


def label_photo(source):
    photo = Photo.from_bytes((DATA / source).read_bytes())
    photo.decode_for(1)
    nets, sizes = load_nets(), [photo.height * 0.8 * 0.707**level for level in range(5)]
    faces = [mtcnn.inspect(photo, nets, candidate) for candidate in mtcnn.candidates(photo, nets, sizes)]
    faces = [face for face in faces if face.score > 0.7]
    if not faces:
        return None
    face = min(faces, key=lambda face: abs(face.centre - photo.centre) / face.size)
    return label_face(photo, face) if abs(face.centre - photo.centre) < 0.5 * face.size + 10 else None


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
    paths = [*DATA.glob("lfw/*/*.jpg"), *DATA.glob("london/*[13579]/*.jpg"), *DATA.glob("imm/*[13579]/*.jpg")]
    sources = sorted(path.relative_to(DATA).as_posix() for path in paths)
    with multiprocessing.Pool() as pool:
        labels = dict(zip(sources, pool.map(label_photo, sources, 32), strict=True))
    sources = [source for source in sources if labels[source] is not None]
    taught = np.array([labels[source] for source in sources])

    annotated, shifts = {}, {}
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
    print(f"Labelled {len(sources)} of {len(paths)} photos")


if __name__ == "__main__":
    main()
