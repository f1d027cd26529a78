"""Measure how often and how exactly periroi finds eyes.

Usage: python benchmarks/accuracy.py SHARED [--odd] [SECTION...]

It measures on even-numbered London and IMM people, whom the locator never saw. Develop with --odd.
"""

import cmath
import csv
import itertools
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import scenes
import skimage.data
import skimage.feature
from common import WORK, arguments, lookalikes

import periroi

SETS = ("london", "imm")
STAMPS = Path("/usr/share/tuxpaint/stamps")  # Cut-out pictures, from Debian's tuxpaint-stamps-default.


def find(image, input="auto"):
    return periroi.find_eyes(image, input=input)


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})"


def face_error(crops, corners):
    """Return the mean corner error as a share of the distance between the eyes, or infinity without both eyes."""
    if len(crops) != 2:
        return np.inf
    return abs(scenes.corners_of(crops) - corners).mean() / abs(corners[0].mean() - corners[1].mean())


def eye_error(found, truth):
    """Compare corners in the image's left-to-right order, as the side is scored apart."""
    return abs(np.sort(found) - np.sort(truth)).mean() / abs(truth[0] - truth[1])


def score_faces(title, cases):
    """Print the share of (image, corners) with both eyes found, and their mean corner error."""
    errors = np.array([face_error(find(image), corners) for image, corners in cases])
    right = errors < 0.25
    misplaced = np.isfinite(errors) & ~right
    print(
        f"{title}: both eyes in {share(right)}, misplaced in {misplaced.sum()}, "
        f"corner error {100 * errors[right].mean():.2f}% of eye distance"
    )


def photos(name):
    for path, corners in scenes.annotated_photos(DATA, name, PARITY).items():
        yield scenes.read_rgb(path), corners


def lfw_photos(count):
    """Yield photos of people unseen in training, with the eyes found in them, since LFW has no annotations."""
    paths = [path for path in sorted(DATA.glob("lfw/*/*.jpg")) if unseen(path.parent.name)]
    for path in paths[PARITY::2][:count]:
        image = scenes.read_rgb(path)
        crops = find(image, "faces")
        if len(crops) == 2:
            yield image, scenes.corners_of(crops)


def unseen(person):
    """The LFW people that tools/eye_locator/splits.py holds out."""
    return zlib.crc32(person.encode()) % 5 == 0


def corners():
    for name in SETS:
        score_faces(name, photos(name))
    with open(DATA / "london-labels.csv", newline="") as file:
        ethnicity = {row["subject"]: row["ethnicity"] for row in csv.DictReader(file)}
    groups = defaultdict(list)
    for path, truth in scenes.annotated_photos(DATA, "london", PARITY).items():
        groups[ethnicity[path.parent.name]].append((scenes.read_rgb(path), truth))
    for name, cases in sorted(groups.items()):
        score_faces(f"london, {name}", cases)


def discard():
    """Show the measured corner error as the eyes of highest `corner_error` are dropped."""
    rng = np.random.default_rng(0)
    sets = {name: list(photos(name)) for name in SETS}
    london = sets["london"]
    sets["london and imm"] = london + sets["imm"]
    sets["london, a third blurred and a third dark"] = [
        *london,
        *((cv2.GaussianBlur(image, (0, 0), rng.uniform(2, 10)), truth) for image, truth in london),
        *((scenes.darkened(image, rng), truth) for image, truth in london),
    ]
    for name, cases in sets.items():
        predicted = []
        measured = []
        for image, truth in cases:
            for crop in find(image):
                predicted.append(crop.eye.corner_error)
                measured.append(eye_error(scenes.corners_of([crop])[0], truth[int(crop.eye.side == "left")]))
        ranked = np.array(measured)[np.argsort(predicted)]
        tenth = len(ranked) // 10
        print(
            f"{name}: {len(ranked)} eyes, predicted {np.mean(predicted):.2%} of eye width, "
            f"measured {ranked.mean():.2%}; without the worst tenth {ranked[:-tenth].mean():.2%}, "
            f"and in it {ranked[-tenth:].mean():.2%}"
        )


def masks():
    rng = np.random.default_rng(0)
    sets = {"london": list(photos("london")) * 3, "imm": list(photos("imm")) * 2, "lfw": list(lfw_photos(300))}
    for name, cases in sets.items():
        score_faces(f"{name}, masked", ((scenes.masked(image, truth, rng), truth) for image, truth in cases))
        score_faces(f"{name}, masked and tight", (tight_masked(image, truth, rng) for image, truth in cases))


def tight_masked(image, truth, rng):
    image = scenes.masked(image, truth, rng)
    if rng.random() < 0.3:
        image = scenes.capped(image, truth, rng)
    return scenes.tight_face(image, truth, rng)


def real_masks():
    """Crop the photos that tools/eye_locator/splits.py holds back, and write a sheet on which to judge the crops."""
    rng = np.random.default_rng(0)
    paths = sorted(DATA.glob("real-masks/*.jpg"))
    images = [scenes.read_rgb(path) for path in paths if (zlib.crc32(path.name.encode()) % 5 < 2) != PARITY]
    found = [find(image) for image in images]
    print(f"real-masks: an eye in {share([bool(crops) for crops in found])}, both in {sum(len(c) == 2 for c in found)}")
    write_sheet(WORK / "real-masks.png", [crop.pixels for crops in found for crop in crops])
    faces = [(image, scenes.corners_of(crops)) for image, crops in zip(images, found, strict=True) if len(crops) == 2]
    score_faces("real-masks, those faces cut tight", (scenes.tight_face(*face, rng) for face in faces * 3))


def write_sheet(path, crops, columns=12):
    crops = crops + [0 * crops[0]] * (-len(crops) % columns)
    lines = [np.hstack(crops[start : start + columns]) for start in range(0, len(crops), columns)]
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.vstack(lines)[..., ::-1])


def turns():
    for degrees in (30, 45, 60, 90, 180, 270):
        factor = cmath.rect(1, np.radians(degrees))
        cases = (scenes.moved(image, truth, factor, truth.mean(), (640, 640)) for image, truth in photos("imm"))
        score_faces(f"imm, turned {degrees} degrees", cases)


def dark():
    rng = np.random.default_rng(0)
    for name in SETS:
        score_faces(f"{name}, dark", ((scenes.darkened(image, rng), truth) for image, truth in photos(name)))


def small():
    for distance in (20, 24, 32):
        cases = []
        for image, truth in photos("london"):
            factor = complex(distance / abs(truth[0].mean() - truth[1].mean()))
            cases.append(scenes.moved(image, truth, factor, truth.mean(), (800, 600)))
        score_faces(f"london, eyes {distance} px apart in 800x600", cases)


def least_width():
    """Show how recognition fades as LFW's photos shrink under fixed landmarks. The matcher is whitened HOG."""
    eyes = {}
    for path in sorted(DATA.glob("lfw/*/*_000[1-6].jpg")):
        crops = find(path, "faces")
        if len(crops) == 2 and crops[0].eye.width >= 16:
            eyes[path] = scenes.corners_of(crops)[0]
    people = np.array([path.parent.name for path in eyes])
    is_test = np.array([unseen(person) for person in people])
    for width in (16, 12, 10, 8, 6, 4, 3):
        features = np.array([hog_at(scenes.read_rgb(path), eye, width) for path, eye in eyes.items()])
        features -= features.mean(0)
        embeddings = features[is_test] @ whitening(features[~is_test], people[~is_test])
        print(f"lfw, {is_test.sum()} eyes {width} px wide: EER {equal_error_rate(embeddings, people[is_test]):.1%}")


def whitening(features, people):
    """Return the matrix that evens out how much one person's features vary in each direction."""
    deviations = np.vstack([features[people == name] - features[people == name].mean(0) for name in set(people)])
    variances, directions = np.linalg.eigh(np.cov(deviations.T))
    return directions / np.sqrt(variances + variances.mean())


def equal_error_rate(embeddings, people):
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    first, second = np.triu_indices(len(people), 1)
    scores = (embeddings @ embeddings.T)[first, second]
    genuine = (people[first] == people[second])[np.argsort(scores)]
    false_rejects = np.cumsum(genuine) / genuine.sum()
    false_accepts = 1 - np.cumsum(~genuine) / (~genuine).sum()
    return np.maximum(false_rejects, false_accepts).min()


def hog_at(image, eye, width):
    scale = width / abs(eye[0] - eye[1])
    shrunk = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, file = cv2.imencode(".jpg", cv2.cvtColor(shrunk, cv2.COLOR_RGB2GRAY), [cv2.IMWRITE_JPEG_QUALITY, 85])
    centre = (eye.mean() + 0.5 + 0.5j) * scale - (0.5 + 0.5j)
    crop, _ = scenes.moved(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), eye, complex(40 / width), centre, (96, 72))
    features = skimage.feature.hog(crop, 8, (12, 12), (1, 1))
    return features / np.linalg.norm(features)


def single_eyes(name, light, rng):
    """Yield close-ups at 30% to 130% of the frame's width, each with its side, corners and iris radius.

    Nobody annotated the irises, so they are those found in the whole face. In infrared, the iris is drawn there.
    """
    for image, truth in photos(name):
        for crop in find(image, "faces") * (4 if name == "london" else 2):
            iris = complex(*crop.eye.iris)
            points = np.array([*truth[int(crop.eye.side == "left")], iris, iris + crop.eye.iris_radius])
            picture, points = scenes.closeup(image, points, rng, shares=(0.3, 1.3))
            radius = abs(points[3] - points[2])
            yield light(picture, points[2], radius, rng), crop.eye.side, points[:2], radius


def closeups():
    rng = np.random.default_rng(0)
    for name in SETS:
        for light in (scenes.in_daylight, scenes.in_infrared):
            score_eyes(f"{name}, one eye {light.__name__.replace('_', ' ')}", single_eyes(name, light, rng))
        score_faces(f"{name}, strips", (scenes.strip(image, truth, rng) for image, truth in photos(name)))
    for kind, count in (("eyes", 1), ("faces", 2)):
        paths = sorted(DATA.glob(f"infrared/{kind}/*.jpg"))
        print(f"real infrared {kind}: cropped {share([len(find(path)) == count for path in paths])}")


def score_eyes(title, cases):
    cropped = {True: [], False: []}
    errors = []
    wrong_radius = []
    right_side = []
    for image, side, truth, radius in cases:
        crops = find(image)
        is_whole = bool(truth.real.min() >= 0 and truth.real.max() < image.shape[1])
        cropped[is_whole].append(len(crops) == 1)
        wrong_radius += [abs(crop.eye.iris_radius / radius - 1) > 0.25 for crop in crops]
        if is_whole and len(crops) == 1:
            errors.append(eye_error(scenes.corners_of(crops)[0], truth))
            right_side.append(crops[0].eye.side == side)
    print(
        f"{title}: with both corners in the frame, cropped {share(cropped[True])}, corner error {np.mean(errors):.1%} "
        f"of eye width, side right in {np.mean(right_side):.1%}; without, cropped {share(cropped[False])}; "
        f"iris radius off by a quarter in {share(wrong_radius)}"
    )


def non_eyes():
    """Count the close-ups that give a crop even when periroi is told to expect an eye."""
    rng = np.random.default_rng(0)
    faces = [face for name in SETS for face in photos(name)]
    for kind in scenes.NON_EYES:
        score_non_eyes(kind, [scenes.non_eye(image, truth, kind, rng) for image, truth in faces])
    score_non_eyes("a cup", parts_of(skimage.data.coffee(), 290 + 140j, rng))
    score_non_eyes(
        "a cat's eyes", [part for eye in (172 + 115j, 317 + 135j) for part in parts_of(skimage.data.cat(), eye, rng)]
    )
    for kind in ("animals", "food", "household", "plants", "vehicles") if STAMPS.exists() else ():
        score_non_eyes(f"stamps of {kind}", sorted((STAMPS / kind).rglob("*.png")))


def parts_of(image, centre, rng):
    factors = [cmath.rect(400 / rng.uniform(70, 400), rng.normal(0, 0.1)) for _ in range(30)]
    return [scenes.moved(image, 0, factor, centre + complex(*rng.normal(0, 8, 2)), (400, 300))[0] for factor in factors]


def score_non_eyes(title, images):
    counts = [f"{share([bool(find(image, input)) for image in images])} as {input}" for input in ("auto", "eyes")]
    print(f"{title}: accepted {', '.join(counts)}")


def covers():
    rng = np.random.default_rng(0)
    sets = {"london and imm": [face for name in SETS for face in photos(name)], "lfw": list(lfw_photos(100))}
    for (name, faces), kind in itertools.product(sets.items(), scenes.COVERS):
        hidden = []
        other = []
        for image, truth in faces:
            side = rng.integers(2)
            sides = [int(crop.eye.side == "left") for crop in find(scenes.covered(image, truth[side], kind, rng))]
            hidden.append(side in sides)
            other.append(1 - side in sides)
        print(f"{name}, {kind}: the covered eye is accepted in {share(hidden)}, the open one in {share(other)}")


def bystanders():
    """Hide the subject's whole face, and count the photos whose bystander is cropped in their place."""
    rng = np.random.default_rng(0)
    others = list(photos("london"))
    taken = []
    for image, truth in photos("imm"):
        middle = truth.mean()
        cv2.circle(image, (int(middle.real), int(middle.imag) + 30), 130, (70, 60, 90), -1)
        taken.append(bool(find(scenes.with_bystander(image, *others[rng.integers(len(others))], rng))))
    print(f"imm, hidden, with a bystander at the edge: cropped {share(taken)}")


def ubiris():
    trees = lookalikes(DATA.parent)
    with tempfile.TemporaryDirectory() as out:
        found = {row["source"]: row for row in rows(periroi.crop(trees / "ubiris", manifests=out).manifest)}
    truth = [row for row in rows(trees / "ubiris-truth.csv") if int(row["person"]) % 2 == PARITY]
    errors = [eye_error(points(found[row["source"]]), points(row)) for row in truth if row["source"] in found]
    print(f"UBIRIS look-alike: cropped {len(errors)} of {len(truth)}, corner error {np.mean(errors):.1%} of eye width")


def whole_sets():
    for name in ("lfw", *SETS):
        inner_corners = defaultdict(list)
        with tempfile.TemporaryDirectory() as out:
            summary = periroi.crop(DATA / name, manifests=out)
            for row in rows(summary.manifest):
                inner_corners[row["source"]].append(points(row)[1])
        both = {source: np.mean(eyes) for source, eyes in inner_corners.items() if len(eyes) == 2}
        right = {source for source, middle in both.items() if name != "lfw" or abs(middle - (125 + 113j)) <= 35}
        print(
            f"{name}: both eyes of the right face in {len(right)} of {summary.photos} "
            f"({len(right) / summary.photos:.2%}), others in {len(both) - len(right)}, rejected {summary.rejected}"
        )
        if name == "lfw":
            held = {f"{p.parent.name}/{p.name}" for p in DATA.glob("lfw/*/*.jpg") if unseen(p.parent.name)}
            print(f"lfw, people unseen in training: {len(held & right)} of {len(held)}")


def rows(table):
    with open(table, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def points(row):
    return np.array([complex(float(row[f"{name}_x"]), float(row[f"{name}_y"])) for name in ("outer", "inner")])


if __name__ == "__main__":
    faces = (corners, discard, masks, real_masks, turns, dark, small, least_width, covers, bystanders, whole_sets)
    options, sections = arguments(__doc__, *faces, closeups, non_eyes, ubiris)
    DATA = options.shared / "data"
    PARITY = int(options.odd)
    cv2.setNumThreads(1)
    for section in sections:
        section()
