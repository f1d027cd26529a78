"""Show what each confidence threshold would reject in whole faces, on the LFW people whom training never saw.

Usage: python tools/eye_locator/measure.py DATA LABELS.npz
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from samples import SUNGLASSES, load
from splits import held_out

from periroi.locate.eyes import locate_pair
from periroi.locate.nets import load_nets
from periroi.locate.people import person_around

THRESHOLDS = (0.1, 0.3, 0.5, 0.8, 0.95)
ELSEWHERE = (1.2j, 1.8j, -1.2j, 1 + 1.5j)  # The mouth, chin, hair and background, in eye distances.


def main(data, labels):
    net = load_nets().eye
    confidences = defaultdict(list)
    with np.load(labels) as file:
        faces = list(zip(file["sources"], file["eyes"].astype(complex), strict=True))
    for number, (source, eyes) in enumerate(faces):
        if not (source.startswith("lfw/") and held_out(source)):
            continue
        photo = load(data / source)
        centres = eyes[:, :2].mean(1)
        lenses = SUNGLASSES.get(source)
        starts = {
            f"Behind {lenses} lenses" if lenses else "Eyes without sunglasses": centres,
            "Mouth, chin, hair and background": centres + (centres[1] - centres[0]) * ELSEWHERE[number % 4],
        }
        for kind, (right, left) in starts.items():
            person = person_around(locate_pair(photo, net, complex(right), complex(left)))
            confidences[kind] += [eye.confidence for eye in person.eyes]

    print("| Eyes | Count |", " | ".join(map(str, THRESHOLDS)), "|")
    for kind, values in sorted(confidences.items()):
        rejected = " | ".join(f"{np.less(values, threshold).mean():.1%}" for threshold in THRESHOLDS)
        print(f"| {kind} | {len(values):,} | {rejected} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
