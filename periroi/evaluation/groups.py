"""Marks the rows of each group, and reads their quality."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.data.groups import group_labels, values_in_order, varies_within_people
from periroi.data.manifest import check_column, joined
from periroi.errors import PeriroiError
from periroi.io.tables import as_numbers, column_name
from periroi.protocols.trials import Trials
from periroi.scoring.assessment import Groups

_USUAL_QUALITIES = ("corner_error", "sharpness", "eye_width")
_LOWER_IS_BETTER = ("corner_error",)


class Grouping:
    """The groups of all repeats of a test, which share their bands. With no `by`, it takes the usual columns.

    Attributes:
        of_repeats: Each repeat's groups.
        of_people: The columns that describe a person, and not a photo.
    """

    def __init__(self, tests: Sequence[tuple[pl.DataFrame, Trials]], by: Sequence[str] | None) -> None:
        everything = joined(rows for rows, _ in tests)
        labels = pl.DataFrame() if by is None else group_labels(everything, by)
        self.of_people = {cells.name for cells in labels if not varies_within_people(cells, everything)}
        values = {cells.name: values_in_order(cells) for cells in labels}
        self.of_repeats: list[Groups] = []
        start = 0
        for rows, trials in tests:
            self.of_repeats.append(self._groups(labels.slice(start, rows.height), values, trials))
            start += rows.height

    def _groups(self, labels: pl.DataFrame, values: dict[str, list[str]], trials: Trials) -> Groups:
        groups = {}
        for cells in labels:
            # An enrolled template has no one pose or distance, so such a column groups the probes alone.
            in_every_group = ~trials.is_probe & (cells.name not in self.of_people)
            for value in values[cells.name]:
                groups[cells.name, value] = (cells == value).to_numpy() | in_every_group
        return groups


def quality_column(text: str) -> str:
    return column_name(text.removesuffix(":low").removesuffix(":high"))


def qualities_of(rows: pl.DataFrame, trials: Trials, wanted: Sequence[str]) -> dict[str, np.ndarray]:
    """Return each row's quality by each column, where higher is better. COLUMN:low says that lower values are.

    An unknown quality is the lowest. A template has no one quality, so there the probe's counts.
    """
    usual = [name for name in _USUAL_QUALITIES if name in rows.columns and as_numbers(rows[name]).n_unique() > 1]
    qualities = {}
    for text in wanted or usual:
        column = quality_column(text)
        check_column(rows, column, f"--quality {text}")
        values = as_numbers(rows[column])
        words = rows[column].filter(values.is_null() & (rows[column] != ""))
        if wanted and (len(words) or values.is_null().all()):
            raise PeriroiError(f"--quality needs numbers, and {column} holds {words[0] if len(words) else ''!r}.")
        is_low = text.endswith(":low") or (column in _LOWER_IS_BETTER and not text.endswith(":high"))
        quality = (-values if is_low else values).fill_null(-np.inf).to_numpy()
        qualities[column] = np.where(~trials.is_probe & trials.has_templates, np.inf, quality)
    return qualities
