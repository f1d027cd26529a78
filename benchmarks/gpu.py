"""Time the CUDA paths beside all cores and beside their peers, and train the paper's recipe at its own size.

Usage: python benchmarks/gpu.py SHARED [SECTION...]
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import training
from common import CLI, OUT, RUNS, WORK, arguments, cropped, repeated, seconds
from speed import PEER_ENVIRONMENT

CORNERS = ["outer_x", "outer_y", "inner_x", "inner_y"]


def crop(photos, *options):
    """Return the seconds, and the eyes' corners."""
    took = seconds(CLI, "crop", photos, "--manifests", OUT, "--name", "timed", *options)
    return took, pl.read_csv(OUT / "timed/manifest.csv", columns=["source", "side", *CORNERS])


def against_peer(photos):
    on_cores, cores_eyes = crop(photos)
    on_gpu, gpus_eyes = crop(photos, "--device", "cuda")
    peer = seconds(
        sys.executable, Path(__file__).with_name("peer_gpu_crop.py"), photos, OUT, environment=PEER_ENVIRONMENT
    )
    print(f"{photos.name}: all cores {on_cores:.1f} s, --device cuda {on_gpu:.1f} s, batched MTCNN {peer:.1f} s")
    both = cores_eyes.join(gpus_eyes, on=["source", "side"])
    moves = np.abs(both[CORNERS].to_numpy() - both[[f"{name}_right" for name in CORNERS]].to_numpy()).max(1)
    print(f"  {cores_eyes.height:,} and {gpus_eyes.height:,} eyes, of which {both.height:,} are in both")
    print(f"  {(moves > 0.1).sum()} move by over 0.1 pixels, and by at most {moves.max():.2f}", flush=True)


def cropping():
    cropped(SHARED, "lfw")  # Fills the caches.
    against_peer(SHARED / "data/lfw")


def many_photos(copies=5):
    paths = sorted((SHARED / "data/lfw").glob("*/*.jpg"))
    files = ((path, f"{path.parent.name}-{copy}/{path.name}") for copy in range(copies) for path in paths)
    against_peer(repeated("lfw-repeated", files))


def default_recipe():
    protocol = training.split()
    shutil.rmtree(RUNS / "gpu", ignore_errors=True)
    ours = seconds(CLI, "train", protocol, "--out", RUNS / "gpu")
    plain = seconds(*training.PLAIN, "default", protocol)
    print(f"the default recipe: {ours:.0f} s, plain loop {plain:.0f} s: {plain / ours:.1f} times as long", flush=True)


def embedding():
    manifest = cropped(SHARED, "lfw").manifest
    embeddings = []
    for device in "cpu", "cuda":
        file = WORK / f"{device}.npz"
        took = seconds(CLI, "embed", "builtin", manifest, "--out", file, "--device", device, "--force")
        print(f"embed --device {device}: {took:.1f} s")
        with np.load(file) as saved:
            embeddings.append(saved["embedding"])
    print(f"  least cosine between the two: {np.multiply(*embeddings).sum(1).min():.6f}", flush=True)


def paper():
    training.study("gpu-paper-closed", training.split(**training.CLOSED), "--recipe", "paper")
    training.study("gpu-paper-open", training.split(), "--recipe", "paper")


if __name__ == "__main__":
    options, sections = arguments(__doc__, cropping, many_photos, default_recipe, embedding, paper)
    SHARED = training.SHARED = options.shared
    for section in sections:
        section()
