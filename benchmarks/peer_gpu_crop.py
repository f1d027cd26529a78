"""The peer of `crop --device cuda`: facenet-pytorch's MTCNN on whole batches, with all cores reading and writing.

Usage: python benchmarks/peer_gpu_crop.py PHOTOS OUT

The photos must have one size. It writes a 160x120 crop round each of the largest face's two eye centres.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
from facenet_pytorch import MTCNN

BATCH = 256


def read(path):
    return cv2.imread(str(path))


def write(target, photo, faces):
    if faces is None:
        return
    right, left = np.array(faces[0][:2], float)
    width = np.linalg.norm(left - right)
    for side, centre in ("right", right), ("left", left):
        patch = cv2.getRectSubPix(photo, (round(width) + 1, round(0.75 * width) + 1), tuple(centre))
        cv2.imwrite(f"{target}-{side}.png", cv2.resize(patch, (160, 120)))


def main(photos, out):
    os.makedirs(out, exist_ok=True)
    cv2.setNumThreads(1)
    detector = MTCNN(min_face_size=60, device="cuda")
    paths = sorted(Path(photos).rglob("*.jpg"))
    with ThreadPoolExecutor() as readers, ThreadPoolExecutor() as writers:
        written = []
        for batch in batched(enumerate(readers.map(read, paths)), BATCH, strict=False):
            rgb = np.stack([cv2.cvtColor(photo, cv2.COLOR_BGR2RGB) for _, photo in batch])
            _, _, landmarks = detector.detect(rgb, landmarks=True)
            for (number, photo), faces in zip(batch, landmarks, strict=True):
                written.append(writers.submit(write, Path(out, str(number)), photo, faces))
    for job in written:
        job.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
