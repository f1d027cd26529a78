"""The pairs that a split gives."""

import polars as pl

PAIR_RULES = {
    "open": "same side, different photographs; genuine pairs cross sessions where the person has several",
    "closed": "each probe against each class of train",
    "listed": "the photos of each row of pairs.csv, same side",
}


def occasion() -> pl.Expr:
    """Two eyes of one occasion make no genuine pair. It is a session or, for a person with only one, a photograph."""
    several = pl.col("session").min().over("person") != pl.col("session").max().over("person")
    return pl.when(several).then(pl.col("session").cast(pl.Int64)).otherwise("photograph")


def open_pairs(keys: pl.DataFrame) -> tuple[int, int]:
    """Count the genuine and the impostor pairs among the rows of one open-world split."""
    keys = keys.with_columns(occasion=occasion())

    def alike(*columns: str) -> int:
        sizes = keys.group_by("side", *columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    person, copies = alike("person"), alike("person", "photograph")
    genuine = person - alike("person", "occasion") - copies + alike("person", "occasion", "photograph")
    return genuine, alike() - person - alike("photograph") + copies


def closed_pairs(keys: pl.DataFrame, train: pl.DataFrame, classes: str) -> tuple[int, int]:
    """Count the genuine and the impostor comparisons of one closed-world split's probes."""
    total = train.select("person", *(["side"] if classes == "eye" else [])).n_unique()
    return keys.height, keys.height * max(0, total - 1)
