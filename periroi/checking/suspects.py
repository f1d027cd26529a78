"""The labels that a run doubts, and suspects.csv, which hands them to the review page."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.checking.findings import Finding
from periroi.cropping.corrections.table import Correction
from periroi.io.files import replacing
from periroi.io.tables import numbers, read_table, write_table

_COLUMNS = ("source", "subject", "looks_like", "margin")


@dataclass(frozen=True)
class Suspect:
    """A label that may be wrong.

    Attributes:
        source: The photo that looks like somebody else. It is empty where two whole ids look like one person.
        subject: The id that it has.
        looks_like: The other id.
        margin: How strong the doubt is, in cosine. For a photo, it is how much better the other person fits than
            its own. For two ids, it is how far they are more alike than the photos of one person need be.
    """

    source: str
    subject: str
    looks_like: str
    margin: float

    def __str__(self) -> str:
        whose = f"{self.source} ({self.subject})" if self.source else self.subject
        return f"{whose} looks like {self.looks_like}, by {self.margin:.2f}"


def unanswered(suspects: list[Suspect], corrections: Collection[Correction]) -> list[Suspect]:
    """Leave out what the corrections say was looked at, and found right."""
    photos = {row.source for row in corrections if "subject" in row.accepted}
    pairs = {frozenset((row.person, row.differs_from)) for row in corrections}

    def is_answered(suspect: Suspect) -> bool:
        if suspect.source:
            return suspect.source in photos
        return frozenset((suspect.subject, suspect.looks_like)) in pairs

    return [suspect for suspect in suspects if not is_answered(suspect)]


def as_findings(suspects: list[Suspect], manifest: Path) -> Iterator[Finding]:
    """They are notes, since a run can be wrong too."""
    for kind, message, cases in (
        ("suspect_photo", "Photos that look like somebody else", [case for case in suspects if case.source]),
        ("suspect_person", "Ids that look like one person", [case for case in suspects if not case.source]),
    ):
        if cases:
            yield Finding("note", kind, str(manifest), f"{message}, most suspect first", [*map(str, cases)])


def write_suspects(suspects: list[Suspect], path: Path) -> None:
    table = pl.DataFrame([*map(dataclasses.astuple, suspects)], _COLUMNS, orient="row")
    with replacing(path) as partial:
        write_table(table, partial)


def read_suspects(path: Path) -> list[Suspect]:
    table = read_table(path, set(_COLUMNS).issubset, f"the columns {', '.join(_COLUMNS)}")
    return [Suspect(*row) for row in numbers(table, ["margin"], path).select(_COLUMNS).drop_nulls().iter_rows()]
