"""Searches one gallery for any number of probes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from periroi.data.identity import PERSON
from periroi.data.keys import SIDE_BITS
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.matchers.extraction import extract_gallery
from periroi.matchers.interface import Matcher
from periroi.protocols.trials import by_photo
from periroi.recognition.gallery import Gallery, Survey, survey
from periroi.recognition.inputs import Sample, check_sides, read_dataset
from periroi.recognition.searching import search
from periroi.recognition.verdicts import NoVerdict, chance_of, holding_for, threshold_of, with_remedy
from periroi.runs.calibration import Calibration, Eyes
from periroi.runs.cues import LOOK, Cues
from periroi.runs.run import Run
from periroi.wording import count, some

_ROW = "#number"  # A known row's place in the gallery.
_REMEDY = "Crop the gallery with --labels, or by folders."
_SHORTLIST = 5  # Only the people who score highest can match: this many, or all who are listed.
_ODD_SHARE = 0.1  # Any large gallery has some odd eyes. With more than this, it is of another kind.


@dataclass(frozen=True)
class Candidate:
    """A person's best photo, and whether its score is above its threshold. Without a verdict, both are None."""

    subject: str
    population: str
    photo: str
    score: float
    threshold: float | None
    match: bool | None


@dataclass(frozen=True)
class Identification:
    """`subject` is the best candidate that matches, or None for nobody. `world` is the run's.

    `fmr` bounds the chance that a stranger matches any of the gallery's `photos`, as the named `calibrations` show.
    Where no verdict can be given, `subject` and `fmr` are None, and `reason` says why.
    """

    subject: str | None
    candidates: list[Candidate]
    people: int
    photos: int
    fmr: float | None
    world: str
    calibrations: list[str]
    reason: str | None

    @property
    def outcome(self) -> str:
        """Either "identified", "nobody" or "no verdict"."""
        if self.fmr is None:
            return "no verdict"
        return "identified" if self.subject else "nobody"


class Identifier:
    """Making one describes the gallery's eyes, and checks the run's calibrations against them."""

    def __init__(self, run: Run, repeat: int, manifest: Path, photos: AnyPath | None, workers: int | None) -> None:
        self._run = run
        self._repeat = repeat
        self._matcher = run.fit(repeat).matcher
        data = read_dataset(manifest, photos)
        check_sides(data.rows, manifest)
        self._known = data.rows.with_row_index(_ROW).filter(pl.col("subject") != "")
        if self._known.is_empty():
            raise PeriroiError(f"{manifest} has no eye with a subject. {_REMEDY}")
        self._photos = _by_photo(self._known)

        crops = run.crops(data, workers)
        features = extract_gallery(self._matcher, crops, workers, f"{run.weights_hash[:32]}-{repeat}")
        self._gallery = Gallery(manifest, data, crops, features)
        self._stored = run.calibrations(repeat)
        self._survey = survey(run, repeat, self._gallery, self._stored, workers)

    def identify(self, sample: Sample, probe: AnyPath, top: int, fmr: float) -> Identification:
        """Search for the eyes of the image `probe`. Threads may call it at once."""
        matcher = self._matcher
        shared = sample.only(self._known["side"].unique().to_list())
        if not shared.sides:
            sides = " or ".join(sample.sides)
            raise PeriroiError(f"{self._gallery.manifest} has no {sides} eye with a subject. {_REMEDY}")

        # Score each photo of a known person.
        probe_features = shared.features(matcher)
        scores = search(matcher, probe_features, shared.sides, self._gallery.features, self._photos)
        scores = self._gallery.data.rows.select(*PERSON, "photo")[scores["row"]].hstack(scores)

        # Rank people by their best photo.
        best = scores.sort("score", *PERSON, "photo", descending=[True, False, False, False])
        best = best.unique(PERSON, keep="first", maintain_order=True)
        shortlist = best.head(max(top, _SHORTLIST))

        surveyed = self._survey
        world = self._run.record.world
        cues = shared.cues()
        try:
            holding = _holding(self._stored, surveyed, probe, cues)
            risk = chance_of(holding.values(), Counter(scores["view"]), fmr)
        except NoVerdict as refusal:
            candidates = _candidates(shortlist, None, top)
            reason = with_remedy(refusal, self._run, self._repeat)
            if surveyed.refuted:
                reason = (
                    f"The gallery's people match each other too often for {some(surveyed.refuted)} to hold. {reason}"
                )
            return Identification(None, candidates, best.height, scores.height, None, world, [], reason)

        # Hold each photo to its share of the rate. The gallery's own pairs always count, however few they are.
        calibrations = holding | surveyed.calibrations
        probe_eyes = Eyes(matcher.embed(probe_features), cues[LOOK])
        pairs = _pairs(matcher, probe_eyes, shared.sides, self._gallery, shortlist)
        thresholds = np.array([threshold_of(calibrations.values(), *pair, fmr / scores.height) for pair in pairs])
        candidates = _candidates(shortlist, thresholds, top)
        subject = candidates[0].subject if candidates[0].match else None
        return Identification(subject, candidates, best.height, scores.height, risk, world, [*calibrations], None)


def _by_photo(known: pl.DataFrame) -> np.ndarray:
    side = pl.col("side").replace_strict(SIDE_BITS, return_dtype=pl.UInt8)
    return by_photo(known.select(side, row=_ROW, photo=pl.struct(*PERSON, "photo").rank("dense")))


def _pairs(
    matcher: Matcher, probe: Eyes, sides: list[str], gallery: Gallery, photos: pl.DataFrame
) -> Iterator[tuple[Eyes, Eyes]]:
    """Yield for each scored photo the eyes that were compared: the probe's, which are of `sides`, and its own."""
    compared = [[row for row in both if row is not None] for both in photos.select("row", "left_row").iter_rows()]
    rows = np.concatenate(compared)
    references = gallery.eyes(matcher, rows)
    probes = probe.at([sides.index(side) for side in gallery.data.rows["side"].gather(rows)])
    for own in compared:
        places = np.flatnonzero(np.isin(rows, own)).tolist()
        yield probes.at(places), references.at(places)


def _candidates(shortlist: pl.DataFrame, thresholds: np.ndarray | None, top: int) -> list[Candidate]:
    """List first those who match."""
    threshold = pl.lit(thresholds, pl.Float64)
    judged = shortlist.select(*PERSON, "photo", "score", threshold=threshold, match=pl.col("score") > threshold)
    return [Candidate(**row) for row in judged.sort("match", descending=True, maintain_order=True).head(top).to_dicts()]


def _holding(stored: dict[str, Calibration], surveyed: Survey, probe: AnyPath, cues: Cues) -> dict[str, Calibration]:
    """Return the calibrations, the gallery's own among them, that hold for both the probe and the gallery."""
    if trained_on := surveyed.trained_on:
        raise NoVerdict(
            f"The run was trained on {count(len(trained_on), 'person')} of the gallery ({some(trained_on, 3)}), "
            "and no threshold that strangers set holds for them. Use a gallery of other people, or another run."
        )
    standing = {name: calibration for name, calibration in stored.items() if name not in surveyed.refuted}
    for_probe = holding_for(standing | surveyed.calibrations, probe, cues)
    return holding_for(for_probe, "The gallery", surveyed.cues, _ODD_SHARE)
