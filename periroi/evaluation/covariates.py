"""Groups of rows by gender, distance, pose or any other column."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi import manifest
from periroi.crops import ADDED
from periroi.errors import PeriroiError
from periroi.io.tables import ROW, as_numbers, column_name
from periroi.scoring.trials import Trials
from periroi.values import PERSONAL

MAX_GROUPS = 12
_CLEAR = ("no", "none", "0", "false")


def groups_of(trials: Trials, by: Sequence[str], closed: bool = False) -> dict[tuple[str, str], np.ndarray]:
    """Mark the rows of each value of each column. With no `by`, take the labels and covariates with a few values."""
    rows = _with_occlusion(trials.rows.drop(ROW, *ADDED, strict=False))
    columns = [*map(column_name, by)] or [c for c in rows.columns if c in PERSONAL or c not in manifest.COLUMNS]
    groups = {}
    for column in columns:
        if column not in rows.columns:
            raise PeriroiError(f"--by {column} names no column. There are: {', '.join(rows.columns)}.")
        cells = _banded(rows[column])
        values = cells.filter(cells != "").unique()
        if by and not 0 < len(values) <= MAX_GROUPS:
            raise PeriroiError(f"--by {column} gives {len(values):,} groups in this test; it needs 1 to {MAX_GROUPS}.")
        # A closed world's class has no one pose or distance, so there such a column groups the probes alone.
        varies = pl.DataFrame({"person": trials.person, "cell": cells}).n_unique() > len(np.unique(trials.person))
        unrestricted = trials.gallery[trials.group] & (closed and varies)
        if by or 1 < len(values) <= MAX_GROUPS:
            for value in pl.DataFrame({"value": values}).sort(
                as_numbers(values.str.split(" to ").list.first()), "value"
            )["value"]:
                groups[column, value] = (cells == value).to_numpy() | unrestricted
    return groups


def _with_occlusion(rows: pl.DataFrame) -> pl.DataFrame:
    """The UBIPr study counts an eye as occluded by either hair or glasses."""
    causes = [pl.col(name).str.to_lowercase() for name in ("hair_occlusion", "glasses") if name in rows.columns]
    if len(causes) < 2 or "occlusion" in rows.columns:
        return rows
    hidden, unknown = (
        pl.any_horizontal(~c.is_in(["", *_CLEAR]) for c in causes),
        pl.any_horizontal(c == "" for c in causes),
    )
    return rows.with_columns(
        occlusion=pl.when(hidden).then(pl.lit("yes")).when(unknown).then(pl.lit("")).otherwise(pl.lit("no"))
    )


def _banded(cells: pl.Series) -> pl.Series:
    """Cut a column of many different numbers at its quartiles."""
    values = as_numbers(cells)
    if cells.n_unique() <= MAX_GROUPS or values.null_count() > (cells == "").sum():
        return cells
    cuts = np.quantile(values.drop_nulls().to_numpy(), [0.25, 0.5, 0.75])
    table = pl.DataFrame({"value": values, "band": np.searchsorted(cuts, values.to_numpy())})
    low, high = (
        end.over("band").cast(pl.String).str.strip_suffix(".0")
        for end in (pl.col("value").min(), pl.col("value").max())
    )
    return table.select(
        pl.when(pl.col("value").is_not_null()).then(low + " to " + high).otherwise(pl.lit(""))
    ).to_series()
