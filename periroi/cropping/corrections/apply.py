"""Brings a data set's manifest up to date with its corrections.csv, without looking for new photos."""

import functools
import shutil
from pathlib import Path

from periroi.cropping.corrections.applied import APPLIED, Applied
from periroi.cropping.corrections.overlay import LabelsOf, Overlaid, overlay
from periroi.cropping.corrections.table import Cells, Correction, read_corrections
from periroi.cropping.corrections.uncorrected import Uncorrected
from periroi.cropping.earlier import Earlier
from periroi.cropping.job import Cropper
from periroi.cropping.settings import CropSettings
from periroi.cropping.tables import Tables, replacing_dataset, replacing_tables
from periroi.data.folder import (
    CORRECTIONS,
    CROPS,
    MANIFEST,
    UNCORRECTED,
    DataSetRecord,
    Survey,
    corrections_hash,
)
from periroi.datasets.labels import join_labels
from periroi.datasets.source import Source, open_source, with_eyes_paired
from periroi.errors import PeriroiError
from periroi.geometry import Side
from periroi.io.caches import Cache


def apply(folder: Path) -> None:
    """Lay the corrections over the detections. The caller holds the folder's lock."""
    record = correctable(folder).replace(corrections_hash=corrections_hash(folder))
    corrections = read_corrections(folder / CORRECTIONS)
    detected = Tables.at(folder / UNCORRECTED)
    if not detected.manifest.is_file():
        (folder / UNCORRECTED).mkdir(exist_ok=True)
        with replacing_tables(folder / UNCORRECTED) as copies:
            for table, copy in zip(Tables.at(folder), copies, strict=True):
                shutil.copyfile(table, copy)
    with replacing_dataset(folder, record) as tables:
        overlaid = overlay(detected, tables, corrections, cropper_of(folder, record), _stored_labels(folder, record))
    keep_record(folder, overlaid)


def fitting_corrections(folder: Path) -> list[Correction]:
    """Return those of a data set's corrections whose photo or person is there, spelt as it spells them."""
    path = folder / CORRECTIONS
    if not (corrections := read_corrections(path)):
        return []
    record = correctable(folder)
    return Uncorrected.read(Earlier(folder, record).detected).fit(corrections, Path(record.source_root), path)[0]


def correctable(folder: Path) -> DataSetRecord:
    """Return the record of a data set over which corrections can be laid."""
    earlier = Earlier.at(folder)
    if earlier.record is None:
        raise PeriroiError(f"periroi did not crop {folder}, so it takes no corrections. Edit its manifest instead.")
    if earlier.is_edited():
        raise PeriroiError(
            f"{folder / MANIFEST} was edited, and corrections would replace the edits. "
            f"Write them into {folder / CORRECTIONS}, then run its periroi crop command with --force."
        )
    if not earlier.has_detections():
        raise PeriroiError(
            f"{earlier.detected.manifest} or its rejected.csv is gone. Run its periroi crop command again."
        )
    return earlier.record


def cropper_of(folder: Path, record: DataSetRecord) -> Cropper:
    """Return what cuts more eyes as a data set's were cut."""
    stored = record.settings
    settings = CropSettings(
        record.roi, stored.faces, int(stored.min_face), stored.min_confidence, stored.input, stored.detect
    )
    return Cropper(Path(record.source_root), folder, settings, record.survey or Survey(input=stored.input), "cpu")


def reopen_source(folder: Path, record: DataSetRecord) -> Source:
    """Read the photos' names and labels again. rejected.csv does not say whose a photo is."""
    layout = record.settings.layout
    path = Path(record.source)
    earlier = Earlier(folder, record).rows
    source = open_source(path, None if layout == "folders" else layout, record.pattern, earlier)
    if source.layout != layout:
        source = open_source(path, layout, record.pattern, earlier)
    source = source._replace(population=record.settings.population)
    if record.labels:
        source = join_labels(source, Path(record.labels)).source
    return source if record.settings.input == "faces" else with_eyes_paired(source)


def keep_record(folder: Path, overlaid: Overlaid) -> None:
    """Store what was applied, and delete the crops of corrections that are gone. Call it once the tables stand."""
    outdated = Applied.of(folder).crops() - overlaid.applied.crops()
    overlaid.applied.write(folder / APPLIED)
    for crop in outdated:
        if (folder / crop).resolve().is_relative_to((folder / CROPS).resolve()):
            (folder / crop).unlink(missing_ok=True)
    if outdated:
        Cache(folder).clear()
    if not (folder / CORRECTIONS).is_file():
        for file in (*Tables.at(folder / UNCORRECTED), folder / APPLIED):
            file.unlink()
        if not any((folder / UNCORRECTED).iterdir()):
            (folder / UNCORRECTED).rmdir()


def _stored_labels(folder: Path, record: DataSetRecord) -> LabelsOf:
    """The source is read only for an eye that was not added before."""
    added = Applied.of(folder).added
    source = functools.cache(lambda: reopen_source(folder, record))

    def labels_of(image: str, side: Side) -> Cells:
        return added.get(f"{side}/{image}") or source().cells(source().read(image), side)

    return labels_of
