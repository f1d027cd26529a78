"""A gallery, and what it says about a threshold: its kind of image, and how its people score against each other."""

from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from periroi.data.crops import Crops
from periroi.data.dataset import DataSet
from periroi.errors import PeriroiError
from periroi.io.files import digest, stamp_of
from periroi.io.records import StoredRecord
from periroi.matchers.extraction import take
from periroi.matchers.interface import Features, Matcher
from periroi.runs.calibration import Calibration, Eyes, calibration_of, calibration_sample, is_refuted
from periroi.runs.cues import LOOK, Cues, read_cues
from periroi.runs.run import Run

_MOST_CROPS = 1500  # They give about half a million pairs.
_CROPS_TO_CHECK = 300  # They are plenty to tell a rate of 2% from one of 1%.


class Gallery(NamedTuple):
    """A manifest's rows, with each one's crop and features."""

    manifest: Path
    data: DataSet
    crops: Crops
    features: Features

    def eyes(self, matcher: Matcher, rows: np.ndarray) -> Eyes:
        cues = read_cues(self.data.rows[rows], self.crops[rows], workers=1)
        return Eyes(matcher.embed(take(self.features, rows)), cues[LOOK])


class Survey(StoredRecord, frozen=True, kw_only=True):
    """A gallery's people whom the run was `trained_on` or, if there are none, what its own pairs and eyes show.

    That is a `calibration` of its own, the names of the run's that it has `refuted`, and some eyes' cues.
    It is kept in the gallery's cache until its `inputs` change, or the `stamps` of the crops in its `sample` do.
    """

    FORMAT: ClassVar[str] = "periroi-survey"

    inputs: str
    trained_on: list[str]
    sample: list[int]
    stamps: str
    measured: dict[str, list[float]]
    calibration: Calibration | None
    refuted: list[str]

    @property
    def calibrations(self) -> dict[str, Calibration]:
        """Its own calibration by name, or none: one person alone makes no impostor pair."""
        return {"gallery": self.calibration} if self.calibration and self.calibration.tails else {}

    @property
    def cues(self) -> Cues:
        return {name: np.array(values) for name, values in self.measured.items()}


def survey(run: Run, repeat: int, gallery: Gallery, stored: dict[str, Calibration], workers: int | None) -> Survey:
    """Survey the rows of a gallery that have a subject, and check the `stored` calibrations against them."""
    inputs = digest(gallery.manifest.read_bytes() + msgspec.msgpack.encode(stored))
    name = digest(f"{run.record.fingerprint} {repeat} {gallery.manifest.resolve()}".encode())
    file = gallery.crops.cache.entry(f"survey-{name[:32]}.json")
    with suppress(OSError, PeriroiError):
        kept = Survey.read(file)
        if kept.inputs == inputs and kept.stamps == _stamps(gallery.crops, kept.sample):
            return kept

    rows = gallery.data.rows
    known = np.flatnonzero(rows["subject"] != "")
    sample = known[calibration_sample(rows[known], _MOST_CROPS)]
    found = Survey(
        inputs=inputs,
        trained_on=run.trained_on(gallery.data.with_rows(rows[known]), repeat),
        sample=sample.tolist(),
        stamps=_stamps(gallery.crops, sample.tolist()),
        measured={},
        calibration=None,
        refuted=[],
    )
    if not found.trained_on:
        found = _with_measurements(found, run.fit(repeat).matcher, gallery, stored, workers)
    with suppress(OSError):
        found.write(file)
    return found


def _with_measurements(
    found: Survey, matcher: Matcher, gallery: Gallery, stored: dict[str, Calibration], workers: int | None
) -> Survey:
    sample = np.array(found.sample)
    rows = gallery.data.rows[sample]
    features = take(gallery.features, sample)
    cues = read_cues(rows, gallery.crops[sample], workers)
    few = calibration_sample(rows, _CROPS_TO_CHECK)
    return found.replace(
        measured={name: values.tolist() for name, values in cues.items() if name != LOOK},
        calibration=calibration_of(matcher, rows, features, cues, workers),
        refuted=[
            name
            for name, calibration in stored.items()
            if is_refuted(calibration, matcher, rows[few], take(features, few), take(cues, few), workers)
        ],
    )


def _stamps(crops: Crops, rows: list[int]) -> str:
    return digest(" ".join(stamp_of(crops.files[row]) for row in rows).encode())
