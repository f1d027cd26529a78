"""The data set that an earlier `crop` left in a folder, and what of it a rerun keeps."""

import csv
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from periroi.cropping.settings import CropSettings
from periroi.cropping.tables import Tables
from periroi.data.folder import CORRECTIONS, MANIFEST, RECORD, REJECTED, UNCORRECTED, DataSetRecord, Survey, read_record
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.io.cells import read_own_rows
from periroi.io.files import file_hash
from periroi.io.outputs import FOREIGN, Existing, claim
from periroi.io.records import as_json

_SHARE_UNLISTED = 0.05  # Of the photos, which a complete table of landmarks may have had to leave out.


@dataclass(frozen=True)
class Earlier:
    """`record` is None where periroi has not cropped into the folder."""

    folder: Path
    record: DataSetRecord | None

    @classmethod
    def at(cls, folder: Path) -> Earlier:
        return cls(folder, read_record(folder))

    @property
    def detected(self) -> Tables:
        """Where its tables lie as they were before any correction."""
        kept = Tables.at(self.folder / UNCORRECTED)
        is_corrected = kept.manifest.is_file() or (self.record and self.record.corrections_hash)
        return kept if is_corrected else Tables.at(self.folder)

    def has_detections(self) -> bool:
        return all(table.is_file() for table in self.detected)

    def rows(self) -> Iterator[dict[str, str]]:
        """Yield the manifest's rows, uncorrected if those are kept. One that was edited past reading has none."""
        manifest = next(filter(Path.is_file, (self.detected.manifest, self.folder / MANIFEST)), None)
        if self.record and manifest:
            with suppress(UnicodeDecodeError, csv.Error):
                yield from (row for row in read_own_rows(manifest) if {"source", "subject"} <= row.keys())

    def is_edited(self) -> bool:
        if not (self.record and (self.folder / MANIFEST).is_file()):
            return False
        return self.record.manifest_hash not in (None, file_hash(self.folder / MANIFEST))

    def survey(self, source: Source, input: str) -> Survey | None:
        """Return how these photos were cropped before, so that neither new photos nor a new release change that."""
        if self.record is None or input not in ("auto", self.record.settings.input):
            return None
        images = set(source.images)
        if not any(row["source"] in images for row in self.rows()):
            return None
        return self.record.survey or Survey(input=self.record.settings.input)

    def population(self, source: Source) -> tuple[str, bool]:
        """Return the population where none is given, and whether it was stated. A renamed folder keeps its people."""
        if self.record and (self.record.population_stated or self.record.settings.layout == source.layout):
            return self.record.settings.population, self.record.population_stated
        return source.population, False

    def has_settings(self, settings: CropSettings) -> bool:
        """Whether its landmarks and crops hold under these settings."""
        return self.record is not None and settings.as_json().items() <= as_json(self.record.settings).items()

    def refuse_partial_landmarks(self, source: Source, landmarks: Path) -> None:
        """New landmarks for only some of the photos are meant to mend those, and would remove all the others."""
        if self.record is None or self.record.landmarks == os.path.abspath(landmarks):
            return
        cropped = {row["source"] for row in self.rows()}.intersection(source.images)
        lost = sum(not source.read(image).hints.annotations for image in cropped)
        if lost > _SHARE_UNLISTED * len(cropped):
            raise PeriroiError(
                f"--landmarks replaces detection, and {landmarks} lacks {lost:,} of the {len(cropped):,} photos of "
                f"{self.folder}. Nothing was changed. To mend only its eyes, put its rows into "
                f"{self.folder / CORRECTIONS}, and crop without --landmarks. To crop only them, pass another --name."
            )

    def claim(self, new: DataSetRecord, force: bool) -> None:
        """Apply the policy, and mark the folder before crops go into it, so that none is ever taken for a photo."""
        claim(self.folder, self._existing(new), _chosen(new), force=force, option="--name")
        if self.record is None:
            new.write(self.folder / RECORD)

    def _existing(self, new: DataSetRecord) -> Existing | None:
        old = self.record
        if old is None:
            has_files = any((self.folder / name).exists() for name in (MANIFEST, RECORD, REJECTED))
            return Existing(loss=FOREIGN) if has_files else None
        if self.is_edited():
            loss = f"has a {MANIFEST} that was edited, and the edits would be lost. Those in {CORRECTIONS} are kept"
            return Existing(settings=_chosen(old), loss=loss)
        if not any(self.rows()):
            return None
        loss = ""
        if old.source != new.source:
            loss = f"was cropped from {old.source}. If the photos have only moved, --force keeps their crops"
        elif old.labels and not new.labels:
            loss = f"was made with --labels {old.labels}, and would lose them"
        elif old.pattern and not new.pattern:
            loss = f"was made with --pattern {old.pattern}, and would lose its labels"
        return Existing(settings=_chosen(old), loss=loss)


def _chosen(record: DataSetRecord) -> dict[str, Any]:
    """The locator comes with the release, so it is no choice."""
    return {name: value for name, value in as_json(record.settings).items() if name != "locator"}
