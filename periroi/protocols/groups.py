"""Numbers the rows that must stay together, and draws seeded lots for them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from periroi.io.files import digest
from periroi.rows import LOOSE_NAME, PERSON


def keys_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the few columns that splitting needs, row for row, mostly as numbers.

    `person` follows the order of the names, and `photograph` that of the photos, so neither depends
    on the order of the rows. A photograph is its two eyes and every copy of its files. `ticket`
    is a hash of the person's name.
    """
    keys = rows.select(
        "gender",
        "ethnicity",
        row=pl.int_range(pl.len()),
        person=pl.struct(PERSON).rank("dense"),
        side=pl.col("side").replace_strict({"right": 1, "left": 2, "": 4}, return_dtype=pl.UInt8),
        session=pl.col("session").replace("", None).rank("dense").fill_null(0),
        photo=pl.col("photo").rank("dense"),
        file=pl.when(pl.col("source_hash") != "").then(pl.col("source_hash")).otherwise(pl.col("path")),
    )
    names = rows.select(PERSON).unique().sort(PERSON).select(LOOSE_NAME).iter_rows()
    tickets = pl.Series([int(digest("/".join(name).encode())[:16], 16) for name in names], dtype=pl.UInt64)
    keys = keys.with_columns(ticket=tickets.gather(keys["person"] - 1))
    keys = keys.with_columns(photo=(pl.col("person").cast(pl.Int64) * 2**32 + pl.col("photo")))
    return keys.with_columns(photograph=linked(keys, "photo", ["file"])).drop("file")


def linked(keys: pl.DataFrame, name: str, also: Sequence[str]) -> pl.Series:
    """Group rows that share `name` or all of `also`, directly or through others. A group takes its least `name`."""
    index = pl.int_range(pl.len())
    firsts = keys.with_columns(index=index).select(
        by_name=pl.col("index").first().over(name), by_also=pl.col("index").first().over(also)
    )
    ends = firsts["by_name"].to_numpy(), firsts["by_also"].to_numpy()
    graph = coo_array((np.ones(keys.height, bool), ends), shape=(keys.height, keys.height))
    groups = connected_components(graph, directed=False)[1][ends[0]]
    return keys.select(name, group=groups).select(pl.col(name).min().over("group")).to_series()


def kin(keys: pl.DataFrame) -> pl.Series:
    """Group people who may be one person: they share a file, or their ids differ only in case or leading zeros."""
    return linked(keys.with_columns(pl.col("person").min().over("ticket")), "person", ["photograph"])


def lots(count: int, *seeds: int) -> np.ndarray:
    """Return random numbers in [0, 1). NumPy keeps this raw stream the same in all its versions."""
    return np.asarray((np.random.PCG64(seeds).random_raw(count) >> 11) / 2**53)
