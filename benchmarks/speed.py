"""Time whole periroi processes beside their peers, and watch their memory.

Usage: python benchmarks/speed.py SHARED [SECTION...]
"""

import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import CLI, OUT, WORK, arguments, lookalikes, median, peaks, seconds

import periroi

# facenet-pytorch's own loading of its weights fails on new torch releases without this.
PEER_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "PYTHONWARNINGS": "ignore"}


def crop(photos):
    return CLI, "crop", photos, "--manifests", OUT


def api(function, target):
    script = f"import periroi, sys; periroi.{function}(sys.argv[1], manifests=sys.argv[2])"
    return sys.executable, "-c", script, target, OUT


def floor(*folders):
    return median(sys.executable, Path(__file__).with_name("floor.py"), *folders)


def against_peer(photos, modes):
    """Our runs bracket the peer's, so that a drift in the machine's speed hits both."""
    before = seconds(*crop(photos))
    script = SHARED / "tools/peer_crop.py"
    peers = {mode: seconds(sys.executable, script, mode, photos, OUT, environment=PEER_ENVIRONMENT) for mode in modes}
    ours, rerun = (before + seconds(*crop(photos))) / 2, seconds(*crop(photos), fresh=False)
    print(f"{photos.name}: CLI {ours:.1f} s, rerun {rerun:.1f} s, API {seconds(*api('crop', photos)):.1f} s")
    for mode, peer in peers.items():
        print(f"  peer {mode} {peer:.1f} s: {peer / ours:.1f} times as long")
    decoding = floor(photos)
    print(f"  decoding alone {decoding:.1f} s: ours takes {ours / decoding:.2f} times as long")


def lfw():
    against_peer(SHARED / "data/lfw", ["careful"])


def frgc():
    against_peer(lookalikes(SHARED) / "frgc", ["careful", "default"])


def others():
    for name in "london", "imm":
        against_peer(SHARED / "data" / name, ["careful"])


def start_up():
    photo = SHARED / "data/london/002/neutral.jpg"
    print(f"--help: {median(CLI, '--help', runs=9):.2f} s")
    print(f"one photo: CLI {median(*crop(photo), runs=9):.2f} s, API {median(*api('crop', photo), runs=9):.2f} s")
    times = []
    for path in sorted(SHARED.glob("data/london/*/neutral.jpg")):
        start = time.perf_counter()
        periroi.find_eyes(path)
        times.append(time.perf_counter() - start)
    print(f"find_eyes on a 1350x1350 file: {1000 * statistics.median(times):.1f} ms")


def repeated(name, files):
    """Return a folder that holds each (source, path in the folder) of `files`."""
    folder = WORK / name
    if not folder.exists():
        for source, target in files:
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / target)
    return folder


def memory():
    photos = sorted(SHARED.glob("data/lfw/*/*.jpg"))
    for count in 5000, 50_000:
        folder = repeated(f"photos-{count}", ((photos[n % len(photos)], f"{n // 10}/{n}.jpg") for n in range(count)))
        shutil.rmtree(OUT, ignore_errors=True)
        print(
            "{:,} photos: {:.0f} s, main process {:.0f} MB, largest worker {:.0f} MB".format(
                count, *peaks(*crop(folder))
            )
        )


def ubi():
    """The look-alikes are repeated, under new classes, to the real sets' size."""
    for name, copies in ("ubipr", 28), ("ubiris", 23):
        files = [(path, *path.name[1:].split("_", 1)) for path in (lookalikes(SHARED) / name).glob("*/C*")]
        folder = repeated(
            name, ((path, f"C{int(c) + 80 * n}_{rest}") for n in range(copies) for path, c, rest in files)
        )
        ours, least = median(*crop(folder)), floor(folder, OUT)
        print(f"{name}: {ours:.1f} s, decoding and writing alone {least:.1f} s: {ours / least:.2f} times as long")


def invented(count):
    """Write a data set of `count` rows, 20 a person, whose other cells repeat real ones."""
    shutil.rmtree(OUT, ignore_errors=True)
    manifest = periroi.crop(SHARED / "data/london", labels=SHARED / "data/london-labels.csv", manifests=OUT).manifest
    real, row = pl.read_csv(manifest, infer_schema=False), np.arange(count)
    photo, person = pl.Series(row // 2).cast(pl.String), pl.Series(row // 20).cast(pl.String)
    source = "person_" + person + "/photo_" + photo + ".jpg"
    real[row % real.height].with_columns(
        real.select("gender", "ethnicity")[row // 20 % real.height],
        source=source,
        photo=source,
        subject="person_" + person,
        source_hash=photo.hash().cast(pl.String).str.pad_start(64, "f"),
        path=pl.col("path") if count <= 100_000 else "crops/" + source + "-0123456789-" + pl.col("side") + ".png",
    ).write_csv(manifest)


def tables():
    def report(title, *command):
        print("{}: {:.1f} s, {:.0f} MB".format(title, *peaks(*command)))

    for count in 10_000, 100_000:
        invented(count)
        report(f"inspect, {count:,} rows", CLI, "inspect", "london", "--manifests", OUT)
        print(f"  the page is {(OUT / 'london/inspect.html').stat().st_size / 1e6:.1f} MB")
    for count in 200_000, 1_000_000:
        invented(count)
        for world in "open", "closed":
            report(
                f"protocol, {world}, {count:,} rows", CLI, "protocol", "london", "--world", world, "--manifests", OUT
            )
        report("  open, through the API", *api("protocol", "london"))
        report("  check of the manifest and both, with every crop missing", *api("check", "london"))


if __name__ == "__main__":
    options, sections = arguments(__doc__, start_up, lfw, frgc, others, ubi, memory, tables)
    SHARED = options.shared
    periroi.find_eyes(SHARED / "data/imm/01/01-1m.jpg")  # Fills the model cache.
    for section in sections:
        section()
