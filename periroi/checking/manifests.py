"""Checks the rows of a manifest."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from periroi.checking.findings import Finding, found, unless_unreadable
from periroi.data.columns import COPY_GROUP, FINGERPRINT
from periroi.data.copies import with_copy_groups
from periroi.data.folder import is_dataset
from periroi.data.identity import PERSON, identities, label_conflicts, same_people
from periroi.data.manifest import filled, with_empty
from periroi.data.origins import read_traced


def check_manifest(path: Path, others: list[Path]) -> Iterator[Finding]:
    rows = with_copy_groups(read_traced(path))
    if rows.is_empty():
        yield from found("error", "empty", path, "It has no rows", [path.name])
    yield from check_files(rows, path)
    yield from check_labels(rows, path)
    unknown = rows.filter(pl.col("subject") == "")["path"]
    yield from found("note", "unknown_subject", path, "Rows without a subject, which protocols leave out", unknown)
    if is_dataset(path.parent):
        unseen = with_empty(rows, FINGERPRINT).filter(pl.col(FINGERPRINT) == "")["path"]
        message = "Rows without a fingerprint, whose resized copies cannot be found; periroi crop --force adds them"
        yield from found("note", "no_fingerprint", path, message, unseen)
    for other in others:
        yield from unless_unreadable(other, _check_against(rows, path, other))


def _check_against(rows: pl.DataFrame, path: Path, other: Path) -> Iterator[Finding]:
    shared = same_people(rows, identities(read_traced(other)))["subject"]
    message = f"People who are also in {other}; use --exclude to train on one and test on the other"
    yield from found("note", "shared_people", path, message, shared)


def check_files(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    folder = str(path.parent)
    crops = rows["path"]
    missing = (crop for crop in crops if not _has_bytes(os.path.join(folder, crop)))
    message = "Crops that are missing or empty; crop again, or mend the paths"
    yield from found("error", "missing_file", path, message, missing)
    repeated = crops.filter(crops.is_duplicated()).unique()
    yield from found("error", "duplicate_row", path, "Crops that are listed twice; keep one row of each", repeated)


def check_labels(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    yield from found("error", "conflicting_labels", path, "People with two labels; keep one", label_conflicts(rows))

    copies = copied_eyes(rows)
    of_two = copies.filter(pl.col("people") > 1)
    message = "Duplicate files under different subjects; remove or relabel one"
    yield from found("error", "duplicate_file", path, message, of_two["names"].list.join(" = ").unique())
    of_one = copies.filter(pl.col("people") == 1, pl.col("names").list.len() > 1)
    message = "Duplicate files, which splits keep together"
    yield from found("note", "duplicate_file", path, message, of_one["names"].list.join(" = ").unique())


def copied_eyes(rows: pl.DataFrame) -> pl.DataFrame:
    """Return, for each eye that has several rows, its files' `names` and the number of `people` it is filed under."""
    eye = [COPY_GROUP, *(name for name in ("side", "face") if name in rows.columns)]
    known = with_empty(rows, COPY_GROUP).filter(pl.col("source_hash") != "", pl.col("subject") != "")
    known = known.with_columns(filled(COPY_GROUP, pl.col("source_hash")))
    name = pl.when(pl.col("source") != "").then("source").otherwise("path")
    repeated = known.filter(pl.struct(eye).is_duplicated())
    return repeated.group_by(eye).agg(names=name.unique().sort(), people=pl.struct(PERSON).n_unique())


def _has_bytes(path: str) -> bool:
    try:
        return os.path.getsize(path) > 0
    except OSError, ValueError:
        return False
