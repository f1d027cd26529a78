"""Writes manifest.csv and rejected.csv, and counts what goes into them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from periroi.data.columns import LEAST_COVERAGE, REJECTED_COLUMNS
from periroi.data.folder import MANIFEST, RECORD, REJECTED, DataSetRecord, read_record
from periroi.io.cells import row_writer
from periroi.io.files import file_hash, replacing


class Tables(NamedTuple):
    """The files of a manifest and of its rejections."""

    manifest: Path
    rejected: Path

    @classmethod
    def at(cls, folder: Path) -> Tables:
        return cls(folder / MANIFEST, folder / REJECTED)


@dataclass
class Counts:
    """The figures of `CropSummary` that come from the tables."""

    cropped: int = 0
    eyes: int = 0
    padded: int = 0
    mended_sides: int = 0
    subjects: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)


class Writer:
    """Give it each photo's rows one after the other."""

    def __init__(self, columns: Iterable[str], rows_file: TextIO, rejections_file: TextIO) -> None:
        self._columns = [*columns]
        self._write_row = row_writer(rows_file)
        self._write_rejection = row_writer(rejections_file)
        self._write_row(self._columns)
        self._write_rejection(REJECTED_COLUMNS)
        self._last_source = ""
        self.counts = Counts()

    def write_row(self, row: Mapping[str, Any]) -> None:
        self._write_row(row.get(column, "") for column in self._columns)
        self.counts.cropped += row["source"] != self._last_source
        self._last_source = row["source"]
        self.counts.eyes += 1
        self.counts.padded += float(row["coverage"]) < LEAST_COVERAGE
        self.counts.mended_sides += "side" in row.get("mended", "")
        if row.get("subject"):
            self.counts.subjects.add(row["subject"])

    def write_rejection(self, source: str, side: str, reason: str, detail: str) -> None:
        self._write_rejection((source, side, reason, detail))
        self.counts.rejected[reason] += 1


@contextmanager
def writing(tables: Tables, columns: Iterable[str]) -> Iterator[Writer]:
    with _open(tables.manifest) as rows_file, _open(tables.rejected) as rejections_file:
        yield Writer(columns, rows_file, rejections_file)


@contextmanager
def replacing_tables(folder: Path) -> Iterator[Tables]:
    """Yield two files to write, which become a folder's tables only if the block succeeds."""
    final = Tables.at(folder)
    with replacing(final.manifest, durable=True) as manifest, replacing(final.rejected, durable=True) as rejected:
        yield Tables(manifest, rejected)


@contextmanager
def replacing_dataset(folder: Path, record: DataSetRecord) -> Iterator[Tables]:
    """Do as `replacing_tables` does for a data set's own tables, and write the record that vouches for them."""
    with replacing_tables(folder) as tables:
        yield tables
        final = record.replace(manifest_hash=file_hash(tables.manifest))
        has_changed = not final.says_the_same(read_record(folder))
        if has_changed:  # Without a hash, a stop between here and the end does not make the manifest look edited.
            record.replace(manifest_hash=None).write(folder / RECORD)
    if has_changed:
        final.write(folder / RECORD)


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
