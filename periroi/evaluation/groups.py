"""Groups of rows by gender, distance, pose or any other column."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.data.columns import ADDED, COLUMNS, COPY_GROUP
from periroi.data.values import PERSONAL
from periroi.errors import PeriroiError
from periroi.io.tables import ROW, as_numbers, column_name
from periroi.protocols.trials import Trials

MAX_GROUPS = 12
_CLEAR = ("no", "none", "0", "false")


def groups_of(rows: pl.DataFrame, trials: Trials, by: Sequence[str]) -> dict[tuple[str, str], np.ndarray]:
    """Mark the rows of each value of each column. With no `by`, take the labels and covariates with a few values."""
    rows = _with_occlusion(rows.drop(ROW, *ADDED, strict=False))
    usual = [name for name in rows.columns if name in PERSONAL or name not in (*COLUMNS, COPY_GROUP)]
    groups = {}
    for column in [*map(column_name, by)] or usual:
        if column not in rows.columns:
            raise PeriroiError(f"--by {column} names no column. There are: {', '.join(rows.columns)}.")
        cells = _banded(rows[column])
        values = _in_order(cells.filter(cells != "").unique())
        if by and not 0 < len(values) <= MAX_GROUPS:
            raise PeriroiError(f"--by {column} gives {len(values):,} groups in this test; it needs 1 to {MAX_GROUPS}.")
        if not by and not 1 < len(values) <= MAX_GROUPS:
            continue
        # An enrolled template has no one pose or distance, so such a column groups the probes alone.
        in_every_group = ~trials.is_probe & _varies_within_people(cells, trials.person)
        for value in values:
            groups[column, value] = (cells == value).to_numpy() | in_every_group
    return groups


def _in_order(values: pl.Series) -> list[str]:
    """Sort numbers and their bands by size, and anything else by name."""
    start = as_numbers(values.str.split(" to ").list.first())
    return pl.DataFrame({"start": start, "value": values}).sort("start", "value")["value"].to_list()


def _varies_within_people(cells: pl.Series, person: np.ndarray) -> bool:
    return pl.DataFrame({"person": person, "cell": cells}).n_unique() > len(np.unique(person))


def _with_occlusion(rows: pl.DataFrame) -> pl.DataFrame:
    """The UBIPr study counts an eye as occluded by either hair or glasses."""
    causes = [pl.col(name).str.to_lowercase() for name in ("hair_occlusion", "glasses") if name in rows.columns]
    if len(causes) < 2 or "occlusion" in rows.columns:
        return rows
    is_hidden = pl.any_horizontal(~cause.is_in(["", *_CLEAR]) for cause in causes)
    is_unknown = pl.any_horizontal(cause == "" for cause in causes)
    occlusion = pl.when(is_hidden).then(pl.lit("yes")).when(is_unknown).then(pl.lit("")).otherwise(pl.lit("no"))
    return rows.with_columns(occlusion=occlusion)


def _banded(cells: pl.Series) -> pl.Series:
    """Cut a column of many different numbers at its quartiles."""
    values = as_numbers(cells)
    has_words = values.null_count() > (cells == "").sum()
    if cells.n_unique() <= MAX_GROUPS or has_words:
        return cells
    quartiles = np.quantile(values.drop_nulls().to_numpy(), [0.25, 0.5, 0.75])
    table = pl.DataFrame({"value": values, "band": np.searchsorted(quartiles, values.to_numpy())})

    def text(end: pl.Expr) -> pl.Expr:
        return end.over("band").cast(pl.String).str.strip_suffix(".0")

    band = text(pl.col("value").min()) + " to " + text(pl.col("value").max())
    return table.select(pl.when(pl.col("value").is_not_null()).then(band).otherwise(pl.lit(""))).to_series()
