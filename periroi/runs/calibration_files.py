"""A run's calibrations on disk: calibrations/REPEAT/val.json, and on-NAME.json beside it for each `calibrate`."""

from pathlib import Path
from typing import ClassVar

from periroi.io.outputs import FOREIGN, Existing
from periroi.io.records import StoredRecord
from periroi.runs.calibration import Calibration

VAL = "val"
_FOLDER = "calibrations"


class CalibrationRecord(StoredRecord, frozen=True, kw_only=True):
    """A calibration, which is in force while its run has the fingerprint `run`.

    `manifest` is the way from the run's folder to the table of its people, and `inputs` hashes all that it was
    made from. Both are empty for val's, which only a fit writes.
    """

    FORMAT: ClassVar[str] = "periroi-calibration"

    run: str
    manifest: str = ""
    inputs: str = ""
    calibration: Calibration

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write(path)


def calibration_folder(run: Path, repeat: int) -> Path:
    return run / _FOLDER / str(repeat)


def calibration_file(run: Path, repeat: int, name: str) -> Path:
    return calibration_folder(run, repeat) / f"{name}.json"


def calibrations_in_force(folder: Path, fingerprint: str) -> dict[str, Calibration]:
    """Return a folder's calibrations by name, without those of an earlier fit."""
    files = sorted(filter(CalibrationRecord.is_at, folder.glob("*.json")))
    records = {file.stem: CalibrationRecord.read(file) for file in files}
    return {name: record.calibration for name, record in records.items() if record.run == fingerprint}


def existing_calibration(file: Path) -> Existing | None:
    if not CalibrationRecord.is_at(file):
        return Existing(loss=FOREIGN) if file.exists() else None
    record = CalibrationRecord.read(file)
    return Existing(settings={"manifest": record.manifest}, inputs=record.inputs)
