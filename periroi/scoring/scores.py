"""Metrics for anybody's scores or embeddings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from periroi.compute.parallel import map_threads
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.io.tables import ROW, numbers, read_table
from periroi.scoring import Cosine, unit
from periroi.scoring.assessment import assess
from periroi.scoring.tally import Metrics, Tally
from periroi.scoring.trials import ONE, open_trials
from periroi.wording import some

_SUBJECTS = ("probe_subject_id", "bio_ref_subject_id")
_PROBES = ("probe_key", "probe_template_id")
_CHUNK = 2**18


@dataclass
class FileMetrics(Metrics):
    """A score file's metrics. `failed` counts its rows without a score, which are left out."""

    failed: int = 0


def score_metrics(genuine: ArrayLike, impostor: ArrayLike) -> Metrics:
    """Return the metrics of two arrays of scores, where higher is more alike. Without people there are no intervals."""
    same, different = (np.asarray(scores, float).ravel() for scores in (genuine, impostor))
    if not (len(same) and len(different) and np.isfinite(same).all() and np.isfinite(different).all()):
        raise PeriroiError("Metrics need at least one genuine and one impostor score, and every score finite.")
    tally = Tally(same, different)
    tally.add(different)
    return tally.metrics()


def embedding_metrics(
    embeddings: ArrayLike, subjects: ArrayLike, *, seed: int = 0, workers: int | None = None
) -> Metrics:
    """Return the metrics of the cosines of all pairs of rows. Each row counts as a photograph of its own."""
    vectors, names = np.asarray(embeddings, np.float32), pl.Series(np.asarray(subjects).astype(str).ravel())
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size or not np.isfinite(vectors).all():
        raise PeriroiError(
            f"Pass a finite row for each of the {len(names):,} subjects, not an array of {vectors.shape}."
        )
    row, empty = (
        pl.int_range(pl.len()).cast(pl.String),
        ("population", "source_hash", "side", "session", "gender", "ethnicity"),
    )
    rows = pl.DataFrame({"subject": names}).with_columns(
        *(pl.lit("").alias(name) for name in empty), path=row, photo=row
    )
    assessment = assess(
        open_trials(rows, seed, tile=1024), Cosine(), {"embedding": unit(vectors)}, seed, workers=workers
    )
    return assessment.results[ONE]["cosine"].metrics


def metrics(scores: AnyPath, *, distances: bool = False, seed: int = 0) -> FileMetrics:
    """Return the metrics of a table in bob.bio.base's columns. A pair is genuine when its subject ids are equal.

    Higher scores are more alike, unless they are `distances`.
    """
    path, required = Path(scores), {*_SUBJECTS, "score"}
    needs = "the columns probe_subject_id, bio_ref_subject_id and score"
    table = read_table(path, required.issubset, needs, only=[*required, *_PROBES])
    table = numbers(table, ["score"], path)
    if (nameless := table.filter(pl.any_horizontal(pl.col(_SUBJECTS) == ""))).height:
        raise PeriroiError(f"{path}, row {nameless[ROW][0]} has no subject id. Fill it in, or remove the row.")
    failed, table = table["score"].null_count(), table.drop_nulls("score")

    names = pl.Enum(pl.concat([table[column].unique() for column in _SUBJECTS]).unique().sort())
    loose = names.categories.str.normalize("NFKC").str.to_lowercase()
    if len(twins := names.categories.filter(loose.is_duplicated())):
        raise PeriroiError(
            f"{path} has subject ids that differ only in case or accents' form: {some([*twins], 4)}. Use one."
        )
    a, b = (table[column].cast(names).to_physical().to_numpy().astype(np.int32) for column in _SUBJECTS)
    values, genuine = table["score"].to_numpy() * (-1 if distances else 1), a == b
    if genuine.all() or not genuine.any():
        kind, ids = ("impostor", "differ") if genuine.any() else ("genuine", "are equal")
        raise PeriroiError(f"{path} has no {kind} pair, which is a row whose two subject ids {ids}.")

    impostors = np.flatnonzero(~genuine)
    tally = Tally(values[genuine], values[impostors], a[genuine], len(names.categories))
    chunks = np.array_split(impostors, len(impostors) // max(_CHUNK, 8 * int(genuine.sum())) + 1)
    list(map_threads(lambda rows: tally.add(values[rows], a[rows], b[rows]), chunks, None))
    probe = next((table[column] for column in _PROBES if column in table.columns), None)
    ranks = _ranks(pl.DataFrame({"probe": probe, "a": a, "b": b, "score": values})) if probe is not None else ()
    return FileMetrics(**vars(tally.metrics(seed, *ranks)), failed=failed)


def _ranks(pairs: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """Rank each probe's own subject among the others, ties last. That needs every probe to meet most subjects."""
    mates = pairs.filter(a=pl.col("b")).group_by("probe", "a").agg(mate=pl.col("score").max())
    rivals = pl.col("b").filter(pl.col("a") != pl.col("b"), pl.col("score") >= pl.col("mate"))
    ranked = (
        pairs.lazy()
        .join(mates.lazy(), ["probe", "a"])
        .group_by("probe", "a")
        .agg(rank=1 + rivals.n_unique(), met=pl.len())
    ).collect()
    if ranked.filter(pl.col("met") < max(2, pairs["b"].n_unique() // 4)).height:
        return ()
    return ranked["rank"].to_numpy(), ranked["a"].to_numpy()
