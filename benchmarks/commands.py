"""Time every command, through the command line and through Python, from photos to an exported model.

Usage: python benchmarks/commands.py SHARED [SECTION...]

Each interface starts from an empty folder, and each call is a process of its own. Training is one
epoch, and the ablation one epoch of one seed at 48x36. `tenfold` runs only when it is named.
"""

import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
from common import CLI, WORK, arguments, peaks


def calls(folder):
    """Return each command's name, arguments and options."""
    photos, name, run = str(folder), folder.name, "runs/adpr"
    a, b = map(str, sorted(folder.glob("*/*.jpg"))[:2])
    return [
        ("crop", [photos], {"labels": f"{photos}-labels.csv"}),
        ("inspect", [name], {}),
        ("protocol", [name], {}),
        ("protocol", [name], {"share": "splits.csv"}),
        ("protocol", [name], {"from_": "splits.csv", "out": "rebuilt"}),
        ("protocol", [name], {"folds": 5, "templates": 3, "out": "folds"}),
        ("check", [name], {}),
        ("check", [name], {"run": "builtin"}),
        ("baseline", [name], {}),
        ("baseline", [name], {"features": "resnet18.tv_in1k"}),
        ("train", [name], {"epochs": 1}),
        ("evaluate", [run, "runs/baseline"], {"out": "report"}),
        ("evaluate", [run], {"scores": "none"}),
        ("metrics", ["report/scores/adpr/cosine-one_eye/bob.csv"], {}),
        ("ablate", [name], {"epochs": 1, "seeds": 1, "size": (48, 36)}),
        ("embed", [run, name], {}),
        ("evaluate", [f"{name}.npz"], {"on": name, "scores": "none"}),
        ("compare", [run, a, b], {}),
        ("identify", [run, a], {"gallery": name}),
        ("identify", [run, b], {"gallery": name}),
        ("identify", [run, "probes"], {"gallery": name}),
        ("export", [run], {}),
    ]


def by_cli(command, words, options):
    texts = {key: "x".join(map(str, value)) if isinstance(value, tuple) else value for key, value in options.items()}
    return CLI, command, *words, *(f"--{key.strip('_')}={text}" for key, text in texts.items())


def by_api(command, words, options):
    return sys.executable, "-c", f"import periroi; periroi.{command}(*{words!r}, **{options!r})"


def walk_through(photos, interfaces=(by_cli, by_api), without=()):
    for interface in interfaces:
        shutil.rmtree(folder := WORK / f"{photos.name}-{interface.__name__}", ignore_errors=True)
        folder.mkdir(parents=True)
        os.chdir(folder)
        Path("probes").mkdir()
        for number, photo in enumerate(sorted(photos.glob("*/*.jpg"))[:100]):
            shutil.copy(photo, f"probes/{number}.jpg")
        for command, words, options in calls(photos):
            if command not in without:
                took, memory, _ = peaks(*interface(command, words, options))
                print(
                    f"{photos.name} {command} {[*options]} {interface.__name__}: {took:.1f} s, {memory:.0f} MB",
                    flush=True,
                )


def small():
    walk_through(SHARED / "data/london")


def large():
    walk_through(SHARED / "data/lfw")


def bent_grid(seed, side=250):
    """Return a smooth warp of an LFW photo. It makes other faces of everybody, so that no photo is a copy."""
    rows, columns = np.indices((side, side), np.float32)
    grid = np.dstack([columns[:, ::-1] if seed % 2 else columns, rows])
    moves = np.random.default_rng(seed).normal(0, 3, (8, 8, 2)).astype(np.float32)
    return grid + cv2.resize(moves, (side, side), interpolation=cv2.INTER_CUBIC)


def tenfold():
    """Ten sets of people like LFW's."""
    folder = WORK / "tenfold"
    grids = [*map(bent_grid, range(10))]
    for photo in SHARED.glob("data/lfw/*/*.jpg"):
        pixels = cv2.imread(str(photo))
        for number, grid in enumerate(grids):
            person = folder / f"{number}{photo.parent.name}"
            person.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(person / photo.name), cv2.remap(pixels, grid, None, cv2.INTER_CUBIC))
    header, *labels = (SHARED / "data/lfw-labels.csv").read_text().splitlines()
    Path(f"{folder}-labels.csv").write_text("\n".join([header, *(f"{n}{row}" for n in range(10) for row in labels)]))
    # So large a test exports no scores, and an ablation is only more trainings.
    walk_through(folder, [by_cli], without=("metrics", "ablate"))


if __name__ == "__main__":
    options, sections = arguments(__doc__, small, large, optional=[tenfold])
    SHARED = options.shared
    for section in sections:
        section()
