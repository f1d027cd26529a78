"""Show what each confidence threshold would reject, on the LFW people whom training never saw.

Usage: python tools/eye_locator/measure.py DATA LABELS.npz
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import occlusions
from samples import SUNGLASSES, held_out

from periroi.geometry import Window
from periroi.io.photos import Photo
from periroi.locate.eyes import locate_pair
from periroi.locate.nets import load_nets

THRESHOLDS = (0.02, 0.1, 0.3, 0.5, 0.8)


def cases(rng, photo, centres):
    """Yield each kind of spoilt photo, with the rough eye centres to start from."""
    image = photo.cut(Window(photo.centre, 1, photo.width, photo.height))
    along = centres[1] - centres[0]
    scene = np.roll(image, int(2.2 * abs(along)), 0).astype(np.float32)  # Puts hair or background over the eyes.
    shaded, covered = image.astype(np.float32), image.astype(np.float32)
    occlusions.glasses(rng, shaded, centres[0], along / 2.2, 1, scene)
    for centre in centres:
        occlusions.cover(rng, covered, centre, along / 2.2, scene)
    yield "Drawn sunglasses", Photo.from_array(shaded.clip(0, 255).astype(np.uint8)), centres
    yield "Drawn covers", Photo.from_array(covered.astype(np.uint8)), centres
    yield "Not eyes (mouth, chin, hair, background)", photo, centres + along * rng.choice([1.2j, 1.8j, -1.2j, 1.5j + 1])


def main(data, labels):
    rng, confidences = np.random.default_rng(0), defaultdict(list)
    with np.load(labels) as file:
        faces = [(source, eyes) for source, eyes in zip(file["sources"], file["eyes"], strict=True) if held_out(source)]
    for source, eyes in faces:
        photo, centres = Photo.from_bytes((data / source).read_bytes()), eyes[:, :2].mean(1).astype(complex)
        lenses = SUNGLASSES.get(source)
        kinds = [(f"Real {lenses} lenses" if lenses else "Other real eyes", photo, centres)]
        for kind, picture, start in kinds if lenses else [*kinds, *cases(rng, photo, centres)]:
            confidences[kind] += [eye.confidence for eye in locate_pair(picture, load_nets().eye, *start.tolist())]
    print("| Eyes | Count |", " | ".join(map(str, THRESHOLDS)), "|")
    for kind, values in sorted(confidences.items()):
        print(f"| {kind} | {len(values):,} |", " | ".join(f"{np.less(values, t).mean():.1%}" for t in THRESHOLDS), "|")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
