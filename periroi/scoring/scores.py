"""Metrics for anybody's scores or embeddings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from periroi.compute.parallel import map_threads
from periroi.data.manifest import filled, with_empty
from periroi.data.values import SIDE_NAMES
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.protocols.open_world import open_trials
from periroi.protocols.trials import ONE
from periroi.scoring.assessment import assess
from periroi.scoring.score_tables import ranks_of, read_scores
from periroi.scoring.scorer import COSINE, cosine_scorer
from periroi.scoring.tally import Metrics, Tally

_CHUNK = 2**18
_MISSING = ["None", "nan", "<NA>"]  # How NumPy spells an empty cell of a data frame.


@dataclass
class FileMetrics(Metrics):
    """A score file's metrics. `failed` counts its rows without a score, which are left out."""

    failed: int = 0


def score_metrics(genuine: ArrayLike, impostor: ArrayLike) -> Metrics:
    """Return the metrics of two arrays of scores. Without people there are no intervals.

    Args:
        genuine: The scores of pairs of one person. Higher is more alike.
        impostor: The scores of pairs of two people.
    """
    same = np.asarray(genuine, float).ravel()
    different = np.asarray(impostor, float).ravel()
    if not all(len(scores) and np.isfinite(scores).all() for scores in (same, different)):
        raise PeriroiError("Metrics need at least one genuine and one impostor score, and every score finite.")
    tally = Tally(same, different)
    tally.add(different)
    return tally.metrics()


def embedding_metrics(
    embeddings: ArrayLike,
    subjects: ArrayLike,
    *,
    sides: ArrayLike | None = None,
    photos: ArrayLike | None = None,
    sessions: ArrayLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Metrics:
    """Return the metrics of the cosines of pairs of rows.

    For eyes, pass `sides`, `photos` and `sessions`, which give the pairs of an open protocol. Without
    them every two rows are a pair, even a left eye and a right one, and the figures are not comparable.

    Args:
        embeddings: A row for each sample, of any length.
        subjects: Each row's person.
        sides: Each row's eye, "left" or "right". Only eyes of one side are compared.
        photos: Each row's photograph. A person's rows of one photograph are no pair.
        sessions: Each row's session. Genuine pairs cross sessions, where the person has several.
        seed: Draws the gallery.
        workers: The cores to use, by default all.
    """
    vectors = np.asarray(embeddings, np.float32)
    rows = _rows(subjects, sides=sides, photos=photos, sessions=sessions)
    if vectors.ndim != 2 or len(vectors) != rows.height or not vectors.size or not np.isfinite(vectors).all():
        raise PeriroiError(
            f"Pass a finite row for each of the {rows.height:,} subjects, not an array of {vectors.shape}."
        )
    assessment = assess(open_trials(rows, seed, tile=1024), cosine_scorer(vectors), workers=workers)
    return assessment.results[ONE][COSINE].metrics


def metrics(scores: AnyPath, *, distances: bool = False, seed: int = 0) -> FileMetrics:
    """Return the metrics of a table of scores. A pair is genuine when its two subject ids are equal.

    Args:
        scores: A table with bob.bio.base's columns probe_subject_id, bio_ref_subject_id and score.
        distances: Whether lower scores are more alike.
        seed: Makes no difference, as no figure is drawn at random.

    Raises:
        PeriroiError: The table cannot be read, is ambiguous, or lacks genuine or impostor pairs.
    """
    with reporting_io():
        table = read_scores(Path(scores))
        probes = table.probe_subjects
        references = table.reference_subjects
        values = table.scores * (-1 if distances else 1)
        is_genuine = probes == references
        if not is_genuine.any():
            raise PeriroiError(f"{scores} has no genuine pair, which is a row whose two subject ids are equal.")
        if is_genuine.all():
            raise PeriroiError(f"{scores} has no impostor pair, which is a row whose two subject ids differ.")

        impostors = np.flatnonzero(~is_genuine)
        tally = Tally(values[is_genuine], values[impostors], probes[is_genuine], table.people)
        chunks = np.array_split(impostors, len(impostors) // max(_CHUNK, 8 * int(is_genuine.sum())) + 1)
        list(map_threads(lambda rows: tally.add(values[rows], probes[rows], references[rows]), chunks, None))
        found = tally.metrics(*ranks_of(table._replace(scores=values)))
    return FileMetrics(**vars(found), failed=table.failed)


def _rows(subjects: ArrayLike, **columns: ArrayLike | None) -> pl.DataFrame:
    """Return a manifest of the samples. One whose photo is unknown is a photograph of its own."""
    rows = pl.DataFrame({"subject": np.asarray(subjects).astype(str).ravel()})
    for argument, values in columns.items():
        if values is not None:
            texts = pl.Series(argument.removesuffix("s"), np.asarray(values).astype(str).ravel())
            if len(texts) != rows.height:
                raise PeriroiError(f"Pass as many {argument} as subjects, {rows.height:,}, not {len(texts):,}.")
            rows = rows.with_columns(texts.replace(_MISSING, ""))

    rows = with_empty(rows, "population", "source_hash", "side", "photo", "session", "gender", "ethnicity")
    side = pl.col("side").str.to_lowercase().replace(SIDE_NAMES)
    rows = rows.with_columns(side, path=pl.format("#{}", pl.int_range(pl.len())))
    if unknown := set(rows["side"].unique()) - {"", *SIDE_NAMES}:
        raise PeriroiError(f"The side {min(unknown)!r} is unknown. Pass left or right for each row.")
    return rows.with_columns(filled("photo", pl.col("path")))
