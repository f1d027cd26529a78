"""A data set's folder, and the dataset.json that describes it."""

from pathlib import Path
from typing import ClassVar

import msgspec

from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, file_hash
from periroi.io.records import StoredRecord
from periroi.io.workbooks import WORKBOOK_SUFFIXES
from periroi.roi import Roi, StoredRoi
from periroi.wording import command, quote

RECORD, MANIFEST, REJECTED, CROPS = "dataset.json", "manifest.csv", "rejected.csv", "crops"
LEDGER = ".ledger.sqlite"
CORRECTIONS = "corrections.csv"
UNCORRECTED = "uncorrected"  # The folder that keeps the two tables as they were detected, while there are corrections.
SUSPECTS = "suspects.csv"


class DataSetSettings(StoredRoi, frozen=True, kw_only=True):
    """All that shaped a data set's crops. `locator` hashes the eye locator that it was first cropped with."""

    layout: str
    population: str
    faces: str
    min_face: float
    min_confidence: float
    input: str
    detect: bool
    locator: str


class Survey(msgspec.Struct, frozen=True, kw_only=True):
    """What a sample of the source showed.

    Attributes:
        input: What the images were taken for.
        seen: How many of the sample were of each kind.
        extent_scale: The share of the default extent that their frames fill.
        named_sides: Whether the sides in their names are "trusted", "swapped" or "ignored".
        whites: The value that stands for white in each kind of file with more than 8 bits.
    """

    input: str
    seen: dict[str, int] = {}
    extent_scale: float = 1.0
    named_sides: str = "trusted"
    whites: dict[str, float] = {}

    def corrections(self) -> dict[str, object]:
        """Return those findings, beside the settings, that change a crop."""
        sides = {} if self.named_sides == "trusted" else {"named_sides": self.named_sides}
        return {**sides, **self.whites}


class DataSetRecord(StoredRecord, frozen=True, kw_only=True):
    """dataset.json. `manifest_hash` shows edits to the manifest; it is None while the manifest is being replaced.

    `corrections_hash` is that of the corrections.csv that the manifest holds, if any.
    """

    FORMAT: ClassVar[str] = "periroi-dataset"

    source: str
    source_root: str
    labels: str | None
    landmarks: str | None
    population_stated: bool
    device: str
    settings: DataSetSettings
    pattern: str | None = None
    survey: Survey | None = None
    manifest_hash: str | None = None
    corrections_hash: str | None = None

    @property
    def roi(self) -> Roi:
        return self.settings.to_roi()


def dataset_folder(manifests: Path, name: str) -> Path:
    """Return where the data set of this name lies."""
    if not name.strip(". ") or any(mark in name for mark in "/\\:"):
        raise PeriroiError(f"{name!r} cannot name a data set. Pass --name with a plain name, such as study.")
    return manifests / name


def find_manifest(name: AnyPath, manifests: Path) -> Path:
    """Return the manifest of a data set, given its name, its folder or the CSV file itself. It must be up to date."""
    manifest = locate_manifest(name, manifests)
    if manifest.name == MANIFEST and has_new_corrections(manifest.parent):
        remedy = command("check", name, manifests=manifests)
        raise PeriroiError(f"{manifest} is older than its {CORRECTIONS}. Apply them with: {remedy}")
    return manifest


def locate_manifest(name: AnyPath, manifests: Path) -> Path:
    """Do as `find_manifest` does, whether or not the manifest holds its corrections."""
    for path in (manifests / name / MANIFEST, Path(name) / MANIFEST, Path(name)):
        if path.is_file():
            return path
    if is_dataset(manifests / name):
        raise PeriroiError(f"The cropping of {name} has not finished. Run its periroi crop command again.")
    known = ", ".join(path.parent.name for path in all_manifests(manifests)) or "none"
    raise PeriroiError(
        f"There is no data set {str(name)!r} in {manifests} (it holds: {known}). "
        f"Make it with: periroi crop PHOTOS --name {quote(Path(name).name or 'NAME')}"
    )


def has_new_corrections(folder: Path) -> bool:
    """Whether a data set's corrections were written, changed or deleted since its manifest was."""
    record = read_record(folder)
    if record is None:
        return False
    was_stopped = record.manifest_hash is None and (folder / UNCORRECTED / MANIFEST).is_file()
    return was_stopped or record.corrections_hash != corrections_hash(folder)


def corrections_hash(folder: Path) -> str | None:
    """Return None for a data set without corrections. A file that would be overlooked is an error."""
    for suffix in (*WORKBOOK_SUFFIXES, ".tsv", ".txt", ".csv.txt", ".csv.csv"):
        if (stray := (folder / CORRECTIONS).with_suffix(suffix)).exists() and not (folder / CORRECTIONS).is_file():
            raise PeriroiError(f"{stray} would not be read. Save it as {CORRECTIONS}, or move it elsewhere.")
    return file_hash(folder / CORRECTIONS) if (folder / CORRECTIONS).is_file() else None


def all_manifests(manifests: Path) -> list[Path]:
    return sorted(manifests.glob(f"*/{MANIFEST}"))


def is_dataset(folder: Path) -> bool:
    """Whether periroi cropped into this folder."""
    return DataSetRecord.is_at(folder / RECORD)


def enclosing_dataset(path: Path) -> Path | None:
    """Return the data set that `path` is or lies in, if any."""
    return next(filter(is_dataset, (path, *path.parents)), None)


def read_record(folder: Path) -> DataSetRecord | None:
    """Return a folder's dataset.json, or None where periroi wrote none."""
    return DataSetRecord.read(folder / RECORD) if is_dataset(folder) else None


def layout_of(manifest: Path) -> str:
    """Return the layout that a manifest was cropped from, or nothing for one that a user wrote."""
    record = read_record(manifest.parent)
    return record.settings.layout if record else ""
