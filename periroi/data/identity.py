"""The one rule for "the same person" and "the same photograph", within a table and between two.

Wherever there is doubt, two are taken for one: that can cost a few test people, but never leaks.
"""

from collections.abc import Iterable

import polars as pl

from periroi.data.columns import COPY_GROUP, CROP_HASH, FINGERPRINT
from periroi.data.copies import alike
from periroi.data.manifest import with_empty
from periroi.data.values import PERSONAL

PERSON = ("population", "subject")
IDENTITY = (*PERSON, "source_hash", FINGERPRINT)


def loose(names: pl.Expr) -> pl.Expr:
    """A name as it may come back from a spreadsheet or a typist: in any letter case, and without leading zeros."""
    return names.str.normalize("NFC").str.to_lowercase().str.replace(r"^0+(.)", "$1")


def file_stem(paths: pl.Expr) -> pl.Expr:
    """A file's name in lower case, without its folders or its ending."""
    return paths.str.to_lowercase().str.replace_all(r"^.*/|\.[^./]*$", "")


_LOOSE_SUBJECT = loose(pl.col("subject"))
LOOSE_NAME = pl.col("population").str.to_lowercase(), _LOOSE_SUBJECT


def people(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct known people, in order."""
    return rows.select(PERSON).unique().filter(pl.col("subject") != "").sort(PERSON)


def class_names(rows: pl.DataFrame, classes: str) -> pl.Series:
    """Name each row's class, which is a "person" or one "eye" of theirs."""
    parts = (*PERSON, "side") if classes == "eye" else PERSON
    return rows.select(pl.concat_str(parts, separator="/")).to_series()


def identities(rows: pl.DataFrame) -> pl.DataFrame:
    """Return what tells people apart: their names, and their files' hashes and fingerprints."""
    return with_empty(rows, *IDENTITY).select(IDENTITY).unique()


def named_only(subjects: Iterable[str] = ()) -> pl.DataFrame:
    """Return identities for bare ids, whose empty population fits any."""
    return identities(pl.DataFrame({"subject": [*subjects]}, {"subject": pl.String}))


def same_people(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the people of `rows` who may be in `other`, by name or by a copy of one of their photos."""
    rows = identities(rows)
    other = identities(other)
    by_bytes = rows.join(other.filter(pl.col("source_hash") != ""), "source_hash", coalesce=False)
    copies = pl.concat([by_bytes, alike(rows, other)])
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
    """Return the photographs of `rows` that are in `other`, by name, by content, or by a photo's or crop's bytes."""

    def hash_columns(table: pl.DataFrame) -> list[str]:
        return [name for name in ("source_hash", CROP_HASH, COPY_GROUP) if name in table.columns]

    their_hashes = pl.concat([other[name] for name in hash_columns(other)])
    their_hashes = their_hashes.filter(their_hashes != "").implode()
    by_bytes = rows.filter(pl.any_horizontal(pl.col(hash_columns(rows)).is_in(their_hashes)))
    by_name = rows.join(other, [*PERSON, "photo"], "semi")
    by_content = alike(*(with_empty(table, FINGERPRINT).select("photo", FINGERPRINT) for table in (rows, other)))
    return pl.concat([by_bytes["photo"], by_name["photo"], by_content["photo"]]).unique().sort().to_list()


def namesakes(rows: pl.DataFrame, other: pl.DataFrame, of_photos: bool) -> pl.DataFrame:
    """Return the rows whose subject `other` has under another population, which is `theirs`.

    Namesakes `of_photos` share the file's name too.
    """
    stem = file_stem(pl.col("photo")) if of_photos else pl.lit("")
    strangers = other.join(rows.select("population").unique(), "population", "anti")
    theirs = strangers.select(theirs="population", name=_LOOSE_SUBJECT, stem=stem).unique()
    return rows.select(*PERSON, "photo", name=_LOOSE_SUBJECT, stem=stem).join(theirs, ["name", "stem"])


def label_conflicts(rows: pl.DataFrame) -> list[str]:
    """Describe each person who has two genders or two ethnicities."""
    conflicts = []
    for column in PERSONAL:
        known = rows.select(*PERSON, column).unique().filter(pl.col("subject") != "", pl.col(column) != "")
        values = known.group_by(PERSON).agg(pl.col(column).sort()).filter(pl.col(column).list.len() > 1)
        conflicts += [f"{subject} is {' and '.join(found)}" for _, subject, found in values.sort(PERSON).iter_rows()]
    return conflicts
