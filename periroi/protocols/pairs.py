"""Counts the open world's pairs, without listing them."""

from typing import NamedTuple

import polars as pl


class PairCounts(NamedTuple):
    genuine: int
    impostor: int


def with_occasion(keys: pl.DataFrame) -> pl.DataFrame:
    """Two eyes of one occasion make no genuine pair. It is a session or, for a person with only one, a photograph."""
    has_several = pl.col("session").min().over("person") != pl.col("session").max().over("person")
    return keys.with_columns(
        occasion=pl.when(has_several).then(pl.col("session").cast(pl.Int64)).otherwise("photograph")
    )


def count_open_pairs(keys: pl.DataFrame) -> PairCounts:
    """Count by inclusion and exclusion, from the pairs of one side that share some keys."""
    if "occasion" not in keys.columns:
        keys = with_occasion(keys)

    def sharing(*columns: str) -> int:
        sizes = keys.group_by("side", *columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    one_person = sharing("person")
    own_copies = sharing("person", "photograph")
    too_close = sharing("person", "occasion") + own_copies - sharing("person", "occasion", "photograph")
    copies_under_two_names = sharing("photograph") - own_copies
    return PairCounts(genuine=one_person - too_close, impostor=sharing() - one_person - copies_under_two_names)
