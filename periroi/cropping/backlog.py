"""The photos that a run must crop: those that the ledger does not already answer for."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from periroi.cropping.earlier import Earlier
from periroi.cropping.job import OUT_OF_REACH, Cropper, Job, PhotoResult, Row, crop_token
from periroi.cropping.ledger import Ledger
from periroi.data.columns import FINGERPRINT, MEASURES
from periroi.datasets.source import Source
from periroi.io.cells import read_own_rows
from periroi.io.files import digest, stamp_of


class Backlog:
    """Iterate over it for the jobs, and hand each result to `finish`.

    A data set keeps its landmarks, and the name of its first `locator`, until it is cropped with other
    settings. `done` counts the photos dealt with so far, and `out_of_reach` those that kept their rows unread.
    """

    def __init__(
        self, source: Source, ledger: Ledger, cropper: Cropper, earlier: Earlier, current_locator: str, force: bool
    ) -> None:
        self._source = source
        self._ledger = ledger
        self._earlier = earlier
        self._force = force
        self._keeps_results = earlier.has_settings(cropper.settings)
        self.locator = earlier.record.settings.locator if earlier.record and self._keeps_results else current_locator
        self._has_other_locator = self.locator != current_locator
        # Stored crops' names hash this very text.
        self._settings = str(cropper.settings.as_json() | {"locator": self.locator} | cropper.survey.corrections())
        self.done = 0
        self.out_of_reach = 0

    def __iter__(self) -> Iterator[Job]:
        if self._keeps_results and self._ledger.is_empty():
            self._recover_ledger()
        for image in self._source.images:
            job = self._job(image, stamp_of(self._source.root / image))
            stamp, earlier = self._ledger.earlier(image, job.signature) or (None, None)
            if earlier is None:
                yield job
                continue
            lacks_crops = not self._ledger.has_crops_of(earlier)
            # Rows that 0.1.0 wrote get one only when asked, since a changed manifest outdates its protocols.
            lacks_fingerprint = self._force and any(not row.get(FINGERPRINT) for row in earlier.rows)
            if lacks_crops and not self._has_other_locator:
                yield job
            elif lacks_crops or lacks_fingerprint or stamp != job.stamp:
                yield job._replace(earlier=earlier, lacks_crops=lacks_crops, lacks_fingerprint=lacks_fingerprint)
            else:
                self.done += 1

    def finish(self, job: Job, result: PhotoResult) -> None:
        """Record a result, unless it would replace good rows only because their photo cannot be read just now."""
        self.done += 1
        is_out_of_reach = any(reason in OUT_OF_REACH for _, reason, _ in result.rejections)
        if is_out_of_reach and self._keeps_results and self._ledger.has_rows_of(job.source):
            self.out_of_reach += 1
        else:
            self._ledger.record(job, result)

    def _job(self, image: str, stamp: str) -> Job:
        record = self._source.read(image)
        signature = digest(f"{self._settings}{record.hints}{record.misfiled}".encode())[:16]
        return Job(image, record.hints, signature, stamp, record.misfiled)

    def _recover_ledger(self) -> None:
        """Take the results from the manifest, since the photos may be out of reach and the locator another."""
        folder = self._earlier.folder
        if self._earlier.is_edited() or not self._earlier.has_detections():
            return
        rejections = defaultdict(list)
        for row in read_own_rows(self._earlier.detected.rejected):
            rejections[row["source"]].append((row["side"], row["reason"], row["detail"]))
        images = set(self._source.images)
        for image, group in itertools.groupby(self._earlier.rows(), operator.itemgetter("source")):
            rows = [*group]
            source_hash = rows[0]["source_hash"]
            job = self._job(image, stamp="") if image in images else None
            if job and crop_token(job, source_hash) in rows[0]["path"]:
                sizes = [_size(folder / row["path"]) for row in rows]
                self._ledger.restore(job, PhotoResult(source_hash, [*map(_measured, rows)], sizes, rejections[image]))


def _measured(row: dict[str, str]) -> Row:
    """Return the cells of a manifest's row that came from its photo."""
    return {name: row[name] for name in ("path", "side", *MEASURES) if name in row} | {"face": int(row["face"])}


def _size(path: Path) -> int:
    """A file that is missing or empty gets a size that none has."""
    return (path.is_file() and path.stat().st_size) or -1
