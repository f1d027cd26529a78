"""What corrections do to a manifest's labels, and which of its rows they drop."""

from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

from periroi.cropping.corrections.fitting import merges_of
from periroi.cropping.corrections.table import Correction, is_label
from periroi.data.manifest import with_empty
from periroi.data.values import PERSONAL
from periroi.errors import PeriroiError

_SUBJECT = pl.col("subject")
_IS_SUBJECTS_EYE = pl.col("face") == "0"


def relabelled(rows: pl.DataFrame, corrections: list[Correction], path: Path) -> pl.DataFrame:
    """Return the rows, in their order, with the corrections' subjects, merges and labels."""
    merges = merges_of(corrections, path)
    columns = [*dict.fromkeys(name for row in corrections for name in row.labels)]
    rows = with_empty(rows, *columns)
    uncorrected = rows
    if merges or "subject" in columns:
        rows = _with_subjects(rows, corrections, merges)
    for column in columns:
        if column in PERSONAL:
            rows = _with_personal_label(rows, uncorrected[column], corrections, merges, path)
        elif column != "subject":
            rows = rows.with_columns(pl.coalesce(_label(corrections, column, merges), column).alias(column))
    return rows


def is_dropped(corrections: list[Correction], path: Path) -> pl.Expr:
    """Whether a relabelled row is dropped. A whole photo takes its bystanders along."""
    drops = [row for row in corrections if row.drop]
    whole_photos = [row.source for row in drops if not row.side]
    of_subject = _cell(drops, lambda _: "yes", merges_of(corrections, path)).is_not_null()
    return of_subject | pl.col("source").is_in(pl.Series(whole_photos, dtype=pl.String).implode())


def _with_subjects(rows: pl.DataFrame, corrections: list[Correction], merges: Mapping[str, str]) -> pl.DataFrame:
    """A photo that changes hands takes what is known of its new person, such as their gender."""
    known = {column: _by_subject(rows, column) for column in _personal_columns(rows)}

    # The labels of another person do not stay, even where the new one has none.
    new = pl.coalesce(_label(corrections, "subject", {}), _SUBJECT)
    for column, values in known.items():
        own = pl.when(_SUBJECT == "").then(column).otherwise(pl.lit(""))
        theirs = pl.coalesce(_looked_up(new, values), own)
        rows = rows.with_columns(pl.when(new != _SUBJECT).then(theirs).otherwise(column).alias(column))
    rows = rows.with_columns(subject=new)

    merged = _looked_up(_SUBJECT, merges)
    kept = (pl.coalesce(_looked_up(merged, values), column).alias(column) for column, values in known.items())
    return rows.with_columns(*kept, subject=pl.coalesce(merged, _SUBJECT))


def _personal_columns(rows: pl.DataFrame) -> list[str]:
    """Return gender, ethnicity, and each other label that differs between people but never within one's photos."""
    labels = [name for name in rows.columns if is_label(name) and name not in ("subject", *PERSONAL)]
    known = rows.filter(_SUBJECT != "")
    people = known["subject"].n_unique()
    if known["photo"].n_unique() <= people:
        return [*PERSONAL]
    varied = (name for name in labels if known[name].n_unique() > 1)
    return [*PERSONAL, *(name for name in varied if known.select("subject", name).n_unique() == people)]


def _by_subject(rows: pl.DataFrame, column: str) -> dict[str, str]:
    known = rows.select("subject", column).filter(_SUBJECT != "", pl.col(column) != "")
    return dict(known.unique("subject", keep="first").iter_rows())


def _with_personal_label(
    rows: pl.DataFrame, uncorrected: pl.Series, corrections: list[Correction], merges: Mapping[str, str], path: Path
) -> pl.DataFrame:
    """Gender and ethnicity belong to the person, whichever of their photos the correction names."""
    column = uncorrected.name
    # A row that was pasted from the manifest and given another subject still has the old person's labels.
    of_photo = _label([row for row in corrections if row.source], column, merges)
    is_left_over = (of_photo == uncorrected) & (pl.col(column) != "")
    of_person = _label([row for row in corrections if row.person], column, merges)
    given = pl.coalesce(of_person, pl.when(~is_left_over).then(of_photo))

    values = rows.select("subject", value=given).filter(_SUBJECT != "").drop_nulls().unique().sort("subject", "value")
    if (twice := values.filter(_SUBJECT.is_duplicated())).height:
        raise PeriroiError(
            f"{path} gives {twice['subject'][0]} the {column} {twice['value'][0]!r} and {twice['value'][1]!r}. "
            "It belongs to the person, so keep one."
        )
    return rows.with_columns(pl.coalesce(_looked_up(_SUBJECT, dict(values.iter_rows())), given, column).alias(column))


def _label(corrections: list[Correction], column: str, merges: Mapping[str, str]) -> pl.Expr:
    return _cell([row for row in corrections if column in row.labels], lambda row: row.labels[column], merges)


def _cell(corrections: list[Correction], value_of: Callable[[Correction], str], merges: Mapping[str, str]) -> pl.Expr:
    """The value that a row's narrowest correction gives, or null: an eye's, then a photo's, then a person's."""
    of_photos = {f"{row.side}/{row.source}": value_of(row) for row in corrections if row.source}
    of_people = {f"{row.side}/{merges.get(row.person, row.person)}": value_of(row) for row in corrections if row.person}
    values = [
        _looked_up(side + "/" + pl.col(name), given)
        for name, given in (("source", of_photos), ("subject", of_people))
        for side in (pl.col("side"), pl.lit(""))
    ]
    return pl.when(_IS_SUBJECTS_EYE).then(pl.coalesce(values))


def _looked_up(key: pl.Expr, values: Mapping[str, str]) -> pl.Expr:
    if not values:
        return pl.lit(None, pl.String)
    return key.replace_strict(values, default=None, return_dtype=pl.String)
