"""Writes a data set's tables from the ledger and its corrections, and removes the crops that they no longer name."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from periroi.cropping.earlier import Earlier
from periroi.cropping.job import CROP_NAME, Cropper, printable
from periroi.cropping.ledger import Ledger
from periroi.cropping.tables import Counts, Tables, replacing_dataset, replacing_tables, writing
from periroi.data.columns import COLUMNS, LATER_COLUMNS
from periroi.data.folder import CORRECTIONS, CROPS, UNCORRECTED, DataSetRecord, corrections_hash
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.io.caches import Cache
from periroi.io.cells import read_own_rows
from periroi.io.files import PARTIAL, file_hash
from periroi.wording import some

# A rerun may remove this many photos' rows, or this share of them, unasked.
_FEW_REMOVED = 4
_SHARE_REMOVED = 0.05


@dataclass
class Published:
    """What `CropSummary` tells of the tables. `named` has everybody with a photo, whether or not it gave a crop."""

    counts: Counts
    named: set[str]
    removed: int = 0
    corrections: int = 0
    recut: int = 0
    misfits: list[str] = field(default_factory=list)
    corrected_crops: set[str] = field(default_factory=set)


def publish(
    earlier: Earlier, source: Source, ledger: Ledger, cropper: Cropper, record: DataSetRecord, force: bool
) -> Published:
    """Make the new tables the data set's. Until they are whole, the old ones and their crops stand."""
    folder = earlier.folder
    if corrections_hash(folder) or earlier.detected != Tables.at(folder):
        published = _publish_corrected(earlier, source, ledger, cropper, record, force)
    else:
        with replacing_dataset(folder, record) as tables:
            published = _write_detected(earlier, source, ledger, tables, force)
    ledger.keep_only(source.images)
    if _sweep(folder, ledger, published.corrected_crops):
        Cache(folder).clear()
    return published


def _publish_corrected(
    earlier: Earlier, source: Source, ledger: Ledger, cropper: Cropper, record: DataSetRecord, force: bool
) -> Published:
    # The reader of tables is slow to import, so a data set without corrections does not load it.
    from periroi.cropping.corrections.apply import keep_record
    from periroi.cropping.corrections.overlay import overlay
    from periroi.cropping.corrections.table import read_corrections

    folder = earlier.folder
    record = record.replace(corrections_hash=corrections_hash(folder))
    corrections = read_corrections(folder / CORRECTIONS)
    (folder / UNCORRECTED).mkdir(exist_ok=True)
    with replacing_dataset(folder, record) as tables, replacing_tables(folder / UNCORRECTED) as detected:
        published = _write_detected(earlier, source, ledger, detected, force)
        overlaid = overlay(
            detected, tables, corrections, cropper, lambda image, side: source.cells(source.read(image), side)
        )
    keep_record(folder, overlaid)
    return Published(
        counts=overlaid.counts,
        named=published.named - published.counts.subjects,  # A merged id has not lost its crops.
        removed=published.removed,
        corrections=len(corrections),
        recut=overlaid.recut,
        misfits=overlaid.applied.misfits,
        corrected_crops=overlaid.applied.crops(),
    )


def _write_detected(earlier: Earlier, source: Source, ledger: Ledger, tables: Tables, force: bool) -> Published:
    columns = dict.fromkeys(name for name in COLUMNS if name not in LATER_COLUMNS or ledger.has_column(name))
    for image in source.images:
        columns.update(dict.fromkeys(source.read(image).labels))

    named = set()
    with writing(tables, columns) as writer:
        for image in source.images:
            record = source.read(image)
            result = ledger.result(image)
            for eye in result.rows:
                cells = source.cells(record, eye["side"])
                if eye["face"] != 0:  # A bystander shares only the photograph.
                    cells = {name: cells[name] for name in ("source", "photo", "population")}
                writer.write_row({"source_hash": result.source_hash} | eye | cells)
            for side, reason, detail in result.rejections:
                writer.write_rejection(printable(image), side, reason, detail)
            named.add(record.subject)
    return Published(writer.counts, named - {""}, _count_removed(earlier, tables.manifest, force))


def _count_removed(earlier: Earlier, manifest: Path, force: bool) -> int:
    """Count the photos that lose their rows. Many at once may mean that a disk is not there."""
    if earlier.record is None or earlier.record.manifest_hash == file_hash(manifest):
        return 0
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


def _sweep(folder: Path, ledger: Ledger, corrected: Collection[str]) -> int:
    """Delete outdated crops, whose number it returns, and the leftovers of stopped runs. Other files are users'."""
    for partial in (*folder.glob(f".*{PARTIAL}"), *folder.glob(f"{UNCORRECTED}/.*{PARTIAL}")):
        partial.unlink(missing_ok=True)
    outdated = 0
    for below, _, names in os.walk(folder / CROPS, topdown=False):
        prefix = Path(below).relative_to(folder).as_posix()
        for name in names:
            crop = f"{prefix}/{name}"
            is_outdated = bool(CROP_NAME.fullmatch(name)) and not (ledger.lists(crop) or crop in corrected)
            if is_outdated or name.endswith(PARTIAL):
                os.remove(os.path.join(below, name))
            outdated += is_outdated
        if prefix != CROPS and not os.listdir(below):
            os.rmdir(below)
    return outdated
