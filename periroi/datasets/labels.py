"""Joins a user's table of labels to the photos, by subject or by file name."""

import dataclasses
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.data.columns import COLUMNS, LABELS
from periroi.data.folder import CORRECTIONS
from periroi.data.values import LABEL_ALIASES, PERSONAL, VAGUE_SUBJECTS, clean_label, without_zeros
from periroi.datasets.names import FILE_ALIASES, fitting_files, looks_like_a_file, match_files, match_subjects
from periroi.datasets.record import Labels, Record
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.io.headers import Columns, column_name
from periroi.io.tables import ROW, Table, read_columns

_SUBJECT_KEYS = ("subject", *VAGUE_SUBJECTS)
_COLUMNS = Columns(
    is_header=lambda names: len(names) > 1 and any(key in names for key in ("source", *_SUBJECT_KEYS)),
    needs="a subject or a file column, and at least one label",
    aliases=LABEL_ALIASES | FILE_ALIASES,
)


class Join(NamedTuple):
    """A table's labels, put on a source.

    Attributes:
        source: The labelled source.
        unused_rows: The table's rows that fit nothing.
        unlabelled: The subjects or photos that no row fits.
        joined_on: The column that named them, as the table spells it.
        labels: The other columns, as the manifest names them.
        code_page: The one that the file was taken to be in, or empty for Unicode and workbooks.
    """

    source: Source
    unused_rows: list[str]
    unlabelled: list[str]
    joined_on: str
    labels: list[str]
    code_page: str


class _Key(NamedTuple):
    """The `column` to join on. `matches` maps its names to some of the `partners`, which are photos or subjects."""

    column: str
    matches: dict[str, str]
    partners: set[str]


def join_labels(source: Source, path: Path) -> Join:
    """Put a table's labels on the source's records. Labels that conflict are an error."""
    table = read_columns(path, _COLUMNS)
    if table.rows.is_empty():
        raise PeriroiError(f"{path} has a header and no rows.")
    key = _file_key(table, source, path) or _subject_key(table, source, path)
    is_by_file = key.column == "source"
    label_names = _label_names(table, key.column)

    by_image: dict[str, Labels] = defaultdict(dict)
    by_subject: dict[str, Labels] = defaultdict(dict)
    unused = []
    for number, name, labels in _rows(table.rows, key.column, label_names):
        if partner := key.matches.get(name):
            _merge((by_image if is_by_file else by_subject)[partner], labels, partner, f"{path}, row {number}")
        else:
            unused.append(f"row {number} ({name})")

    def labels_of(record: Record) -> Labels:
        labels = dict(record.labels)
        where = f"{path} and the {source.layout} layout"
        _merge(labels, by_image.get(record.source, {}), record.source, where)
        if subject := labels.get("subject"):
            _merge(labels, by_subject[subject], subject, str(path) if is_by_file else where)
        return labels

    # Gender and ethnicity belong to the person, whichever of their photos carried them.
    for image in source.images:
        labels = labels_of(source.read(image))
        if subject := labels.get("subject"):
            by_subject[subject].update({column: labels[column] for column in PERSONAL if labels.get(column)})

    def read(image: str) -> Record:
        record = source.read(image)
        return dataclasses.replace(record, labels=labels_of(record))

    return Join(
        source=source._replace(read=read),
        unused_rows=unused,
        unlabelled=sorted(key.partners - set(key.matches.values())),
        joined_on=table.spelt[key.column],
        labels=[*label_names.values()],
        code_page=table.code_page,
    )


def _file_key(table: Table, source: Source, path: Path) -> _Key | None:
    """Return the file column, unless it is a label, such as the "source" from which a person was recruited."""
    if "source" not in table.spelt:
        return None
    names = _names(table, "source")
    must_fit = table.spelt.keys().isdisjoint(_SUBJECT_KEYS) or any(map(looks_like_a_file, names))
    matches = (match_files if must_fit else fitting_files)(names, source.root, source.images, path)
    return _Key("source", matches, set(source.images)) if matches else None


def _subject_key(table: Table, source: Source, path: Path) -> _Key:
    """Return the subject column. An "id" or a "name" is taken for it only if no other column fits as well."""
    subjects = {source.read(image).subject for image in source.images} - {""}
    columns = ["subject"] if "subject" in table.spelt else [name for name in VAGUE_SUBJECTS if name in table.spelt]
    keys = (_Key(column, match_subjects(_names(table, column), subjects, path), subjects) for column in columns)
    key = next((key for key in keys if key.matches), None)
    if key is None:
        ours = f"are named like {min(subjects)!r}" if subjects else "are unknown, so the table needs a file column"
        example = table.rows[columns[0]][0]
        raise PeriroiError(f"No {columns[0]} in {path}, such as {example!r}, fits the photos: their subjects {ours}.")
    if key.column != "subject" and (rival := _rival(table, key)):
        raise PeriroiError(
            f"In {path}, both the columns {table.spelt[key.column]!r} and {table.spelt[rival]!r} could be the subject. "
            "Rename the one that is to 'subject'."
        )
    return key


def _rival(table: Table, key: _Key) -> str | None:
    """Return another column that names as many subjects as the key does, but in other rows."""

    def loosely(name: str) -> str:
        return without_zeros(name.casefold())

    subjects = set(map(loosely, key.partners))
    ours = [*map(loosely, table.rows[key.column])]
    for column in table.spelt:
        theirs = [*map(loosely, table.rows[column])]
        if theirs != ours and len(subjects.intersection(theirs)) >= len(set(key.matches.values())):
            return column
    return None


def _names(table: Table, column: str) -> set[str]:
    return set(table.rows[column]) - {""}


def _label_names(table: Table, key: str) -> dict[str, str]:
    """Map each column but the key to its name in the manifest."""
    names = {column: column for column in table.spelt if column != key}
    if "source" in names:  # It names no file after all.
        names["source"] = column_name(table.spelt["source"])
    return {
        column: f"label_{name}" if name in COLUMNS and name not in LABELS else name for column, name in names.items()
    }


def _rows(rows: pl.DataFrame, key: str, label_names: Mapping[str, str]) -> Iterator[tuple[int, str, Labels]]:
    """Yield each row's number, key and labels."""
    for number, name, *values in rows.select(ROW, key, *label_names).iter_rows():
        cells = zip(label_names.values(), values, strict=True)
        yield number, name, {label: clean_label(label, unicodedata.normalize("NFC", cell)) for label, cell in cells}


def _merge(known: Labels, new: Mapping[str, str], who: str, where: str) -> None:
    for column, value in new.items():
        old = known.get(column)
        if not old:
            known[column] = value
        elif value and _compared(column, value) != _compared(column, old):
            remedy = "Mend the table" + (", or pass --layout flat to ignore folders" if column == "subject" else "")
            raise PeriroiError(
                f"Conflicting labels in {where}: the {column} of {who} is both {old!r} and {value!r}. {remedy}. "
                f"To overrule a label, crop without that row, and put it into the data set's {CORRECTIONS} instead."
            )


def _compared(column: str, value: str) -> str:
    """Leading zeros make no other value. Letter case makes another subject, and no other label."""
    return without_zeros(value if column == "subject" else value.casefold())
