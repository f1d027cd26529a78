"""Writes manifest.csv and rejected.csv from the ledger, and removes the crops that they no longer name."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from periroi import manifest
from periroi.cropping.job import CROP_NAME, printable
from periroi.cropping.ledger import Ledger
from periroi.datasets import Source
from periroi.io.cells import row_writer
from periroi.io.files import PARTIAL, file_hash, replacing
from periroi.store import CROPS, MANIFEST, REJECTED, Description, write_description


@dataclass
class Counts:
    """`cropped` counts photos with a row; `rejected` counts the rows of rejected.csv by reason."""

    cropped: int = 0
    eyes: int = 0
    subjects: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)


def publish(folder: Path, source: Source, ledger: Ledger, description: Description) -> Counts:
    """Make the new tables the data set's. Until they are whole, the old ones and their crops stand."""
    with replacing(folder / MANIFEST, durable=True) as rows, replacing(folder / REJECTED, durable=True) as rejections:
        with _open(rows) as rows_file, _open(rejections) as rejections_file:
            counts = _write_tables(source, ledger, rows_file, rejections_file)
        manifest_hash = file_hash(rows)
        # Without a hash, a stop between here and the end does not make the manifest look edited.
        write_description(folder, description | {"manifest_hash": None})
    write_description(folder, description | {"manifest_hash": manifest_hash})
    ledger.keep_only(source.images)
    _sweep(folder, ledger)
    return counts


def _write_tables(source: Source, ledger: Ledger, rows_file: TextIO, rejections_file: TextIO) -> Counts:
    columns = dict.fromkeys(manifest.COLUMNS)
    for image in source.images:
        columns.update(dict.fromkeys(source.read(image).labels))
    write_row, write_rejection = row_writer(rows_file), row_writer(rejections_file)
    write_row(columns)
    write_rejection(manifest.REJECTED_COLUMNS)

    counts = Counts()
    for image in source.images:
        record, outcome = source.read(image), ledger.outcome(image)
        origin = {"source": image, "photo": image, "source_hash": outcome.source_hash, "population": source.population}
        for eye in outcome.rows:
            labels = record.labels | record.eye_labels.get(eye["side"], {})
            row = origin | eye | (labels if eye["face"] == 0 else {"photo": labels.get("photo", image)})
            write_row(row.get(column, "") for column in columns)
            counts.subjects.update(filter(None, [row.get("subject")]))
        for side, reason, detail in outcome.rejections:
            write_rejection((printable(image), side, reason, detail))
            counts.rejected[reason] += 1
        counts.cropped += bool(outcome.rows)
        counts.eyes += len(outcome.rows)
    return counts


def _sweep(folder: Path, ledger: Ledger) -> None:
    """Delete outdated crops and the leftovers of stopped runs. Files with other names are not periroi's."""
    for partial in folder.glob(f".*{PARTIAL}"):
        partial.unlink()
    for below, _, names in os.walk(folder / CROPS, topdown=False):
        prefix = Path(below).relative_to(folder).as_posix()
        for name in names:
            if name.endswith(PARTIAL) or (CROP_NAME.fullmatch(name) and not ledger.lists(f"{prefix}/{name}")):
                os.remove(os.path.join(below, name))
        if prefix != CROPS and not os.listdir(below):
            os.rmdir(below)


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
