"""Decisions about single images: the same person or not, and who."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy

from periroi import store
from periroi.choices import FMR, MANIFESTS
from periroi.crops import Crops, some_people
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, digest, replacing, stamp_of
from periroi.rows import PERSON
from periroi.runs import WEIGHTS, Fit, Run, load_run
from periroi.scoring import Arrays
from periroi.scoring.decisions import Tail, impostor_tails, threshold_at
from periroi.scoring.trials import BOTH, ONE
from periroi.using.inputs import dataset_crops, image_crops

_BLOCK = 256
_MOST_CROPS = 1500  # Of a gallery, for its threshold. They give about half a million pairs.
_MOST_PHOTOS = 75  # Of each person, so that the ten people whom `some_people` always keeps fit in that.


@dataclass(frozen=True)
class Comparison:
    """The `score` of two images, which is the mean over the `sides` that both show.

    `same` says whether it is above the `threshold`, which val's impostors pass at the rate `fmr`.
    These three are None for a run without val. In a closed `world`, val's people were trained on.
    """

    score: float
    sides: list[str]
    same: bool | None
    threshold: float | None
    fmr: float | None
    world: str


@dataclass(frozen=True)
class Candidate:
    """A person's best photo, and whether its score is above the threshold."""

    subject: str
    population: str
    photo: str
    score: float
    threshold: float | None
    match: bool | None


@dataclass(frozen=True)
class Identification:
    """`subject` is the best candidate that matches, or None for nobody or where the run has no val.

    `fmr` is the chance that a stranger matches any of the gallery's `photos`.
    """

    subject: str | None
    candidates: list[Candidate]
    people: int
    photos: int
    fmr: float | None
    world: str


def compare(
    run: AnyPath,
    a: AnyPath,
    b: AnyPath,
    *,
    fmr: float | None = None,
    input: str | None = None,
    repeat: int = 1,
    photos: AnyPath | None = None,
) -> Comparison:
    """Score two photos or crops, and decide at a false match rate, by default 1%.

    The options are those of `periroi compare`. A mistake, or an image with no eye, raises `PeriroiError`.
    """
    _check_rate(fmr)
    with reporting_io():
        loaded = load_run(run)
        fit = loaded.fit(repeat)
        with image_crops(loaded, a, input, photos) as first, image_crops(loaded, b, input, photos) as second:
            scores = _scores(fit, first, second.rows, fit.matcher.describe(second))
    if scores.is_empty():
        sides = first.rows["side"][0], second.rows["side"][0]
        raise PeriroiError(f"{a} shows a {sides[0]} eye and {b} a {sides[1]} one. Only eyes of one side are compared.")
    score, tail = float(scores["score"].to_numpy().mean()), _tails(fit).get(BOTH if scores.height > 1 else ONE)
    rate, threshold = threshold_at(tail, fmr or FMR) if tail else (None, None)
    if fmr and (rate or 1) > fmr:
        least = f"no rate under {rate:.2g}" if rate else "no impostor pairs"
        raise PeriroiError(
            f"The val split of {run} shows {least}, so --fmr {fmr:g} cannot be met. Fit with a larger val."
        )
    same = None if threshold is None else score > threshold
    return Comparison(score, scores["side"].to_list(), same, threshold, rate, loaded.description["world"])


def identify(
    run: AnyPath,
    probe: AnyPath,
    *,
    gallery: AnyPath,
    top: int = 5,
    fmr: float | None = None,
    input: str | None = None,
    repeat: int = 1,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    manifests: AnyPath = MANIFESTS,
) -> Identification:
    """Rank a gallery's people by their best photo's score against a probe, and name one or nobody.

    `fmr`, by default 1%, is the chance that a stranger is taken for anybody, so a larger gallery raises
    the threshold. The options are those of `periroi identify`. A mistake raises `PeriroiError`.
    """
    _check_rate(fmr)
    if top < 1:
        raise PeriroiError(f"--top must be 1 or more, not {top}.")
    with reporting_io():
        loaded = load_run(run)
        fit, manifest = loaded.fit(repeat), store.find_manifest(gallery, Path(manifests))
        with image_crops(loaded, probe, input, photos) as eyes:
            known = dataset_crops(loaded, manifest, photos, workers, device)
            if (sideless := known.rows.filter(side="")).height:
                raise PeriroiError(f"{manifest} does not say which eye {sideless['path'][0]} is. Add a side column.")
            described = _gallery(loaded, repeat, known)
            scores = _scores(fit, eyes, known.rows, described)
    scores = scores.filter(pl.col("subject") != "")
    if scores.is_empty():
        sides = " or ".join(eyes.rows["side"])
        raise PeriroiError(
            f"{manifest} has no {sides} eye with a subject. Crop the gallery with --labels, or by folders."
        )

    view = pl.when(pl.col("side").n_unique() > 1).then(pl.lit(BOTH)).otherwise(pl.lit(ONE))
    found = scores.group_by(*PERSON, "photo").agg(pl.col("score").mean(), view=view)
    points = _points(fit, (fmr or FMR) / found.height, known, described)
    rate, threshold = (
        pl.col("view").replace_strict(
            {name: point[n] for name, point in points.items()}, default=None, return_dtype=pl.Float64
        )
        for n in (0, 1)
    )
    found = found.with_columns(rate=rate, threshold=threshold).with_columns(match=pl.col("score") > pl.col("threshold"))
    risk = None if found["rate"].has_nulls() else min(1.0, float(found["rate"].sum()))
    if fmr and (risk or 1) > fmr * 1.001:
        least = f"no rate under {risk:.2g} for {found.height:,} photos" if risk else "no impostor pairs"
        raise PeriroiError(
            f"The val split of {run} shows {least}, so --fmr {fmr:g} cannot be met. Fit with a larger val."
        )
    best = found.sort("match", "score", *PERSON, "photo", descending=[True, True, False, False, False], nulls_last=True)
    best = best.unique(PERSON, keep="first", maintain_order=True)
    candidates = [Candidate(**row) for row in best.head(top).drop("view", "rate").to_dicts()]
    subject = candidates[0].subject if candidates[0].match else None
    return Identification(subject, candidates, best.height, found.height, risk, loaded.description["world"])


def _tails(fit: Fit) -> dict[str, Tail]:
    """Where val has no photos of both eyes, one eye's threshold serves. A mean of two scores passes it less often."""
    return {BOTH: fit.impostors[ONE]} | fit.impostors if fit.impostors else {}


def _points(fit: Fit, rate: float, gallery: Crops, described: Arrays) -> dict[str, tuple[float, float]]:
    """Return each view's rate and threshold. Where val has too few pairs for `rate`, the gallery's own add to them."""
    points = {view: threshold_at(tail, rate) for view, tail in _tails(fit).items()}
    if all(reached <= rate for reached, _ in points.values()):
        return points
    rows = gallery.rows.with_row_index("#at").filter(pl.col("subject") != "")
    rows = some_people(rows.filter(pl.col("photo").rank("dense").over(PERSON) <= _MOST_PHOTOS), 0, _MOST_CROPS)
    own = impostor_tails(rows, fit.matcher, described, gallery.workers)
    for view in own.keys() & points.keys():
        (reached, threshold), (own_rate, own_threshold) = points[view], threshold_at(own[view], rate)
        if reached > rate:
            points[view] = min(reached, own_rate), max(threshold, own_threshold)
    return points


def _check_rate(fmr: float | None) -> None:
    if fmr is not None and not 0 < fmr < 1:
        raise PeriroiError(f"--fmr is a fraction between 0 and 1, such as 0.001 for 0.1%, not {fmr:g}.")


def _gallery(run: Run, repeat: int, crops: Crops) -> Arrays:
    """Describe a gallery. ADPR's last embeddings of a data set are kept; the baseline has its own cache."""
    matcher = run.fit(repeat).matcher
    if run.description["kind"] != "adpr":
        return matcher.describe(crops)
    path = crops.cache / f"gallery-{run.description['files'][WEIGHTS][:32]}-{repeat}.safetensors"
    key = digest(crops.rows.select("file", "side", pl.Series(map(stamp_of, crops.rows["file"]))).write_csv().encode())
    with suppress(OSError, KeyError, safetensors.SafetensorError):
        return {"embedding": safetensors.numpy.load_file(path)[key]}
    embeddings = matcher.describe(crops)["embedding"]
    with suppress(OSError):  # A data set that cannot be written is only slower.
        crops.cache.mkdir(exist_ok=True)
        with replacing(path, durable=True) as partial:
            partial.write_bytes(safetensors.numpy.save({key: embeddings}))
    return {"embedding": embeddings}


def _scores(fit: Fit, probe: Crops, rows: pl.DataFrame, theirs: Arrays) -> pl.DataFrame:
    """Return those `rows`, described in `theirs`, that have one of the probe's sides, with their main `score`."""
    ours, count = fit.matcher.describe(probe), probe.rows.height
    described = {name: np.concatenate([ours[name], values]) for name, values in theirs.items()}
    blocks = np.split(count + np.arange(rows.height), range(_BLOCK, rows.height, _BLOCK))
    scores = np.hstack([fit.matcher.score(described, np.arange(count), b)[fit.matcher.names[-1]] for b in blocks])
    alike = probe.rows["side"].to_numpy()[:, None] == rows["side"].to_numpy()
    return rows.with_columns(score=(scores * alike).sum(0).astype(float)).filter(alike.any(0))
