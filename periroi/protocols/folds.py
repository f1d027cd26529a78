"""Folds: each repeat tests other people, and together they test everybody once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.data.keys import possible_people
from periroi.errors import PeriroiError
from periroi.protocols.earlier import earlier_split
from periroi.protocols.open_split import LEAST_PEOPLE, in_line, units_of
from periroi.wording import count


def deal_folds(keys_by_repeat: Sequence[pl.DataFrame], seed: int) -> pl.Series:
    """Return each row's fold, from 0. The keys differ only in their `earlier` split, and nobody changes folds."""
    folds = len(keys_by_repeat)
    tested_in = (pl.when(keys["earlier"] == "test").then(fold) for fold, keys in enumerate(keys_by_repeat))
    keys = keys_by_repeat[0]
    keys = keys.with_columns(unit=possible_people(keys), earlier=pl.coalesce(tested_in))
    units = units_of(keys.with_columns(earlier=earlier_split(keys, "unit")))
    if units.height < LEAST_PEOPLE * folds:
        raise PeriroiError(
            f"{count(units.height, 'person')} cannot fill {folds} folds, which need {LEAST_PEOPLE} each. Use fewer."
        )

    # Each new person in the line joins the smallest fold, which shares every stratum out evenly.
    fold_of = dict(units.drop_nulls("earlier").select("unit", "earlier").iter_rows())
    sizes = np.bincount(np.array([*fold_of.values()], int), minlength=folds)
    for unit in in_line(units.filter(pl.col("earlier").is_null()), seed)["unit"]:
        fold_of[unit] = int(sizes.argmin())
        sizes[fold_of[unit]] += 1
    return keys["unit"].replace_strict(fold_of, return_dtype=pl.Int64)
