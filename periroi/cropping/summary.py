"""What `crop` tells of its work."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CropSummary:
    """What `crop` did.

    Attributes:
        name: The data set's.
        folder: Where it lies.
        manifest: Its manifest.csv.
        layout: How the photos lie.
        input: What they were taken to show: "faces", "eyes", "crops", or "auto" for a mix.
        extent: The region's (width, height), or None where the images were kept as they are.
        photos: How many the source holds.
        processed: How many of them were read in this run.
        cropped: How many gave a crop.
        eyes: The manifest's rows.
        subjects: How many people have one.
        first_subjects: The first three of them.
        rejected: The rows of rejected.csv, by reason.
        padded: The eyes whose crops are largely padding.
        mended_sides: The eyes whose picture shows the other side than their name or annotation does.
        removed: The photos that had rows before, and have none now.
        corrections: The rows of corrections.csv.
        recut: The eyes that were cut again for them in this run.
        misfits: Those of the rows that do not fit, each with its reason.
        out_of_reach: The photos that could not be read now, and keep their earlier rows.
        passed_over: The source's other files, by kind.
        without_photos: The folders that hold only such files.
        without_crops: The people whose photos were all rejected.
        suggested_pattern: A --pattern that would find subjects, where none is known and the names seem to hold them.
        joined_on: The column of the labels that named the subjects or photos, or empty without labels.
        labels: The columns that they gave.
        code_page: The one that their file was taken to be in, or empty for Unicode and workbooks.
        unused_labels: The rows of the labels that fit no photo.
        unlabelled: The subjects or photos that no row of the labels fits.
        unused_landmarks: The rows of the landmarks that fit no photo.
        seconds: How long it took.
    """

    name: str
    folder: Path
    manifest: Path
    layout: str
    input: str
    extent: tuple[float, float] | None
    photos: int
    processed: int
    cropped: int
    eyes: int
    subjects: int
    first_subjects: list[str]
    rejected: dict[str, int]
    padded: int
    mended_sides: int
    removed: int
    corrections: int
    recut: int
    misfits: list[str]
    out_of_reach: int
    passed_over: dict[str, int]
    without_photos: list[str]
    without_crops: list[str]
    suggested_pattern: str | None
    joined_on: str
    labels: list[str]
    code_page: str
    unused_labels: list[str]
    unlabelled: list[str]
    unused_landmarks: list[str]
    seconds: float
