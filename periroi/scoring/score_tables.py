"""Reads anybody's table of scores, and ranks its probes."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.data.values import without_zeros
from periroi.errors import PeriroiError
from periroi.io.headers import known
from periroi.io.tables import ROW, numbers, read_table
from periroi.wording import some

_PROBE_SUBJECT, _REFERENCE_SUBJECT = _SUBJECTS = ("probe_subject_id", "bio_ref_subject_id")
_PROBES = ("probe_key", "probe_template_id")
_WHOLE_GALLERY = 0.9  # A probe has met the gallery if it has met this share of the most subjects that any has.


class ScoreTable(NamedTuple):
    """The rows that have a score, with subjects numbered from 0 to `people`. `failed` counts the others."""

    scores: np.ndarray
    probe_subjects: np.ndarray
    reference_subjects: np.ndarray
    probe_names: pl.Series | None
    people: int
    failed: int


def read_scores(path: Path) -> ScoreTable:
    """Read a table with bob.bio.base's columns."""
    required = {*_SUBJECTS, "score"}
    wanted = [*required, *_PROBES]
    needs = "the columns probe_subject_id, bio_ref_subject_id and score"
    rows = numbers(read_table(path, required.issubset, needs, known(*wanted), only=wanted), ["score"], path)
    nameless = rows.filter(pl.any_horizontal(pl.col(_SUBJECTS) == ""))
    if nameless.height:
        raise PeriroiError(f"{path}, row {nameless[ROW][0]} has no subject id. Fill it in, or remove the row.")
    failed = rows["score"].null_count()
    rows = rows.drop_nulls("score")
    if failed and rows.is_empty():
        raise PeriroiError(f"The score column of {path} is empty in every row. Fill it in.")

    ids = {column: set(rows[column].unique()) for column in _SUBJECTS}
    if padded := _lost_zeros(rows, ids, path):
        rows = rows.with_columns(pl.col(_SUBJECTS).replace(padded))
    names = pl.Series(sorted(set.union(*ids.values()) - set(padded)), dtype=pl.String)
    twins = names.filter(names.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if len(twins):
        raise PeriroiError(
            f"{path} has subject ids that differ only in case or accents' form: {some([*twins], 4)}. Use one."
        )

    def numbered(column: str) -> np.ndarray:
        return rows[column].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)

    return ScoreTable(
        scores=rows["score"].to_numpy(),
        probe_subjects=numbered(_PROBE_SUBJECT),
        reference_subjects=numbered(_REFERENCE_SUBJECT),
        probe_names=next((rows[name] for name in _PROBES if name in rows.columns), None),
        people=len(names),
        failed=failed,
    )


def ranks_of(table: ScoreTable) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """Return the rank of each probe's own subject among the others, ties last, and that subject.

    A probe that meets fewer rivals ranks better, so there are no ranks unless all meet a whole gallery.
    That may hold as few as a quarter of the subjects, as where each eye meets only its own side.
    """
    if table.probe_names is None:
        return None, None
    pairs = pl.LazyFrame(
        {
            "probe": table.probe_names,
            "person": table.probe_subjects,
            "reference": table.reference_subjects,
            "score": table.scores,
        }
    )
    is_own = pl.col("person") == pl.col("reference")
    mated = pairs.filter(is_own).group_by("probe", "person").agg(mated_score=pl.col("score").max())
    rivals = pl.col("reference").filter(~is_own, pl.col("score") >= pl.col("mated_score"))
    searches = pairs.join(mated, ["probe", "person"]).group_by("probe", "person")
    ranked = searches.agg(rank=1 + rivals.n_unique(), met=pl.col("reference").n_unique()).collect()

    subjects_met = ranked["met"].to_numpy()
    enrolled = np.count_nonzero(np.bincount(table.reference_subjects))
    if subjects_met.min() < max(2, enrolled // 4, _WHOLE_GALLERY * subjects_met.max()):
        return None, None
    return ranked["rank"].to_numpy(), ranked["person"].to_numpy()


def _lost_zeros(rows: pl.DataFrame, ids: dict[str, set[str]], path: Path) -> dict[str, str]:
    """Map 7 to 07, where one column has only the first and the other only the second.

    They are two people where each has a genuine pair as it is spelt. Anything else is an error.
    """
    spellings = defaultdict(set)
    for name in set.union(*ids.values()):
        spellings[without_zeros(name)].add(name)
    doubtful = [names for _, names in sorted(spellings.items()) if len(names) > 1]
    if not doubtful:
        return {}

    mated = set(rows.filter(pl.col(_PROBE_SUBJECT) == pl.col(_REFERENCE_SUBJECT))[_PROBE_SUBJECT].unique())
    padded = {}
    for names in doubtful:
        shortest, *_, longest = sorted(sorted(names), key=len)
        if all(len(names & column) == 1 for column in ids.values()):
            padded[shortest] = longest
        elif not names <= mated:
            row = rows.filter(pl.any_horizontal(pl.col(_SUBJECTS) == min(names - mated)))[ROW][0]
            raise PeriroiError(
                f"{path}, row {row}: the ids {longest!r} and {shortest!r} may be one person, since spreadsheets "
                "drop leading zeros. Spell each person one way, and two people with different numbers."
            )
    return padded
