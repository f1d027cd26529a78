"""Identity as numbers, for splitting and pairing: rows that share a key must stay together."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from periroi.data.columns import COPY_GROUP
from periroi.data.identity import LOOSE_NAME, PERSON
from periroi.data.manifest import filled
from periroi.io.files import digest

SIDE_BITS = {"right": 1, "left": 2, "": 4}


def keys_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the few columns that splitting needs, row for row. None depends on the order of the rows.

    | Column       | Meaning                                                           |
    |--------------|-------------------------------------------------------------------|
    | `row`        | The row's number                                                  |
    | `person`     | From 1, in the order of the names                                 |
    | `name_hash`  | The same for names that differ only in case or leading zeros      |
    | `side`       | One of SIDE_BITS                                                  |
    | `session`    | From 1, or 0 where it is unknown                                  |
    | `photo`      | One person's photo, in the order of people and then of its name   |
    | `photograph` | A photo together with every copy of it, by bytes or COPY_GROUP    |
    """
    keys = rows.select(
        "gender",
        "ethnicity",
        row=pl.int_range(pl.len()),
        person=pl.struct(PERSON).rank("dense"),
        side=pl.col("side").replace_strict(SIDE_BITS, return_dtype=pl.UInt8),
        session=pl.col("session").replace("", None).rank("dense").fill_null(0),
        photo=pl.col("photo").rank("dense"),
        file=pl.when(pl.col("source_hash") != "").then(pl.col("source_hash")).otherwise(pl.col("path")),
    )
    names = rows.select(PERSON).unique().sort(PERSON).select(LOOSE_NAME).iter_rows()
    hashes = pl.Series([int(digest("/".join(name).encode())[:16], 16) for name in names], dtype=pl.UInt64)
    keys = keys.with_columns(
        name_hash=hashes.gather(keys["person"] - 1),
        photo=pl.col("person").cast(pl.Int64) * 2**32 + pl.col("photo"),
    )
    keys = keys.with_columns(photograph=linked(keys, "photo", ["file"]))
    if COPY_GROUP in rows.columns and (rows[COPY_GROUP] != "").any():
        copies = keys.with_columns(rows[COPY_GROUP]).with_columns(filled(COPY_GROUP, pl.col("file")))
        keys = keys.with_columns(photograph=linked(copies, "photograph", [COPY_GROUP]))
    return keys.drop("file")


def linked(keys: pl.DataFrame, name: str, also: Sequence[str]) -> pl.Series:
    """Group rows that share `name` or all of `also`, directly or through others. A group takes its least `name`."""
    # Each row is an edge, from the first row with its `name` to the first with its `also`.
    edges = keys.with_columns(index=pl.int_range(pl.len())).select(
        start=pl.col("index").first().over(name), end=pl.col("index").first().over(also)
    )
    starts = edges["start"].to_numpy()
    ends = edges["end"].to_numpy()
    graph = coo_array((np.ones(keys.height, bool), (starts, ends)), shape=(keys.height, keys.height))
    _, components = connected_components(graph, directed=False)
    return keys.select(name, group=components[starts]).select(pl.col(name).min().over("group")).to_series()


def possible_people(keys: pl.DataFrame) -> pl.Series:
    """Group people who may be one: they share a photograph, or their ids differ only in case or leading zeros."""
    by_name = keys.with_columns(pl.col("person").min().over("name_hash"))
    return linked(by_name, "person", ["photograph"])


def from_zero(column: pl.Series) -> np.ndarray:
    """Number a key's values 0, 1, 2 and so on, in their order."""
    return np.asarray(column.rank("dense").to_numpy() - 1, np.int32)


def pair_keys(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return one number for each pair of numbers, which is the same either way round."""
    return np.asarray(np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other))


def random_keys(count: int, *seeds: int) -> np.ndarray:
    """Return random numbers in [0, 1) to sort by. NumPy keeps this raw stream the same in all its versions."""
    return np.asarray((np.random.PCG64(seeds).random_raw(count) >> 11) / 2**53)


def sample_people(rows: pl.DataFrame, seed: int, most: int) -> np.ndarray:
    """Draw whole people, up to about `most` rows but at least ten people. Return their rows' numbers, in order."""
    everybody = rows.group_by(PERSON).len().sort(PERSON)
    shuffled = everybody.with_columns(key=random_keys(everybody.height, seed)).sort("key")
    drawn = shuffled.filter((pl.col("len").cum_sum() <= most) | (pl.int_range(pl.len()) < 10))
    return rows.select(PERSON).with_row_index().join(drawn, PERSON, "semi", maintain_order="left")["index"].to_numpy()
