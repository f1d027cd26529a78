"""Train ADPR on LFW with both recipes, and time training and embedding beside plain PyTorch.

Usage: python benchmarks/training.py SHARED [SECTION...]
"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import CLI, MANIFESTS, RUNS, WORK, arguments, cropped, lookalikes, peaks, seconds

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
    study("paper-closed", split(**CLOSED), "--recipe", "paper", "--size", "96x72", "--epochs", "30,5,5")


def paper_open():
    (config := WORK / "one-margin.toml").write_text("siamese_margins = [2]")
    study("paper-open", split(), "--recipe", "paper", "--size", "64x48", "--epochs", "10,2,7,1", "--config", config)


def ablation():
    """The back end is off, as half of its embedding does not pass the fusion layers."""
    (config := WORK / "no-back-end.toml").write_text("back_end = false")
    for name, protocol, epochs in ("open", split(), "8"), ("closed", split(**CLOSED), "12"):
        options = "--out", RUNS / f"ablation-{name}", "--size", "48x36", "--epochs", epochs, "--config", config
        subprocess.run([CLI, "ablate", protocol, *options, "--force"], check=True)


def tuning():
    """Five folds of IMM, from ImageNet's weights and from builtin."""
    cropped(SHARED, "imm")
    folds = periroi.protocol("imm", folds=5, out="folds", manifests=MANIFESTS, force=True).folder
    study("imm-imagenet", folds)
    study("imm-builtin", folds, "--from", "builtin")
    subprocess.run([CLI, "evaluate", "builtin", "--on", folds, "--out", RUNS / "imm-untuned"], check=True)


def regions(seeds=3):
    """One default training on the UBIPr look-alike, against one for the region of each test."""
    options = {"manifests": MANIFESTS, "force": True}
    for name in "ubipr", "ubiris", "frgc":
        periroi.crop(lookalikes(SHARED) / name, **options)
        periroi.protocol(name, exclude=["ubipr-subjects"] if name == "ubiris" else [], **options)

    def mean_eer(name, test, **settings):
        eers = []
        for seed in range(seeds):
            run = periroi.train("ubipr", out=RUNS / f"{name}-{seed}", seed=seed, config=settings, **options).run
            eers.append(periroi.evaluate(run, on=test, **options).eer)
        return statistics.fmean(eers)

    for test, extent in ("ubiris", (1.2, 0.9)), ("frgc", (2.4, 1.8)):
        default = mean_eer("any-region", test)
        own = mean_eer(f"for-{test}", test, extent=extent, frames=0)
        print(f"{test}: EER {default:.2%}, and {own:.2%} with a model for its region: {default / own:.2f} times")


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
    run, ours, theirs = "builtin", WORK / "ours.npz", WORK / "plain.npy"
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
    sections = default_open, default_closed, paper_closed, paper_open, ablation, tuning, regions, three_steps, embedding
    options, chosen = arguments(__doc__, *sections)
    SHARED = options.shared
    for section in chosen:
        section()
