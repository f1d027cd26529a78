"""Fits corrections to a data set: spells their photos and people as it does, and finds the rows that fit none."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from periroi.cropping.corrections.table import Correction
from periroi.datasets.names import fitting_files, match_subjects
from periroi.errors import PeriroiError


class Misfit(NamedTuple):
    """A correction that does not fit, and why, with the remedy."""

    correction: Correction
    reason: str

    def __str__(self) -> str:
        return f"row {self.correction.row} ({self.correction.source or self.correction.person}): {self.reason}"


def fit_names(
    corrections: list[Correction], sources: list[str], subjects: Collection[str], root: Path, path: Path
) -> tuple[list[Correction], list[Misfit]]:
    """Return the corrections whose photo or person is there, and the others. Two that disagree are an error."""
    photos = fitting_files({row.source for row in corrections} - {""}, root, sources, path)
    # A spreadsheet may have left 7 beside a 007 that was written since, so ids that fit exactly claim nobody.
    people = match_subjects({name for row in corrections for name in _ids(row)} - {"", *subjects}, subjects, path)
    spelt = [_respelt(row, photos, people) for row in corrections]
    everybody = {*subjects, *(row.labels.get("subject") for row in spelt), *(row.merge_into for row in spelt)}

    fitting = []
    misfits = []
    for given, row in zip(corrections, spelt, strict=True):
        if given.source and given.source not in photos:
            misfits.append(Misfit(row, "the data set has no such photo. Mend the name, or delete the row"))
        elif row.person and row.person not in everybody:
            misfits.append(Misfit(row, "the data set has no such subject. Mend the id, or delete the row"))
        else:
            fitting.append(row)
    _refuse_conflicts(fitting, path)
    merges_of(fitting, path)
    return fitting, misfits


def merges_of(corrections: Iterable[Correction], path: Path) -> dict[str, str]:
    """Map each merged id to the one that it ends under, through any others."""
    steps = {row.person: row for row in corrections if row.merge_into not in ("", row.person)}
    merges = {}
    for person, first in steps.items():
        passed = {person}
        last = first.merge_into
        while last in steps:
            if last in passed:
                raise PeriroiError(f"{path}, row {steps[last].row}: {last} is merged in a circle. Delete one merge.")
            passed.add(last)
            last = steps[last].merge_into
        merges[person] = last
    return merges


def _ids(row: Correction) -> tuple[str, ...]:
    return row.person, row.merge_into, row.differs_from, row.labels.get("subject", "")


def _respelt(row: Correction, photos: Mapping[str, str], people: Mapping[str, str]) -> Correction:
    person, merge_into, differs_from, subject = (people.get(name, name) for name in _ids(row))
    return dataclasses.replace(
        row,
        source=photos.get(row.source, row.source),
        person=person,
        merge_into=merge_into,
        differs_from=differs_from,
        labels=row.labels | {"subject": subject} if subject else row.labels,
    )


def _refuse_conflicts(corrections: list[Correction], path: Path) -> None:
    first: dict[tuple[str, ...], tuple[int, object]] = {}
    for row in corrections:
        changes: dict[str, object] = {**row.labels, **row.landmarks}
        if row.merge_into:
            changes["merge_into"] = row.merge_into
        if "drop" in row.cells:
            changes["drop"] = row.drop
        for column, value in changes.items():
            number, earlier = first.setdefault((row.source, row.person, row.side, column), (row.row, value))
            if earlier != value:
                raise PeriroiError(
                    f"{path}: rows {number} and {row.row} disagree on the column {column} of "
                    f"{row.source or row.person}. Keep one."
                )
