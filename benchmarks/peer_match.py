"""The baseline's three scores as people compute them: scikit-image, and a BFMatcher loop on every core.

Usage: python benchmarks/peer_match.py LIST.txt OUT.npz
"""

import cmath
import multiprocessing
import sys
from pathlib import Path

import cv2
import numpy as np
from skimage.feature import hog, local_binary_pattern


def lbp_bin(code):
    lit = [bit for bit in range(8) if code >> bit & 1]
    pull = sum(cmath.rect(1, bit * np.pi / 4) for bit in lit)
    direction = int(np.floor(cmath.phase(pull) / (np.pi / 4) + 0.25)) % 8 if abs(pull) > 1e-6 else 0
    return 4 * direction + min(max(len(lit) - 3, 0), 3)


BINS = np.array([*map(lbp_bin, range(256))])


def describe(path):
    grey = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY)
    bins = BINS[local_binary_pattern(grey, 8, 1).astype(int)]
    cells = [
        np.bincount(bins[y : y + 20, x : x + 20].ravel(), minlength=32)
        for y in range(0, 120, 20)
        for x in range(0, 160, 20)
    ]
    keypoints, sift = cv2.SIFT.create(200).detectAndCompute(grey, None)
    strongest = sorted(range(len(keypoints)), key=lambda index: -keypoints[index].response)[:200]
    sift = sift[strongest] if strongest else np.zeros((0, 128), np.float32)
    return hog(grey, 8, (20, 20), (1, 1), "L1-sqrt"), np.sqrt(np.concatenate(cells) / 400), sift


def cosines(vectors, mean):
    centred = np.array(vectors) - mean
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    return centred @ centred.T


def sift_score(a, b):
    if min(len(a), len(b)) < 2:
        return 0
    matcher = cv2.BFMatcher()
    pairs = (*matcher.knnMatch(a, b, k=2), *matcher.knnMatch(b, a, k=2))
    return sum(first.distance < 0.8 * second.distance for first, second in pairs) / len(pairs)


def start_worker(keypoints):
    global KEYPOINTS
    KEYPOINTS = keypoints
    cv2.setNumThreads(1)


def sift_row(row):
    return [sift_score(KEYPOINTS[row], other) if column > row else 0 for column, other in enumerate(KEYPOINTS)]


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(initializer=start_worker, initargs=[None]) as pool:
        hogs, lbps, keypoints = zip(*pool.map(describe, Path(sys.argv[1]).read_text().splitlines(), 8), strict=True)
    with multiprocessing.get_context("fork").Pool(initializer=start_worker, initargs=[keypoints]) as pool:
        sift = np.array(pool.map(sift_row, range(len(keypoints)), 4))
    np.savez(sys.argv[2], hog=cosines(hogs, np.mean(hogs, 0)), lbp=cosines(lbps, np.mean(lbps, 0)), sift=sift + sift.T)
