"""What the page shows of a person, and the values that it offers while the user types."""

from typing import Any

import polars as pl

from periroi.reviewing.state import DROPPED, State, Unknown

_PHOTOS = 12  # Of one person.
_VALUES = 30


def eyes_of(state: State, subject: str, besides: str) -> dict[str, Any]:
    """Return, as JSON, the sides that each of a person's other photos has. Of many photos, an even sample is given."""
    person = state.person(subject)
    rows = state.rows.filter(
        pl.col("subject") == person, pl.col("source") != besides, pl.col("path") != "", ~pl.col(DROPPED)
    )
    photos = rows.group_by("source", maintain_order=True).agg(sides="side")
    sample = photos.gather_every(max(1, -(-photos.height // _PHOTOS)))
    return {"subject": person, "total": photos.height, "photos": sample.to_dicts()}


def values_like(state: State, column: str, text: str) -> list[str]:
    """Return the first of a column's values that hold some text."""
    if column not in state.rows.columns or column.startswith("#"):
        raise Unknown(f"The data set has no column {column!r}.")
    values = state.rows[column].unique()
    fitting = values.filter((values != "") & values.str.to_lowercase().str.contains(text.lower(), literal=True))
    return fitting.sort().head(_VALUES).to_list()
