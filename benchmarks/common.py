"""What the benchmarks share."""

import argparse
import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

import periroi

WORK = Path(__file__).resolve().parent.parent / "build" / "benchmarks"
OUT, MANIFESTS, RUNS = WORK / "out", WORK / "manifests", WORK / "runs"
CLI = Path(sys.executable).with_name("periroi")


def lookalikes(shared):
    """Return the folder of FRGC, UBIPr and UBIRIS look-alike trees, building it once."""
    trees = WORK / "lookalikes"
    if not (trees / "ubiris-truth.csv").exists():
        subprocess.run([sys.executable, shared / "tools" / "lookalikes.py", trees], check=True)
    return trees


def cropped(shared, data, reference="corners"):
    """Crop one of the sets with its labels, or bring its crops up to date."""
    name, labels = data if reference == "corners" else f"{data}-{reference}", shared / "data" / f"{data}-labels.csv"
    options = {"name": name, "labels": labels, "reference": reference, "manifests": MANIFESTS, "force": True}
    return periroi.crop(shared / "data" / data, **options)


def repeated(name, files):
    """Return a folder that holds each (source, path in the folder) of `files`."""
    folder = WORK / name
    if not folder.exists():
        for source, target in files:
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / target)
    return folder


def arguments(usage, *sections, optional=()):
    """Parse SHARED [--odd] [SECTION...]. Return the options, and the sections to run."""
    named = {section.__name__: section for section in (*sections, *optional)}
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=lambda text: Path(text).resolve())
    parser.add_argument("--odd", action="store_true", help="accuracy.py only: use the training people")
    parser.add_argument("sections", nargs="*", default=[*named][: len(sections)], help=", ".join(named))
    options = parser.parse_intermixed_args()
    return options, [named[name] for name in options.sections]


def seconds(*command, fresh=True, environment=None):
    if fresh:
        shutil.rmtree(OUT, ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | (environment or {}))
    return time.perf_counter() - start


def median(*command, runs=3, **options):
    return statistics.median(seconds(*command, **options) for _ in range(runs))


def peaks(*command):
    """Return the seconds, and the peak resident MB of the main process and of its largest child."""
    start, parent, child = time.perf_counter(), 0, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        for tick in itertools.count():
            if process.poll() is not None:
                break
            with contextlib.suppress(psutil.Error):
                parent = max(parent, process.memory_info().rss)
                if tick % 25 == 0:
                    child = max([child, *(worker.memory_info().rss for worker in process.children())])
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, parent / 1e6, child / 1e6
