"""Checks the rows of a manifest."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from periroi.checking.findings import Finding, found, unless_unreadable
from periroi.rows import PERSON, identities, label_conflicts, read_manifest, same_people, with_hashes


def check_manifest(path: Path, others: list[Path]) -> Iterator[Finding]:
    rows = with_hashes(read_manifest(path), path.parent)
    yield from found("error", "empty", path, "It has no rows", [] if rows.height else [path.name])
    yield from check_files(rows, path)
    yield from check_labels(rows, path)
    unknown = rows.filter(pl.col("subject") == "")["path"]
    yield from found("note", "unknown_subject", path, "Rows without a subject, which protocols leave out", unknown)
    for other in others:
        yield from unless_unreadable(other, _check_against(rows, path, other))


def _check_against(rows: pl.DataFrame, path: Path, other: Path) -> Iterator[Finding]:
    shared = same_people(rows, identities(read_manifest(other), other.parent))["subject"]
    message = f"People who are also in {other}; use --exclude to train on one and test on the other"
    yield from found("note", "shared_people", path, message, shared)


def check_files(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    folder, crops = str(path.parent), rows["path"]
    missing = (crop for crop in crops if not _has_bytes(os.path.join(folder, crop)))
    yield from found(
        "error", "missing_file", path, "Crops that are missing or empty; crop again, or mend the paths", missing
    )
    repeated = crops.filter(crops.is_duplicated()).unique()
    yield from found("error", "duplicate_row", path, "Crops that are listed twice; keep one row of each", repeated)


def check_labels(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    yield from found("error", "conflicting_labels", path, "People with two labels; keep one", label_conflicts(rows))
    eye = ["source_hash", "side", *(["face"] if "face" in rows.columns else [])]
    copies = rows.filter(pl.col("source_hash") != "", pl.col("subject") != "").filter(pl.struct(eye).is_duplicated())
    name = pl.when(pl.col("source") != "").then("source").otherwise("path")
    copies = copies.group_by(eye).agg(names=name.unique().sort(), owners=pl.struct(PERSON).n_unique())
    for level, owners, message in (
        ("error", pl.col("owners") > 1, "Duplicate files under different subjects; remove or relabel one"),
        (
            "note",
            (pl.col("owners") == 1) & (pl.col("names").list.len() > 1),
            "Duplicate files, which splits keep together",
        ),
    ):
        yield from found(
            level, "duplicate_file", path, message, copies.filter(owners)["names"].list.join(" = ").unique()
        )


def _has_bytes(path: str) -> bool:
    try:
        return os.path.getsize(path) > 0
    except (OSError, ValueError):
        return False
