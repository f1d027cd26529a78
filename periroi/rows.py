"""A manifest in memory: one row per eye, every cell text. Users may have edited it or written it themselves."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from periroi.errors import PeriroiError
from periroi.geometry import Eye
from periroi.io.files import file_hash
from periroi.io.tables import ROW, read_table
from periroi.manifest import LANDMARKS, REJECTED_COLUMNS
from periroi.values import LABEL_ALIASES, PERSONAL, SIDE_NAMES, clean_label

PERSON = ("population", "subject")
IDENTITY = (*PERSON, "source_hash")
# A name as it may come back from a spreadsheet or a typist.
LOOSE_NAME = pl.col("population").str.to_lowercase(), pl.col("subject").str.to_lowercase().str.replace(r"^0+(.)", "$1")
_ABSOLUTE = r"^(/|[A-Za-z]:/)"


def read_manifest(path: Path, population: str | None = None) -> pl.DataFrame:
    """Read a manifest, which needs only `path` and `subject`, and fill in the other columns that splits rely on.

    A missing population is `population`, or else the name of the manifest's folder.
    """
    rows = read_table(
        path, {"path", "subject"}.issubset, "the columns path and subject", LABEL_ALIASES | {"file": "path"}
    )
    optional = ("source", "photo", "source_hash", "population", "side", "session", *PERSONAL)
    rows = rows.with_columns(pl.lit("").alias(name) for name in optional if name not in rows.columns)
    rows = rows.with_columns(pl.col("path").str.replace_all("\\", "/", literal=True))
    rows = rows.with_columns(
        filled("photo", filled("source", pl.col("path"))),
        filled("population", pl.lit(path.resolve().parent.name if population is None else population)),
        *(pl.col(name).replace(_spellings(rows[name])) for name in ("side", *PERSONAL)),
        pl.col("subject").replace([name for name in rows["subject"].unique() if not clean_label("subject", name)], ""),
    )
    no_file = (pl.col("path") == "") | pl.col("path").str.contains("\0", literal=True)
    for column, bad in ("path", no_file), ("side", ~pl.col("side").is_in(["left", "right", ""])):
        if (wrong := rows.filter(bad)).height:
            needs = "the crop's file" if column == "path" else "left or right"
            raise PeriroiError(f"{path}, row {wrong[ROW][0]}: {column} is {wrong[column][0]!r}; it must be {needs}.")
    return _with_zeros_restored(rows)


def read_rejected(path: Path) -> pl.DataFrame:
    return read_table(path, set(REJECTED_COLUMNS).issubset, f"the columns {', '.join(REJECTED_COLUMNS)}")


def eye_of(row: Mapping[str, str]) -> Eye | None:
    """Return a row's landmarks, if it has them all."""
    try:
        values = [float(row[name].replace(",", ".")) for name in (*LANDMARKS, "roll")]
    except (KeyError, ValueError):
        return None
    outer_x, outer_y, inner_x, inner_y, x, y, radius, roll = values
    eye = Eye(SIDE_NAMES.get(row["side"], "right"), (outer_x, outer_y), (inner_x, inner_y), (x, y), radius, roll=roll)
    return eye if all(abs(value) < 1e6 for value in values) and eye.width and radius > 0 else None


def filled(column: str, fallback: pl.Expr) -> pl.Expr:
    """A column with its empty cells taken from another."""
    return pl.when(pl.col(column) == "").then(fallback).otherwise(pl.col(column)).alias(column)


def with_hashes(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Give rows without a source_hash the hash of their crop, so that duplicates show there too."""
    paths = rows.filter(pl.col("source_hash") == "")["path"].unique()
    hashes = {path: file_hash(folder / path) for path in paths if os.path.isfile(folder / path)}
    if not hashes:
        return rows
    return rows.with_columns(filled("source_hash", pl.col("path").replace_strict(hashes, default="")))


def rebased(rows: pl.DataFrame, old: Path, new: Path) -> pl.DataFrame:
    """Make paths that are relative to one folder relative to another."""
    path = pl.col("path")
    return rows.with_columns(
        pl.when(path.str.contains(_ABSOLUTE)).then(path).otherwise(f"{relative(old, new)}/" + path).alias("path")
    )


def relative(path: Path, folder: Path) -> str:
    """Return the way from a folder to a path, with "/"."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def people(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct known people, in order."""
    return rows.select(PERSON).unique().filter(pl.col("subject") != "").sort(PERSON)


def class_labels(rows: pl.DataFrame, classes: str) -> pl.Series:
    """Name each row's class, which is a "person" or one "eye" of theirs."""
    return rows.select(pl.concat_str(*PERSON, *["side"] * (classes == "eye"), separator="/")).to_series()


def identities(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Return what tells a manifest's people apart: their names and their files' hashes."""
    return with_hashes(rows, folder).select(IDENTITY).unique()


def named_only(subjects: Iterable[str] = ()) -> pl.DataFrame:
    """Return identities for bare ids, whose empty population fits any."""
    return pl.DataFrame([("", subject, "") for subject in subjects], dict.fromkeys(IDENTITY, pl.String), orient="row")


def same_people(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the people of `rows` who may be in `other`, by name or by the bytes of a file.

    To err on the safe side, names match in any letter case and without their leading zeros.
    """
    copies = rows.select(IDENTITY).join(other.select(IDENTITY).filter(pl.col("source_hash") != ""), "source_hash")
    # One photo under one id in two populations shows that they are one population under two names.
    twins = copies.filter(pl.col("subject") != "", subject=pl.col("subject_right")).select(
        "population", "population_right"
    )
    ours, theirs = people(rows), people(other)
    anywhere = ours.select("population", population_right=pl.lit(""))
    renamed = pl.concat([twins, anywhere]).unique().join(theirs, left_on="population_right", right_on="population")
    named = pl.concat([theirs, renamed.select(PERSON)]).select(LOOSE_NAME)
    return people(pl.concat([people(copies), ours.join(named, left_on=LOOSE_NAME, right_on=PERSON, how="semi")]))


def label_conflicts(rows: pl.DataFrame) -> list[str]:
    """Describe each person who has two genders or two ethnicities."""
    conflicts = []
    for column in PERSONAL:
        known = rows.select(*PERSON, column).unique().filter(pl.col("subject") != "", pl.col(column) != "")
        values = known.group_by(PERSON).agg(pl.col(column).sort()).filter(pl.col(column).list.len() > 1)
        conflicts += [f"{subject} is {' and '.join(found)}" for _, subject, found in values.sort(PERSON).iter_rows()]
    return conflicts


def _spellings(column: pl.Series) -> dict[str, str]:
    """Map each value to the one spelling kept for it."""
    kept: dict[str, str] = dict(SIDE_NAMES) if column.name == "side" else {}
    cleaned = {value: clean_label(column.name, value) for value in column.unique().sort()}
    return {value: kept.setdefault(clean.casefold(), clean) for value, clean in cleaned.items()}


def _with_zeros_restored(rows: pl.DataFrame) -> pl.DataFrame:
    """Undo a spreadsheet's turning of 007 into 7, where every numbered subject is spelt out in its source."""
    subject, numbered = pl.col("subject"), pl.col("subject").str.contains(r"^(0|[1-9]\d*)$")
    padded = rows["source"].str.contains(r"(^|/)0\d+(/|d\d)").any()
    if not padded or rows["subject"].str.contains(r"^0\d+$").any():
        return rows
    spelt = pl.col("source").str.extract(r"(?:^|/)(\d+)(?:/|d\d)")
    agrees = (spelt.str.strip_chars_start("0") == subject.str.strip_chars_start("0")).fill_null(False)
    if not rows.select((agrees | ~numbered).all()).item():
        return rows
    return rows.with_columns(pl.when(numbered).then(spelt).otherwise(subject).alias("subject"))
