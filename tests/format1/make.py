"""Make stored.tar.xz: all that periroi 0.1.0 stores, made from drawn faces, and the numbers that it gave.

Usage, with commit 0e859f4 installed: python tests/format1/make.py

The archive is frozen. A later format gets an archive of its own.
"""

import dataclasses
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

import adpr_model
import periroi
from adpr_model.whitening import Whitening

ARCHIVE = Path(__file__).resolve().with_name("stored.tar.xz")
PEOPLE, SHOTS = 12, 4
TINY = {"backbone": "test_resnet", "weights": "random", "size": [32, 24], "dropped_stages": 2, "batch_size": 16}
TINY |= {"epochs": 8, "precision": "float32", "learning_rate": 1e-9, "weight_decay": 0, "average": False}
# Each is a function of periroi, its arguments and its options. The test repeats them.
COMMANDS = [
    ("crop", ["drawn"], {"labels": "labels.csv", "size": [64, 48], "input": "eyes"}),
    ("protocol", ["drawn"], {"split": "34/33/33"}),
    ("protocol", ["drawn"], {"world": "closed"}),
    ("protocol", ["drawn"], {"world": "closed", "classes": "person", "repeats": 2, "out": "people"}),
    ("protocol", ["drawn"], {"pairs": "pairs.txt"}),
    ("protocol", ["drawn"], {"split": "0/0/100", "exclude": "drawn-subjects", "out": "others"}),
    ("baseline", ["drawn"], {"out": "runs/baseline"}),
    ("baseline", ["drawn/people"], {"out": "runs/baseline-people"}),
    ("baseline", ["drawn/pairs"], {"out": "runs/baseline-pairs"}),
    ("train", ["drawn"], {"out": "runs/adpr", "config": TINY}),
    ("train", ["drawn/closed"], {"out": "runs/adpr-closed", "config": TINY}),
]


def draw_face(person, shot):
    """Return a band across two cartoon eyes. Colours, brows and freckles are the person's own."""
    own, today = np.random.default_rng(person), np.random.default_rng([person, shot])
    image = np.full((280, 640, 3), own.uniform((110, 140, 190), (150, 180, 235)), np.uint8)
    for x, y in own.uniform(0, (640, 280), (60, 2)) + today.normal(0, 5, (60, 2)):
        cv2.circle(image, (int(x), int(y)), 7, (80, 100, 150), -1)
    iris, brow = own.uniform(20, 110, 3).tolist(), int(own.uniform(45, 70))
    for x in 190, 450:
        centre = x + int(today.normal(0, 4)), 160 + int(today.normal(0, 4))
        opening = cv2.ellipse(np.zeros((280, 640), np.uint8), centre, (58, 22), 0, 0, 360, 1, -1) > 0
        eyeball = cv2.circle(np.full_like(image, 215), centre, 26, iris, -1)
        image[opening] = cv2.circle(eyeball, centre, 10, (10, 10, 10), -1)[opening]
        cv2.ellipse(image, centre, (58, 22), 0, 180, 360, (30, 30, 45), 7)
        cv2.ellipse(image, (x, centre[1] - brow), (80, 18), 0, 195, 345, (40, 50, 70), 18)
    return cv2.resize(cv2.GaussianBlur(image, (0, 0), 3), (160, 70), interpolation=cv2.INTER_AREA)


def write_inputs():
    for person in range(PEOPLE):
        Path(f"drawn/{person:02}").mkdir(parents=True)
        for shot in range(SHOTS):
            cv2.imwrite(f"drawn/{person:02}/{shot}.jpg", draw_face(person, shot))
    cv2.imwrite("drawn/00/blank.jpg", np.full((70, 160), 128, np.uint8))
    Path("labels.csv").write_text("subject,gender\n" + "".join(f"{n:02},{'MF'[n % 2]}\n" for n in range(PEOPLE)))
    Path("pairs.txt").write_text("2 2\n00 0 1\n01 2 3\n00 0 01 1\n01 2 02 3\n02 0 3\n03 1 2\n02 1 03 0\n03 2 00 3\n")


def make_networks_compressible():
    """ADPR's dense layers hold 16 MB. Here they repeat a pattern, which the least learning rate leaves alone."""
    build, fit = adpr_model.Recipe.build, Whitening.fit

    @torch.no_grad()
    def patterned(*arguments):
        model = build(*arguments)
        for weight in filter(lambda weight: weight.numel() > 10_000, model.parameters()):
            pattern = (2 * torch.randint(2, [4099]) - 1) / 8
            weight.copy_(pattern[torch.arange(weight.numel()) % len(pattern)].view_as(weight))
        return model

    def rounded(whitening, *arguments):
        fit(whitening, *arguments)
        whitening.matrix.mul_(8).round_().div_(8).add_(0)

    adpr_model.Recipe.build, Whitening.fit = patterned, rounded


def numbers():
    found = {}
    for run in sorted(Path("runs").iterdir()):
        summary = periroi.evaluate(run, out=f"reports/{run.name}")
        a, b = "drawn/00/0.jpg", "drawn/01/1.jpg"
        crops = [next(Path("manifests/drawn/crops").glob(f"{photo[6:-4]}-*-left.png")) for photo in (a, b)]
        found[run.name] = {
            "metrics": json.loads(summary.metrics.read_text()),
            "crops": [crop.as_posix() for crop in crops],
            "compare": dataclasses.asdict(periroi.compare(run, *crops)),
            "identify": dataclasses.asdict(periroi.identify(run, crops[0], gallery="drawn")),
        }
    periroi.embed("runs/adpr", "manifests/drawn/open/test.csv", out="test.npz")
    periroi.ablate("drawn", out="ablation", seeds=1, config=TINY)
    return found


def main():
    write_inputs()
    make_networks_compressible()
    for name, arguments, options in COMMANDS:
        print(getattr(periroi, name)(*arguments, **options))
    Path("expected.json").write_text(json.dumps({"commands": COMMANDS, "runs": numbers()}))

    for bulky in "manifests/drawn/.cache", "ablation/seed-0":
        shutil.rmtree(bulky)
    for report_file in Path("reports").rglob("*.*"):
        if report_file.name != "metrics.json":
            report_file.unlink()
    description = Path("manifests/drawn/dataset.json")
    description.write_text(description.read_text().replace(os.getcwd(), "@ROOT@"))
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        archive.add(".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
