"""Reads corrections.csv, as the review page writes it or a user saves it."""

import difflib
import json
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from periroi.data.columns import COLUMNS, LABELS, LANDMARKS, REJECTED_COLUMNS
from periroi.data.values import LABEL_ALIASES, SIDE_NAMES, clean_label
from periroi.datasets.landmarks import check_ranges
from periroi.datasets.names import FILE_ALIASES
from periroi.errors import PeriroiError
from periroi.io.files import digest
from periroi.io.headers import known
from periroi.io.tables import ROW, numbers, read_table

Cells = dict[str, str]

# The columns that have a meaning here, in the order in which they are written. Any other is a label.
OWN_COLUMNS = (
    *("source", "side", "subject", "drop", *LANDMARKS),
    *("merge_into", "differs_from", "accepted", "note", "source_hash"),
)
DOUBTS = ("crop", "rejection", "copy", "subject")  # What `accepted` may name.
# Rows may be pasted from the manifest or from rejected.csv. What cropping wrote there cannot be corrected.
_IGNORED = {*COLUMNS, *REJECTED_COLUMNS} - {*OWN_COLUMNS, *LABELS}
_ALIASES = LABEL_ALIASES | FILE_ALIASES | {"eye": "side", "dropped": "drop"} | known(*OWN_COLUMNS)
_SIDES = {**SIDE_NAMES, "": "", "both": ""}
_DROPS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "x", "drop"), True)
_DROPS |= dict.fromkeys(("", "no", "n", "false", "0", "0.0"), False)


@dataclass(frozen=True)
class Correction:
    """A row. It is about the photo `source`, or one `side` of it, or else about all the photos of a `person`.

    Attributes:
        row: Its number, as a spreadsheet shows it.
        cells: Its filled cells, as they were written.
        labels: The manifest's cells that it sets, which may include a photo's subject.
        landmarks: Those that it moves.
        merge_into: The id under which the person belongs.
        differs_from: An id that only looks like the person.
        accepted: Those of DOUBTS that were looked at, and need no change.
        source_hash: That of the photo for which it was written, if it says.
    """

    row: int
    cells: Cells
    source: str
    side: str
    person: str
    drop: bool
    labels: dict[str, str]
    landmarks: dict[str, float]
    merge_into: str
    differs_from: str
    accepted: frozenset[str]
    source_hash: str

    @property
    def key(self) -> str:
        """A hash of what it says, wherever in the file it stands and however it is spelt."""
        says = self.source, self.side, self.person, self.drop, self.labels, self.landmarks, self.source_hash
        return digest(json.dumps(says, sort_keys=True).encode())[:16]


def read_corrections(path: Path) -> list[Correction]:
    """Return the rows of a corrections.csv. A file that is not there, or is empty, has none."""
    if not path.is_file() or not path.stat().st_size:
        return []
    needs = "source or subject, and a column to correct, such as drop"
    return parse_corrections(read_table(path, _is_header, needs, _ALIASES), path)


def parse_corrections(table: pl.DataFrame, path: Path) -> list[Correction]:
    """Check a table of text, which has the column ROW. Messages name `path`."""
    for name in table.columns:
        _refuse_misspelt(name, path)
    landmarks = [name for name in LANDMARKS if name in table.columns]
    points = numbers(table.select(ROW, *landmarks), landmarks, path) if landmarks else table.select(ROW)
    rows = zip(table.drop(ROW).iter_rows(named=True), points.iter_rows(named=True), strict=True)
    return [_correction(cells, values, path) for cells, values in rows]


def is_label(column: str) -> bool:
    """Whether a correction can set a manifest's column of that name, other than by moving an eye."""
    return column == "subject" or column not in (*OWN_COLUMNS, *_IGNORED)


def _is_header(names: Collection[str]) -> bool:
    return len(names) > 1 and ("source" in names or "subject" in names)


def _refuse_misspelt(name: str, path: Path) -> None:
    """A misspelt column would become a label, and its rows would seem to have been applied."""
    if name in OWN_COLUMNS or name in _IGNORED:
        return
    for meant in "subject", "drop", "merge_into", *LANDMARKS:
        if sorted(name) == sorted(meant) or difflib.SequenceMatcher(a=name, b=meant).ratio() >= 0.85:
            raise PeriroiError(f"{path} has a column {name!r}. If {meant!r} is meant, rename it to that.")


def _correction(row: Cells, values: dict[str, Any], path: Path) -> Correction:
    cells = {name: cell for name, cell in row.items() if cell}
    where = f"{path}, row {values[ROW]}"
    check_ranges(values, where)
    labels = {name: clean_label(name, _composed(cell)) for name, cell in cells.items() if is_label(name)}
    correction = Correction(
        row=values[ROW],
        cells=cells,
        source=cells.get("source", ""),
        side=_side(cells.get("side", ""), where),
        person="" if "source" in cells else labels.pop("subject", ""),
        drop=_drop(cells.get("drop", ""), where),
        labels=labels,
        landmarks={name: values[name] for name in LANDMARKS if values.get(name) is not None},
        merge_into=_composed(cells.get("merge_into", "")),
        differs_from=_composed(cells.get("differs_from", "")),
        accepted=frozenset(cells.get("accepted", "").lower().split()),
        source_hash=cells.get("source_hash", ""),
    )
    if fault := _fault(correction):
        raise PeriroiError(f"{where} {fault}.")
    return correction


def _fault(correction: Correction) -> str:
    if not (correction.source or correction.person):
        return "names neither a source nor a subject. Fill in one, or remove the row"
    if correction.landmarks and not (correction.source and correction.side):
        return "has landmarks, so it needs a source and a side. Write left or right, the subject's own"
    if correction.source and (correction.merge_into or correction.differs_from):
        return "has a source, but merge_into and differs_from are about a whole person. Leave the source empty"
    if correction.merge_into and correction.side:
        return "has a side, but merge_into is about a whole person. Leave the side empty"
    if correction.merge_into and not clean_label("subject", correction.merge_into):
        return f"merges into {correction.merge_into!r}, which means nobody. Write a subject's id"
    if correction.cells.get("face", "0") != "0":
        return "is about a bystander, and only the subject's eyes can be corrected. Remove the row"
    if unknown := correction.accepted.difference(DOUBTS):
        return f"accepts {min(unknown)!r}. Write any of: {' '.join(DOUBTS)}"
    return ""


def _side(cell: str, where: str) -> str:
    if cell.lower() not in _SIDES:
        raise PeriroiError(f"{where}: the side is {cell!r}. Write left or right, or nothing for the whole photo.")
    return _SIDES[cell.lower()]


def _drop(cell: str, where: str) -> bool:
    word = unicodedata.normalize("NFKC", cell).lower()
    if word not in _DROPS:
        raise PeriroiError(f"{where}: drop is {cell!r}. Write yes or no, or leave it empty.")
    return _DROPS[word]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
