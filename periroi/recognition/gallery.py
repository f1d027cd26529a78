"""What a gallery says about a threshold: its kind of image, and how its own people score against each other."""

from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np

from periroi.data.crops import Crops
from periroi.data.dataset import DataSet
from periroi.errors import PeriroiError
from periroi.io.files import digest, file_hash, stamp_of
from periroi.io.records import StoredRecord
from periroi.matchers.extraction import take
from periroi.matchers.interface import Features
from periroi.runs.calibration import Calibration, calibration_of, calibration_sample
from periroi.runs.cues import Cues, read_cues
from periroi.runs.run import Run

_MOST_CROPS = 1500  # They give about half a million pairs.


class Survey(StoredRecord, frozen=True, kw_only=True):
    """A gallery's people whom the run was `trained_on` or, if there are none, its `calibration` and some eyes' cues.

    It is kept in the gallery's cache until its `inputs` change, or the `stamps` of the crops in its `sample` do.
    """

    FORMAT: ClassVar[str] = "periroi-survey"

    inputs: str
    trained_on: list[str]
    sample: list[int]
    stamps: str
    measured: dict[str, list[float]]
    calibration: Calibration | None

    @property
    def calibrations(self) -> dict[str, Calibration]:
        """Its own calibration by name, or none: one person alone makes no impostor pair."""
        return {"gallery": self.calibration} if self.calibration and self.calibration.tails else {}

    @property
    def cues(self) -> Cues:
        return {name: np.array(values) for name, values in self.measured.items()}


def survey(
    run: Run, repeat: int, manifest: Path, data: DataSet, crops: Crops, features: Features, workers: int | None
) -> Survey:
    """Survey the rows of a gallery that have a subject."""
    inputs = file_hash(manifest)
    name = digest(f"{run.record.fingerprint} {repeat} {manifest.resolve()}".encode())
    file = crops.cache.entry(f"survey-{name[:32]}.json")
    with suppress(OSError, PeriroiError):
        kept = Survey.read(file)
        if kept.inputs == inputs and kept.stamps == _stamps(crops, kept.sample):
            return kept

    known = np.flatnonzero(data.rows["subject"] != "")
    sample = known[calibration_sample(data.rows[known], _MOST_CROPS)]
    trained_on = run.trained_on(data.with_rows(data.rows[known]), repeat)
    cues: Cues = {}
    calibration = None
    if not trained_on:
        cues = read_cues(data.rows[sample], crops[sample], workers)
        calibration = calibration_of(run.fit(repeat).matcher, data.rows[sample], take(features, sample), cues, workers)
    found = Survey(
        inputs=inputs,
        trained_on=trained_on,
        sample=sample.tolist(),
        stamps=_stamps(crops, sample.tolist()),
        measured={name: values.tolist() for name, values in cues.items()},
        calibration=calibration,
    )
    with suppress(OSError):
        found.write(file)
    return found


def _stamps(crops: Crops, rows: list[int]) -> str:
    return digest(" ".join(stamp_of(crops.files[row]) for row in rows).encode())
