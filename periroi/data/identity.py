"""The one rule for "the same person" and "the same photograph", within a table and between two.

Wherever there is doubt, two are taken for one: that can cost a few test people, but never leaks.
"""

from collections.abc import Iterable

import polars as pl

from periroi.data.columns import CROP_HASH
from periroi.data.values import PERSONAL

PERSON = ("population", "subject")
IDENTITY = (*PERSON, "source_hash")
# A name as it may come back from a spreadsheet or a typist: in any letter case, and without leading zeros.
_LOOSE_SUBJECT = pl.col("subject").str.to_lowercase().str.replace(r"^0+(.)", "$1")
LOOSE_NAME = pl.col("population").str.to_lowercase(), _LOOSE_SUBJECT


def people(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct known people, in order."""
    return rows.select(PERSON).unique().filter(pl.col("subject") != "").sort(PERSON)


def class_names(rows: pl.DataFrame, classes: str) -> pl.Series:
    """Name each row's class, which is a "person" or one "eye" of theirs."""
    parts = (*PERSON, "side") if classes == "eye" else PERSON
    return rows.select(pl.concat_str(parts, separator="/")).to_series()


def identities(rows: pl.DataFrame) -> pl.DataFrame:
    """Return what tells people apart: their names and their files' hashes."""
    return rows.select(IDENTITY).unique()


def named_only(subjects: Iterable[str] = ()) -> pl.DataFrame:
    """Return identities for bare ids, whose empty population fits any."""
    return pl.DataFrame([("", subject, "") for subject in subjects], dict.fromkeys(IDENTITY, pl.String), orient="row")


def same_people(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the people of `rows` who may be in `other`, by name or by the bytes of a file."""
    hashed = other.select(IDENTITY).filter(pl.col("source_hash") != "")
    copies = rows.select(IDENTITY).join(hashed, "source_hash")
    ours = people(rows)
    theirs = people(other)

    # One photo under one id in two populations shows that they are one population under two names.
    under_one_id = copies.filter(pl.col("subject") != "", pl.col("subject") == pl.col("subject_right"))
    aliases = under_one_id.select("population", "population_right")
    unstated = ours.select("population", population_right=pl.lit(""))
    renamed = pl.concat([aliases, unstated]).unique().join(theirs, left_on="population_right", right_on="population")

    their_names = pl.concat([theirs, renamed.select(PERSON)]).select(LOOSE_NAME)
    by_name = ours.join(their_names, left_on=LOOSE_NAME, right_on=PERSON, how="semi")
    return people(pl.concat([people(copies), by_name]))


def same_photographs(rows: pl.DataFrame, other: pl.DataFrame) -> list[str]:
    """Return the photographs of `rows` that are in `other`, by name or by the bytes of the photo or of a crop."""

    def hash_columns(table: pl.DataFrame) -> list[str]:
        return [name for name in ("source_hash", CROP_HASH) if name in table.columns]

    their_hashes = pl.concat([other[name] for name in hash_columns(other)])
    their_hashes = their_hashes.filter(their_hashes != "").implode()
    by_bytes = rows.filter(pl.any_horizontal(pl.col(hash_columns(rows)).is_in(their_hashes)))
    by_name = rows.join(other, [*PERSON, "photo"], "semi")
    return pl.concat([by_bytes["photo"], by_name["photo"]]).unique().sort().to_list()


def namesakes(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the rows whose subject and file name `other` has under another population, which is `theirs`."""
    stem = pl.col("photo").str.to_lowercase().str.replace_all(r"^.*/|\.[^./]*$", "")
    strangers = other.join(rows.select("population").unique(), "population", "anti")
    theirs = strangers.select(theirs="population", name=_LOOSE_SUBJECT, stem=stem)
    return rows.select("population", "photo", name=_LOOSE_SUBJECT, stem=stem).join(theirs, ["name", "stem"])


def label_conflicts(rows: pl.DataFrame) -> list[str]:
    """Describe each person who has two genders or two ethnicities."""
    conflicts = []
    for column in PERSONAL:
        known = rows.select(*PERSON, column).unique().filter(pl.col("subject") != "", pl.col(column) != "")
        values = known.group_by(PERSON).agg(pl.col(column).sort()).filter(pl.col(column).list.len() > 1)
        conflicts += [f"{subject} is {' and '.join(found)}" for _, subject, found in values.sort(PERSON).iter_rows()]
    return conflicts
