"""The open world: no person is in two splits."""

import numpy as np
import polars as pl

from periroi.errors import PeriroiError
from periroi.protocols.groups import kin, lots
from periroi.protocols.settings import SPLITS, Shares
from periroi.wording import count

_KIND = ("gender", "ethnicity", "single")
_LEAST = 2  # People in a split: fewer give no impostor pair.


def split_people(keys: pl.DataFrame, shares: Shares, seed: int, repeat: int) -> pl.Series:
    """Return each row's split, or null for an unused row."""
    keys = keys.with_columns(unit=kin(keys))
    draws = lots(5, seed, repeat)
    units = keys.group_by("unit").agg(
        pl.col("gender", "ethnicity", "ticket").max(), single=pl.col("photograph").min() == pl.col("photograph").max()
    )
    # A person's lot depends on their name and the seed alone, so adding people moves few others.
    lot = units["ticket"].to_numpy() * np.uint64(int(draws[4] * 2**64) | 1)
    units = units.with_columns(lot=lot).sort(*_KIND, "lot", "unit")
    # Line people up by kind, and deal the splits out evenly along the line. Within a kind, they go by lot.
    sizes = _sizes(units.height, shares)
    places = np.concatenate(
        [(np.arange(size) + start) / max(size, 1) for size, start in zip(sizes, draws, strict=False)]
    )
    units = units.with_columns(dealt=np.repeat(range(4), sizes)[places.argsort(kind="stable")])
    dealt = pl.Series([*SPLITS, None]).gather(units.select(pl.col("dealt").sort().over(_KIND)).to_series())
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
