"""Groups of rows by gender, distance, pose or any other column."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.data.columns import ADDED, COLUMNS, COPY_GROUP
from periroi.data.identity import PERSON
from periroi.data.manifest import check_column
from periroi.data.values import PERSONAL
from periroi.errors import PeriroiError
from periroi.io.tables import ROW, as_numbers, column_name

MAX_GROUPS = 12
_CLEAR = ("no", "none", "0", "false")


def group_labels(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return each row's group in each column, or "". With no `by`, take the labels and covariates with a few values."""
    rows = _with_occlusion(rows.drop(ROW, *ADDED, strict=False))
    usual = [name for name in rows.columns if name in PERSONAL or name not in (*COLUMNS, COPY_GROUP)]
    labels = {}
    for column in [*map(column_name, by)] or usual:
        check_column(rows, column, f"--by {column}")
        cells = _banded(rows[column])
        groups = len(values_in_order(cells))
        if by and not 0 < groups <= MAX_GROUPS:
            raise PeriroiError(f"--by {column} gives {groups:,} groups in this test; it needs 1 to {MAX_GROUPS}.")
        if by or 1 < groups <= MAX_GROUPS:
            labels[column] = cells
    return pl.DataFrame(labels)


def values_in_order(cells: pl.Series) -> list[str]:
    """Return a column's known values: numbers and their bands by size, and anything else by name."""
    values = cells.filter(cells != "").unique()
    start = as_numbers(values.str.split(" to ").list.first())
    return pl.DataFrame({"start": start, "value": values}).sort("start", "value")["value"].to_list()


def varies_within_people(cells: pl.Series, rows: pl.DataFrame) -> bool:
    """Tell a label of photos, such as pose, from one of people, such as gender."""
    persons = rows.select(PERSON)
    return persons.with_columns(cell=cells).n_unique() > persons.n_unique()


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
