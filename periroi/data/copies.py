"""Finds, by their fingerprints, the files that are copies of one photograph though their bytes differ."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from periroi.data.fingerprints import LENGTH, LETTERS, MIDDLE

# The least cosine of two copies. Shots of one sitting have one size and can be very alike, whereas a
# re-encoded copy of that size is nearly the same.
_RESIZED = 0.94
_SAME_SIZE = 0.985
_BURST = 4  # This many alike files of one size are frames of a video, and no copies.

# The search sorts the views by random hashes, and compares each with the next few.
_SORTS = 24
_NEIGHBOURS = 4
_BITS = 32
_BLOCK = 2**16


def copy_groups(fingerprints: pl.Series) -> np.ndarray:
    """Number the rows so that copies have one number, and no others do. A row without a fingerprint gets -1."""
    files = pl.DataFrame({"fingerprint": fingerprints.unique().sort()}).with_row_index("file")
    parts = pl.col("fingerprint").str.split(":")
    views = files.select("file", size=parts.list.first().rank("dense"), view=parts.list.slice(1)).explode("view")
    views = views.filter(pl.col("view").str.contains(f"^[{LETTERS}]{{{LENGTH}}}$"))
    if views.is_empty():
        return np.full(len(fingerprints), -1)

    pairs = _alike_files(views)
    pairs = _without_bursts(_best_matches(pairs), files.height)
    groups = np.full(files.height, -1)
    has_view = views["file"].to_numpy()
    groups[has_view] = _components(pairs, files.height)[has_view]
    return np.asarray(groups[files["fingerprint"].search_sorted(fingerprints).to_numpy()])


def _alike_files(views: pl.DataFrame) -> pl.DataFrame:
    """Return each `file` with each `other` that is alike enough, both ways round, with their sizes and `cosine`."""
    first, second, cosine = _near_pairs(_vectors(views["view"]))
    ends = views.drop("view")
    one_way = ends[np.r_[first, second]].hstack(ends[np.r_[second, first]].select(other="file", other_size="size"))
    least = pl.when(pl.col("size") == pl.col("other_size")).then(_SAME_SIZE).otherwise(_RESIZED)
    pairs: pl.DataFrame = one_way.with_columns(cosine=np.tile(cosine, 2)).filter(pl.col("cosine") >= least)
    pairs = pairs.filter(pl.col("file") != pl.col("other"))
    return pairs.group_by("file", "size", "other", "other_size").agg(pl.col("cosine").max())


def _best_matches(pairs: pl.DataFrame) -> pl.DataFrame:
    """A resized copy also resembles its original's sister shots, so two sizes join only by their best match."""
    is_best = pl.col("cosine") == pl.col("cosine").max().over("file", "other_size")
    is_others_best = pl.col("cosine") == pl.col("cosine").max().over("other", "size")
    return pairs.filter((pl.col("size") == pl.col("other_size")) | (is_best & is_others_best))


def _without_bursts(pairs: pl.DataFrame, files: int) -> pl.DataFrame:
    is_same_size = pl.col("size") == pl.col("other_size")
    chains = _components(pairs.filter(is_same_size), files)
    is_frame = np.bincount(chains)[chains] >= _BURST
    return pairs.filter(~(is_same_size & pl.Series(is_frame[pairs["file"].to_numpy()])))


def _components(pairs: pl.DataFrame, files: int) -> np.ndarray:
    edges = np.ones(pairs.height, bool), (pairs["file"].to_numpy(), pairs["other"].to_numpy())
    return np.asarray(connected_components(coo_array(edges, shape=(files, files)), directed=False)[1])


def _vectors(views: pl.Series) -> np.ndarray:
    """Return the views as unit vectors."""
    value_of = np.zeros(128, np.float32)
    value_of[np.frombuffer(LETTERS.encode(), np.uint8)] = np.arange(len(LETTERS)) - MIDDLE
    letters = np.frombuffer(views.str.join().item().encode(), np.uint8)
    vectors = value_of[letters].reshape(-1, LENGTH)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors)


def _near_pairs(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two ends and the cosine of nearly all pairs that reach _RESIZED, in time that grows as n log n.

    Alike vectors lie on the same side of most random planes, so sorting by those sides brings them together.
    """
    count = len(vectors)
    mean = vectors.mean(axis=0)  # All faces are somewhat alike, and planes through their middle part them best.
    signs = np.random.PCG64(0).random_raw((_SORTS, LENGTH, _BITS)) % 2  # NumPy keeps this stream in all its versions.
    found = np.zeros(0, np.int64)
    for planes in 2 * signs.astype(np.float32) - 1:
        hashes = np.packbits(vectors @ planes > mean @ planes, axis=1).view(">u4").ravel()
        order = np.argsort(hashes.astype(np.uint32), kind="stable")
        keys = [found]
        for start in range(0, count, _BLOCK):
            rows = order[start : start + _BLOCK + _NEIGHBOURS]
            block = vectors[rows]
            for step in range(1, _NEIGHBOURS + 1):
                near = np.flatnonzero(np.einsum("ij,ij->i", block[:-step], block[step:]) >= _RESIZED)
                ends = np.sort([rows[near], rows[near + step]], axis=0)
                keys.append(ends[0] * count + ends[1])
        found = np.unique(np.concatenate(keys))

    first, second = np.divmod(found, count)
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(found) + 1, _BLOCK))
    cosines = [np.einsum("ij,ij->i", vectors[first[rows]], vectors[second[rows]]) for rows in blocks]
    return first, second, np.concatenate(cosines)
