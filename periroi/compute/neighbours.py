"""Finds the nearly equal pairs among many vectors, in time that grows as n log n."""

import numpy as np

_NEIGHBOURS = 4  # In each sorted order, a vector is compared with the next few.
_BITS = 32
_BLOCK = 2**16


def near_pairs(vectors: np.ndarray, least: float, sorts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two ends and the cosine of nearly all pairs of unit vectors whose cosine reaches `least`.

    Alike vectors lie on the same side of most random planes, so sorting by those sides brings them together.
    Each of the `sorts` finds more of the pairs.
    """
    count = len(vectors)
    # The vectors may all be somewhat alike, and planes through their middle part them best.
    mean = vectors.sum(axis=0) / max(count, 1)
    # NumPy keeps this stream the same in all its versions.
    signs = np.random.PCG64(0).random_raw((sorts, vectors.shape[1], _BITS)) % 2
    found = np.zeros(0, np.int64)
    for planes in 2 * signs.astype(np.float32) - 1:
        hashes = np.packbits(vectors @ planes > mean @ planes, axis=1).view(">u4").ravel()
        order = np.argsort(hashes.astype(np.uint32), kind="stable")
        keys = [found]
        for start in range(0, count, _BLOCK):
            rows = order[start : start + _BLOCK + _NEIGHBOURS]
            block = vectors[rows]
            for step in range(1, _NEIGHBOURS + 1):
                near = np.flatnonzero(np.einsum("ij,ij->i", block[:-step], block[step:]) >= least)
                ends = np.sort([rows[near], rows[near + step]], axis=0)
                keys.append(ends[0] * count + ends[1])
        found = np.unique(np.concatenate(keys))

    first, second = np.divmod(found, count)
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(found) + 1, _BLOCK))
    cosines = [np.einsum("ij,ij->i", vectors[first[rows]], vectors[second[rows]]) for rows in blocks]
    return first, second, np.concatenate(cosines)
