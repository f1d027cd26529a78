"""A run, loaded for use."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import safetensors.numpy

from periroi.data.columns import ORIGIN
from periroi.data.crops import Crops
from periroi.data.dataset import DataSet, LargelyPadding
from periroi.data.identity import namesakes, same_people, same_photographs
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, relative
from periroi.io.tables import read_table
from periroi.matchers.interface import Matcher
from periroi.matchers.registry import KINDS
from periroi.roi import Roi
from periroi.runs.calibration import Calibration
from periroi.runs.calibration_files import calibration_folder, calibrations_in_force
from periroi.runs.folder import FITTED, FITTED_COLUMNS, RECORD, UNFINISHED, WEIGHTS, Fit, RunRecord
from periroi.wording import command, count

BUILTIN = "builtin"
BUILTIN_FOLDER = Path(__file__).resolve().with_name(BUILTIN)
_BUILTIN_OUTPUTS = Path("runs", BUILTIN)


@dataclass(frozen=True)
class Run:
    """`fits` holds one for each repeat."""

    folder: Path
    record: RunRecord
    fits: list[Fit]

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def notes(self) -> list[str]:
        return notes_of([fit.matcher for fit in self.fits])

    @property
    def is_builtin(self) -> bool:
        """Whether it is the run that comes with periroi, whose protocol is not on this machine."""
        return self.folder.resolve() == BUILTIN_FOLDER

    @property
    def argument(self) -> str:
        """The run as a command takes it."""
        return BUILTIN if self.is_builtin else str(self.folder)

    def outputs(self) -> Path:
        """Return the folder for its calibrations and reports: its own, but never one in the package."""
        if not self.is_builtin:
            return self.folder
        if (_BUILTIN_OUTPUTS / RECORD).exists():
            raise PeriroiError(
                f"What is made for {BUILTIN} goes in {_BUILTIN_OUTPUTS}, which holds a run. "
                "Rename that folder, or work in another directory."
            )
        return _BUILTIN_OUTPUTS

    @property
    def protocol(self) -> Path:
        return Path(self.folder, self.record.common().protocol).resolve()

    @property
    def roi(self) -> Roi | None:
        """The region that it was fitted on, which is unknown where periroi cut none of those crops."""
        stored = self.record.common().roi
        return stored.to_roi() if stored else None

    @property
    def size(self) -> tuple[int, int]:
        return crop_size(self.roi)

    @property
    def weights_hash(self) -> str:
        return self.record.files[WEIGHTS]

    @functools.cached_property
    def seen(self) -> pl.DataFrame:
        """The rows that each repeat was fitted or validated on."""
        path = _unchanged(self.folder / FITTED, self.record)
        return read_table(path, set(FITTED_COLUMNS).issubset, ", ".join(FITTED_COLUMNS))

    def fit(self, repeat: int) -> Fit:
        if not 1 <= repeat <= len(self.fits):
            raise PeriroiError(
                f"{self.argument} has {count(len(self.fits), 'repeat')}, so there is no repeat {repeat}."
            )
        return self.fits[repeat - 1]

    def calibrations(self, repeat: int) -> dict[str, Calibration]:
        folders = [calibration_folder(self.folder, repeat)]
        if self.is_builtin:  # It has one repeat, whose val.json lies beside run.json.
            folders = [self.folder, calibration_folder(_BUILTIN_OUTPUTS, repeat)]
        found: dict[str, Calibration] = {}
        for folder in folders:
            found |= calibrations_in_force(folder, self.record.fingerprint)
        return found

    def trained_on(self, data: DataSet, repeat: int) -> list[str]:
        """Return the subjects of a data set who may be in a repeat's train: by name, by a copy, or as namesakes."""
        self.fit(repeat)  # It refuses a repeat that the run lacks.
        train = self.seen.filter(repeat=str(repeat), split="train")
        unstated = [str(origin.folder) for origin in data.origins if not origin.population_is_named]
        renamed = namesakes(data.rows.filter(pl.col(ORIGIN).is_in(unstated)), train, of_photos=True)["photo"]
        copies = data.rows.filter(pl.col("photo").is_in([*same_photographs(data.rows, train), *renamed]))
        return sorted({*same_people(data.rows, train)["subject"], *copies["subject"]})

    def crops(self, data: DataSet, workers: int | None) -> Crops:
        """Return a data set's crops as this run takes them."""
        try:
            return data.crops(self.roi, self.size, workers, self.record.common().least_coverage)
        except LargelyPadding as padding:
            fit = self._command_for(padding.origin.roi)
            raise PeriroiError(f"{padding} Fit a run on the narrower region, and use that: {fit}") from None

    def _command_for(self, roi: Roi) -> str:
        kind = KINDS[self.record.kind]
        options = [word for name in kind.options for word in (f"--{name}", self.record.settings[name])]
        options += ["--extent", roi.extent_text, "--out", f"{self.outputs()}-{roi.extent_text}"]
        protocol = "PROTOCOL" if self.is_builtin else relative(self.protocol, Path())
        return command(kind.command, protocol, *options)


def notes_of(matchers: Sequence[Matcher]) -> list[str]:
    """Return the notes of each repeat's matcher."""
    return [
        f"Repeat {repeat}: {note}" if len(matchers) > 1 else note
        for repeat, matcher in enumerate(matchers, 1)
        for note in matcher.notes()
    ]


def crop_size(roi: Roi | None) -> tuple[int, int]:
    """Crops of an unknown region are read at the default size."""
    return (roi or Roi()).size


def load_run(path: AnyPath, device: str = "cpu") -> Run:
    """Read a run's folder. "builtin" is the run that comes with periroi, unless a run here has that name."""
    folder = Path(path)
    if folder == Path(BUILTIN) and not (folder / RECORD).is_file():
        folder = BUILTIN_FOLDER
    if not (folder / RECORD).is_file():
        was_stopped = (folder / UNFINISHED).is_dir()
        remedy = "Run its command again to finish it" if was_stopped else "Make one with periroi train or baseline"
        raise PeriroiError(f"{folder} is no run: it has no {RECORD}. {remedy}.")
    record = RunRecord.read(folder / RECORD)
    if record.kind not in KINDS:
        raise PeriroiError(f"{folder} is a run of the kind {record.kind!r}. Upgrade periroi to use it.")

    matcher_class = KINDS[record.kind].matcher()
    weights = safetensors.numpy.load_file(_unchanged(folder / WEIGHTS, record))
    fits = []
    for index, about in enumerate(record.models):
        prefix = f"{index + 1}."
        own = {name.removeprefix(prefix): values for name, values in weights.items() if name.startswith(prefix)}
        fits.append(Fit(matcher_class.load(own, about, device), record.thresholds[index]))
    return Run(folder, record, fits)


def _unchanged(path: Path, record: RunRecord) -> Path:
    if not record.vouches_for(path):
        raise PeriroiError(f"{path} is missing or was changed, so leaks cannot be ruled out. Fit the run again.")
    return path
