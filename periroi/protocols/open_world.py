"""The open world: no person is in two splits."""

import numpy as np
import polars as pl

from periroi.errors import PeriroiError
from periroi.protocols.groups import linked, lots
from periroi.protocols.settings import SPLITS, Shares
from periroi.wording import count

_LEAST = 2  # People in a split: fewer give no impostor pair.


def split_people(keys: pl.DataFrame, shares: Shares, seed: int, repeat: int) -> pl.Series:
    """Return each row's split, or null for an unused row.

    People who share a file may be one person under two names, so they go together.
    """
    keys = keys.with_columns(unit=linked(keys, "person", ["photograph"]))
    units = keys.group_by("unit").agg(
        pl.col("gender", "ethnicity").max(), single=pl.col("photograph").min() == pl.col("photograph").max()
    )
    draws = lots(units.height + 4, seed, repeat)
    # Line people up by kind, and deal the splits out evenly along the line.
    units = units.sort("unit").with_columns(lot=draws[4:]).sort("gender", "ethnicity", "single", "lot")
    sizes = _sizes(units.height, shares)
    places = np.concatenate(
        [(np.arange(size) + start) / max(size, 1) for size, start in zip(sizes, draws, strict=False)]
    )
    dealt = pl.Series([*SPLITS, None]).gather(np.repeat(range(4), sizes)[places.argsort(kind="stable")])
    return keys["unit"].replace_strict(units["unit"], dealt, return_dtype=pl.String)


def _sizes(total: int, shares: Shares) -> list[int]:
    """Return how many people go to train, val, test and no split."""
    wanted = np.array([*shares, max(0, 100 - sum(shares))]) * total / 100
    least = np.array([_LEAST * (share > 0) for share in (*shares, 0)])
    if least.sum() > total:
        raise PeriroiError(
            f"{count(total, 'person')} cannot fill the splits, which need {_LEAST} each. "
            "Add people, or pass --split 0/0/100 to test on all."
        )
    sizes = np.maximum(wanted.astype(int), least)
    while sizes.sum() < total:
        sizes[np.argmax(wanted - sizes)] += 1
    while sizes.sum() > total:
        sizes[np.argmax(np.where(sizes > least, sizes - wanted, -np.inf))] -= 1
    return [*map(int, sizes)]
