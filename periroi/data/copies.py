"""Finds, by their fingerprints, the files that are copies of one photograph though their bytes differ."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from periroi.compute.neighbours import near_pairs
from periroi.data.columns import COPY_GROUP, FINGERPRINT
from periroi.data.fingerprints import LENGTH, LETTERS, MIDDLE

# The least cosines of two copies' views. Shots of one sitting have one size, and their eyes can be very alike.
_EYES = 0.94
_EYES_AT_ONE_SIZE = 0.985
_FRAME = 0.995
_EYES_IN_ONE_FRAME = 0.7  # A fixed camera can give two small faces nearly one frame.
# The frames of a video are all about equally alike. Two copies are this many times nearer than their third neighbour.
_NEARER = 10

_VIEW = f"[{LETTERS}]{{{LENGTH}}}"
_PARTS = f"^(?<size>[0-9x]+):(?<eyes>{_VIEW})?:(?<frame>{_VIEW})?$"
_HAS_VIEW = pl.col(FINGERPRINT).str.contains(f":{_VIEW}")
_HAS_ONE_SIZE = pl.col("size") == pl.col("other_size")


def with_copy_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """Add COPY_GROUP to rows that have fingerprints: one source_hash for all of a photograph's copies, or nothing.

    What counts as a burst or a best match depends on the other rows, so this is decided once, for a whole table.
    """
    if FINGERPRINT not in rows.columns:
        return rows
    owner = pl.struct("population", "subject").rank("dense")
    files = (
        rows.select(FINGERPRINT, "source_hash", owner=owner)
        .filter(_HAS_VIEW)
        .group_by(FINGERPRINT)
        .agg(pl.col("source_hash", "owner").min(), hashes=pl.col("source_hash").n_unique())
        .sort(FINGERPRINT)
    )
    pairs = _alike_pairs(files[FINGERPRINT])

    # Alike files under two names are always joined, since they would put one person in two splits.
    has_one_owner = files["owner"].gather(pairs["file"]) == files["owner"].gather(pairs["other"])
    copies = _best_matches(pairs.filter(has_one_owner, ~pl.col("in_burst")))
    groups = _components(pl.concat([copies, pairs.filter(~has_one_owner)]), files.height)
    copied = files.with_columns(group=groups).filter(pl.col("hashes").sum().over("group") > 1)
    names = copied.select(pl.col("source_hash").min().over("group")).to_series()
    group = pl.col(FINGERPRINT).replace_strict(copied[FINGERPRINT], names, default="", return_dtype=pl.String)
    return rows.with_columns(group.alias(COPY_GROUP))


def alike(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Join each of `rows` to each of `other` that may be its copy. The columns of `other` end in "_right"."""
    ours, theirs = (table.filter(_HAS_VIEW) for table in (rows, other))
    if ours.is_empty() or theirs.is_empty():
        return ours.clear().join(theirs.clear(), FINGERPRINT, coalesce=False)
    fingerprints = pl.concat([ours[FINGERPRINT], theirs[FINGERPRINT]]).unique().sort()
    pairs = _alike_pairs(fingerprints)
    links = pl.DataFrame(
        {
            FINGERPRINT: pl.concat([fingerprints.gather(pairs["file"]), fingerprints]),
            "twin": pl.concat([fingerprints.gather(pairs["other"]), fingerprints]),
        }
    )
    twins = ours.join(links, FINGERPRINT)
    return twins.join(theirs, left_on="twin", right_on=FINGERPRINT, coalesce=False).drop("twin")


def _alike_pairs(fingerprints: pl.Series) -> pl.DataFrame:
    """Return each `file`'s number with each `other` that is alike enough, both ways round, as `_near` does."""
    files = fingerprints.str.extract_groups(_PARTS).struct.unnest().with_row_index("file")
    files = files.with_columns(pl.col("size").rank("dense"))

    by_frame = _near(files, "frame", 1 - _NEARER * (1 - _FRAME), sorts=8).filter(pl.col("cosine") >= _FRAME)
    by_frame = by_frame.filter(_eyes_agree(*(files["eyes"].gather(by_frame[end]) for end in ("file", "other"))))
    by_eyes = _near(files, "eyes", _EYES, sorts=24).filter(~_HAS_ONE_SIZE | (pl.col("cosine") >= _EYES_AT_ONE_SIZE))
    return pl.concat([by_frame, by_eyes]).unique(["file", "other"], keep="first")


def _near(files: pl.DataFrame, view: str, least: float, sorts: int) -> pl.DataFrame:
    """Return the pairs whose `cosine` in one view reaches `least`, with their sizes and whether they are `in_burst`."""
    viewed = files.select("file", "size", view).drop_nulls()
    first, second, cosine = near_pairs(_vectors(viewed[view]), least, sorts)
    ends = viewed.drop(view)
    others = ends[np.r_[second, first]].select(other="file", other_size="size")
    pairs: pl.DataFrame = ends[np.r_[first, second]].hstack(others).with_columns(cosine=np.tile(cosine, 2))

    distance = 1 - pl.col("cosine")
    is_third = distance.rank("ordinal").over("file", "other_size") == 3
    thirds = pairs.filter(_HAS_ONE_SIZE, is_third).select("file", distance=distance)

    def third_of(end: str) -> pl.Expr:
        return pl.col(end).replace_strict(thirds["file"], thirds["distance"], default=np.inf, return_dtype=pl.Float32)

    is_crowded = pl.min_horizontal(third_of("file"), third_of("other")) < _NEARER * distance
    return pairs.with_columns(in_burst=_HAS_ONE_SIZE & is_crowded)


def _eyes_agree(views: pl.Series, others: pl.Series) -> np.ndarray:
    """Say, pair for pair, whether two views of the eyes are alike, or one is missing."""
    has_both = views.is_not_null() & others.is_not_null()
    agree = ~has_both.to_numpy()
    cosines = np.einsum("ij,ij->i", _vectors(views.filter(has_both)), _vectors(others.filter(has_both)))
    agree[~agree] = cosines >= _EYES_IN_ONE_FRAME
    return np.asarray(agree)


def _best_matches(pairs: pl.DataFrame) -> pl.DataFrame:
    """A resized copy also resembles its original's sister shots, so two sizes join only by their best match."""
    is_best = pl.col("cosine") == pl.col("cosine").max().over("file", "other_size")
    is_others_best = pl.col("cosine") == pl.col("cosine").max().over("other", "size")
    return pairs.filter(_HAS_ONE_SIZE | (is_best & is_others_best))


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
