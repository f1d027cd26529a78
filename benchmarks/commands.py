"""Time every command, through the command line and through Python, from photos to an exported model.

Usage: python benchmarks/commands.py SHARED [SECTION...]

Each interface starts from an empty folder, and each call is a process of its own. Training is one
epoch, and the ablation one epoch of one seed at 48x36.
"""

import os
import shutil
import sys
from pathlib import Path

from common import CLI, WORK, arguments, peaks


def calls(name):
    """Return each command's name, arguments and options."""
    photos, run = str(SHARED / "data" / name), "runs/adpr"
    a, b = map(str, sorted(Path(photos).glob("*/*.jpg"))[:2])
    return [
        ("crop", [photos], {"labels": f"{photos}-labels.csv"}),
        ("inspect", [name], {}),
        ("protocol", [name], {}),
        ("check", [name], {}),
        ("baseline", [name], {}),
        ("train", [name], {"epochs": 1}),
        ("evaluate", [run, "runs/baseline"], {"out": "report"}),
        ("metrics", ["report/scores/adpr/cosine-one_eye/bob.csv"], {}),
        ("ablate", [name], {"epochs": 1, "seeds": 1, "size": (48, 36)}),
        ("embed", [run, name], {}),
        ("compare", [run, a, b], {}),
        ("identify", [run, a], {"gallery": name}),
        ("export", [run], {}),
    ]


def by_cli(command, words, options):
    texts = {key: "x".join(map(str, value)) if isinstance(value, tuple) else value for key, value in options.items()}
    return CLI, command, *words, *(f"--{key}={text}" for key, text in texts.items())


def by_api(command, words, options):
    return sys.executable, "-c", f"import periroi; periroi.{command}(*{words!r}, **{options!r})"


def walk_through(name):
    for interface in by_cli, by_api:
        shutil.rmtree(folder := WORK / interface.__name__, ignore_errors=True)
        folder.mkdir(parents=True)
        os.chdir(folder)
        for call in calls(name):
            took, memory, _ = peaks(*interface(*call))
            print(f"{name} {call[0]} {interface.__name__}: {took:.1f} s, {memory:.0f} MB", flush=True)


def small():
    walk_through("london")


def large():
    walk_through("lfw")


if __name__ == "__main__":
    options, sections = arguments(__doc__, small, large)
    SHARED = options.shared
    for section in sections:
        section()
