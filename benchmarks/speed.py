"""Time whole periroi processes beside their peers.

Usage: python benchmarks/speed.py SHARED [SECTION...]
"""

import statistics
import sys
import time
from pathlib import Path

from common import CLI, OUT, arguments, lookalikes, median, repeated, seconds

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


def ubi():
    """The look-alikes are repeated, under new classes, to the real sets' size."""
    for name, copies in ("ubipr", 28), ("ubiris", 23):
        files = [(path, *path.name[1:].split("_", 1)) for path in (lookalikes(SHARED) / name).glob("*/C*")]
        folder = repeated(
            name, ((path, f"C{int(c) + 80 * n}_{rest}") for n in range(copies) for path, c, rest in files)
        )
        ours, least = median(*crop(folder)), floor(folder, OUT)
        print(f"{name}: {ours:.1f} s, decoding and writing alone {least:.1f} s: {ours / least:.2f} times as long")


def single_eyes():
    """The UBIRIS look-alike, as a plain folder, so that only the pictures say what it is."""
    paths = sorted(lookalikes(SHARED).glob("ubiris/*/C*"))
    folder = repeated("single-eyes", ((path, f"{n // 12}/{n}{path.suffix}") for n, path in enumerate(paths)))
    auto, told = median(*crop(folder)), median(*crop(folder), "--input", "eyes")
    print(f"{len(paths)} single eyes: {auto:.2f} s with no options, {told:.2f} s with --input eyes")


if __name__ == "__main__":
    options, sections = arguments(__doc__, start_up, lfw, frgc, others, ubi, single_eyes)
    SHARED = options.shared
    periroi.find_eyes(SHARED / "data/imm/01/01-1m.jpg")  # Fills the model cache.
    for section in sections:
        section()
