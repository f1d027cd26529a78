"""Splits people, in balance by gender and ethnicity."""

import numpy as np
import polars as pl

from periroi.data.keys import possible_people, random_keys
from periroi.errors import PeriroiError
from periroi.protocols.earlier import earlier_split
from periroi.protocols.settings import SPLITS, Shares
from periroi.wording import count

_STRATUM = ("gender", "ethnicity", "has_one_photograph")
LEAST_PEOPLE = 2  # People in a split: fewer give no impostor pair.


def split_people(keys: pl.DataFrame, shares: Shares, seed: int, repeat: int) -> pl.Series:
    """Return each row's split, or null for an unused row. People stay in their `earlier` split."""
    offsets = random_keys(len(SPLITS) + 1, seed, repeat)
    keys = keys.with_columns(unit=possible_people(keys))
    drawn = [split for split, share in zip(SPLITS, shares, strict=True) if share]
    keys = keys.with_columns(earlier=pl.when(pl.col("earlier").is_in(drawn)).then("earlier"))
    units = units_of(keys.with_columns(earlier=earlier_split(keys, "unit")))
    kept = units.drop_nulls("earlier")
    sizes = _vacancies(_sizes(units.height, shares), kept["earlier"])
    units = in_line(units.filter(pl.col("earlier").is_null()), seed, repeat)

    # Deal the splits out evenly along the line, which gives each stratum its share of each.
    positions = [(np.arange(size) + offset) / max(size, 1) for size, offset in zip(sizes, offsets, strict=True)]
    dealt = np.repeat(range(len(sizes)), sizes)[np.concatenate(positions).argsort(kind="stable")]

    # Within a stratum, train takes the first people, then val, then test.
    in_order = units.with_columns(dealt=dealt).select(pl.col("dealt").sort().over(_STRATUM)).to_series()
    splits = pl.Series([*SPLITS, None]).gather(in_order)
    everybody = pl.concat([units["unit"], kept["unit"]])
    return keys["unit"].replace_strict(everybody, pl.concat([splits, kept["earlier"]]), return_dtype=pl.String)


def split_for_fitting(keys: pl.DataFrame, shares: Shares, seed: int, repeat: int) -> pl.Series:
    """Split people who are not tested between train and val, in the proportion of those two shares."""
    train, val, _ = shares
    if not train + val:
        return pl.repeat(None, keys.height, dtype=pl.String, eager=True)
    return split_people(keys, (100 * train / (train + val), 100 * val / (train + val), 0), seed, repeat)


def units_of(keys: pl.DataFrame) -> pl.DataFrame:
    """Describe each `unit` of people who must stay together."""
    return keys.group_by("unit").agg(
        pl.col("gender", "ethnicity", "name_hash", "earlier").max(),
        has_one_photograph=pl.col("photograph").min() == pl.col("photograph").max(),
    )


def in_line(units: pl.DataFrame, *seeds: int) -> pl.DataFrame:
    """Line people up by stratum. Within one, their order depends on their names and the seeds alone."""
    multiplier = random_keys(5, *seeds)[-1]  # The first four are the offsets of `split_people`.
    random_key = units["name_hash"].to_numpy() * np.uint64(int(multiplier * 2**64) | 1)
    return units.with_columns(random_key=random_key).sort(*_STRATUM, "random_key", "unit")


def _vacancies(sizes: list[int], kept: pl.Series) -> list[int]:
    """Return how many new people each split takes, to come nearest to its size."""
    taken = [*(int((kept == split).sum()) for split in SPLITS), 0]
    vacancies = np.maximum(np.subtract(sizes, taken), 0)
    while vacancies.sum() > sum(sizes) - len(kept):
        vacancies[np.argmax(vacancies)] -= 1
    return [*map(int, vacancies)]


def _sizes(total: int, shares: Shares) -> list[int]:
    """Return how many people go to train, val, test and no split."""
    wanted = np.array([*shares, max(0, 100 - sum(shares))]) * total / 100
    least = np.array([LEAST_PEOPLE if share else 0 for share in (*shares, 0)])
    if least.sum() > total:
        raise PeriroiError(
            f"{count(total, 'person')} cannot fill the splits, which need {LEAST_PEOPLE} each. "
            "Add people, or pass --split 0/0/100 to test on all."
        )
    sizes = np.maximum(wanted.astype(int), least)
    while sizes.sum() < total:
        sizes[np.argmax(wanted - sizes)] += 1
    while sizes.sum() > total:
        sizes[np.argmax(np.where(sizes > least, sizes - wanted, -np.inf))] -= 1
    return [*map(int, sizes)]
