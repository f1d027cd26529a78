"""A manifest in memory: one row per eye, every cell text. Users may have edited it or written it themselves."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from periroi.data.columns import ADDED, REJECTED_COLUMNS
from periroi.data.values import LABEL_ALIASES, PERSONAL, SIDE_NAMES, clean_label
from periroi.errors import PeriroiError
from periroi.io.files import file_hash, relative
from periroi.io.headers import known
from periroi.io.tables import ROW, read_table

ABSOLUTE = r"^(/|[A-Za-z]:/)"
_OPTIONAL = ("source", "photo", "source_hash", "population", "side", "session", *PERSONAL)


def read_manifest(path: Path, population: str | None = None) -> pl.DataFrame:
    """Read a manifest, which needs only `path` and `subject`, and fill in the other columns that splits rely on.

    A missing population is `population`, or else the name of the manifest's folder.
    """
    aliases = LABEL_ALIASES | {"file": "path"} | known("side")
    rows = read_table(path, {"path", "subject"}.issubset, "the columns path and subject", aliases)
    if population is None:
        population = path.resolve().parent.name

    rows = with_empty(rows, *_OPTIONAL)
    rows = rows.with_columns(pl.col("path").str.replace_all("\\", "/", literal=True))
    rows = rows.with_columns(
        filled("photo", filled("source", pl.col("path"))),
        filled("population", pl.lit(population)),
        *(pl.col(name).replace(_spellings(rows[name])) for name in ("side", *PERSONAL)),
        pl.col("subject").replace(_mended_subjects(set(rows["subject"].unique()))),
    )

    is_no_file = (pl.col("path") == "") | pl.col("path").str.contains("\0", literal=True)
    _refuse(rows.filter(is_no_file), path, "path", "the crop's file")
    _refuse(rows.filter(~pl.col("side").is_in(["left", "right", ""])), path, "side", "left or right")
    return _with_zeros_restored(rows)


def read_rejected(path: Path) -> pl.DataFrame:
    return read_table(path, set(REJECTED_COLUMNS).issubset, f"the columns {', '.join(REJECTED_COLUMNS)}")


def check_column(rows: pl.DataFrame, column: str, asker: str) -> None:
    if column not in rows.columns:
        columns = rows.drop(ROW, *ADDED, strict=False).columns
        raise PeriroiError(f"{asker} names no column. There are: {', '.join(columns)}.")


def joined(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Stack tables. A column that one lacks is empty there."""
    return pl.concat(tables, how="diagonal").fill_null("")


def with_empty(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Add, with empty cells, those of some columns that are missing."""
    return rows.with_columns(pl.lit("").alias(name) for name in columns if name not in rows.columns)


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
    moved = f"{relative(old, new)}/" + path
    return rows.with_columns(path=pl.when(path.str.contains(ABSOLUTE)).then(path).otherwise(moved))


def _refuse(wrong: pl.DataFrame, path: Path, column: str, needs: str) -> None:
    if wrong.height:
        raise PeriroiError(f"{path}, row {wrong[ROW][0]}: {column} is {wrong[column][0]!r}; it must be {needs}.")


def _mended_subjects(names: set[str]) -> dict[str, str]:
    """Map "unknown" to nobody, and a name whose accents are stored in two ways to the composed one."""
    composed = {name: unicodedata.normalize("NFC", name) for name in names if not name.isascii()}
    twins = {name: twin for name, twin in composed.items() if twin != name and twin in names}
    return twins | {name: "" for name in names if not clean_label("subject", name)}


def _spellings(column: pl.Series) -> dict[str, str]:
    """Map each value to the one spelling kept for it."""
    kept: dict[str, str] = dict(SIDE_NAMES) if column.name == "side" else {}
    cleaned = {value: clean_label(column.name, value) for value in column.unique().sort()}
    return {
        value: kept.setdefault(unicodedata.normalize("NFC", clean).casefold(), clean)
        for value, clean in cleaned.items()
    }


def _with_zeros_restored(rows: pl.DataFrame) -> pl.DataFrame:
    """Undo a spreadsheet's turning of 007 into 7, where every numbered subject is spelt out in its source."""
    subjects = rows["subject"].unique()
    numbers = subjects.filter(subjects.str.contains(r"^(0|[1-9]\d*)$"))
    padded = subjects.filter(subjects.str.contains(r"^0\d+$"))
    if len(padded):  # Rows may have been added since. A number as long as theirs has lost nothing.
        numbers = numbers.filter(numbers.str.len_bytes() < padded.str.len_bytes().max())
    if numbers.is_empty() or not rows["source"].str.contains(r"(^|/)0\d+(/|d\d)").any():
        return rows
    subject = pl.col("subject")
    is_numbered = subject.is_in(numbers.implode())
    spelt = pl.col("source").str.extract(r"(?:^|/)(\d+)(?:/|d\d)")
    agrees = (spelt.str.strip_chars_start("0") == subject.str.strip_chars_start("0")).fill_null(False)
    if not rows.select((agrees | ~is_numbered).all()).item():
        return rows
    return rows.with_columns(subject=pl.when(is_numbered).then(spelt).otherwise(subject))
