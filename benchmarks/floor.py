"""The least that any cropper must do, on every core: decode each photo and, given OUT, write one 160x120 PNG.

Usage: python benchmarks/floor.py PHOTOS [OUT]
"""

import multiprocessing
import sys
from pathlib import Path

import cv2

cv2.setNumThreads(1)


def work(numbered):
    number, path = numbered
    photo = cv2.imread(str(path))
    if len(sys.argv) > 2:
        cv2.imwrite(f"{sys.argv[2]}/{number}.png", cv2.resize(photo, (160, 120)))


if __name__ == "__main__":
    for out in sys.argv[2:]:
        Path(out).mkdir(parents=True, exist_ok=True)
    paths = [path for path in Path(sys.argv[1]).rglob("[!.]*") if path.suffix.lower() in (".jpg", ".tiff")]
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(work, enumerate(paths), 8)
