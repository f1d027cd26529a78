"""Metrics for anybody's scores or embeddings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from periroi.compute.parallel import map_threads
from periroi.data.manifest import with_empty
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.io.tables import ROW, numbers, read_table
from periroi.protocols.open_world import open_trials
from periroi.protocols.trials import ONE
from periroi.scoring.assessment import assess
from periroi.scoring.scorer import COSINE, cosine_scorer
from periroi.scoring.tally import Metrics, Tally
from periroi.wording import some

_SUBJECTS = ("probe_subject_id", "bio_ref_subject_id")
_PROBES = ("probe_key", "probe_template_id")
_CHUNK = 2**18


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
    embeddings: ArrayLike, subjects: ArrayLike, *, seed: int = 0, workers: int | None = None
) -> Metrics:
    """Return the metrics of the cosines of all pairs of rows. Each row counts as a photograph of its own.

    Args:
        embeddings: A row for each sample, of any length.
        subjects: Each row's person.
        seed: Draws the gallery and the intervals.
        workers: The cores to use, by default all.
    """
    vectors = np.asarray(embeddings, np.float32)
    names = pl.Series(np.asarray(subjects).astype(str).ravel())
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size or not np.isfinite(vectors).all():
        raise PeriroiError(
            f"Pass a finite row for each of the {len(names):,} subjects, not an array of {vectors.shape}."
        )
    row_name = pl.int_range(pl.len()).cast(pl.String)
    rows = pl.DataFrame({"subject": names}).with_columns(path=row_name, photo=row_name)
    rows = with_empty(rows, "population", "source_hash", "side", "session", "gender", "ethnicity")
    assessment = assess(open_trials(rows, seed, tile=1024), cosine_scorer(vectors), seed=seed, workers=workers)
    return assessment.results[ONE][COSINE].metrics


def metrics(scores: AnyPath, *, distances: bool = False, seed: int = 0) -> FileMetrics:
    """Return the metrics of a table of scores. A pair is genuine when its two subject ids are equal.

    Args:
        scores: A table with bob.bio.base's columns probe_subject_id, bio_ref_subject_id and score.
        distances: Whether lower scores are more alike.
        seed: Draws the intervals.

    Raises:
        PeriroiError: The table cannot be read, is ambiguous, or lacks genuine or impostor pairs.
    """
    path = Path(scores)
    table, failed = _read_scores(path)
    probes, references, people = _numbered_subjects(table, path)
    values = table["score"].to_numpy() * (-1 if distances else 1)
    is_genuine = probes == references
    if not is_genuine.any():
        raise PeriroiError(f"{path} has no genuine pair, which is a row whose two subject ids are equal.")
    if is_genuine.all():
        raise PeriroiError(f"{path} has no impostor pair, which is a row whose two subject ids differ.")

    impostors = np.flatnonzero(~is_genuine)
    tally = Tally(values[is_genuine], values[impostors], probes[is_genuine], people)
    chunks = np.array_split(impostors, len(impostors) // max(_CHUNK, 8 * int(is_genuine.sum())) + 1)
    list(map_threads(lambda rows: tally.add(values[rows], probes[rows], references[rows]), chunks, None))

    ranks = owners = None
    if column := next((name for name in _PROBES if name in table.columns), None):
        pairs = pl.DataFrame({"probe": table[column], "person": probes, "reference": references, "score": values})
        ranks, owners = _ranks(pairs)
    return FileMetrics(**vars(tally.metrics(seed, ranks, owners)), failed=failed)


def _read_scores(path: Path) -> tuple[pl.DataFrame, int]:
    """Return the rows that have a score, and how many have none."""
    required = {*_SUBJECTS, "score"}
    needs = "the columns probe_subject_id, bio_ref_subject_id and score"
    table = read_table(path, required.issubset, needs, only=[*required, *_PROBES])
    table = numbers(table, ["score"], path)
    nameless = table.filter(pl.any_horizontal(pl.col(_SUBJECTS) == ""))
    if nameless.height:
        raise PeriroiError(f"{path}, row {nameless[ROW][0]} has no subject id. Fill it in, or remove the row.")
    return table.drop_nulls("score"), table["score"].null_count()


def _numbered_subjects(table: pl.DataFrame, path: Path) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the numbers of each row's probe and reference subjects, and how many subjects there are."""
    names = pl.concat([table[column].unique() for column in _SUBJECTS]).unique().sort()
    twins = names.filter(names.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if len(twins):
        raise PeriroiError(
            f"{path} has subject ids that differ only in case or accents' form: {some([*twins], 4)}. Use one."
        )
    probes, references = (table[column].cast(pl.Enum(names)).to_physical().to_numpy() for column in _SUBJECTS)
    return probes.astype(np.int32), references.astype(np.int32), len(names)


def _ranks(pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """Rank each probe's own subject among the others, ties last. That needs every probe to meet most subjects."""
    is_own = pl.col("person") == pl.col("reference")
    mated = pairs.lazy().filter(is_own).group_by("probe", "person").agg(mated_score=pl.col("score").max())
    rivals = pl.col("reference").filter(~is_own, pl.col("score") >= pl.col("mated_score"))
    searches = pairs.lazy().join(mated, ["probe", "person"]).group_by("probe", "person")
    ranked = searches.agg(rank=1 + rivals.n_unique(), met=pl.len()).collect()
    if ranked.filter(pl.col("met") < max(2, pairs["reference"].n_unique() // 4)).height:
        return None, None
    return ranked["rank"].to_numpy(), ranked["person"].to_numpy()
