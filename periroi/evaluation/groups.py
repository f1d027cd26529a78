"""Marks the rows of each group."""

from collections.abc import Sequence

import polars as pl

from periroi.data.groups import group_labels, values_in_order, varies_within_people
from periroi.protocols.trials import Trials
from periroi.scoring.assessment import Groups


def groups_of(rows: pl.DataFrame, trials: Trials, by: Sequence[str]) -> Groups:
    """Mark the rows of each value of each column."""
    groups = {}
    for cells in group_labels(rows, by):
        # An enrolled template has no one pose or distance, so such a column groups the probes alone.
        in_every_group = ~trials.is_probe & varies_within_people(cells, rows)
        for value in values_in_order(cells):
            groups[cells.name, value] = (cells == value).to_numpy() | in_every_group
    return groups
