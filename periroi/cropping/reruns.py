"""What a rerun finds in a data set's folder, and which photos it must crop."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from periroi.cropping.job import Job, PhotoResult, crop_token
from periroi.cropping.ledger import Ledger
from periroi.cropping.settings import CropSettings
from periroi.data.columns import MEASURES
from periroi.data.folder import MANIFEST, RECORD, REJECTED, DataSetRecord
from periroi.datasets.source import Source
from periroi.io.cells import read_own_rows
from periroi.io.files import digest, file_hash, stamp_of
from periroi.io.outputs import FOREIGN, Existing, claim
from periroi.io.records import as_json


def claim_dataset(folder: Path, old: DataSetRecord | None, new: DataSetRecord, force: bool) -> None:
    """Apply the policy, and mark a folder as a data set before crops go into it, so that none is taken for a photo."""
    claim(folder, _existing(folder, old, new), _chosen(new), force=force, option="--name")
    if old is None:
        new.write(folder / RECORD)


def _chosen(record: DataSetRecord) -> dict[str, Any]:
    """The locator comes with the release, so it is no choice."""
    return {name: value for name, value in as_json(record.settings).items() if name != "locator"}


def _existing(folder: Path, old: DataSetRecord | None, new: DataSetRecord) -> Existing | None:
    if old is None:
        has_files = any((folder / name).exists() for name in (MANIFEST, RECORD, REJECTED))
        return Existing(loss=FOREIGN) if has_files else None
    if not (folder / MANIFEST).exists():
        return None
    loss = ""
    if old.source != new.source:
        loss = f"was cropped from {old.source}. If the photos have only moved, --force keeps their crops"
    elif old.labels and not new.labels:
        loss = f"was made with --labels {old.labels}, and would lose them"
    elif _is_edited(folder, old):
        loss = f"has a {MANIFEST} that was edited, and the edits would be lost"
    return Existing(settings=_chosen(old), loss=loss)


def _is_edited(folder: Path, record: DataSetRecord) -> bool:
    return record.manifest_hash not in (None, file_hash(folder / MANIFEST))


def first_locator(old: DataSetRecord | None, settings: CropSettings, current: str) -> str:
    """A data set keeps its landmarks, and so its locator's name, until it is cropped with other settings."""
    if old and settings.as_json().items() <= as_json(old.settings).items():
        return old.settings.locator
    return current


class Backlog:
    """The photos that the ledger does not already answer for. `unchanged` counts those passed over so far.

    `locator` is the data set's first. Where this release `has_other_locator`, it must not look for the old eyes again.
    """

    def __init__(
        self, source: Source, ledger: Ledger, settings: CropSettings, locator: str, has_other_locator: bool
    ) -> None:
        self._source = source
        self._ledger = ledger
        self._settings = str(settings.as_json() | {"locator": locator})  # Stored crops' names hash this very text.
        self._has_other_locator = has_other_locator
        self.unchanged = 0

    def __iter__(self) -> Iterator[Job]:
        for image in self._source.images:
            job = self._job(image, stamp_of(self._source.root / image))
            stamp, earlier = self._ledger.earlier(image, job.signature) or (None, None)
            if earlier is None:
                yield job
            elif not self._ledger.has_crops_of(earlier):
                yield job._replace(earlier=earlier, lacks_crops=True) if self._has_other_locator else job
            elif stamp != job.stamp:
                yield job._replace(earlier=earlier)
            else:
                self.unchanged += 1

    def recover(self, folder: Path, record: DataSetRecord) -> None:
        """Where the ledger is lost, and the landmarks could not be found again, take them from the manifest."""
        if not (self._has_other_locator and self._ledger.is_empty()):
            return
        if not ((folder / MANIFEST).is_file() and (folder / REJECTED).is_file()) or _is_edited(folder, record):
            return
        rejections = defaultdict(list)
        for row in read_own_rows(folder / REJECTED):
            rejections[row["source"]].append((row["side"], row["reason"], row["detail"]))
        images = set(self._source.images)
        for image, group in itertools.groupby(read_own_rows(folder / MANIFEST), operator.itemgetter("source")):
            rows = [*group]
            source_hash = rows[0]["source_hash"]
            job = self._job(image, stamp="") if image in images else None
            if job and crop_token(job, source_hash) in rows[0]["path"]:
                sizes = [_size(folder / row["path"]) for row in rows]
                self._ledger.restore(job, PhotoResult(source_hash, [*map(_measured, rows)], sizes, rejections[image]))

    def _job(self, image: str, stamp: str) -> Job:
        hints = self._source.read(image).hints
        return Job(image, hints, digest(f"{self._settings}{hints}".encode())[:16], stamp)


def _measured(row: dict[str, str]) -> dict[str, Any]:
    """Return the cells of a manifest's row that came from its photo."""
    return {name: row[name] for name in ("path", "side", *MEASURES) if name in row} | {"face": int(row["face"])}


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
