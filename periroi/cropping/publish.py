"""Writes manifest.csv and rejected.csv from the ledger, and removes the crops that they no longer name."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from periroi.cropping.earlier import Earlier
from periroi.cropping.job import CROP_NAME, Row, printable
from periroi.cropping.ledger import Ledger
from periroi.data.columns import COLUMNS, LATER_COLUMNS, LEAST_COVERAGE, REJECTED_COLUMNS
from periroi.data.folder import CROPS, MANIFEST, RECORD, REJECTED, DataSetRecord, read_record
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.io.caches import Cache
from periroi.io.cells import read_own_rows, row_writer
from periroi.io.files import PARTIAL, file_hash, replacing
from periroi.wording import some

# A rerun may remove this many photos' rows, or this share of them, unasked.
_FEW_REMOVED = 4
_SHARE_REMOVED = 0.05


@dataclass
class Counts:
    """The figures of `CropSummary` that come from the tables. `without_crops` has all with a rejected photo."""

    cropped: int = 0
    eyes: int = 0
    padded: int = 0
    mended_sides: int = 0
    removed: int = 0
    subjects: set[str] = field(default_factory=set)
    without_crops: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)

    def add(self, row: Row) -> None:
        self.eyes += 1
        self.padded += float(row["coverage"]) < LEAST_COVERAGE
        self.mended_sides += "side" in row.get("mended", "")
        if row.get("subject"):
            self.subjects.add(row["subject"])


def publish(earlier: Earlier, source: Source, ledger: Ledger, record: DataSetRecord, force: bool) -> Counts:
    """Make the new tables the data set's. Until they are whole, the old ones and their crops stand."""
    folder = earlier.folder
    with replacing(folder / MANIFEST, durable=True) as rows, replacing(folder / REJECTED, durable=True) as rejections:
        with _open(rows) as rows_file, _open(rejections) as rejections_file:
            counts = _write_tables(source, ledger, rows_file, rejections_file)
        final = record.replace(manifest_hash=file_hash(rows))
        if earlier.record and earlier.record.manifest_hash != final.manifest_hash:
            counts.removed = _count_removed(earlier, rows, force)
        has_changed = not final.says_the_same(read_record(folder))
        if has_changed:  # Without a hash, a stop between here and the end does not make the manifest look edited.
            record.write(folder / RECORD)
    if has_changed:
        final.write(folder / RECORD)
    ledger.keep_only(source.images)
    if _sweep(folder, ledger):
        Cache(folder).clear()
    return counts


def _count_removed(earlier: Earlier, manifest: Path, force: bool) -> int:
    """Count the photos that lose their rows. Many at once may mean that a disk is not there."""
    gone = {row["source"] for row in earlier.rows()}
    before = len(gone)
    gone.difference_update(row["source"] for row in read_own_rows(manifest))
    if len(gone) > max(_FEW_REMOVED, _SHARE_REMOVED * before) and not force:
        raise PeriroiError(
            f"{len(gone):,} of the {before:,} photos of {earlier.folder} are gone or no longer give a crop: "
            f"{some(sorted(gone), 3)}. Nothing was changed. If a disk is not mounted, mount it. "
            "To remove their rows and crops, pass --force."
        )
    return len(gone)


def _write_tables(source: Source, ledger: Ledger, rows_file: TextIO, rejections_file: TextIO) -> Counts:
    columns = dict.fromkeys(name for name in COLUMNS if name not in LATER_COLUMNS or ledger.has_column(name))
    for image in source.images:
        columns.update(dict.fromkeys(source.read(image).labels))
    write_row = row_writer(rows_file)
    write_rejection = row_writer(rejections_file)
    write_row(columns)
    write_rejection(REJECTED_COLUMNS)

    counts = Counts()
    for image in source.images:
        record = source.read(image)
        result = ledger.result(image)
        origin = {"source": image, "photo": image, "source_hash": result.source_hash, "population": source.population}
        for eye in result.rows:
            labels = record.labels | record.eye_labels.get(eye["side"], {})
            if eye["face"] != 0:  # A bystander shares only the photograph.
                labels = {"photo": labels.get("photo", image)}
            row = origin | eye | labels
            write_row(row.get(column, "") for column in columns)
            counts.add(row)
        for side, reason, detail in result.rejections:
            write_rejection((printable(image), side, reason, detail))
            counts.rejected[reason] += 1
        counts.cropped += bool(result.rows)
        if record.subject and not result.rows:
            counts.without_crops.add(record.subject)
    return counts


def _sweep(folder: Path, ledger: Ledger) -> int:
    """Delete outdated crops, whose number it returns, and the leftovers of stopped runs. Other files are users'."""
    for partial in folder.glob(f".*{PARTIAL}"):
        partial.unlink()
    outdated = 0
    for below, _, names in os.walk(folder / CROPS, topdown=False):
        prefix = Path(below).relative_to(folder).as_posix()
        for name in names:
            is_outdated = bool(CROP_NAME.fullmatch(name)) and not ledger.lists(f"{prefix}/{name}")
            if is_outdated or name.endswith(PARTIAL):
                os.remove(os.path.join(below, name))
            outdated += is_outdated
        if prefix != CROPS and not os.listdir(below):
            os.rmdir(below)
    return outdated


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
