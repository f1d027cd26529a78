"""Writes manifest.csv and rejected.csv from the ledger, and removes the crops that they no longer name."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from periroi.cropping.job import CROP_NAME, printable
from periroi.cropping.ledger import Ledger
from periroi.data.columns import COLUMNS, REJECTED_COLUMNS
from periroi.data.folder import CROPS, MANIFEST, RECORD, REJECTED, DataSetRecord, read_record
from periroi.datasets.source import Source
from periroi.io.caches import Cache
from periroi.io.cells import row_writer
from periroi.io.files import PARTIAL, file_hash, replacing


@dataclass
class Counts:
    """`cropped` counts photos with a row; `rejected` counts the rows of rejected.csv by reason."""

    cropped: int = 0
    eyes: int = 0
    subjects: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)


def publish(folder: Path, source: Source, ledger: Ledger, record: DataSetRecord) -> Counts:
    """Make the new tables the data set's. Until they are whole, the old ones and their crops stand."""
    with replacing(folder / MANIFEST, durable=True) as rows, replacing(folder / REJECTED, durable=True) as rejections:
        with _open(rows) as rows_file, _open(rejections) as rejections_file:
            counts = _write_tables(source, ledger, rows_file, rejections_file)
        final = record.replace(manifest_hash=file_hash(rows))
        has_changed = not final.says_the_same(read_record(folder))
        if has_changed:  # Without a hash, a stop between here and the end does not make the manifest look edited.
            record.write(folder / RECORD)
    if has_changed:
        final.write(folder / RECORD)
    ledger.keep_only(source.images)
    if _sweep(folder, ledger):
        Cache(folder).clear()
    return counts


def _write_tables(source: Source, ledger: Ledger, rows_file: TextIO, rejections_file: TextIO) -> Counts:
    columns = dict.fromkeys(COLUMNS)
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
            if row.get("subject"):
                counts.subjects.add(row["subject"])
        for side, reason, detail in result.rejections:
            write_rejection((printable(image), side, reason, detail))
            counts.rejected[reason] += 1
        counts.cropped += bool(result.rows)
        counts.eyes += len(result.rows)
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
