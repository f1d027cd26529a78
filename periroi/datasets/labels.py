"""Joins a user's table of labels to the photos, by subject or by file name."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from periroi.data.columns import COLUMNS, LABELS
from periroi.data.values import LABEL_ALIASES, PERSONAL, VAGUE_SUBJECTS, clean_label
from periroi.datasets.names import FILE_ALIASES, match_files, match_subjects
from periroi.datasets.record import Labels, Record
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.io.tables import ROW, read_table

_KEYS = ("source", "subject", *VAGUE_SUBJECTS)  # The first that a table has is the one joined on.


class Join(NamedTuple):
    """The labelled source, the table's rows that fit nothing, and the subjects or photos that no row fits."""

    source: Source
    unused_rows: list[str]
    unlabelled: list[str]


def join_labels(source: Source, path: Path) -> Join:
    """Put a table's labels on the source's records. Labels that conflict are an error."""
    key, rows = _read_rows(path)
    names = {name for _, name, _ in rows} - {""}
    if key == "source":
        partners = set(source.images)
        matches = match_files(names, source.root, source.images, path)
    else:
        partners = {source.read(image).subject for image in source.images} - {""}
        matches = match_subjects(names, partners, path)
        if not matches:
            ours = f"are named like {min(partners)!r}" if partners else "are unknown, so the table needs a file column"
            raise PeriroiError(f"No {key} in {path}, such as {rows[0][1]!r}, fits the photos: their subjects {ours}.")

    by_image: dict[str, Labels] = defaultdict(dict)
    by_subject: dict[str, Labels] = defaultdict(dict)
    for number, name, labels in rows:
        if partner := matches.get(name):
            _merge((by_image if key == "source" else by_subject)[partner], labels, partner, f"{path}, row {number}")

    def labels_of(record: Record) -> Labels:
        labels = dict(record.labels)
        where = f"{path} and the {source.layout} layout"
        _merge(labels, by_image.get(record.source, {}), record.source, where)
        if subject := labels.get("subject"):
            _merge(labels, by_subject[subject], subject, where if key != "source" else str(path))
        return labels

    # Gender and ethnicity belong to the person, whichever of their photos carried them.
    for image in source.images:
        labels = labels_of(source.read(image))
        if subject := labels.get("subject"):
            by_subject[subject].update({column: labels[column] for column in PERSONAL if labels.get(column)})

    def read(image: str) -> Record:
        record = source.read(image)
        return dataclasses.replace(record, labels=labels_of(record))

    unused = [f"row {number} ({name})" for number, name, _ in rows if name not in matches]
    return Join(source._replace(read=read), unused, sorted(partners - set(matches.values())))


def _read_rows(path: Path) -> tuple[str, list[tuple[int, str, Labels]]]:
    """Return the key column, and each row's number, key and labels."""
    table = read_table(
        path,
        lambda names: len(names) > 1 and any(key in names for key in _KEYS),
        "a subject or a file column, and at least one label",
        LABEL_ALIASES | FILE_ALIASES,
    )
    if table.is_empty():
        raise PeriroiError(f"{path} has a header and no rows.")
    key = next(key for key in _KEYS if key in table.columns)
    columns = [name for name in table.columns if name not in (ROW, key)]
    renamed = [f"label_{name}" if name in COLUMNS and name not in LABELS else name for name in columns]
    return key, [
        (number, name, {column: clean_label(column, value) for column, value in zip(renamed, values, strict=True)})
        for number, name, *values in table.select(ROW, key, *columns).iter_rows()
    ]


def _merge(known: Labels, new: Mapping[str, str], who: str, where: str) -> None:
    for column, value in new.items():
        old = known.get(column)
        if not old:
            known[column] = value
        elif value and (value != old if column == "subject" else value.casefold() != old.casefold()):
            remedy = "Mend the table" + (", or pass --layout flat to ignore folders" if column == "subject" else "")
            raise PeriroiError(
                f"Conflicting labels in {where}: the {column} of {who} is both {old!r} and {value!r}. {remedy}."
            )
