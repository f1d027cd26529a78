"""A data set as its corrections leave it, without cutting anything."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from periroi.cropping.corrections.fitting import merges_of
from periroi.cropping.corrections.labels import is_dropped, relabelled
from periroi.cropping.corrections.table import Cells, Correction
from periroi.cropping.corrections.uncorrected import Uncorrected
from periroi.data.folder import CORRECTIONS
from periroi.errors import PeriroiError
from periroi.reviewing.detections import Detections

DROPPED = "#dropped"


class Unknown(PeriroiError):
    """A request names something that is not the data set's."""


class Owner(NamedTuple):
    """The photo, or else the person, that a correction is about."""

    source: str = ""
    person: str = ""


class State:
    """It never changes. Corrections that contradict each other raise a PeriroiError.

    Attributes:
        detections: What the corrections lie over.
        written: Every row of the file, in order.
        corrections: Those whose photo or person is there.
        misfits: The others.
        merges: The id under which each merged one ends.
        rows: Those of the detections, relabelled, and with the column DROPPED.
    """

    def __init__(self, detections: Detections, corrections: list[Correction]) -> None:
        path = detections.folder / CORRECTIONS
        self.detections = detections
        uncorrected = Uncorrected(detections.rows, detections.tables.rejections)
        self.corrections, self.misfits = uncorrected.fit(corrections, detections.cropper.root, path)
        every_row = [*self.corrections, *(misfit.correction for misfit in self.misfits)]
        self.written = sorted(every_row, key=lambda correction: correction.row)
        self.merges = merges_of(self.corrections, path)
        rows = relabelled(uncorrected.rows, self.corrections, path)
        self.rows = rows.with_columns(is_dropped(self.corrections, path).alias(DROPPED))
        self._by_owner = defaultdict(list)
        for correction in self.written:
            self._by_owner[owner_of(correction)].append(correction)

    def of(self, owner: Owner) -> list[Correction]:
        return self._by_owner.get(owner, [])

    def person(self, subject: str) -> str:
        """Return the id that a subject has now."""
        return self.merges.get(subject, subject)

    def subjects(self) -> pl.Series:
        return self.rows["subject"].filter(self.rows["subject"] != "").unique().sort()

    def photo_rows(self, source: str) -> list[Cells]:
        """Return a photo's rows. There is at least one, and its path is empty if the photo gave no crop."""
        rows = self.rows.filter(pl.col("source") == source).to_dicts()
        if not rows:
            raise Unknown(f"The data set has no photo {source!r}.")
        return rows


def owner_of(correction: Correction) -> Owner:
    return Owner(correction.source, correction.person)
