"""Measure how often and how exactly periroi finds eyes.

Usage: python benchmarks/accuracy.py SHARED [--odd] [SECTION...]

It measures on even-numbered London and IMM people, whom the locator never saw. Develop with --odd.
"""

import cmath
import csv
import tempfile
import zlib

import cv2
import numpy as np
import scenes
from common import arguments, lookalikes

import periroi

SETS = ("london", "imm")


def score_faces(title, cases):
    """Print the share of (image, corners) with both eyes found, and their mean corner error."""
    errors = []
    for image, corners in cases:
        found = scenes.corners_of(periroi.find_eyes(image))
        distance = abs(corners[0].mean() - corners[1].mean())
        errors.append(abs(found - corners).mean() / distance if len(found) == 2 else np.inf)
    errors = np.array(errors)
    right, wrong = errors < 0.25, np.isfinite(errors) & (errors >= 0.25)
    print(
        f"{title}: both eyes in {right.sum()} of {len(errors)} ({right.mean():.1%}), misplaced in {wrong.sum()}, "
        f"corner error {100 * errors[right].mean():.2f}% of eye distance"
    )


def photos(name):
    for path, corners in scenes.annotated_photos(DATA, name, PARITY).items():
        yield scenes.read_rgb(path), corners


def corners():
    for name in SETS:
        score_faces(name, photos(name))


def masks():
    rng = np.random.default_rng(0)
    for name in SETS:
        score_faces(
            f"{name}, masked", ((scenes.masked(*case, rng), case[1]) for case in photos(name) for _ in range(3))
        )
    # LFW has no annotations, so the eyes found without the mask stand in for them.
    images = map(
        scenes.read_rgb, [p for p in sorted(DATA.glob("lfw/*/*.jpg")) if unseen(p.parent.name) != PARITY][::4][:400]
    )
    cases = ((image, scenes.corners_of(periroi.find_eyes(image))) for image in images)
    score_faces("lfw, masked", ((scenes.masked(*case, rng), case[1]) for case in cases if len(case[1]) == 2))


def turns():
    for degrees in (30, 45, 60, 90, 180, 270):
        factor = cmath.rect(1, np.radians(degrees))
        cases = (scenes.moved(*case, factor, case[1].mean(), (640, 640)) for case in photos("imm"))
        score_faces(f"imm, turned {degrees} degrees", cases)


def small():
    for distance in (12, 16, 24):
        cases = (
            scenes.moved(image, eyes, complex(distance / abs(eyes[0].mean() - eyes[1].mean())), 0, (800, 600))
            for image, eyes in photos("london")
        )
        score_faces(f"london, eyes {distance} px apart in 800x600", cases)


def closeups():
    rng = np.random.default_rng(0)
    for name in SETS:
        errors, sides = [], []
        for image, pair in photos(name):
            for side, eye in [*zip(("right", "left"), pair, strict=True)] * 2:
                picture, truth = scenes.closeup(image, eye, rng)
                found = periroi.find_eyes(picture, input="eyes")
                errors.append(eye_error(scenes.corners_of(found)[0], truth) if len(found) == 1 else np.inf)
                sides.append([crop.eye.side for crop in found] == [side])
        report_eyes(f"{name}, one eye", errors, f", side right in {np.mean(sides):.1%}")
        score_faces(f"{name}, strips", (scenes.strip(*case, rng) for case in photos(name)))
    with tempfile.TemporaryDirectory() as out, open(TREES / "ubiris-truth.csv", newline="") as file:
        found = {row["source"]: row for row in rows(periroi.crop(TREES / "ubiris", manifests=out))}
        truth = [row for row in csv.DictReader(file) if int(row["person"]) % 2 == PARITY]
    errors = [eye_error(points(found[r["source"]]), points(r)) if r["source"] in found else np.inf for r in truth]
    report_eyes("UBIRIS look-alike", errors)


def whole_sets():
    for name in ("lfw", *SETS):
        with tempfile.TemporaryDirectory() as out:
            summary, inner = periroi.crop(DATA / name, manifests=out), {}
            for row in rows(summary):
                inner.setdefault(row["source"], []).append(points(row)[1])
        both = {source: np.mean(eyes) for source, eyes in inner.items() if len(eyes) == 2}
        right = {source for source, middle in both.items() if name != "lfw" or abs(middle - (125 + 113j)) <= 35}
        print(
            f"{name}: both eyes of the right face in {len(right)} of {summary.photos} "
            f"({len(right) / summary.photos:.2%}), others in {len(both) - len(right)}, rejected {summary.rejected}"
        )
        if name == "lfw":
            held = {f"{p.parent.name}/{p.name}" for p in DATA.glob("lfw/*/*.jpg") if unseen(p.parent.name)}
            print(f"lfw, people unseen in training: {len(held & right)} of {len(held)}")


def unseen(person):
    """The LFW people that tools/eye_locator/samples.py holds out."""
    return zlib.crc32(person.encode()) % 5 == 0


def rows(summary):
    with open(summary.manifest, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def points(row):
    return np.array([complex(float(row[f"{name}_x"]), float(row[f"{name}_y"])) for name in ("outer", "inner")])


def eye_error(found, truth):
    """Compare corners in the image's left-to-right order, as the side is scored apart."""
    return abs(np.sort(found) - np.sort(truth)).mean() / abs(truth[0] - truth[1])


def report_eyes(title, errors, more=""):
    errors = np.array(errors)
    located = np.isfinite(errors)
    print(
        f"{title}: located {located.sum()} of {len(errors)} ({located.mean():.1%}), corner error "
        f"{100 * errors[located].mean():.1f}% of eye width, over 30% in {(errors[located] > 0.3).sum()}{more}"
    )


if __name__ == "__main__":
    options, sections = arguments(__doc__, corners, whole_sets, masks, turns, small, closeups)
    DATA, PARITY, TREES = options.shared / "data", int(options.odd), lookalikes(options.shared)
    cv2.setNumThreads(1)
    for section in sections:
        section()
