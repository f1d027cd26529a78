"""The splits that a protocol had before, which a rerun keeps."""

import polars as pl

from periroi.data.identity import LOOSE_NAME
from periroi.errors import PeriroiError
from periroi.protocols.world import Splits
from periroi.wording import some


def with_earlier(keys: pl.DataFrame, rows: pl.DataFrame, splits: Splits, by_person: bool) -> pl.DataFrame:
    """Add each key's `earlier` split, or null, and its `subject`. It is found by the name, or else by the file."""
    keys = keys.with_columns(subject=rows["subject"].gather(keys["row"]))
    if not splits:
        return keys.with_columns(earlier=pl.lit(None, pl.String))
    name = pl.concat_str(LOOSE_NAME if by_person else (*LOOSE_NAME, "photo"), separator="/")
    marks = {"name": name, "file": pl.col("source_hash").replace("", None)}
    before = pl.concat([old.select(**marks, earlier=pl.lit(split)) for split, old in splits.items()])
    now = rows.select(**marks)[keys["row"]]
    found = (now.join(before.unique(mark), mark, "left", maintain_order="left")["earlier"] for mark in marks)
    return keys.with_columns(earlier=pl.coalesce(found))


def earlier_split(keys: pl.DataFrame, unit: str) -> pl.Series:
    """Return, row for row, the earlier split of the `unit` of rows that must stay together, or null for a new one."""
    if keys["earlier"].is_null().all():
        return keys["earlier"]
    ends = keys.select("subject", least=pl.col("earlier").min().over(unit), most=pl.col("earlier").max().over(unit))
    torn = ends.filter(pl.col("least") != pl.col("most"))["subject"].unique().sort()
    if len(torn):
        raise PeriroiError(
            f"Photos of {some(torn.to_list(), 3)} lie in two splits, and now prove to belong together. "
            "Pass --force to draw all the splits afresh, and then fit your runs again."
        )
    return ends["least"]
