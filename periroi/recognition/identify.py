"""The `identify` command: who in a gallery an image shows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from periroi.choices import FMR, MANIFESTS
from periroi.data.folder import find_manifest
from periroi.data.identity import PERSON
from periroi.data.keys import SIDE_BITS, sample_people
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.matchers.extraction import extract_gallery, scorer_of, take
from periroi.matchers.interface import Features
from periroi.protocols.open_world import open_trials
from periroi.protocols.trials import by_photo
from periroi.recognition.inputs import read_dataset, read_sample
from periroi.recognition.searching import check_rate, search, tails_of, unreachable_rate
from periroi.runs.folder import Fit
from periroi.runs.run import load_run
from periroi.scoring.decisions import Decision, decision_at, impostor_tails

_ROW = "#number"  # A known row's place in the gallery.
_MOST_CROPS = 1500  # Of a gallery, for its threshold. They give about half a million pairs.
_MOST_PHOTOS = 75  # Of each person, so that the ten people whom `sample_people` always keeps fit in that.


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

    Args:
        run: The run's folder.
        probe: A photo of a face, a close-up of one eye, or a crop.
        gallery: The known people: a data set's name or folder, or a manifest.
        top: How many people to list.
        fmr: The chance that a stranger is taken for anybody, by default 0.01. A larger gallery raises the threshold.
        input: What the probe is: "faces", "eyes" or "crops". By default it is recognised.
        repeat: Which of the run's repeats to use, from 1.
        photos: Where the gallery's photos are now, if eyes must be cut again and they have moved.
        device: Where a network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The probe shows no eye, the gallery has none of its side, or `fmr` cannot be met.
    """
    check_rate(fmr)
    if top < 1:
        raise PeriroiError(f"--top must be 1 or more, not {top}.")
    with reporting_io():
        loaded = load_run(run, device)
        fit = loaded.fit(repeat)
        manifest = find_manifest(gallery, Path(manifests))
        sample = read_sample(loaded, probe, input, photos)
        data = read_dataset(manifest, photos)
        _check_sides(data.rows, manifest)
        features = extract_gallery(
            fit.matcher, loaded.crops(data, workers), workers, f"{loaded.weights_hash[:32]}-{repeat}"
        )

    # Score each photo of a known person.
    known = data.rows.with_row_index(_ROW).filter(pl.col("subject") != "")
    scores = search(fit.matcher, sample, features, _by_photo(known))
    if scores.is_empty():
        raise PeriroiError(
            f"{manifest} has no {' or '.join(sample.sides)} eye with a subject. "
            "Crop the gallery with --labels, or by folders."
        )
    scores = data.rows.select(*PERSON, "photo")[scores["row"]].hstack(scores)

    # Hold each to its share of the rate.
    decisions = _decisions(fit, (fmr or FMR) / scores.height, known, features, workers)
    thresholds = {view: decision.threshold for view, decision in decisions.items()}
    threshold = pl.col("view").replace_strict(thresholds, default=None, return_dtype=pl.Float64)
    scores = scores.with_columns(threshold=threshold, match=pl.col("score") > threshold)
    risk = min(1.0, sum(decisions[view].fmr for view in scores["view"])) if decisions else None
    if fmr and (risk is None or risk > fmr * 1.001):
        raise unreachable_rate(run, fmr, risk, f" for {scores.height:,} photos")

    # Rank people by their best photo, with those who match first.
    best = scores.sort(
        "match", "score", *PERSON, "photo", descending=[True, True, False, False, False], nulls_last=True
    )
    best = best.unique(PERSON, keep="first", maintain_order=True)
    candidates = [Candidate(**row) for row in best.head(top).drop("row", "view").to_dicts()]
    subject = candidates[0].subject if candidates[0].match else None
    return Identification(subject, candidates, best.height, scores.height, risk, loaded.record.world)


def _check_sides(rows: pl.DataFrame, manifest: Path) -> None:
    sideless = rows.filter(side="")
    if sideless.height:
        raise PeriroiError(f"{manifest} does not say which eye {sideless['path'][0]} is. Add a side column.")


def _by_photo(known: pl.DataFrame) -> np.ndarray:
    side = pl.col("side").replace_strict(SIDE_BITS, return_dtype=pl.UInt8)
    return by_photo(known.select(side, row=_ROW, photo=pl.struct(*PERSON, "photo").rank("dense")))


def _decisions(
    fit: Fit, fmr: float, known: pl.DataFrame, features: Features, workers: int | None
) -> dict[str, Decision]:
    """Return each view's threshold. Where val has too few pairs for `fmr`, the gallery's own add to them."""
    decisions = {view: decision_at(tail, fmr) for view, tail in tails_of(fit).items()}
    short = [view for view, decision in decisions.items() if decision.fmr > fmr]
    if not short:
        return decisions
    rows = known.filter(pl.col("photo").rank("dense").over(PERSON) <= _MOST_PHOTOS)
    rows = rows[sample_people(rows, 0, _MOST_CROPS)]
    scorer = scorer_of(fit.matcher, take(features, rows[_ROW].to_numpy()))
    for view, tail in impostor_tails(open_trials(rows, seed=0), scorer, workers).items():
        if view in short:
            val = decisions[view]
            own = decision_at(tail, fmr)
            decisions[view] = Decision(min(val.fmr, own.fmr), max(val.threshold, own.threshold))
    return decisions
