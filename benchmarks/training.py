"""Train ADPR on LFW with both recipes, and time training and embedding beside plain PyTorch.

Usage: python benchmarks/training.py SHARED [SECTION...]
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import CLI, MANIFESTS, RUNS, WORK, arguments, cropped, peaks, seconds

import adpr_model
import periroi

PLAIN = sys.executable, Path(__file__).with_name("plain_torch.py")
CLOSED = {"world": "closed", "classes": "person", "min_images": 10}


def split(**options):
    cropped(SHARED, "lfw")
    return periroi.protocol("lfw", manifests=MANIFESTS, force=True, **options).folder


def study(name, protocol, *options):
    shutil.rmtree(RUNS / name, ignore_errors=True)
    took, memory, _ = peaks(CLI, "train", protocol, "--out", RUNS / name, *options)
    print(f"{name}: trained in {took / 60:.1f} minutes and {memory:.0f} MB", flush=True)
    subprocess.run([CLI, "evaluate", RUNS / name], check=True)


def default_open():
    study("default-open", split())


def default_closed():
    study("default-closed", split(**CLOSED))


def paper_closed():
    """At its own size and without these caps, the paper's recipe would take many hours on two cores."""
    study("paper-closed", split(**CLOSED), "--recipe", "paper", "--size", "96x72", "--epochs", "60,10,20")


def paper_open():
    (config := WORK / "one-margin.toml").write_text("siamese_margins = [2]")
    study("paper-open", split(), "--recipe", "paper", "--size", "48x36", "--epochs", "30,5,8,3", "--config", config)


def ablation():
    options = "--out", RUNS / "ablation", "--size", "48x36", "--epochs", "4", "--force"
    subprocess.run([CLI, "ablate", split(**CLOSED), *options], check=True)


def three_steps(mixes=("8,2,1", "20,5,1")):
    """On few people, as the plain loop is slow. Start-up is in both times."""
    protocol = split(**CLOSED | {"min_images": 40}, where="side=right", out="few")
    (config := WORK / "all-epochs.toml").write_text("patience = 0")
    for epochs in mixes:
        shutil.rmtree(RUNS / "steps", ignore_errors=True)
        for cache in (MANIFESTS / "lfw/.cache").glob("pixels-*"):
            cache.unlink()
        options = "--recipe", "paper", "--size", "64x48", "--epochs", epochs, "--config", config
        ours = seconds(CLI, "train", protocol, "--out", RUNS / "steps", *options)
        plain = seconds(*PLAIN, "steps", protocol, "64", epochs)
        print(f"three steps of {epochs} epochs: {ours:.0f} s, plain {plain:.0f} s: {plain / ours:.1f} times as long")


def embedding():
    """This needs the run of default_closed."""
    run, ours, theirs = RUNS / "default-closed", WORK / "ours.npz", WORK / "plain.npy"
    adpr_model.save(periroi.load_model(run), model := WORK / "model.safetensors")
    for name in "london", "lfw":
        manifest = cropped(SHARED, name).manifest
        commands = (CLI, "embed", run, manifest, "--out", ours, "--force"), (*PLAIN, "embed", model, manifest, theirs)
        took, plain = np.median([[seconds(*command) for command in commands] for _ in range(3)], 0)
        with np.load(ours) as saved:
            cosines = (saved["embedding"] * np.load(theirs)).sum(1)
        print(f"embed {len(cosines):,} crops: {took:.1f} s, plain {plain:.1f} s: {plain / took:.1f} times as long")
        print(f"  least cosine between the two: {cosines.min():.4f}")


if __name__ == "__main__":
    sections = default_open, default_closed, paper_closed, paper_open, ablation, three_steps, embedding
    options, chosen = arguments(__doc__, *sections)
    SHARED = options.shared
    for section in chosen:
        section()
